"""Changes of variables that put a nonsmooth term directly on the new variable.

With z = M w for an invertible M, h(M w) is h(z), and every other term reads M⁻¹ z. This is how
weights inside a norm, orthonormalised groups and orthonormal transforms get their prox.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from proxdsl.arrays import Array, dense, filled, is_array, is_zero
from proxdsl.atoms.euclidean import Length
from proxdsl.expression import Groups, Variable
from proxdsl.model import Model, Term
from proxdsl.operators import Cosine, Diagonal, Identity, Matrix, Operator, Select
from proxdsl.operators.algebra import (
    as_entrywise,
    compose,
    factors_of,
    from_factors,
    pull_back,
    split_scale,
)
from proxdsl.operators.whitening import Whitening
from proxdsl.tape import assume, derive


class Change(NamedTuple):
    forward: Operator  # z from w
    backward: Operator  # w from z
    term: Term  # the term that asked for it, now on z

    def on_new(self, operator: Operator) -> Operator:
        """An operator on w as one on z. The same transform, written again, cancels."""
        *outer, innermost = factors_of(operator) or [operator]
        if isinstance(innermost, Cosine) and vars(innermost) == vars(self.forward):
            return from_factors(outer, operator.width)
        if isinstance(self.forward, Cosine) and len(self.forward.shape) == 1:
            matrix = innermost.matrix if isinstance(innermost, Matrix) else None
            if innermost.explicit and matrix is not None and assume(is_dense, matrix):
                # Transformed once, the matrix has columns that a working set can read.
                turned = Matrix(derive(transformed_rows, matrix, self.forward.backwards))
                return from_factors([*outer, turned], operator.width)
        return compose(operator, self.backward)


def is_dense(matrix: Array) -> bool:
    return isinstance(matrix, np.ndarray)


def transformed_rows(matrix: Array, backwards: bool) -> Array:
    from scipy import fft

    return (fft.idct if backwards else fft.dct)(np.asarray(matrix, float), norm="ortho")


def substitute(model: Model) -> tuple[Model, dict[Variable, Change]]:
    changes: dict[Variable, Change] = {}
    wanting: dict[Variable, Term] = {}
    for term in model.every_term():
        if len(term.parts) > 1 or hasattr(term.atom, "gradient"):
            continue
        ((variable, operator),) = term.parts.items()
        if variable in changes or isinstance(operator, Identity):
            continue
        if change := find_change(term, variable, model):
            changes[variable], wanting[variable] = change, term
    if not changes:
        return model, changes

    def rewritten(item: Any) -> Any:
        for variable, term in wanting.items():
            if item is term:
                return changes[variable].term
        parts = {
            part: changes[part].on_new(operator) if part in changes else operator
            for part, operator in item.parts.items()
        }
        return item._replace(parts=parts)

    linear = {
        variable: derive(pull_back, changes[variable].backward, c) if variable in changes else c
        for variable, c in model.linear.items()
    }
    limits = [limit._replace(terms=list(map(rewritten, limit.terms))) for limit in model.limits]
    terms, bounds = list(map(rewritten, model.terms)), list(map(rewritten, model.bounds))
    sizes = {v: own for v, own in model.linear_sizes.items() if v not in changes}
    changed = model._replace(terms=terms, bounds=bounds, limits=limits)
    return changed._replace(linear=linear, linear_sizes=sizes), changes


def find_change(term: Term, variable: Variable, model: Model) -> Change | None:
    operator = term.parts[variable]
    scale, rest = split_scale(operator)
    if isinstance(rest, Whitening) and not is_array(scale):
        others = [item for item in model.items() if item is not term]
        seen = [item.parts[variable] for item in others if variable in item.parts]
        backward = derive(unwhitening, rest, seen, model.linear.get(variable))
        plain = term._replace(parts={variable: Diagonal(variable.size, scale)})
        used = derive(getattr, rest, "used")
        return Change(rest, Matrix(backward), without_entries(plain, used))
    *outer, innermost = factors_of(operator)
    if (inverse := innermost.inverse()) is not None:
        plain = term._replace(parts={variable: from_factors(outer, variable.size)})
        return Change(innermost, inverse, plain) if as_entrywise(plain.parts[variable]) else None
    entrywise = as_entrywise(operator)
    if entrywise and is_array(entrywise[0]) and not term.atom.elementwise:
        return rescaling(term, variable, *entrywise)
    return None


def rescaling(term: Term, variable: Variable, scale: Array, index: Array | None) -> Change | None:
    """The change for a weight on each entry inside a norm."""
    if index is not None and not assume(is_distinct, index):
        return None
    size = variable.size
    plain = term._replace(
        parts={variable: Identity(size) if index is None else Select(index, size)}
    )
    if isinstance(term.atom, Length):
        if term.offset is not None and not assume(vanishes_with, term.offset, scale):
            return None
        plain = without_entries(plain, scale)
    elif not assume(has_no_zero, scale):
        return None
    factors = derive(nonzero_factors, scale, index, size)
    return Change(Diagonal(size, factors), Diagonal(size, derive(np.reciprocal, factors)), plain)


def without_entries(term: Term, used: Array) -> Term:
    """A sum of lengths, with the entries at which `used` is 0 moved to a group of no weight."""
    blocks = term.atom.blocks
    labels, count = (blocks.labels, blocks.count) if isinstance(blocks, Groups) else (0, 1)
    if assume(has_no_zero, used):
        return term
    groups = Groups(derive(np.where, used, labels, count), count + 1)
    weight = derive(np.append, derive(filled, term.weight, count), 0.0)
    return term._replace(atom=Length(groups), weight=weight)


def is_distinct(index: Array) -> bool:
    return bool(np.bincount(index).max() <= 1)


def has_no_zero(values: Array) -> bool:
    return bool(np.all(values))


def vanishes_with(offset: Array, scale: Array) -> bool:
    return is_zero(offset * (scale == 0))


def nonzero_factors(scale: Array, index: Array | None, size: int) -> Array:
    factors = np.ones(size)
    factors[slice(None) if index is None else index] = np.where(scale == 0, 1.0, scale)
    return factors


def unwhitening(whitening: Whitening, others: list[Operator], linear: Array | None) -> Array:
    """The inverse, less the directions that nothing in the model sees but as rounding error."""
    backward, keep = whitening.backward, whitening.used.copy()
    for spare in np.flatnonzero(keep == 0):
        direction = dense(backward[:, [spare]]).ravel()
        reached = np.flatnonzero(direction)
        for operator in others + ([] if linear is None else [Matrix(linear[None])]):
            columns = dense(operator.columns(reached))
            seen, noise = columns @ direction[reached], np.abs(columns) @ np.abs(direction[reached])
            keep[spare] = keep[spare] or np.linalg.norm(seen) > 1e-11 * np.linalg.norm(noise)
    return (backward * keep).tocsc()
