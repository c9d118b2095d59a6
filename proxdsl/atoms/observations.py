"""Data that a loss pairs with its argument, entry by entry: labels, counts and the like."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, Shape, dense
from proxdsl.errors import ModelError
from proxdsl.expression import Expression, common_shape, require_finite, stretched
from proxdsl.tape import derive


def paired(x: Expression, data: Expression) -> tuple[Expression, Array, Shape]:
    """x and the data's flat entries, both stretched to one shape, and that shape."""
    if data.parts:
        raise ModelError("the labels or counts of a loss must be data")
    shape = common_shape([x, data])
    entries = derive(dense, stretched(data, shape).flat_offset())
    return stretched(x, shape), require_finite(entries), shape


def label_signs(labels: Array) -> Array:
    """Labels of two classes as -1 and 1."""
    positive = labels == 1
    if not (np.all(positive | (labels == 0)) or np.all(positive | (labels == -1))):
        found = np.unique(labels)
        listed = ", ".join(f"{label:g}" for label in found[:4]) + ", ..." * (len(found) > 4)
        raise ValueError(f"the labels must be 0 and 1, -1 and 1, or bool, but they are {listed}")
    return 2.0 * positive - 1.0
