"""Reading users' data as float64 arrays, without changing or needlessly copying them."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from proxdsl.arrays import Array, Shape, is_far, is_opaque, is_sparse


def read(data: Mapping[str, Any], name: str) -> Any:
    """The entry as the user gave it."""
    if name not in data:
        raise ValueError(f"the data lack `{name}`. Add it to them.")
    value = unmasked(data[name])
    if isinstance(value, tuple | range):
        return list(value)
    return np.asarray(value) if isinstance(value, numbers.Number | str | np.generic) else value


def unmasked(value: Any) -> Any:
    """With NaN for masked entries, whose masks a conversion to an array would silently drop."""
    if isinstance(value, list | tuple) and any(hasattr(row, "hardmask") for row in value):
        return list(map(unmasked, value))
    if not hasattr(type(value), "hardmask"):
        return value
    entries = np.asarray(value)
    if entries.dtype.names or not value.mask.any():
        return entries
    is_numeric = entries.dtype.kind in "biufc"
    return np.where(value.mask, np.nan, entries if is_numeric else entries.astype(object))


def is_none(data: Mapping[str, Any], name: str) -> bool:
    return data.get(name) is None


def read_numbers(data: Mapping[str, Any], name: str) -> Array:
    """The entry as a float64 scalar, vector or matrix, a sparse array or a linear operator.

    A float32 matrix stays so, because a product with it needs no copy. For any other use, take it
    `in_float64`.
    """
    value = data.get(name)
    if isinstance(value, float):
        return np.float64(value)
    if type(value) is not np.ndarray or value.dtype != np.float64:
        value = as_float64(read(data, name), name)
    if len(value.shape) > 2:
        raise ValueError(f"`{name}` has {len(value.shape)} axes. Reshape it to two at most.")
    if 0 in value.shape:
        raise ValueError(f"`{name}` is empty: its shape is {value.shape}. Check how it was made.")
    if type(value) is np.ndarray and value.ndim == 2 and min(value.strides) != value.itemsize:
        return np.ascontiguousarray(value)  # BLAS can't read it as it lies
    return value if value.shape else value[()]


def as_float64(value: Any, name: str) -> Array:
    if is_far(value):
        return value
    if hasattr(value, "iloc") or hasattr(value, "get_columns"):
        value = table_entries(value, name)
    if is_sparse(value) or is_opaque(value):
        require_real(np.dtype(value.dtype), name)
        return sparse_float64(value) if is_sparse(value) else with_transpose(value, name)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"the rows of `{name}` differ in length. Give it equal rows.") from None
    if array.dtype == object:
        for entry in array.flat:
            if isinstance(entry, complex) or not isinstance(entry, numbers.Number | np.bool_):
                raise not_real(name, f"{entry!r:.40}")
    else:
        require_real(array.dtype, name)
    is_matrix = array.ndim == 2 and min(array.shape) > 1 and array.flags.forc
    return array if is_matrix and array.dtype == np.float32 else array.astype(float, copy=False)


def table_entries(table: Any, name: str) -> Array:
    """A pandas or polars object as an array, with NaN for what is missing. A view, if it can be."""
    if not hasattr(table, "iloc"):
        if not all(kind.is_numeric() for kind in set(table.dtypes)):
            for column in table.get_columns():
                require_numbers(column.to_numpy(), name, column.name)
        return table.to_numpy()
    kinds = set(table.dtypes.values) if table.ndim == 2 else {table.dtype}
    if all(kind.kind in "biuf" for kind in kinds):
        if table.ndim == 2 and kinds and all(getattr(k, "fill_value", None) == 0 for k in kinds):
            return table.sparse.to_coo()
        if len(kinds) == 1 and isinstance(kinds.pop(), np.dtype):
            return table.to_numpy()
    elif table.ndim == 2:
        for label, column in table.items():
            if column.dtype.name == "category":  # even numbered levels are not amounts
                raise not_numeric(name, label, "categories")
            require_numbers(column.dropna().to_numpy(), name, label)
    missing = np.asarray(table.isna())
    if missing.any():
        return np.where(missing, np.nan, table.to_numpy(object))
    return table.to_numpy(float if table.ndim == 2 else None)


def require_numbers(column: Array, name: str, label: Any) -> None:
    for entry in column if column.dtype.kind == "O" else column[:1]:
        is_number = isinstance(entry, numbers.Number | np.bool_) and column.dtype.kind in "biufO"
        if not (entry is None or is_number) or isinstance(entry, complex):
            raise not_numeric(name, label, f"{entry!r:.40}")


def not_numeric(name: str, label: Any, found: str) -> ValueError:
    return ValueError(
        f"`{name}` must hold real numbers, but its column `{label}` holds {found}. "
        "Drop the column, or encode the table with `proxdsl.design(table)`."
    )


def require_real(dtype: Any, name: str) -> None:
    if dtype.kind not in "biuf":
        kind = {"c": "complex numbers", "U": "text", "S": "text"}.get(dtype.kind, dtype)
        raise not_real(name, kind)


def not_real(name: str, found: Any) -> ValueError:
    return ValueError(
        f"`{name}` must hold real numbers, but holds {found}. Convert them, or leave them out."
    )


def with_transpose(operator: Any, name: str) -> Any:
    """A wrong transpose would prove a wrong answer, so it is tried on one vector."""
    probe = np.random.default_rng(0).standard_normal(operator.shape[1])
    image = np.array(operator.matvec(probe.copy()))
    try:
        back = np.ravel(operator.rmatvec(image.copy()))
    except NotImplementedError:
        raise ValueError(f"`{name}` has no transpose. Give it an `rmatvec`.") from None
    forward, backward = np.sum(np.square(image, dtype=float)), probe @ back
    if abs(forward - backward) > 1e-4 * (np.abs(probe) @ np.abs(back)):  # it may work in float32
        raise ValueError(
            f"the `rmatvec` of `{name}` is not the transpose of its `matvec`: for u = {name}@x, "
            f"u@u is {forward:.6g} but x@({name}.T@u) is {backward:.6g}. "
            "Look for a missing factor, flip or boundary term."
        )
    return operator


def sparse_float64(matrix: Any) -> Array:
    # Built from the raw arrays, because SciPy's own conversions may sort the user's in place.
    from scipy import sparse

    if matrix.ndim != 2 or 1 in matrix.shape:  # one row or column may act as a vector
        return matrix.copy().astype(float).toarray()
    if matrix.format in ("csc", "csr"):
        kind = sparse.csc_array if matrix.format == "csc" else sparse.csr_array
        entries = matrix.data.astype(float, copy=False), matrix.indices, matrix.indptr
        return kind(entries, shape=matrix.shape)
    listed = matrix.tocoo()
    return sparse.csc_array((listed.data.astype(float), (listed.row, listed.col)), matrix.shape)


def layout(value: Array) -> tuple[str, Shape]:
    """What a plan takes for granted about an entry of the data."""
    if isinstance(value, np.ndarray | float):
        return "dense", np.shape(value)
    return "sparse" if is_sparse(value) else "operator", tuple(map(int, value.shape))
