"""Finding a direction along which the objective falls for ever."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, dense, dot, filled, ratio
from proxdsl.calculus import Function, Objective
from proxdsl.calculus.sums import pieces_of
from proxdsl.certify.absorb import ROUNDING, least_change
from proxdsl.operators import Composed, Operator, Select
from proxdsl.operators.sizes import drift_of

MOST_COPIED = 2**25  # entries
# A fall must come from rows that change by this share of their terms. Those that barely count as
# changed may be the lucky part of a rounding error.
CLEARLY = 1e-9
FAR = 1e40  # a convex function that still falls at this multiple of x's size never turns


def is_unbounded(objective: Objective, x: Array, earlier: Array) -> bool:
    """Try the ways in which the iterates are heading."""
    if objective.linear is None and not (objective.loss.asymptotic or objective.penalty.asymptotic):
        return False
    if np.isfinite(objective.penalty.diameter()).all():
        return False
    lengths = column_lengths(objective.operator)
    moved = x - earlier
    main = np.where(np.abs(moved) * lengths < 1e-2 * np.max(np.abs(moved) * lengths), 0.0, moved)
    flat = [filled(objective.penalty.flat(way), len(x)) for way in (x, moved, main)]
    if any(falls_for_ever(objective, x, way, lengths) for way in (*flat, moved) if way.any()):
        return True
    seen = np.linalg.norm(objective.operator.apply(moved))
    if 0 < seen < 1e-3 * np.linalg.norm(lengths * moved):  # nearly a way that g's loss ignores
        way = unseen_part(objective.operator, moved, lengths)
        if way.any() and falls_for_ever(objective, x, way, lengths):
            return True
    return fades(objective, x)


def column_lengths(operator: Operator) -> Array:
    return np.sqrt(operator.squared_adjoint(np.ones(operator.height)))


def slides(objective: Objective, x: Array) -> bool:
    """Whether the linear term, however gentle, falls along a way that nothing else resists."""
    if objective.linear is None:
        return False
    lengths = column_lengths(objective.operator)
    downhill = filled(objective.penalty.flat(-objective.linear), len(x))
    ways = downhill * (lengths == 0), unseen_part(objective.operator, downhill, lengths)
    return any(falls_for_ever(objective, x, way, lengths) for way in ways if way.any())


def fades(objective: Objective, x: Array) -> bool:
    """Whether x only seems optimal because the loss's fall along some way is too slow to see.

    That is so where it falls on the way out to x, and never rises again far beyond. The way may
    concern only some rows, as when one category has no events.
    """
    loss = objective.loss
    if not (loss.asymptotic and (way := filled(objective.penalty.flat(x), len(x))).any()):
        return False
    scores = objective.scores(x)
    curvatures = filled(loss.curvature(scores), len(scores))
    is_live = curvatures > 1e-3 * curvatures.max()
    if is_live.all():
        return False
    now, size = objective.value(x, scores), abs(loss.value(scores))
    rounding = 1e3 * ROUNDING * (size + dot(np.abs(x), objective.tilt_size()))

    def never_turns(direction: Array) -> bool:
        drift = drift_of(objective.operator, direction, CLEARLY)
        if not (is_moved := (drift != 0) & ~is_live).any():
            return False
        # A short direction may only lead downhill, so the look ahead is long beside the scores too.
        ahead = 1e3 * max(np.abs(scores[is_moved]).max() / np.abs(drift).max(), 1.0)
        change = drift_of(objective.operator, direction, 16 * ROUNDING)
        back, far = x - direction, x + ahead * direction
        earlier = objective.value(back, scores - change) - objective.penalty.value(back)
        has_fallen = earlier > now - objective.penalty.value(x) + rounding  # g has, not just h
        if not (has_fallen and objective.value(far, scores + ahead * change) <= now + rounding):
            return False
        return keeps_bending(loss, drift)

    ways = [filled(objective.penalty.flat(null_part_on_rows(is_live, objective, way)), len(x))]
    ways += [way] if abs(now) < 1e6 * rounding else []
    return any(never_turns(direction) for direction in ways if direction.any())


def null_part_on_rows(rows: Array, objective: Objective, way: Array) -> Array:
    """The part of `way` that leaves these rows' scores alone."""
    index, part = np.flatnonzero(way), np.zeros(len(way))
    is_large = len(index) > 1000 or len(index) * len(rows) > MOST_COPIED
    if is_large or ((far := objective.operator.far) and not far.may_fetch(len(index))):
        live = Composed([Select(np.flatnonzero(rows), len(rows)), objective.operator])
        return unseen_part(live, way, np.sqrt(objective.operator.squared_adjoint(1.0 * rows)))
    block = dense(objective.operator.columns(index))[rows]
    gram = block.T @ block
    lengths = np.sqrt(gram.diagonal())
    lengths = np.where(lengths > 0, lengths, 1.0)
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    null = vectors[:, values < 1e-12]
    own = null @ (null.T @ (way[index] * lengths))
    part[index] = own * (np.abs(own) > ROUNDING * np.abs(own).max()) / lengths
    return part


