"""NumPy under the array API's names, which NumPy 1 lacks: as much as the jobs use."""

from __future__ import annotations

from types import SimpleNamespace

import numpy as np

NUMPY = SimpleNamespace(
    float64=np.float64,
    astype=np.ndarray.astype,
    concat=np.concatenate,
    reshape=np.reshape,
    sort=np.sort,
    sqrt=np.sqrt,
    take=np.take,
    zeros=lambda shape, dtype, device: np.zeros(shape, dtype),
)
