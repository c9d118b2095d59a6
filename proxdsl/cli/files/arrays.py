"""NumPy's and SciPy's own files. No pickle is ever loaded."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from proxdsl.arrays import is_sparse
from proxdsl.cli.files.source import Source, Value, chosen, columns_of, listed, positions
from proxdsl.errors import ModelError


@dataclass(frozen=True)
class Matrix:
    """One array, whose columns go by their positions."""

    path: Path
    array: Any

    def take(self, choice: str | None, as_labels: bool) -> Value:
        if choice is None:
            every = range(self.array.shape[1] if self.array.ndim == 2 else 0)
            return Value(self.array, has_own_shape=self.path.suffix.lower() != ".mtx", places=every)
        if self.array.ndim != 2:
            cause = f"{self.path} has shape {self.array.shape}, so it has no columns to choose"
            raise ModelError(cause, mend=f"Leave out `:{choice}`.")
        places = chosen(self.path, positions(self.array.shape[1]), choice)
        matrix = self.array.tocsc() if is_sparse(self.array) else self.array
        return Value(columns_of(matrix, places), places=places)


@dataclass(frozen=True)
class Archive:
    """Arrays by key, each read when it is first asked for."""

    path: Path
    archive: Any
    read: dict[str, Any] = field(default_factory=dict)

    @property
    def keys(self) -> list[str]:
        return self.archive.files

    def take(self, choice: str | None, as_labels: bool) -> Value:
        keys = self.keys
        wanted = [keys[place] for place in chosen(self.path, keys, choice, "key")]
        if choice is None and len(keys) != 1:
            raise ModelError(
                f"{self.path} holds {len(keys)} arrays: {listed(keys)}",
                mend=f"Name one, as in `{self.path}:{keys[0] if keys else 'X'}`.",
            )
        arrays = [self.array(key) for key in wanted]
        if len(arrays) == 1:
            return Value(arrays[0], has_own_shape=True, places=wanted)
        if any(array.ndim != 1 or len(array) != len(arrays[0]) for array in arrays):
            cause = f"{listed(wanted)} of {self.path} are not vectors of one length"
            raise ModelError(cause, mend="Name one key.")
        return Value(np.column_stack(arrays), wanted, places=wanted)

    def array(self, key: str) -> Any:
        if key not in self.read:
            self.read[key] = loaded(self.path, lambda: np.asarray(self.archive[key]))
        return self.read[key]


def loaded(path: Path, load: Callable[[], Any]) -> Any:
    try:
        return load()
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # a damaged file fails in many ways
        if "pickle" in str(error) or "Python objects" in str(error):
            raise ModelError(
                f"{path} holds Python objects, and loading those could run any code",
                mend="Save numbers with `.astype(float)`, and labels with `.astype(str)`.",
            ) from None
        raise ModelError(f"{path} is not a valid {path.suffix} file: {error}") from None


def read_npy(path: Path) -> Source:
    # Mapped, which spares a copy, and refuses a header that promises more than the file holds.
    return Matrix(path, np.asarray(loaded(path, lambda: np.lib.format.open_memmap(path, "r"))))


def read_npz(path: Path) -> Source:
    archive = loaded(path, lambda: np.lib.npyio.NpzFile(path, allow_pickle=False))  # type: ignore[arg-type]
    if not {"format", "shape", "data"} <= set(archive.files):
        return Archive(path, archive)
    from scipy import sparse

    def load() -> Any:
        matrix = sparse.load_npz(path)
        if hasattr(matrix, "check_format"):  # compiled loops trust the indices
            matrix.check_format(full_check=True)
        return matrix

    return Matrix(path, loaded(path, load))


def read_mtx(path: Path) -> Source:
    from scipy.io import mmread

    return Matrix(path, loaded(path, lambda: mmread(path, spmatrix=False)))
