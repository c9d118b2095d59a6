"""The method's kernels. One small solve is over before numba would have loaded, so it is
interpreted; any more work gets compiled code.
"""

from proxdsl.compiler import Kernel
from proxdsl.kernels import gather, lengths, minimise, passes, penalty

MINIMISE = Kernel(minimise.minimise, allowance=50_000)
ASSESS = MINIMISE.companion(penalty.assess)
BY_LENGTHS = MINIMISE.companion(lengths.by_lengths)
GATHER = MINIMISE.companion(gather.gather)
CENTRE = MINIMISE.companion(gather.centre)
RECAST = MINIMISE.companion(gather.recast)
TAKE_COMPRESSED = MINIMISE.companion(gather.take_compressed)
FIND_CHOSEN = MINIMISE.companion(gather.find_chosen)
SORT_FOUND = MINIMISE.companion(gather.sort_found)
SPARSE_GRAM = MINIMISE.companion(gather.sparse_gram)
DENSE_DOTS = MINIMISE.companion(passes.dense_dots)
DENSE_SUMS = MINIMISE.companion(passes.dense_sums)
SPARSE_DOTS = MINIMISE.companion(passes.sparse_dots)
SPARSE_SUMS = MINIMISE.companion(passes.sparse_sums)
