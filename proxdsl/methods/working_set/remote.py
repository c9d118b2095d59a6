"""The working set's columns of a matrix that stays where it is.

The kernel sees only their Gram matrix, which is made beside the data.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array, dense, memory_size
from proxdsl.errors import ModelError
from proxdsl.far import FarMatrix
from proxdsl.methods.working_set.columns import Copied, Dense, Growing, Job
from proxdsl.methods.working_set.design import Design

READING = 100  # multiplications that take as long as a pass spends on one entry


class Remote(Growing, Dense):
    """The `features` that are not the far matrix's, the intercept first, are copied as `near`."""

    has_only_gram = True

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        assert design.source
        self.source, self.near = design.source, Copied(design)
        self.far: FarMatrix = self.source.matrix
        self.pass_work = READING * float(self.height) * self.far.width
        self.features = np.array([design.intercept] * self.size, int)
        self.is_far, self.shift = np.zeros(self.size, bool), self.near.shift
        self.scales = np.full(self.far.width, self.far.factor)
        self.scales *= 1.0 if self.source.column_scale is None else self.source.column_scale
        # Any centre will do, and one that is among a constant column's values leaves it zero.
        self.centres, self.rate = np.zeros(self.far.width), 0.0
        if self.size:
            scale = 1.0 if self.source.row_scale is None else self.source.row_scale
            rate = np.abs(scale).max() / np.abs(design.ones).max()
            for self.rate in (rate, -rate, 0.0):
                if np.allclose(scale, self.rate * design.ones, 4 * EPSILON, 0.0):
                    self.centres = self.far.typical_row()
                    break

    def add(self, features: Array) -> None:
        place, first = self.design.place, self.size
        is_far = (place.start <= features) & (features < place.stop)
        self.features = np.concatenate([self.features, features])
        self.is_far, self.size = np.concatenate([self.is_far, is_far]), len(self.features)
        if 32 * self.size**2 > memory_size():
            raise ModelError(
                f"the Gram matrix of {self.size:,} columns of `{self.far.name}` is too large for "
                "this machine's memory",
                mend='Use a stronger penalty, or pass `method="fista"`.',
            )
        if not is_far.all():
            self.near.add(features[~is_far])
        if self.shift is not None:
            self.shift = np.concatenate([self.shift, np.empty(len(features))])
            own = features[is_far] - place.start
            self.shift[first:][is_far] = self.rate * self.scales[own] * self.centres[own]
            self.shift[~self.is_far] = self.near.shift

    def keep(self, places: Array) -> None:
        among_near = np.cumsum(~self.is_far) - 1
        self.near.keep(among_near[places[~self.is_far[places]]])
        self.features, self.is_far = self.features[places], self.is_far[places]
        self.size, self.shift = len(places), None if self.shift is None else self.shift[places]

    def scores(self, w: Array) -> Array:
        x, lanes = np.zeros((self.design.width, self.lanes)), w.reshape(-1, self.lanes)
        x[self.features] = lanes
        if self.shift is not None:
            x[self.features[0]] -= self.shift @ lanes
        return self.design.whole.apply(x.ravel())

    def slopes(self, u: Array) -> Array:
        if not self.is_far.any():
            return self.near.slopes(u)
        own = self.design.adjoints([u]).reshape(-1, self.lanes)[self.features]
        if self.shift is not None:
            own = own - np.outer(self.shift, own[0])
            # What is left for a constant column is rounding error, which has no curvature.
            terms = np.abs(self.design.ones) @ np.abs(u.reshape(-1, self.lanes))
            own[np.abs(own) < 4 * EPSILON * np.outer(np.abs(self.shift), terms)] = 0.0
        return own.ravel()

    def may_read(self, places: Array) -> bool:
        return self.far.may_fetch(int(self.is_far[places].sum()))

    def some(self, places: Array) -> Array:
        rows = dense(self.design.operator.columns(self.features[places])).T
        if self.shift is None:
            return rows
        centred = rows - np.outer(self.shift[places], self.design.ones)
        return np.where(np.abs(centred) <= 4 * EPSILON * np.abs(rows), 0.0, centred)

    def summed(self, job: Job, by_row: Array, dtype: type) -> Array:
        if not self.is_far.any():
            return self.near.summed(job, by_row, dtype)
        own = self.features[self.is_far] - self.design.place.start
        centres, scales = self.centres[own], self.scales[own]
        order = np.argsort(np.argsort(self.is_far, kind="stable"))
        shared = (
            None if np.array_equal(own, np.arange(self.far.width)) else own,
            centres if centres.any() else None,
            scales if (scales != 1).any() else None,
            order if (np.diff(order) < 0).any() else None,
        )
        row_scale = [] if self.source.row_scale is None else [self.source.row_scale]
        sent = np.vstack([*row_scale, self.near.rows, by_row.reshape(len(by_row), self.height)])
        job = partial(on_columns, job, len(row_scale), self.near.size)
        return self.far.summed(job, sent, *shared)


def on_columns(
    job: Job, scaled: int, near: int, xp: Any, band: Any, by_row: Any, *shared: Any
) -> Any:
    """The job on a band of the set's columns. `by_row` begins with the rows' scale, if there is
    one, and then the columns that were near. A step whose `shared` array is None is not needed.
    """
    own, centres, scales, order = shared
    columns = band if own is None else xp.take(band, own, axis=1)
    columns = columns if centres is None else columns - centres
    columns = columns if scales is None else columns * scales
    if scaled:
        columns = columns * by_row[:1, :].T
    if near:
        columns = xp.concat([by_row[scaled : scaled + near, :].T, columns], axis=1)
    columns = columns if order is None else xp.take(columns, order, axis=1)
    is_used_up = by_row.shape[0] == scaled + near  # the standard allows no slice from the end on
    return job(xp, columns.T, by_row[:0, :] if is_used_up else by_row[scaled + near :, :])
