"""The stopwatch that both sides share."""

import time
from collections.abc import Callable
from typing import Any

PAUSE = 0.2  # long enough for the last solver's idle BLAS threads to stop spinning
BUDGET = 0.4  # seconds of repeats behind a reported time
MAX_RUNS = 200


def least_time(
    call: Callable[[], Any],
    budget: float = BUDGET,
    runs: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> tuple[float, Any]:
    """The least time of `runs` calls, or more if they fit the budget, and the last result."""
    times: list[float] = []
    while len(times) < runs or (sum(times) < budget and len(times) < MAX_RUNS):
        start = clock()
        result = call()
        times.append(clock() - start)
    return min(times), result


def runs_for(seconds: float) -> int:
    """How many runs a solve of about this length deserves."""
    return 5 if seconds < 0.2 else 3 if seconds < 1 else 2 if seconds < 3 else 1


def pause() -> None:
    time.sleep(PAUSE)
