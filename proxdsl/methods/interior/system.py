"""Room for the factor of the Newton system, and what it will cost."""

from __future__ import annotations

from functools import cache

import numpy as np

from proxdsl.arrays import Array, memory_size
from proxdsl.compiler import address_of
from proxdsl.kernels.interior.corner import PANEL, ROUTINES
from proxdsl.kernels.interior.state import CORNER, Corner, Dense, Leading
from proxdsl.methods.interior.ceilings import Declined
from proxdsl.methods.interior.compiled import LAY_OUT
from proxdsl.methods.interior.matrix import NodeMatrix

DENSE_SPEED = 40  # how many operations a matrix product does in the time of one sparse one
LEAST_ROUGH = 5e5  # sparse operations' worth of products, from which single precision pays
LEAST_MIXED = 600  # dense nodes of both signs, from which a second order is worth trying
LEAST_THREADED = 5e5  # dense operations, below which BLAS uses one thread anyway
MOST_CORRECTORS = 8
NO_MATRIX = np.zeros((0, 0))
NO_DOUBLE, NO_SINGLE = (
    Dense(np.zeros((0, 0), kind), np.zeros((0, 0), kind), np.zeros(0, kind), np.zeros(0, np.intp))
    for kind in (np.float64, np.float32)
)


class Layout:
    """One order of elimination. With the `rows_first`, only variables may be left."""

    def __init__(
        self, matrix: NodeMatrix, steady: Array, width: int, budget: float, rows_first: bool
    ) -> None:
        self.facts, shape = np.zeros(1, CORNER)[0], (matrix.live, matrix.is_tall, width)
        self.own = LAY_OUT(matrix.parts, steady, *shape, rows_first, float(budget), self.facts)
        self.rest, self.lines = int(self.facts["size"]), int(self.facts["lines"])
        self.is_whole = len(self.own[0]) == matrix.size

    def price(self) -> float:
        """Of the dense part. Pivots of both signs take longer."""
        share = 1 / 3 if self.facts["alike"] == self.rest else 1 / 2
        products = (self.lines + share * self.rest) * self.rest**2
        return products / DENSE_SPEED if self.is_whole else np.inf


class System:
    """A factor may take `budget` sparse operations. A step takes about `work` of them."""

    def __init__(
        self, matrix: NodeMatrix, steady: Array, width: int, budget: float, may_be_rough: bool
    ) -> None:
        layout, size = Layout(matrix, steady, width, budget, False), matrix.size
        if layout.rest > LEAST_MIXED and layout.facts["alike"] < layout.rest:
            layout = min(layout, Layout(matrix, steady, width, budget, True), key=Layout.price)
        facts, rest, count, below = layout.facts, layout.rest, layout.lines, layout.own[3]
        steady_lines, room = facts["steady_lines"], 8 * (count + 2 * rest) * rest
        if layout.price() > budget:
            raise Declined("its Newton steps would cost too much")
        if room > 2**24 and 3 * room > memory_size():
            raise Declined("its Newton steps would need too much memory")

        products = (count - steady_lines + rest / 3) * rest**2 / DENSE_SPEED
        solving = (count + rest) * rest / 2 + 4 * len(below) + 20 * size
        self.work, self.has_threads = (
            products + 5 * solving,
            (count + rest) * rest**2 > LEAST_THREADED,
        )
        facts["spare_solves"] = min(int(products / (solving + 20_000)), MOST_CORRECTORS)
        facts["may_be_rough"] = may_be_rough = may_be_rough and products > LEAST_ROUGH
        rooms = map(np.empty, (len(below) + rest, size - rest, count, size))
        self.leading = Leading._make((*layout.own, matrix.entries, *rooms))
        self.corner = Corner(
            facts,
            np.empty(rest),
            np.zeros((rest, rest)) if steady_lines else NO_MATRIX,
            np.empty(rest + 1, np.int32),
            *dense_rooms(count, rest, may_be_rough),
        )


def dense_rooms(count: int, size: int, has_single: bool) -> tuple[Dense, Dense]:
    """Both from one allocation, for which a large one gets huge pages."""
    if not size:
        return NO_DOUBLE, NO_SINGLE
    entries = (count + size + PANEL) * size + count
    memory = np.empty(entries + has_single * (entries // 2 + 1))

    def room(own: Array) -> Dense:
        matrices = own[: (count + size) * size].reshape(-1, size)
        spare = own[matrices.size : entries]
        return Dense(matrices[:count], matrices[count:], spare, routines(own.dtype.type))

    return room(memory), room(memory[entries:].view(np.float32)) if has_single else NO_SINGLE


@cache
def routines(kind: type) -> Array:
    prefix = "d" if kind is np.float64 else "s"
    return np.array([address_of(prefix + name) for name in ROUTINES], np.intp)
