"""Unsigned indices. Compiled code tests every signed one for counting from the end."""

from __future__ import annotations

import numpy as np

from proxdsl.compiler import inlined


@inlined
def span(first: int, last: int) -> range:
    return range(np.uint64(first), np.uint64(last))
