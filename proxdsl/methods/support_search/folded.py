"""MCP and SCAD: weighted lassos along their tangents, and Newton steps on the support."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, clip, dense
from proxdsl.methods.direct.factors import cholesky
from proxdsl.methods.support_search.descent import Descent, Point, Work
from proxdsl.methods.support_search.exchange import fits

MOST_STAGES = 12


class FoldedDescent(Descent):
    def starts(self) -> Work[list[Array]]:
        """The end of a path from a penalty that zeroes everything, and the lasso's start."""
        zero = self.model.origin()
        slopes = self.tangents(zero)
        x = (yield from self.solve(zero, np.flatnonzero((slopes == 0) | (zero != 0)), 0.0, True)).x
        top = self.entry_slope(x, slopes)
        if not 1 < top < np.inf:
            return [x]
        stages = min(MOST_STAGES, int(3 * np.log(top)))
        for factor in np.geomspace(top, 1, stages + 2)[1:-1]:
            # These are the tangents of the same penalty with `lam` times the factor.
            slopes = factor * self.tangents(x / factor)
            point = yield from self.solve(x, self.everything, slopes, rough=True)
            if point.status == "unbounded":
                break
            x = point.x
        return [x, zero] if x[self.model.place].any() else [x]

    def descend(self, x: Array) -> Work[Point]:
        """Each tangent lies above the penalty, so each lasso lowers the objective."""
        point = Point(x, value=self.model.value(x))
        while True:
            lower = yield from self.solve(point.x, self.everything, self.tangents(point.x))
            if lower.status == "unbounded":
                return lower
            settled = not self.improves(lower.value, point)
            point = self.polished(lower)
            yield self.note(point)
            if settled and not self.improves(point.value, lower):
                jump = next(self.jumps(point), None)
                if jump is None:
                    return point
                point = Point(jump, value=self.model.value(jump))

    def tangents(self, x: Array) -> Array:
        model = self.model
        sizes = model.scale * np.abs(x[model.place])
        return model.spread(model.weight * model.scale * model.atom.slope(sizes))

    def polished(self, point: Point) -> Point:
        """With a squared loss, one step is exact once each entry is on the right piece."""
        for _ in range(8):
            step = self.newton_step(point.x)
            if step is None:
                break
            for length in (1.0, 0.5, 0.25, 0.125):
                moved = self.keeping_signs(point.x, point.x - length * step)
                value = self.model.value(moved)
                if value <= point.value + 1e-14 * abs(point.value):
                    break
            else:
                break
            point, before = Point(moved, point.status, value), point
            if not self.improves(value, before):
                break
        return point

    def newton_step(self, x: Array) -> Array | None:
        model = self.model
        kinked = (self.tangents(0 * x) > 0) | (model.left < model.right)
        index = np.flatnonzero(((x != 0) | ~kinked) & (model.lower < x) & (x < model.upper))
        if not (len(index) and fits(model, len(index))):
            return None
        gradient, roots = model.derivatives(x)
        gradient += np.sign(x) * self.tangents(x) + np.where(x > 0, model.right, model.left)
        sizes = model.scale * np.abs(x[model.place])
        bends = model.ridge + model.spread(model.weight * model.scale**2 * model.atom.bend(sizes))
        block = roots[:, None] * dense(model.objective.operator.columns(index))
        hessian = block.T @ block + np.diag(bends[index])
        step = np.zeros(len(x))
        try:
            step[index] = cholesky(hessian)(gradient[index])
        except np.linalg.LinAlgError:  # the penalty bends down more than the loss bends up
            return None
        return step

    def keeping_signs(self, x: Array, moved: Array) -> Array:
        model = self.model
        crossed = (x * moved < 0) & (model.sparse | (model.left < model.right))
        return clip(np, np.where(crossed, 0.0, moved), model.lower, model.upper)
