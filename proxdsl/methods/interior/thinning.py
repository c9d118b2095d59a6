"""Late steps of a sparse model, with a factor of only the entries that still matter.

Near the optimum, a slack row weighs next to nothing, and a variable at a bound can hardly move.
Without their entries far less fills in, and refinement makes up for them. At a degenerate optimum
it may not, so the search takes such steps only as a shortcut, from which it can turn back.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.state import IS_STEADY
from proxdsl.methods.interior.compiled import SET_PRICE
from proxdsl.methods.interior.newton import Newton
from proxdsl.methods.interior.system import System

LEAST_DENSE = 400  # nodes in the whole factor's dense part
MOST_KEPT, MOST_KEPT_ROUGH = 0.7, 0.55  # of the entries; a rough factor is harder to beat
REFINEMENTS = 2  # one to bring what was left out to the rest, and one to bring its answer back
GAIN = 1.5  # the least by which a step's work must shrink


def thin_out(newton: Newton, decided: float) -> bool:
    """Give the iterate a thin factor, if that is much cheaper than the whole one.

    A weight counts as `decided` if it is beyond that, or 1 over that, in natural units.
    """
    now, matrix, whole = newton.now, newton.matrix, newton.whole
    if len(whole.corner.scales) < LEAST_DENSE or matrix.live or newton.host or now["is_careful"]:
        return False
    kept = entries_that_matter(newton, decided)
    if kept.sum() >= (MOST_KEPT_ROUGH if now["is_rough"] else MOST_KEPT) * len(kept):
        return False
    system = System(matrix.thinned(kept), newton.at.table[IS_STEADY], newton.width, np.inf, False)
    if GAIN * (1 + now["is_rough"]) * system.work > newton.work:
        return False
    system.corner.facts["least_refinements"] = REFINEMENTS
    newton.state = whole._replace(leading=system.leading, corner=system.corner)
    SET_PRICE(newton.state, float(now["price"]))
    return True


def entries_that_matter(newton: Newton, decided: float) -> Array:
    """A row with a single entry is a bound. It fills in nothing, and may hold its variable."""
    matrix, at = newton.matrix, newton.at
    rows, variables = matrix.first, matrix.second
    is_bound = np.bincount(rows)[rows] == 1
    held = np.bincount(variables, is_bound * matrix.entries**2 * at.weight[rows], matrix.size)
    weight = (at.weight + held) * at.unit**2 / newton.now["price"]
    return is_bound | ((weight[rows] > 1 / decided) & (weight[variables] < decided))
