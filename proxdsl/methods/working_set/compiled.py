"""The method's kernels. One small solve is over before numba would have loaded, so it is
interpreted; any more work gets compiled code.
"""

from proxdsl.compiler import Kernel
from proxdsl.kernels import gather, minimise, passes, penalty

MINIMISE = Kernel(minimise.minimise, allowance=50_000)
ASSESS = MINIMISE.companion(penalty.assess)
GATHER = MINIMISE.companion(gather.gather)
CENTRE = MINIMISE.companion(gather.centre)
RECAST = MINIMISE.companion(gather.recast)
TAKE_COMPRESSED = MINIMISE.companion(gather.take_compressed)
TAKE_CROSSWISE = MINIMISE.companion(gather.take_crosswise)
DENSE_DOTS = MINIMISE.companion(passes.dense_dots)
DENSE_SUMS = MINIMISE.companion(passes.dense_sums)
SPARSE_DOTS = MINIMISE.companion(passes.sparse_dots)
SPARSE_SUMS = MINIMISE.companion(passes.sparse_sums)
