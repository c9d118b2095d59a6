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
from proxdsl.tables.axes import Axis, Ties
from proxdsl.tables.frames import Labels

Data = Mapping[str, Any]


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


class Layout(NamedTuple):
    """Sets of tied axes, by number."""

    sets: dict[str, tuple[int, ...]]  # for each axis of each name
    variables: list[str]
    classes: dict[str, int]  # by the name of a loss's class labels
    keyed: set[str]


def variable_labels(outline: Outline, data: Data, given: Labels) -> Labels:
    """The variables' labels, for data that had the `given` ones. Disagreements are refused."""
    layout = layout_of(outline, data)
    return {} if layout is None else passed_on(outline, layout, data, given)


def layout_of(outline: Outline, data: Data, shape: Shape | None = None) -> Layout | None:
    """None if the model is at fault, which binding it will tell. `shape` is as for `bind`."""
    kept = kept_layout(outline, shape, *((name, trait(value)) for name, value in data.items()))
    if not kept:
        with suppress(ModelError):
            kept.append(traced(ties_of(outline, data, shape), outline.variables(data)))
    return kept[0] if kept else None


@lru_cache(maxsize=128)
def kept_layout(outline: Outline, *shapes: Any) -> list[Layout]:
    """A place for the layout that these shapes give. It keeps no data."""
    return []


def trait(value: Any) -> Any:
    """All that the ties depend on. A small whole number may be an `axis`."""
    is_axis = isinstance(value, int | float) and value in (-2, -1, 0, 1) and value
    return shape_of(value), getattr(value, "dtype", None) == bool, is_axis  # noqa: E721


def shape_of(value: Any) -> Shape:
    if isinstance(value, list | tuple):
        inner = value[0] if value and isinstance(value[0], list | np.ndarray) else None
        return (len(value), *shape_of(inner))
    return tuple(getattr(value, "shape", ()))


def ties_of(outline: Outline, data: Data, shape: Shape | None = None) -> Ties:
    evaluator = Evaluator(outline, data)
    with np.errstate(all="ignore"):
        Inference(evaluator, outline.variables(data)).run(shape)
    shapes = {name: shape_of(value) for name, value in data.items()}
    return Ties(outline, shapes | {n: v.shape for n, v in evaluator.variables.items()}, data)


def traced(ties: Ties, variables: list[str]) -> Layout:
    numbers: dict[Axis, int] = {}

    def number(axis: Axis) -> int:
        return numbers.setdefault(axis.root, len(numbers))

    sets = {name: tuple(map(number, axes)) for name, axes in ties.of_name.items()}
    classes = {name: number(axis) for name, axis in ties.classes.items() if name in ties.data}
    return Layout(sets, variables, classes, ties.keyed)


def passed_on(outline: Outline, layout: Layout, data: Data, given: Labels) -> Labels:
    chosen: dict[int, Side] = {}
    sides = [
        (number, Side(name, part, labels))
        for name, axes in given.items()
        for number, part, labels in zip(layout.sets[name], ("index", "columns"), axes, strict=False)
        if labels is not None
    ]
    for name, number in layout.classes.items():
        with suppress(TypeError):  # labels that can't be sorted are refused later
            sides.append((number, Side(name, "sorted classes", np.unique(data[name]))))
    for number, side in sides:
        first = chosen.setdefault(number, side)
        if first is not side and not are_equal(first.labels, side.labels):
            check_agree(first, side, outline.first_use.get(side.name))
            chosen[number] = side if first.is_default else first
    return {
        name: tuple(chosen[number].labels if number in chosen else None for number in numbers)
        for name, numbers in layout.sets.items()
        if not chosen.keys().isdisjoint(numbers) and name in layout.variables
    }


def are_equal(one: Any, other: Any) -> bool:
    if hasattr(one, "equals") and hasattr(other, "equals"):
        return bool(one.equals(other))
    return list(one) == list(other)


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
    pairs = enumerate(zip(listed(one.labels), listed(other.labels), strict=True))
    place, (own, others) = next(pair for pair in pairs if repr(pair[1][0]) != repr(pair[1][1]))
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
