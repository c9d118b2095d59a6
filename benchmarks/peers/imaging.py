"""Total-variation pictures by PyProximal and scikit-image.

Their tolerances watch a step's progress, not the distance left, so they are given a number of
iterations instead: the search's powers of ten stand for counts that rise by a quarter.
"""

from types import SimpleNamespace as Data
from typing import Any

import numpy as np

from benchmarks.case import Solution
from benchmarks.peers.peer import Peer


def iterations(tol: float) -> int:
    return round(20 * 1.25 ** -np.log10(tol))


def gradient(shape: tuple[int, int]) -> Any:
    """Forward differences at all but the last row and column. Its squared norm is under 8."""
    import pylops

    inside = np.zeros((2, *shape))
    inside[:, :-1, :-1] = 1
    return pylops.Diagonal(inside) @ pylops.Gradient(shape, kind="forward", edge=False)


def denoise(d: Data, tol: float, threads: int, fall: float) -> Solution:
    """Chambolle and Pock's method, with the falling steps that a strongly convex fit allows."""
    from pyproximal import L2, L21
    from pyproximal.optimization.primaldual import PrimalDual

    b, steps = d.B.ravel(), 1 / (1 + fall * np.arange(iterations(tol)))
    terms = L2(b=b), L21(2, d.lam), gradient(d.B.shape)
    U = PrimalDual(*terms, b, tau=steps, mu=1 / (8 * steps), niter=len(steps))
    return {"U": U.reshape(d.B.shape)}


def deblur(d: Data, tol: float, threads: int, step: float) -> Solution:
    import pylops
    from pyproximal import L2, L21, Box, VStack
    from pyproximal.optimization.primaldual import PrimalDual

    b, middle = d.B.ravel(), tuple(side // 2 for side in d.k.shape)
    blur = pylops.signalprocessing.Convolve2D(d.B.shape, d.k, offset=middle)
    operator = pylops.VStack([blur, gradient(d.B.shape)])
    terms = Box(0, 1), VStack([L2(b=b), L21(2, d.lam)], nn=[b.size, 2 * b.size]), operator
    # The blur's norm is at most 1, and is small where that of the differences is large.
    U = PrimalDual(*terms, b, tau=step, mu=1 / (8.01 * step), niter=iterations(tol))
    return {"U": U.reshape(d.B.shape)}


def chambolle(d: Data, tol: float, threads: int) -> Solution:
    from skimage.restoration import denoise_tv_chambolle

    return {"U": denoise_tv_chambolle(d.B, d.lam, eps=0, max_num_iter=iterations(tol))}


FALLS = [{"fall": fall} for fall in (0.3, 0.5)]
STEPS = [{"step": step} for step in (4.0, 2.5)]

PEERS = {
    "denoise": [Peer("PyProximal", "pyproximal", denoise, lambda d: FALLS, (0, 15, 21))],
    "denoise to edges": [
        Peer("scikit-image", "skimage.restoration", chambolle, digits=(0, 24, 26))
    ],
    "deblur": [Peer("PyProximal", "pyproximal", deblur, lambda d: STEPS, (0, 11, 14))],
}
