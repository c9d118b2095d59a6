"""Operators made of other operators."""

from __future__ import annotations

import math
from itertools import accumulate, pairwise

import numpy as np

from proxdsl.arrays import Array, dense, filled, is_sparse
from proxdsl.operators.base import Operator
from proxdsl.operators.entrywise import Diagonal, Select


class Composed(Operator):
    """x -> factors[0](factors[1](... x))"""

    def __init__(self, factors: list[Operator]) -> None:
        self.factors, self.height, self.width = factors, factors[0].height, factors[-1].width
        self.explicit = all(factor.explicit for factor in factors)

    def operands(self) -> list[Operator]:
        return self.factors

    def apply(self, x: Array) -> Array:
        for factor in reversed(self.factors):
            x = factor.apply(x)
        return x

    def adjoint(self, u: Array) -> Array:
        for factor in self.factors:
            u = factor.adjoint(u)
        return u

    def squared_adjoint(self, weights: Array) -> Array:
        for factor in self.factors:
            weights = factor.squared_adjoint(weights)
        return weights

    def columns(self, index: Array) -> Array:
        if not self.explicit:
            return super().columns(index)
        block = self.factors[-1].columns(index)
        for factor in reversed(self.factors[:-1]):
            block = times_block(factor, block)
        return block

    def sign(self) -> int:
        return math.prod(factor.sign() for factor in self.factors)


def times_block(operator: Operator, block: Array) -> Array:
    """operator @ block, reading only the operator's columns that the block reaches."""
    if isinstance(operator, Diagonal):
        return block * filled(operator.scale, operator.height)[:, None]
    if is_sparse(block):
        block = block.tocsr()
        reached = np.flatnonzero(np.diff(block.indptr))
        if not len(reached):
            return np.zeros((operator.height, block.shape[1]))
        return operator.columns(reached) @ block[reached]
    if isinstance(operator, Select):
        return block[operator.index]
    return operator.columns(np.arange(operator.width)) @ block


class Added(Operator):
    """x -> the sum of each summand applied to x"""

    def __init__(self, summands: list[Operator]) -> None:
        self.summands, self.height, self.width = summands, summands[0].height, summands[0].width
        self.explicit = all(summand.explicit for summand in summands)

    def operands(self) -> list[Operator]:
        return self.summands

    def apply(self, x: Array) -> Array:
        return sum(summand.apply(x) for summand in self.summands)

    def adjoint(self, u: Array) -> Array:
        return sum(summand.adjoint(u) for summand in self.summands)

    def squared_adjoint(self, weights: Array) -> Array:
        return sum(summand.squared_adjoint(weights) for summand in self.summands)

    def columns(self, index: Array) -> Array:
        return sum(summand.columns(index) for summand in self.summands)

    def sign(self) -> int:
        signs = {summand.sign() for summand in self.summands}
        return signs.pop() if len(signs) == 1 else 0


class Joined(Operator):
    """Blocks side by side: each reads its own variable, which begins at `starts[i]` in x."""

    def __init__(self, blocks: list[Operator], starts: list[int], width: int) -> None:
        self.blocks, self.starts, self.height, self.width = blocks, starts, blocks[0].height, width
        self.placed = [(a, slice(s, s + a.width)) for a, s in zip(blocks, starts, strict=True)]
        self.explicit = all(block.explicit for block in blocks)

    def operands(self) -> list[Operator]:
        return self.blocks

    def apply(self, x: Array) -> Array:
        return sum(block.apply(x[place]) for block, place in self.placed)

    def adjoint(self, u: Array) -> Array:
        result = np.zeros(self.width)
        for block, place in self.placed:
            result[place] = block.adjoint(u)
        return result

    def squared_adjoint(self, weights: Array) -> Array:
        result = np.zeros(self.width)
        for block, place in self.placed:
            result[place] = block.squared_adjoint(weights)
        return result

    def columns(self, index: Array) -> Array:
        first, last = (index[0], index[0]) if len(index) == 1 else (index.min(), index.max())
        for block, place in self.placed:
            if place.start <= first and last < place.stop:
                return block.columns(index - place.start)
        pieces, owners = [], []
        for block, place in self.placed:
            own = np.flatnonzero((index >= place.start) & (index < place.stop))
            if len(own):
                pieces.append(block.columns(index[own] - place.start))
                owners.append(own)
        order = np.concatenate([*owners, np.empty(0, int)])
        # Entries that no block reads share one column of zeros.
        places = np.full(len(index), len(order))
        places[order] = np.arange(len(order))
        return join_blocks([*pieces, np.zeros((self.height, 1))], axis=1)[:, places]


class Stacked(Operator):
    """Blocks one above another: all read the same x."""

    def __init__(self, blocks: list[Operator]) -> None:
        self.blocks, self.width = blocks, blocks[0].width
        edges = [0, *accumulate(block.height for block in blocks)]
        self.places = [slice(start, stop) for start, stop in pairwise(edges)]
        self.placed, self.height = list(zip(blocks, self.places, strict=True)), edges[-1]
        self.explicit = all(block.explicit for block in blocks)

    def operands(self) -> list[Operator]:
        return self.blocks

    def apply(self, x: Array) -> Array:
        return np.concatenate([block.apply(x) for block in self.blocks])

    def adjoint(self, u: Array) -> Array:
        return sum(block.adjoint(u[place]) for block, place in self.placed)

    def squared_adjoint(self, weights: Array) -> Array:
        return sum(block.squared_adjoint(weights[place]) for block, place in self.placed)

    def columns(self, index: Array) -> Array:
        return join_blocks([block.columns(index) for block in self.blocks], axis=0)


def join_blocks(blocks: list[Array], axis: int) -> Array:
    """Concatenate matrices: sparse if the result is mostly zeros, and otherwise dense."""
    stored = sum(block.nnz if is_sparse(block) else block.size for block in blocks)
    if 2 * stored >= sum(math.prod(block.shape) for block in blocks):
        return np.concatenate([dense(block) for block in blocks], axis=axis)
    from scipy import sparse

    stack = sparse.hstack if axis else sparse.vstack
    return sparse.csc_array(stack([sparse.csc_array(block) for block in blocks], format="csc"))
