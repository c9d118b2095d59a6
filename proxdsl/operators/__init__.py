"""Linear maps on flat vectors. The solvers reach the data only through them."""

from proxdsl.operators.base import Adjoint, Operator
from proxdsl.operators.combined import Added, Composed, Joined, Stacked
from proxdsl.operators.convolution import Convolution
from proxdsl.operators.cosine import Cosine
from proxdsl.operators.entrywise import Diagonal, Identity, Select, Stretch
from proxdsl.operators.matrix import Matrix
from proxdsl.operators.sequence import Difference, RunningSum

__all__ = [
    "Added",
    "Adjoint",
    "Composed",
    "Convolution",
    "Cosine",
    "Diagonal",
    "Difference",
    "Identity",
    "Joined",
    "Matrix",
    "Operator",
    "RunningSum",
    "Select",
    "Stacked",
    "Stretch",
]
