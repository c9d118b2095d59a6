"""Copies columns of a row-major matrix into rows."""

from __future__ import annotations

from proxdsl.arrays import Array

TILE = 8  # rows at a time: one cache line of each output, and many reads in flight


def gather(matrix: Array, index: Array, out: Array, first: int) -> None:
    """out[first + k, i] = matrix[i, index[k]]"""
    height = matrix.shape[0]
    whole = height - height % TILE
    for top in range(0, whole, TILE):
        band = matrix[top : top + TILE]
        for k in range(len(index)):
            column, line = index[k], out[first + k, top : top + TILE]
            for i in range(TILE):
                line[i] = band[i, column]
    for i in range(whole, height):
        for k in range(len(index)):
            out[first + k, i] = matrix[i, index[k]]
