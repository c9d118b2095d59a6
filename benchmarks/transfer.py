"""Arrays between processes, as .npz files because the two NumPy versions differ."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse


def save(path: Path, values: dict[str, Any]) -> None:
    arrays = {}
    for name, value in values.items():
        if sparse.issparse(value):
            for part in ("format", "shape", "data", "indices", "indptr"):
                arrays[f"{name}.{part}"] = getattr(value, part)
        else:
            arrays[name] = value
    np.savez(path, **arrays)


def load(path: Path) -> dict[str, Any]:
    with np.load(path) as file:
        values = {name: array if array.ndim else array.item() for name, array in file.items()}
    for name in [key.removesuffix(".format") for key in values if key.endswith(".format")]:
        kind = getattr(sparse, values.pop(f"{name}.format") + "_matrix")
        parts = tuple(values.pop(f"{name}.{part}") for part in ("data", "indices", "indptr"))
        values[name] = kind(parts, shape=tuple(values.pop(f"{name}.shape")))
    return values
