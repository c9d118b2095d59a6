"""A progress bar for long work, where a person is watching and tqdm is installed."""

from __future__ import annotations

import sys
from threading import Lock
from time import perf_counter
from typing import Any

PATIENCE = 1.0  # seconds; shorter work doesn't even import tqdm


class Progress:
    """Counts finished points, from any thread. As a context, it clears the bar at the end."""

    def __init__(self, label: str, total: int | None, wanted: bool = True) -> None:
        self.label, self.total, self.done = label, total, 0
        self.due = perf_counter() + PATIENCE if wanted else float("inf")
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
                self.bar, self.due = self.opened(), float("inf")

    def opened(self) -> Any:
        in_terminal = getattr(sys.stderr, "isatty", bool)()
        if not (in_terminal or "ipykernel" in sys.modules):
            return None
        try:
            from tqdm import tqdm
        except ImportError:
            return None
        return tqdm(desc=self.label, total=self.total, initial=self.done, unit="point", leave=False)
