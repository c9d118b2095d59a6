"""`norm0`: an exact fit on a support, and then a better support, until none is in sight."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from proxdsl.arrays import Array, ratio
from proxdsl.atoms.sparsity import FewNonzeros
from proxdsl.emit.metric import Metric
from proxdsl.methods.support_search.descent import Descent, Point, Solver, Work
from proxdsl.methods.support_search.exchange import Exchange, fits, most_columns
from proxdsl.methods.support_search.sparse_model import SparseModel

SMALL = 10**4  # entries of an operator for which many starts cost little
RANDOM_STARTS = 4
LIKELIEST = 200  # the entries with the steepest gradients are tried before all the others
LARGEST_EXCHANGED = 200  # beyond this support, changing one entry at a time is too slow


class SubsetDescent(Descent):
    def __init__(self, model: SparseModel, solver: Solver, tol: float) -> None:
        super().__init__(model, solver, tol)
        objective, bounded = model.objective, isinstance(model.atom, FewNonzeros)
        self.most = model.atom.most if bounded else np.inf
        self.prices = model.spread(0.0 if bounded else model.weight)
        self.metric = Metric(objective, objective.scores(model.origin()))
        self.lengths = np.sqrt(self.metric.diagonal)
        self.fitted: dict[bytes, Point] = {}

    def starts(self) -> Work[list[Array]]:
        """No entries, and the thresholded fits along a path of the standardised lasso."""
        model, zero = self.model, self.model.origin()
        x = (yield from self.fit(zero, self.support(zero))).x
        costs, starts = model.sparse * self.lengths, [x]
        top = self.entry_slope(x, costs)
        for factor in 0.5 ** np.arange(1, 8) if 0 < top < np.inf else ():
            point = yield from self.solve(x, self.everything, factor * top * costs, rough=True)
            if point.status == "unbounded":
                break
            x = point.x
            kept = self.thresholded(x)
            starts.append(kept)
            if np.count_nonzero(x) > 3 * np.count_nonzero(kept) + 20:
                break
        if model.size * model.objective.operator.height <= SMALL:
            return starts + (yield from self.scattered(starts[-1]))
        # The ends of the path differ the most, and so do the points that they lead to.
        return [starts[at] for at in sorted({0, len(starts) // 2, len(starts) - 1})]

    def scattered(self, x: Array) -> Work[list[Array]]:
        """Fits on random supports as large as x's, for the basins that greedy starts miss."""
        origin, random, starts = self.model.origin(), np.random.default_rng(0), []
        fixed = self.support(origin)
        optional = np.setdiff1d(self.everything, fixed)
        for _ in range(RANDOM_STARTS):
            taken = random.permutation(optional)[: np.count_nonzero(x[optional])]
            starts.append((yield from self.fit(origin, np.union1d(fixed, taken))).x)
        return starts

    def thresholded(self, x: Array) -> Array:
        """The prox of the atom alone, in the metric of the columns."""
        model, kept = self.model, x.copy()
        steps = model.weight / self.metric.diagonal[model.place]
        kept[model.place] = model.atom.prox(np, x[model.place], steps)
        return kept

    def descend(self, x: Array) -> Work[Point]:
        point = yield from self.fit(x, self.support(x))
        while point.status != "unbounded":
            yield self.note(point)
            for support in self.neighbours(point):
                other = yield from self.fit(point.x, support)
                if self.improves(other.value, point):
                    point = other
                    break
            else:
                break
        return point

    def support(self, x: Array) -> Array:
        return np.flatnonzero((x != 0) | ~self.model.sparse)

    def fit(self, x: Array, support: Array) -> Work[Point]:
        key = support.tobytes()
        if key not in self.fitted:
            point = yield from self.solve(x, support)
            self.fitted[key] = Point(point.x[support], point.status, point.value)
        known, whole = self.fitted[key], np.zeros(len(x))
        whole[support] = known.x
        return Point(whole, known.status, known.value)

    def neighbours(self, point: Point) -> Iterator[Array]:
        """Supports that may be better: by one exchange, and then by a prox-gradient step."""
        model, active = self.model, self.support(point.x)
        if len(active) <= LARGEST_EXCHANGED and fits(model, len(active) + 1):
            exchange = Exchange(model, point.x, active)
            zeros = np.setdiff1d(self.everything, active)
            steepness = ratio(exchange.usable(exchange.gradient[zeros], zeros), self.lengths[zeros])
            zeros = zeros[np.argsort(-steepness, kind="stable")[: most_columns(model)]]
            room = bool(np.count_nonzero(point.x[model.place]) < self.most)
            for entering in np.split(zeros, [LIKELIEST] if len(zeros) > LIKELIEST else []):
                yield from exchange.supports(entering, self.prices, room, self.margin(point))
        yield from map(self.support, self.jumps(point))
