"""The boundary of a public call: below it there are only arrays and operators.

Its outcome gets the tables' labels, or goes to the device that the data came from.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from proxdsl.arrays import Shape
from proxdsl.atoms.group_norm import is_by_entry
from proxdsl.errors import ModelError, NotConverged
from proxdsl.far import localised
from proxdsl.model import Outline
from proxdsl.tables.agreement import AXIS_NAMES, Side, is_shuffled
from proxdsl.tables.axes import Axis, Ties
from proxdsl.tables.frames import Labels, entries, labels_in
from proxdsl.tables.labels import Data, check_agree, passed_on, ties_of


def with_tables(
    call: Callable[..., Any], outline: Outline, data: Data, options: Any, began: float, *more: Any
) -> Any:
    """`call` on arrays. The first of its `more` arguments, if there are any, is `vary`."""
    data, home = localised(data, outline.factors)
    data, labels = without_tables(outline, data, *more[:1])
    if isinstance(options.start, Mapping):
        options = options._replace(start=on_host(options.start))
    if not (labels or home):
        return call(outline, data, options, began, *more)
    check_point(options.start, labels, "the start's", only_order=True)

    def dressed(outcome: Any) -> Any:
        return outcome.dressed(labels, home)

    if callable(callback := options.callback):
        options = options._replace(callback=lambda result: callback(dressed(result)))
    try:
        return dressed(call(outline, data, options, began, *more))
    except NotConverged as error:
        if error.result is None:
            raise
        raise NotConverged(str(error), dressed(error.result)) from None


def on_host(point: Any) -> Any:
    """A result, or a dict of the variables' values, with no array on a device."""
    return point.dressed(point.labels, None) if hasattr(point, "dressed") else localised(point)[0]


def unlabel(outline: Outline, data: Data, **more: Any) -> tuple[Data, Labels]:
    """The data as the layers below take them, and the labels. The rest is for `without_tables`."""
    return without_tables(outline, localised(data, outline.factors)[0], **more)


def without_tables(
    outline: Outline,
    data: Data,
    vary: Any = None,
    known: Labels | None = None,
    shape: Shape | None = None,
) -> tuple[Data, Labels]:
    """The data with arrays in place of tables, and the labels of the variables.

    `vary` may name a number that the data leave out. `known` holds the labels of what is no longer
    a table. `shape` is as for `bind`.
    """
    tables = labels_in(data)
    if not (tables or known):
        return data, tables
    plain = {
        name: entries(value, name) if name in tables else value for name, value in data.items()
    }
    complete = {vary: 1.0, **plain} if isinstance(vary, str) else plain
    try:
        ties = ties_of(outline, complete, shape)
    except ModelError:  # the call itself will say what is at fault
        return data, {}
    plain |= {name: data[name] for name in ties.keyed & data.keys()}
    labels = passed_on(outline, ties, complete, {**(known or {}), **tables})
    for name in ties.grouped.keys() & data.keys():
        if hasattr(getattr(data[name], "dtype", None), "categories"):
            plain[name] = data[name]  # their order bears on the weights
        elif is_by_entry(data[name]):
            plain[name] = looked_up(data[name], ties.grouped[name], ties, labels)
    return plain, labels


def looked_up(groups: Mapping[Any, Any], axis: Axis, ties: Ties, labels: Labels) -> Any:
    """Each entry's group, if the dict has all the labels along the axis. If not, the dict."""
    for name, own in labels.items():
        for other, keys in zip(ties.of_name[name], own, strict=True):
            if other.root is axis.root and all(key in groups for key in keys):
                return [groups[key] for key in keys]
    return groups


def check_point(point: Any, labels: Labels, owner: str, only_order: bool = False) -> None:
    """Refuse values of the variables whose labels are not the variables'.

    With `only_order`, other labels pass: yesterday's window is a fair start for today's.
    """
    if not (labels and isinstance(point, Mapping)):
        return
    given = getattr(point, "labels", None) or labels_in(point)
    for name in labels.keys() & given.keys():
        for part, own, found in zip(AXIS_NAMES, labels[name], given[name], strict=False):
            if own is None or found is None:
                continue
            if not only_order or is_shuffled(own, found):
                check_agree(Side(name, "labels", own), Side(name, part, found, owner), None)
