"""The method's kernels. They leave the interpreter together."""

from proxdsl.compiler import Kernel, borrowing
from proxdsl.kernels.interior import finish, hinges, iterate, layout, start, steps, units

# The work is a count of nodes and entries, over all the solves of a process.
LAY_OUT = Kernel(layout.lay_out, allowance=1200)
NATURAL_SIZES = LAY_OUT.companion(units.natural_sizes)
SURVEY_HINGES = LAY_OUT.companion(borrowing(hinges.survey_hinges))
SET_PRICE = LAY_OUT.companion(borrowing(iterate.set_price))
BEGIN = LAY_OUT.companion(borrowing(start.begin))
ADVANCE = LAY_OUT.companion(borrowing(iterate.advance))
TAKE_STEPS = LAY_OUT.companion(borrowing(steps.take_steps))
SETTLE = LAY_OUT.companion(borrowing(finish.settle))
READ_POINT = LAY_OUT.companion(borrowing(finish.read_point))
