"""Expressions in the variables, with their shapes, signs and curvature."""

from proxdsl.expression.arithmetic import (
    common_shape,
    difference,
    negated,
    scaled,
    stretched,
    summed,
    total,
)
from proxdsl.expression.atom import Atom
from proxdsl.expression.blocks import Blocks, Groups, Whole
from proxdsl.expression.core import (
    Application,
    Expression,
    NotFinite,
    Variable,
    constant,
    require_finite,
)
from proxdsl.expression.products import matmul, transposed

__all__ = [
    "Application",
    "Atom",
    "Blocks",
    "Expression",
    "Groups",
    "NotFinite",
    "Variable",
    "Whole",
    "common_shape",
    "constant",
    "difference",
    "matmul",
    "negated",
    "require_finite",
    "scaled",
    "stretched",
    "summed",
    "total",
    "transposed",
]
