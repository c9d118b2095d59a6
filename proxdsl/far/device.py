"""An array of the array API, such as CuPy's or PyTorch's, on its device."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.extras import import_extra
from proxdsl.far.store import Piece, Task, in_bands

BAND = 2**24  # entries, which keep a GPU busy


def compat() -> Any:
    return import_extra("array_api_compat", "gpu", "An array of CuPy or PyTorch")


def to_host(array: Any) -> Array:
    if compat().is_torch_array(array):
        array = array.detach()
        is_known = str(array.dtype).partition(".")[2] in np.sctypeDict
        return (array if is_known else array.float()).cpu().numpy()
    if compat().is_cupy_array(array):
        return array.get()
    info = compat().array_namespace(array).__array_namespace_info__()
    return np.asarray(compat().to_device(array, info.default_device()))


class OnDevice:
    """One block of rows."""

    def __init__(self, array: Any) -> None:
        self.array = array.detach() if compat().is_torch_array(array) else array
        self.edges, self.width = np.array([0, array.shape[0]]), int(array.shape[1])

    def run(self, task: Task, pieces: list[Piece]) -> Array:
        xp, device = compat().array_namespace(self.array), compat().device(self.array)

        def sent(array: Array) -> Any:
            return None if array is None else xp.asarray(np.ascontiguousarray(array), device=device)

        (_, picks, by_row), task = pieces[0], task._replace(shared=[*map(sent, task.shared)])
        return to_host(in_bands(xp, self.array, Piece(0, sent(picks), sent(by_row)), task, BAND))
