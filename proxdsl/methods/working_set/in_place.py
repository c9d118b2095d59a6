"""All the columns of a tall matrix. The kernel sees only their Gram matrix, so none is copied."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import partial

import numpy as np

from proxdsl.arrays import Array, pick, ratio
from proxdsl.methods.working_set.columns import Chunked, Job
from proxdsl.methods.working_set.design import Design
from proxdsl.methods.working_set.source import NARROW, Source
from proxdsl.parallel import in_pieces


class InPlace(Chunked):
    has_only_gram = True

    def __init__(self, design: Design, source: Source) -> None:
        super().__init__(design)
        self.source, self.first, self.size = source, self.size, design.width
        self.lean = 0.0  # the largest share of a column's squares that is the intercept's
        if self.first:  # any shift will do, so a sample of rows gives it
            stride = 1 + self.height // 200
            sample, ones = source.matrix[::stride], design.ones[::stride]
            if source.row_scale is not None:
                sample = sample * source.row_scale[::stride, None]
            shift, squares = ones @ sample / (ones @ ones), np.einsum("ij,ij->j", sample, sample)
            self.lean = np.max(ratio(shift * shift * (ones @ ones), squares))
            shift = shift if source.column_scale is None else shift * source.column_scale
            self.shift = np.concatenate([[0.0], shift])

    def uncentred(self) -> InPlace:
        """The columns but the intercept's, as the user's matrix has them."""
        bare = copy(self)
        bare.first, bare.size, bare.shift = 0, self.size - self.first, None
        return bare

    def scores(self, w: Array) -> Array:
        weights = self.by_lane(w)
        scores = self.source.forward(weights[:, self.first :])
        if self.shift is not None:
            scores += (weights[:, 0] - weights @ self.shift)[:, None] * self.design.ones
        return scores.T.ravel()

    def slopes(self, u: Array) -> Array:
        out, vectors = np.empty((self.lanes, self.size)), self.by_lane(u)
        self.source.backward(vectors, out[:, self.first :])
        if self.shift is not None:
            out[:, 0] = vectors @ self.design.ones
            out -= out[:, :1] * self.shift
        return out.T.ravel()

    def some(self, places: Array) -> Array:
        rows, features = np.empty((len(places), self.height)), places - self.first
        skip = int(features[0] < 0)
        self.source.copy_columns(features[skip:], rows[skip:])
        if self.shift is not None:
            rows[skip:] -= self.shift[places[skip:], None] * self.design.ones
            rows[:skip] = self.design.ones
        return rows

    def summed(self, job: Job, by_row: Array, dtype: type) -> Array:
        if not self.source.shuns_blas or self.size > NARROW:
            return super().summed(job, by_row, dtype)
        piece = partial(self.partly_summed, job, by_row, dtype)
        return sum(in_pieces(piece, self.height, 2 * min(self.height // 2500 + 1, 8)))

    def chunks(self, stretches: list[slice], dtype: type) -> Iterator[Array]:
        source, first = self.source, self.first
        if not first and source.is_bare and source.matrix.dtype == dtype:
            yield from (source.matrix[stretch].T for stretch in stretches)
            return
        ones, shifts = (self.design.ones, self.shift[1:]) if first else (0.0, 0.0)
        room: Array = np.empty(self.size * (stretches[0].stop - stretches[0].start), dtype)
        for stretch in stretches:
            chunk = source.recast(stretch, pick(ones, stretch), shifts, room, first)
            chunk[:first] = pick(ones, stretch)
            yield chunk
