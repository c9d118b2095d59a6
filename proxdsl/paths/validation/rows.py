"""The data that are indexed by observation, and subsets of their rows."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_far, is_opaque, is_sparse
from proxdsl.errors import ModelError, suggestion
from proxdsl.model import Outline
from proxdsl.model.data import read_numbers
from proxdsl.solving import Data
from proxdsl.syntax import Call, Name, Node, children

CLASSIFIERS = ("logistic_loss", "hinge_loss", "softmax_loss")
SAMPLE = 8


class Rows:
    """Each is read once, so that a table is not converted again for every fold."""

    def __init__(self, outline: Outline, data: Data, rows: Any, vary: str) -> None:
        self.arrays = {name: indexable(data, name) for name in named(outline, data, rows, vary)}
        self.data = {**data, **self.arrays}
        (first, self.count), *others = ((n, array.shape[0]) for n, array in self.arrays.items())
        for name, count in others:
            if count != self.count:
                raise ModelError(
                    f"`{first}` has {self.count} rows, but `{name}` has {count}",
                    outline.first_use[name],
                    "In `rows`, name just the data that have one row for each observation.",
                )
        self.outline, self.size = outline, sum(map(stored, self.arrays.values()))
        self.vectors = {n: a.ravel() for n, a in self.arrays.items() if is_vector(a)}
        labelled = (self.vectors[n] for n in label_names(outline.program) if n in self.vectors)
        self.labels = next(labelled, None)
        self.one_of_each_class = np.arange(0)
        if self.labels is not None:
            self.classes, self.one_of_each_class = np.unique(self.labels, return_index=True)

    def take(self, index: Array) -> dict[str, Any]:
        """All the data, with only these rows."""
        return {**self.data, **{name: rows_of(a, index) for name, a in self.arrays.items()}}

    def sample(self) -> Array:
        """A few rows, with every class among them, and the largest of any sample weights."""
        spread = np.linspace(0, self.count - 1, SAMPLE).astype(int)
        largest = [np.argmax(v) for v in self.vectors.values() if v.dtype.kind in "bif"]
        return np.unique(np.concatenate([spread, self.one_of_each_class, largest]).astype(int))

    def lacking_class(self, index: Array) -> str | None:
        """A class that none of these rows has, in words."""
        if self.labels is None:
            return None
        return next(
            (f"`{label}`" for label in np.setdiff1d(self.classes, self.labels[index])), None
        )

    def unsplittable(self, error: ModelError) -> ModelError:
        """The error for a model that takes all the rows, but not some of them."""
        cause = f"the model can't take another number of rows: {error.cause}"
        for name, value in self.data.items():
            shape = (
                (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
            )
            if name not in self.arrays and shape[:1] == (self.count,):
                return ModelError(cause, self.outline.first_use[name], f"Add `{name}` to `rows`.")
        return ModelError(cause, mend="For the number of rows, write `len(y)`.")


def is_vector(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.shape[1:] in ((), (1,))


def stored(array: Any) -> int:
    """How many numbers a pass reads. An operator counts as none: threads may not share it."""
    return 0 if is_opaque(array) else array.size


def named(outline: Outline, data: Data, rows: Any, vary: str) -> list[str]:
    names = rows.replace(",", " ").split() if isinstance(rows, str) else rows
    names = list(names) if isinstance(names, Iterable) else []
    if not (names and all(isinstance(name, str) for name in names)):
        cause = "`rows` names the data that have one row for each observation"
        raise ModelError(cause, mend='Write it as `rows=["X", "y"]`.')
    known = [name for name in data if name != vary]
    for name in names:
        if name not in known:
            mend = suggestion(name, known) or f"The data are {', '.join(known)}."
            cause = f"`rows` names `{name}`, which is not among the arrays that the text uses"
            raise ModelError(cause, outline.first_use.get(name), mend)
    return names


def indexable(data: Data, name: str) -> Any:
    given = data[name]
    try:
        array = read_numbers(data, name)
    except ValueError:  # class labels, since the model has already taken them
        array = np.asarray(given)
    if not array.shape:
        cause = f"`rows` names `{name}`, which is one number"
        raise ModelError(cause, mend="Leave it out. For the number of rows, write `len(...)`.")
    if is_vector(array) and not is_sparse(given):
        original = np.asarray(given)
        if original.dtype.kind in "bi":  # a mask or an index must stay one
            return original
    return array


def label_names(node: Node) -> Iterator[str]:
    if isinstance(node, Call) and node.name in CLASSIFIERS:
        labels = [*node.arguments[1:], *(given for key, given in node.keywords if key == "y")]
        yield from (given.name for given in labels if isinstance(given, Name))
    for child in children(node):
        yield from label_names(child)


def rows_of(array: Any, index: Array) -> Any:
    """A copy of these rows, in the array's own layout."""
    if is_far(array):
        return array.rows(index)
    if is_opaque(array):
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import aslinearoperator

        chosen = eye_array(array.shape[0], format="csr")[index]
        return aslinearoperator(chosen) @ aslinearoperator(array)
    if is_sparse(array) or array.flags.c_contiguous or not array.flags.f_contiguous:
        return array[index]
    return array.T.take(index, axis=1).T


