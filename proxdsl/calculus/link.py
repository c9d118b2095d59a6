"""The third class of term: a function with a prox, behind a linear map."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.calculus.function import Function
from proxdsl.calculus.sets import Epigraph
from proxdsl.expression import Atom
from proxdsl.operators import Operator, Select, Stacked


class Link:
    """function(operator @ x + offset), for the term or constraint that the text calls `label`.

    The function is a `Weighted` atom with a prox, an `Interval`, a `Ball` or an `Epigraph`.
    """

    def __init__(self, function: Function, operator: Operator, offset: Array, label: str) -> None:
        self.function, self.operator, self.offset, self.label = function, operator, offset, label

    def image(self, x: Array) -> Array:
        """The argument of the function."""
        return self.operator.apply(x) + self.offset


class Lift(Link):
    """x[place] >= atom(argument @ x + shift): entries of x that stand in for an atom's values.

    By the rules of convexity, lowering them to those values never harms the objective or a
    constraint.
    """

    def __init__(
        self, atom: Atom, argument: Operator, shift: Array, place: slice, label: str
    ) -> None:
        self.atom, self.argument, self.shift, self.place = atom, argument, shift, place
        own = Select(np.arange(place.start, place.stop), argument.width)
        offset = np.append(filled(shift, argument.height), np.zeros(own.height))
        super().__init__(Epigraph(atom, argument.height), Stacked([argument, own]), offset, label)

    def least(self, x: Array) -> Array:
        return self.atom.value(np, self.argument.apply(x) + self.shift)
