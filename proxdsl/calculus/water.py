"""Lowering a level until a given volume stands above it.

This one search is the projection on a simplex or an L1 ball, and the prox of a maximum.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, filled, ratio
from proxdsl.expression import Blocks, Groups

MOST_SORTED = 2000  # up to here, one sort is faster than several passes


def water_level(
    blocks: Blocks, heights: Array, widths: Array, volume: Array
) -> tuple[Array, Array]:
    """Each block's (top, drop) with Σ widths · max(heights - top + drop, 0) = volume.

    The level is measured down from the top, so that a small volume keeps its digits. The sum is
    convex and piecewise linear, so Newton's method ends on the exact answer after a few passes.
    """
    if not isinstance(blocks, Groups) and len(heights) <= MOST_SORTED:
        order = (-heights).argsort()
        heights, widths = heights[order], filled(widths, len(heights))[order]
        drops = (volume + (widths * (heights[0] - heights)).cumsum()) / widths.cumsum()
        return heights[0], drops.min()
    top = blocks.largest(heights)
    depths = blocks.spread(top) - heights
    drop = -blocks.largest(-depths - blocks.spread(volume) / widths)
    above, widths = depths <= blocks.spread(drop), filled(widths, len(depths))
    while True:
        # An entry that is under water stays there, so each pass is shorter than the last.
        kept = np.flatnonzero(above)
        depths, widths = depths[kept], widths[kept]
        if isinstance(blocks, Groups):
            blocks = Groups(blocks.labels[kept], blocks.count)
        drop = (volume + blocks.total(widths * depths)) / blocks.total(widths)
        if (above := depths <= blocks.spread(drop)).all():
            return top, drop


def above_water(blocks: Blocks, heights: Array, widths: Array, volume: Array) -> Array:
    """How far each height stands above that level."""
    top, drop = water_level(blocks, heights, widths, volume)
    standing = np.maximum(blocks.spread(drop) - (blocks.spread(top) - heights), 0.0)
    return standing * blocks.spread(ratio(volume, blocks.total(widths * standing)))
