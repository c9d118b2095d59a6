"""An objective read as one nonconvex atom beside kinks, bounds and a ridge on single entries."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, clip, filled, is_zero, pick
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.sparsity import Sparsifier
from proxdsl.calculus import Boxed, Chain, Function, Objective, Pieces, Ridged, Scaled, Weighted
from proxdsl.certify.absorb import restrict


class SparseModel:
    """h(x) = Σ weight · atom(scale · x[place]) + the convex parts, each given entry by entry."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.size = objective, objective.operator.width
        self.left, self.right, self.ridge, self.centre = np.zeros((4, self.size))
        self.lower, self.upper = np.full(self.size, -np.inf), np.full(self.size, np.inf)
        self.atom: Any = None
        self.place, self.sparse = np.arange(0), np.zeros(self.size, bool)
        self.weight: Array = 1.0
        self.scale: Array = 1.0

    def read(self, function: Function, index: Array) -> bool:
        """Note what the function does to these entries, or say that it has another form."""
        if isinstance(function, Pieces):
            return all(self.read(f, index[at]) for f, at in function.pieces)
        if isinstance(function, Chain):
            return self.read(function.first, index) and self.read(function.second, index)
        if isinstance(function, Ridged):
            self.ridge[index], self.centre[index] = function.ridge, function.centre
            return self.read(function.inner, index)
        if isinstance(function, Boxed):
            self.bound(index, function.lower, function.upper)
            return self.read(function.inner, index)
        if isinstance(function, Scaled) and not function.convex:
            self.scale = np.abs(function.scale)
            return isinstance(function.inner, Weighted) and self.read(function.inner, index)
        if not isinstance(function, Weighted):
            return type(function) is Function
        atom, weight = function.atom, function.weight
        if isinstance(atom, Kink):
            self.left[index] += weight * atom.left
            self.right[index] += weight * atom.right
            return True
        if self.atom or not isinstance(atom, Sparsifier):
            return False
        self.atom, self.weight, self.place, self.sparse[index] = atom, weight, index, True
        self.bound(index, atom.lower, atom.upper)
        return True

    def bound(self, index: Array, lower: Array, upper: Array) -> None:
        self.lower[index] = np.maximum(self.lower[index], lower)
        self.upper[index] = np.minimum(self.upper[index], upper)

    def origin(self) -> Array:
        """The point within the bounds that is nearest to zero."""
        return clip(np, np.zeros(self.size), self.lower, self.upper)

    def value(self, x: Array) -> float:
        return float(self.objective.value(x, self.objective.scores(x)))

    def spread(self, values: Array) -> Array:
        """Values for the atom's entries, with zeros for the others."""
        whole = np.zeros(self.size)
        whole[self.place] = values
        return whole

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        """The gradient of g and the ridge, and the root of the loss's curvature in each row."""
        objective, scores = self.objective, self.objective.scores(x)
        gradient = objective.gradient(objective.loss.gradient(scores))
        curvatures = filled(objective.loss.curvature(scores), len(scores))
        return gradient + self.ridge * (x - self.centre), np.sqrt(curvatures)

    def convex(self, index: Array, slopes: Array = 0.0) -> Objective:
        """The problem on these sorted entries, with Σ slopes · |x| in place of the atom."""
        whole = self.objective
        left, right = (self.left - slopes)[index], (self.right + slopes)[index]
        # Entries of one kind share a piece, so that the methods recognise each.
        kinked = (self.left < self.right) | (self.sparse & (not is_zero(slopes)))
        boxed = np.isfinite(self.lower) | np.isfinite(self.upper)
        kinds = (kinked + 2 * boxed + 4 * (self.ridge > 0))[index]
        places = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
        pieces = []
        for at in places:
            own, piece = index[at], Function()
            if kinked[own[0]]:
                piece = Weighted(Kink(left[at], right[at]), 1.0)
            if boxed[own[0]]:
                piece = Boxed(piece, self.lower[own], self.upper[own])
            if self.ridge[own[0]] > 0:
                piece = Ridged(piece, self.ridge[own], self.centre[own])
            pieces.append(piece)
        first = int(np.searchsorted(index, whole.intercepts.start))
        return Objective(
            whole.loss,
            restrict(whole.operator, index),
            whole.offset,
            None if whole.linear is None else pick(whole.linear, index),
            Pieces(pieces, places, len(index)) if len(pieces) > 1 else pieces[0],
            range(first, first + len(whole.intercepts)),
        )


def as_sparse_model(objective: Objective) -> SparseModel | str:
    if objective.penalty.convex:
        return "the model is convex"
    model = SparseModel(objective)
    if not model.read(objective.penalty, np.arange(model.size)):
        return "h is more than one nonconvex term with kinks, bounds and a ridge"
    if not np.isfinite(model.value(model.origin())):
        return "the loss is not finite at zero"
    return model