def unseen_part(operator: Operator, way: Array, lengths: Array) -> Array:
    """The part of `way` that leaves the scores alone."""
    if not operator.apply(way).any():
        return way
    units = ratio(1.0 * (way != 0), lengths)
    for _ in range(2):  # the second pass takes out the first one's rounding error
        way = way - least_change(operator, units, 1.0, operator.apply(way))
    return way


def falls_for_ever(objective: Objective, x: Array, direction: Array, lengths: Array) -> bool:
    """A convex function that is still falling far beyond any float's reach never turns."""
    loss, penalty, scores = objective.loss, objective.penalty, objective.scores(x)
    seen = np.abs(direction) * lengths  # entries that are only rounding error would decide
    direction = direction * ((seen > ROUNDING * seen.max()) | (lengths == 0))
    largest = np.abs(direction).max()
    direction = stretched(direction, max(np.abs(x).max(), largest))
    # The nearest feasible direction. At this distance the bounds are lost in rounding.
    direction = penalty.prox(x + direction, 1e-300) - x
    if not (reach := np.abs(direction).max()) > 1e30 * largest:
        return False
    direction = stretched(direction, reach / FAR)  # without the entries that a bound has stopped
    terms = (objective.tilt_size() * np.abs(direction)).sum()
    if penalty.asymptotic:  # its own terms may cancel, and their size shows at one sign or other
        sizes = [abs(penalty.value(x + side * np.abs(direction))) for side in (1, -1)]
        terms += max(filter(np.isfinite, sizes), default=0.0)

    def falls(share: float) -> bool:
        drift = drift_of(objective.operator, direction, share)
        near, far = (objective.value(x + t * direction, scores + t * drift) for t in (0.5, 1.0))
        if far < near - ROUNDING * terms < np.inf:  # rounding may put `near` outside a domain
            return True
        return far <= near <= objective.value(x, scores) < np.inf and keeps_bending(loss, drift)

    return falls(16 * ROUNDING) and falls(CLEARLY)


def stretched(way: Array, size: float) -> Array:
    """The way, at `FAR` times this size. An entry that it would not take far is left out.

    Such an entry could still be falling there, towards an optimum of its own.
    """
    shares = way / np.abs(way).max()
    return np.where(np.abs(shares) > 1e-25, shares * (FAR * size), 0.0)


def keeps_bending(loss: Function, change: Array) -> bool:
    """Whether the change moves a loss that has no flat part. If it never rises, it always falls.

    A loss such as `pos(z)^2` falls too, but comes to rest.
    """
    for piece, at in pieces_of(loss):
        if piece.asymptotic and (largest := np.abs(change[at]).max(initial=0.0)):
            way, middle = change[at] / largest, np.nan_to_num(piece.interior(len(change[at])))
            if way @ piece.hessian(middle)(way) > 1e-9 * dot(piece.curvature(middle), way * way):
                return True
    return False
