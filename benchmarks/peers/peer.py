"""What the search needs to know about a peer."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace as Data
from typing import Any

from benchmarks.case import Solution

Options = dict[str, Any]


@dataclass(frozen=True)
class Peer:
    """One library's way to solve one model.

    `solve(data, tol, threads, **options)` is timed whole, any change of layout included. It
    imports its library itself, because the main process reads these records without it.
    """

    name: str
    module: str  # imported before the clock starts
    solve: Callable[..., Solution]
    options: Callable[[Data], list[Options]] = lambda data: [{}]  # the likely winner first
    # Tolerances are 10^-digits: the loosest, a first guess, and the tightest.
    digits: tuple[int, int, int] = (0, 4, 12)
    warm_up: Callable[[Data, Options], None] | None = None


EXACT = (0, 0, 0)  # for a direct method, which has no tolerance
