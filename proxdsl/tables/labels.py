"""Checks that tied axes have the same labels, and gives each variable those of its axes."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from proxdsl.arrays import Shape
from proxdsl.errors import ModelError, Span
from proxdsl.model import Outline
from proxdsl.model.evaluator import Evaluator
from proxdsl.model.shapes import Inference
from proxdsl.tables.agreement import AXIS_NAMES, Side, are_same, disagreement, do_agree
from proxdsl.tables.axes import Axis, Ties, Trait
from proxdsl.tables.frames import Labels

Data = Mapping[str, Any]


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
        for axis, part, labels in zip(ties.of_name.get(name, ()), AXIS_NAMES, own, strict=False)
        if labels is not None
    ]
    for name in ties.classes.keys() & data.keys():
        with suppress(TypeError):  # labels that can't be sorted are refused later
            sides.append((ties.classes[name], Side(name, "classes", np.unique(data[name]))))
    chosen: dict[Axis, Side] = {}
    for axis, side in sides:
        first = chosen.setdefault(axis.root, side)
        if first is not side and not are_same(first.labels, side.labels):
            check_agree(first, side, outline.first_use.get(side.name))
            chosen[axis.root] = side if first.is_default else first
    return {
        name: tuple(chosen[axis.root].labels if axis.root in chosen else None for axis in axes)
        for name, axes in ties.of_name.items()
        if name not in data and any(axis.root in chosen for axis in axes)
    }


def tied_axes(outline: Outline, data: Data) -> list[list[tuple[str, int]]]:
    """The sets of the data's axes that go together, each axis as a name and a position."""
    ties, tied = ties_of(outline, data), dict[Axis, list[tuple[str, int]]]()
    for name in outline.first_use:
        for position, axis in enumerate(ties.of_name[name] if name in data else ()):
            tied.setdefault(axis.root, []).append((name, position))
    return [axes for axes in tied.values() if len(axes) > 1]


def check_agree(one: Side, other: Side, span: Span | None) -> None:
    if not do_agree(one, other):
        raise refusal(one, other, span)


def refusal(one: Side, other: Side, span: Span | None) -> ModelError:
    cause, mend = disagreement(one, other)
    return ModelError(cause, span, mend)
