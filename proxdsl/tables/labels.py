"""Checks that tied axes have the same labels, and gives each variable those of its axes."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from proxdsl.arrays import Shape
from proxdsl.errors import ModelError, Span
from proxdsl.model import Outline
from proxdsl.model.evaluator import Evaluator
from proxdsl.model.shapes import Inference
from proxdsl.tables.axes import Axis, Ties, Trait
from proxdsl.tables.frames import Labels

Data = Mapping[str, Any]
PARTS = "index", "columns"


class Side(NamedTuple):
    """One axis of a table."""

    name: str
    part: str  # such as "index" or "columns"
    labels: Any
    owner: str = "the"

    def __str__(self) -> str:
        return f"{self.owner} {self.part} of `{self.name}`"

    @property
    def is_default(self) -> bool:
        """Whether the labels only count the positions, as those that nobody chose do."""
        labels, count = self.labels, len(self.labels)
        if isinstance(labels, list):
            return all(label == f"column_{place}" for place, label in enumerate(labels))
        return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(count))


def ties_of(outline: Outline, data: Data, shape: Shape | None = None) -> Ties:
    """`shape` is as for `bind`. The ties are found once for each text and set of shapes."""
    traits = {name: trait(value) for name, value in data.items()}
    kept = kept_ties(outline, shape, *traits.items())
    if not kept:
        evaluator = Evaluator(outline, data)
        with np.errstate(all="ignore"):
            Inference(evaluator, outline.variables(data)).run(shape)
        variables = {name: Trait(v.shape) for name, v in evaluator.variables.items()}
        kept.append(Ties(outline, traits | variables))
    return kept[0]


@lru_cache(maxsize=128)
def kept_ties(*key: Any) -> list[Ties]:
    """A place for the ties. They hold no data."""
    return []


def trait(value: Any) -> Trait:
    if isinstance(value, list | tuple):
        inner = value[0] if value and isinstance(value[0], list | np.ndarray) else None
        return Trait((len(value), *trait(inner).shape))
    is_mask = getattr(getattr(value, "dtype", None), "kind", None) == "b"
    axis = int(value) if isinstance(value, int | np.integer) and -2 <= value < 2 else None
    return Trait(tuple(getattr(value, "shape", ())), is_mask, axis)


def passed_on(outline: Outline, ties: Ties, data: Data, given: Labels) -> Labels:
    """The variables' labels, for data that had the `given` ones. Disagreements are refused."""
    sides = [
        (axis, Side(name, part, labels))
        for name, own in given.items()
        for axis, part, labels in zip(ties.of_name.get(name, ()), PARTS, own, strict=False)
        if labels is not None
    ]
    for name in ties.classes.keys() & data.keys():
        with suppress(TypeError):  # labels that can't be sorted are refused later
            sides.append((ties.classes[name], Side(name, "classes", np.unique(data[name]))))
    chosen: dict[Axis, Side] = {}
    for axis, side in sides:
        first = chosen.setdefault(axis.root, side)
        if first is not side and not are_equal(first.labels, side.labels):
            check_agree(first, side, outline.first_use.get(side.name))
            chosen[axis.root] = side if first.is_default else first
    return {
        name: tuple(chosen[axis.root].labels if axis.root in chosen else None for axis in axes)
        for name, axes in ties.of_name.items()
        if name not in data and any(axis.root in chosen for axis in axes)
    }


def are_equal(one: Any, other: Any) -> bool:
    if hasattr(one, "equals") and hasattr(other, "equals") and one.equals(other):
        return True
    return len(one) == len(other) and first_difference(one, other) is None


def first_difference(one: Any, other: Any) -> tuple[int, Any, Any] | None:
    """Its position, and the two labels there."""
    pairs = enumerate(zip(listed(one), listed(other), strict=True))
    # Sets, because pandas' missing value refuses to say whether it equals anything.
    return next(((place, a, b) for place, (a, b) in pairs if {a} != {b}), None)


def is_shuffled(one: Any, other: Any) -> bool:
    return len(one) == len(other) and set(one) == set(other)


def check_agree(one: Side, other: Side, span: Span | None) -> None:
    """Refuse labels that differ, unless one side merely counts what the other names."""
    if len(one.labels) != len(other.labels):
        return  # an error about shapes follows
    for counting, naming in (one, other), (other, one):
        if counting.is_default:
            numbered = getattr(naming.labels, "dtype", np.dtype(object)).kind in "iuf"
            # Numbered rows are what is left of a table's count after a filter or a shift.
            of_rows = one.part == other.part == "index"
            if not numbered or (not of_rows and set(naming.labels).isdisjoint(counting.labels)):
                return
    raise disagreement(one, other, span)


def disagreement(one: Side, other: Side, span: Span | None) -> ModelError:
    place, own, others = first_difference(one.labels, other.labels) or (0, None, None)
    shuffled = is_shuffled(one.labels, other.labels)
    fault = "the same labels in different orders" if shuffled else "different labels"
    return ModelError(
        f"{one} and {other} go together, but have {fault}: "
        f"at position {place}, {own!r:.40} and {others!r:.40}",
        span,
        "Line them up with `.reindex` or `.loc`, or pass `.to_numpy()` to match them by position.",
    )


def listed(labels: Any) -> list[Any]:
    return labels if isinstance(labels, list) else labels.tolist()
