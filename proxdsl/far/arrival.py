"""Which of the data stay where they are, and where the results go back to."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from proxdsl.arrays import Array, check_fits, memory_size
from proxdsl.errors import ModelError, from_plain
from proxdsl.far.chunked import Chunked
from proxdsl.far.device import OnDevice, compat, to_host
from proxdsl.far.matrix import FarMatrix
from proxdsl.far.store import Mapped

DEVICE_LIBRARIES = ("cupy", "torch", "array_api_strict")
LARGEST_MAPPED = 1 / 2  # of the memory; a smaller file is read as any other array is
OLDEST_DASK = (2025, 4)  # a cluster on 2025.1 crashed


class Home(NamedTuple):
    """The library and the device of the data."""

    library: str
    device: Any

    def array(self, values: Array) -> Any:
        xp = compat().array_namespace(import_module(self.library).empty(0))
        return xp.asarray(np.array(values), device=self.device)


def library_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def localised(
    data: Mapping[str, Any], factors: Collection[str] = ()
) -> tuple[Mapping[str, Any], Home | None]:
    """The data with NumPy arrays in place of other libraries', but for the matrices among the
    `factors`: those stay where they are.
    """
    own, homes = {}, dict[str, Home]()
    for name, value in data.items():
        if type(value) in (np.ndarray, float, int):
            continue
        is_factor = name in factors and getattr(value, "ndim", 0) == 2 and min(value.shape) != 1
        if (library := library_of(value)) in DEVICE_LIBRARIES and hasattr(value, "device"):
            homes[name] = Home(library, compat().device(value))
            own[name] = from_device(value, name, is_factor)
        elif library in ("dask", "dask_expr"):
            own[name] = from_dask(value, name, is_factor)
        elif is_factor and is_large_file(value):
            require_real(value.dtype.kind in "biuf", name, value.dtype)
            own[name] = FarMatrix(Mapped(np.asarray(value)), name)
    return ({**data, **own}, home_among(homes, own)) if own else (data, None)


def is_large_file(value: Any) -> bool:
    return isinstance(value, np.memmap) and 8 * value.size > LARGEST_MAPPED * memory_size()


def home_among(homes: dict[str, Home], own: dict[str, Any]) -> Home | None:
    """That of the largest array."""
    sizes = {name: np.prod(own[name].shape) for name in homes}
    return homes[max(sizes, key=lambda name: sizes[name])] if homes else None


def from_device(array: Any, name: str, is_factor: bool) -> Any:
    xp, kind = compat().array_namespace(array), getattr(array.device, "type", "")
    require_real(not xp.isdtype(array.dtype, "complex floating"), name, array.dtype)
    if getattr(array, "layout", None) is not getattr(xp, "strided", None):
        raise ModelError(f"`{name}` is a sparse tensor", mend="Pass a SciPy sparse matrix.")
    if kind == "mps":
        raise ModelError(
            f"`{name}` is on a device that has no float64, which the proof needs",
            mend=f"Pass `{name}.cpu()`.",
        )
    stays = is_factor and kind != "cpu" and 0 not in array.shape
    return FarMatrix(OnDevice(array), name) if stays else to_host(array)


def from_dask(array: Any, name: str, is_factor: bool) -> Any:
    if not hasattr(array, "chunks"):
        raise ModelError(
            f"`{name}` is a Dask {type(array).__name__}, not a Dask array",
            mend="For a table or a column, pass `.to_dask_array(lengths=True)`.",
        )
    if not (is_factor and 0 not in array.shape):
        try:
            check_fits(tuple(size for size in array.shape if not np.isnan(size)))
        except ValueError as error:
            raise from_plain(error) from None
        return array.compute()
    require_real(array.dtype.kind in "biuf", name, array.dtype)
    if not isinstance(array._meta, np.ndarray) or hasattr(array._meta, "mask"):
        raise ModelError(
            f"the chunks of `{name}` are of type {type(array._meta).__name__}",
            mend="Make them plain NumPy arrays with `map_blocks`.",
        )
    require_recent_dask(name)
    return FarMatrix(Chunked(array), name)


def require_recent_dask(name: str) -> None:
    version, oldest = import_module("dask").__version__, ".".join(map(str, OLDEST_DASK))
    release = re.match(r"([1-9]\d*)\.(\d+)", version)  # an untagged build has none
    if release and tuple(map(int, release.groups())) < OLDEST_DASK:
        raise ModelError(
            f"`{name}` is a Dask array, which needs Dask {oldest} or later, but this is {version}",
            mend=f'Run `pip install "dask[array,distributed]>={oldest}"` here and on every worker, '
            f"or pass `{name}.compute()` if it fits in memory.",
        )


def require_real(is_real: bool, name: str, dtype: Any) -> None:
    if not is_real:
        raise ModelError(f"`{name}` must hold real numbers, not {dtype}", mend="Convert them.")
