"""Progress as it happens: a bar where a person is watching and tqdm is installed, or a log."""

from __future__ import annotations

import math
import sys
from threading import Lock
from time import perf_counter
from typing import Any

PATIENCE = 1.0  # seconds; shorter work doesn't even import tqdm
LONGEST_SILENCE = 5.0  # seconds between the lines of a log
LOG_HEADING = f"{'objective':>18} {'gap':>8} {'non-zero':>9} {'seconds':>9}"


def new_bar(label: str, **style: Any) -> Any:
    """A bar that clears itself when it is closed, or None if there should be none."""
    if not (getattr(sys.stderr, "isatty", bool)() or "ipykernel" in sys.modules):
        return None
    try:
        from tqdm import tqdm
    except ImportError:
        return None
    return tqdm(desc=label, leave=False, **style)


class Progress:
    """Counts finished points, from any thread. As a context, it clears the bar at the end."""

    def __init__(self, label: str, total: int | None, wanted: bool = True) -> None:
        self.label, self.total, self.done = label, total, 0
        self.due = perf_counter() + PATIENCE if wanted else math.inf
        self.bar: Any = None
        self.lock = Lock()

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def advance(self) -> None:
        with self.lock:
            self.done += 1
            if self.bar is not None:
                self.bar.update()
            elif perf_counter() >= self.due:
                self.bar = new_bar(self.label, total=self.total, initial=self.done, unit="point")
                self.due = math.inf


class GapBar:
    """One solve's bar: how many of the digits that `tol` asks for have been reached.

    Most methods find a gap only near the end. Until then, the objective's last change stands in.
    """

    def __init__(self, tol: float) -> None:
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        self.bar, self.tol = new_bar("solve", total=1.0, bar_format=layout), tol
        self.gap: float | None = None  # the newest among the records that were `seen`
        self.seen, self.due = 0, 0.0

    def show(self, method: str, iteration: int, history: list[Any], x: Any) -> None:
        if self.bar is None:
            return
        for record in history[self.seen :]:
            self.gap = self.gap if record.gap is None else record.gap
        note, left, self.seen = f"iteration {iteration}", math.inf, len(history)
        if self.gap is not None:
            left = self.gap
            note += f", gap {left:.1e}"
        elif len(history) > 1 and (value := history[-1].value):
            left = abs(history[-2].value / value - 1)
            note += f", objective {value:.8g}"
        share = math.log(max(left, self.tol)) / math.log(self.tol) if left < 1 else 0.0
        self.bar.set_description_str(method, refresh=False)
        self.bar.set_postfix_str(note, refresh=False)
        self.bar.n = min(share, 0.99)  # it may fall, when the first gap is found
        if perf_counter() >= self.due:
            self.due = perf_counter() + self.bar.mininterval
            self.bar.refresh()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


class Log:
    """What `verbose` prints: a solve's records at intervals that grow, under each method's name."""

    def __init__(self, tol: float) -> None:
        self.method, self.tol, self.count, self.last = "", tol, 0, 0.0
        self.unprinted: str | None = None  # the newest line, in case it is a method's last

    def show(self, method: str, iteration: int, history: list[Any], x: Any) -> None:
        if not history or (record := history[-1]).iteration != iteration:
            return
        if method != self.method:
            self.close()
            print(f"{method} on {len(x):,} unknowns, to a gap of {self.tol:g}")
            print(f"{'iteration':>9} {LOG_HEADING}")
            self.method, self.count = method, 0
        self.count += 1
        line = log_line(record.value, record.gap, (x != 0).sum(), record.seconds)
        self.unprinted = f"{record.iteration:9d} {line}"
        is_round = self.count % 10 ** int(math.log10(self.count)) == 0
        if is_round or record.seconds - self.last >= LONGEST_SILENCE:
            self.last = record.seconds
            self.close()

    def close(self) -> None:
        if self.unprinted:
            print(self.unprinted, flush=True)
        self.unprinted = None


def log_line(value: float, gap: float | None, count: int, seconds: float) -> str:
    return (
        f"{value:18.10g} {'' if gap is None else format(gap, '.1e'):>8} {count:9d} {seconds:9.3f}"
    )