def folds_of(folds: Any, rows: Rows) -> list[tuple[Array, Array]]:
    """The training rows and the held-out rows of each fold."""
    if isinstance(folds, numbers.Real):
        return in_blocks(folds, rows)
    if hasattr(folds, "split") and not isinstance(folds, str):
        folds = by_splitter(folds, rows)
    try:
        pairs = [(np.asarray(train), np.asarray(test)) for train, test in folds]
    except (TypeError, ValueError):
        pairs = []
    if not pairs:
        raise ModelError(
            "`folds` must be a count, a scikit-learn splitter, or (train, test) pairs of rows",
            mend="A generator of pairs can be used only once, so keep them in a list.",
        )
    return [checked_pair(*pair, rows.count, number) for number, pair in enumerate(pairs, start=1)]


def in_blocks(count: Any, rows: Rows) -> list[tuple[Array, Array]]:
    """Neighbouring rows are held out together; for a classifier, those of each class are."""
    if count % 1 != 0 or not 2 <= count <= rows.count:
        cause = f"`folds` must be a whole number from 2 to the {rows.count} rows, not {count}"
        raise ModelError(cause, mend="Leave it out for 5.")
    owners = np.arange(rows.count) % int(count)
    if rows.labels is None:
        owners.sort()
    else:
        by_class = np.argsort(rows.labels, kind="stable")
        owners[by_class] = owners[np.lexsort((owners, rows.labels[by_class]))]
    return [(np.flatnonzero(owners != k), np.flatnonzero(owners == k)) for k in range(int(count))]


def by_splitter(splitter: Any, rows: Rows) -> list[Any]:
    """It is shown the class labels, or else the first vector among the rows, as its `y`."""
    y = next(iter(rows.vectors.values()), None) if rows.labels is None else rows.labels
    try:
        return list(splitter.split(np.empty((rows.count, 1)), y))
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"the splitter in `folds` failed: {error}",
            mend="Split the rows yourself, and pass `folds=list(splitter.split(X, y, groups))`.",
        ) from None


def checked_pair(train: Array, test: Array, count: int, number: int) -> tuple[Array, Array]:
    train, test = (
        np.flatnonzero(part) if part.dtype == bool and part.shape == (count,) else part
        for part in (train, test)
    )
    for role, part in ("training", train), ("held-out", test):
        if not part.size:
            raise ModelError(f"fold {number} has no {role} rows", mend="Leave that fold out.")
        if part.ndim != 1 or part.dtype.kind not in "iu" or part.min() < 0 or part.max() >= count:
            cause = f"the {role} rows of fold {number} are not positions from 0 to {count - 1}"
            raise ModelError(cause, mend="Give whole numbers that count from 0, or a mask.")
    if (both := np.intersect1d(train, test)).size:
        cause = f"fold {number} has row {both[0]} among both its training and its held-out rows"
        raise ModelError(cause, mend="Hold out only rows that the fold doesn't train on.")
    return train.astype(int), test.astype(int)
