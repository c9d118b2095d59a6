"""The method's kernels. They leave the interpreter together."""

from collections.abc import Callable
from typing import Any

from proxdsl.compiler import Kernel, borrowing
from proxdsl.kernels.interior import cones, factor, hinges, nodes, ordering, units

# The work is a count of nodes and entries, over all the solves of a process.
MINIMUM_DEGREE = Kernel(ordering.minimum_degree, allowance=1200)
allocating = MINIMUM_DEGREE.companion


def kernel(function: Callable[..., Any]) -> Kernel:
    return allocating(borrowing(function))


LOCATE = kernel(ordering.locate)
WEIGH_ENTRIES, SPREAD_SIZES = allocating(units.weigh_entries), allocating(units.spread_sizes)
ELIMINATE, MULTIPLY = allocating(factor.eliminate), kernel(factor.multiply)
FORWARD, BACKWARD = kernel(factor.forward), kernel(factor.backward)
COPY_SINGLE, COPY_DOUBLE = kernel(factor.copy_scaled), kernel(factor.copy_scaled)
UNKNOWNS, TAKE_PRODUCT = kernel(nodes.unknowns), kernel(nodes.take_product)
RIGHT_SIDE, CHANGES = kernel(nodes.right_side), kernel(nodes.changes)
LARGEST_PRODUCT = kernel(nodes.largest_product)

CORRECT_HINGES = kernel(hinges.correct)
BEGIN_HINGES, BEGIN_CONES = kernel(hinges.begin), kernel(cones.begin)
WEIGH_HINGES, WEIGH_CONES = kernel(hinges.weigh), kernel(cones.weigh)
AIM_HINGES, AIM_CONES = kernel(hinges.aim), kernel(cones.aim)
FOLLOW_HINGES, FOLLOW_CONES = kernel(hinges.follow), kernel(cones.follow)
PIN_HINGES, PIN_CONES = kernel(hinges.pin), kernel(cones.pin)
ADVANCE_HINGES, HOLD_HINGES = kernel(hinges.advance), kernel(hinges.hold)
