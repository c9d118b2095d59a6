"""The model's Hessian on the working set, in the form that the kernel will find cheapest."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.face import (
    CREDIT,
    DOOMED,
    HOLE,
    LARGEST_FACE,
    MEMBER,
    ROWS,
    STALE,
    STATUS,
    WANTED,
    Face,
)
from proxdsl.kernels.quadratic import COARSE, COUPLED, DENSE, GRAM, SPARSE, WEIGHTED, Quadratic
from proxdsl.kernels.sweep import BEND, Blocks
from proxdsl.methods.working_set.columns import Columns, Copied, Sparse
from proxdsl.methods.working_set.curvature import Curvature
from proxdsl.methods.working_set.gram import Gram
from proxdsl.methods.working_set.memory import (
    NO_COARSE,
    NO_MATRIX,
    aligned_rows,
    padded,
    with_zeros,
)

NO_SPARSE = np.empty(0), np.empty(0, np.uint32), np.empty(0, np.int64)
NO_SLOTS = np.empty((2, 0), np.int64)
IN_CACHE = 100_000  # entries; beyond it, sweeps wait for memory and float32 halves the wait
SMALL_FACE = 300  # rows that are given room before the kernel asks for it


class Hessian:
    """Sweeps over the columns need no preparation; sweeps over their Gram matrix are cheaper.

    The Gram matrix is built once the sweeps have cost as much as it will, and then it is kept
    and grown. Work is counted in the kernel's multiplications.
    """

    def __init__(self, columns: Columns, curvature: Curvature) -> None:
        self.columns, self.spent, self.may_round = columns, 0.0, True
        self.needs_gram, self.memory = False, 0.5
        self.unrounded_work = 3e7  # of a Gram matrix, beyond which float32 is worth its extra step
        self.face = Face(NO_MATRIX, NO_SLOTS, np.zeros(WANTED + 1))
        self.renew(curvature)

    def renew(self, curvature: Curvature) -> None:
        self.curvature, self.gram = curvature, Gram(self.columns, curvature)
        self.spent *= 0.7
        self.face.ledger[:], self.first_gain = 0.0, curvature.gain
        self.forget()

    def serve_a_path(self) -> None:
        """A Gram matrix will last for many points. In float64 it spares each leap a product."""
        self.memory = 0.9
        if self.curvature.form == WEIGHTED and self.columns.lanes == 1:
            self.unrounded_work = 3e8

    def forget(self) -> None:
        """The columns have changed."""
        self.known: tuple[Quadratic, Blocks] | None = None

    def rescale(self, factor: float) -> None:
        """Let the curvature be this multiple of what it first was."""
        self.curvature.gain = gain = float(factor * self.first_gain)
        if self.known:
            self.known = Quadratic(*self.known[0][:8], gain, *self.known[0][9:]), self.known[1]

    def unsettle(self) -> None:
        """The penalty's share of the Hessian has changed."""
        self.face.ledger[STALE] = 1.0

    def keep(self, places: Array, entries: Array) -> None:
        """Follow `Growing.keep`, which is yet to be called."""
        self.gram.keep(places)
        if rows := int(self.face.ledger[ROWS]):
            renamed = np.full(self.columns.size * self.columns.lanes, -1)
            renamed[entries] = np.arange(len(entries))
            members, status = self.face.slots[MEMBER, :rows], self.face.slots[STATUS, :rows]
            members[:] = renamed[members]
            status[(members < 0) & (status != HOLE)] = DOOMED
            np.maximum(members, 0, out=members)
        self.forget()

    def stop_rounding(self) -> None:
        if self.may_round and self.is_rounded():
            self.renew(self.curvature)
        self.may_round = False

    def is_rounded(self) -> bool:
        return self.gram.matrix.itemsize == 4 or bool(
            self.known and self.known[0].storage == COARSE
        )

    def exact_product(self, move: Array, u: Array) -> Array | None:
        """The Hessian times the kernel's last `move`, if the Gram matrix gave that as well as the
        columns would give the slopes of u.
        """
        gram = self.gram
        if not self.known or gram.known != len(move) or gram.matrix.itemsize == 4:
            return None
        reach = self.curvature.gain * np.abs(move).dot(gram.lengths())
        return self.known[1].notes[BEND] if reach * reach <= u.dot(u) else None

    def price(self) -> float:
        """About what it would cost to `renew`."""
        gram = Gram(self.columns, self.curvature).price() if self.gram.known else 0.0
        return gram + self.face.ledger[ROWS] ** 3 / 12

    def is_mostly_new(self) -> bool:
        """Whether so many columns have joined that a new Gram matrix costs little more."""
        return 0 < self.gram.known < 0.7 * self.columns.size

    def saving(self) -> float:
        """The share of a sweep's work that the Gram matrix spares."""
        pushed = self.columns.size * self.gram.depth / self.columns.per_column
        return max(1 - pushed / (2 if self.curvature.form != COUPLED else 6), 0.02)

    def work_allowed(self) -> float:
        """How long the kernel may go on before the Gram matrix would have been better."""
        return (
            math.inf
            if self.gram.known
            else max(self.gram.price() / self.saving() - self.spent, 1.0)
        )

    def note_work(self, work: float) -> None:
        """Keep a fading sum of the work that sweeps over the columns take, or would."""
        ledger = self.face.ledger
        takes_steps = ledger[CREDIT] < work / 2 and 4 * ledger[ROWS] > self.columns.size
        self.needs_gram = work == math.inf or takes_steps
        if self.gram.known:
            pushed = self.columns.size * self.gram.depth
            work *= (2 * self.columns.per_column + 200) / (pushed + 200)
        elif work == math.inf:
            work = self.work_allowed()
            self.forget()
        self.spent = work + self.memory * self.spent

    def prepared(self, widest: int) -> tuple[Quadratic, Blocks, Face]:
        """What the kernel needs, for blocks of at most `widest` entries."""
        size = self.columns.size * self.columns.lanes
        if self.known is None:
            try:
                quadratic = self.quadratic()
            except OverflowError:
                self.may_round = False
                self.renew(self.curvature)
                quadratic = self.quadratic()
            self.known = quadratic, Blocks(np.empty((size, widest)), np.zeros((3, size)))
        wanted = max(self.face.ledger[WANTED], min(size, SMALL_FACE))
        if wanted > len(self.face.factor):
            self.enlarge_face(int(min(max(2 * wanted, SMALL_FACE), size + 50, LARGEST_FACE)))
        return *self.known, self.face

    def enlarge_face(self, most: int) -> None:
        old, rows = self.face, int(self.face.ledger[ROWS])
        factor, slots = aligned_rows(most, most, np.float64), np.empty((2, most), np.int64)
        if rows:
            factor[:rows, :rows], slots[:, :rows] = old.factor[:rows, :rows], old.slots[:, :rows]
        self.face = Face(factor, slots, old.ledger)

    def quadratic(self) -> Quadratic:
        columns, curvature, gram = self.columns, self.curvature, self.gram
        form, weights = curvature.form, curvature.weights
        lanes, length = columns.lanes, columns.height
        price, arrays = gram.price(), NO_SPARSE
        # A few long columns are swept faster than BLAS multiplies them.
        at_once = length > 8 * columns.size > 64 and gram.depth == 1 and not columns.design.sparse
        pays = at_once or self.needs_gram or price <= self.spent * self.saving()
        if columns.has_only_gram or (pays and price < math.inf):
            gram.extend(self.unrounded_work if self.may_round else math.inf)
            form, weights, matrix = GRAM, NO_MATRIX, gram.matrix
            lanes, length = lanes // gram.depth, columns.size * gram.depth
        elif isinstance(columns, Sparse):
            gram.known, gram.matrix, matrix, arrays = 0, NO_MATRIX, None, columns.lines.arrays
        else:
            assert isinstance(columns, Copied)
            gram.known, gram.matrix = 0, NO_MATRIX
            rounds = self.may_round and columns.rows.size > IN_CACHE
            matrix = columns.rounded() if rounds else columns.room
            length = min(padded(length), columns.room.shape[1])
            weights = with_zeros(weights, length) if len(weights) else weights
        storage = SPARSE if matrix is None else DENSE if matrix.itemsize == 8 else COARSE
        dense = matrix if storage == DENSE else NO_MATRIX
        coarse = matrix if storage == COARSE else NO_COARSE
        return Quadratic._make(
            (form, storage, dense, coarse, *arrays, weights, curvature.gain, lanes, length)
        )
