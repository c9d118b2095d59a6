"""Compiling takes many seconds, in calls that heed no signal. So it gets a thread of its own, and
the caller can stop waiting at a time limit or a Ctrl-C.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

GLANCE = 0.05  # seconds between looks at the time limit

# Whether the caller's time is up. Whoever sets it must handle `StillCompiling`.
IS_LATE: ContextVar[Callable[[], bool]] = ContextVar("is_late", default=lambda: False)
# Whether a result is overdue, so that a loop is interpreted if that is quicker than the wait.
IS_HURRIED = ContextVar("is_hurried", default=False)

_busy = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child would inherit numba's locks, but not their holder
    os.register_at_fork(
        before=_busy.acquire, after_in_parent=_busy.release, after_in_child=_busy.release
    )


class StillCompiling(Exception):
    """The time ran out first. The work goes on, so that a later solve finds it done."""


class Job(threading.Thread):
    def __init__(self, work: Callable[[], None]) -> None:
        super().__init__(name="proxdsl compiler", daemon=False)  # LLVM can't be left at exit
        self.work, self.done, self.is_interrupted = work, threading.Event(), False
        self.error: BaseException | None = None

    def run(self) -> None:
        try:
            with _busy:
                self.work()
        except BaseException as error:
            self.error = error
        self.done.set()


def awaited(work: Callable[[], None]) -> None:
    """Do the work, after any other. It must be harmless to repeat."""
    while _busy.locked():
        time.sleep(GLANCE / 10)
        check_time()
    job = Job(work)
    try:
        job.start()
    except RuntimeError:  # the interpreter is shutting down
        job.run()
    try:
        while not job.done.wait(GLANCE):
            check_time()
    except KeyboardInterrupt:
        job.is_interrupted = True
        raise
    if job.error:
        raise job.error


@contextmanager
def waiting_until(is_late: Callable[[], bool]) -> Iterator[None]:
    """Within this, a wait raises `StillCompiling` once the time is up."""
    token = IS_LATE.set(is_late)
    try:
        yield
    finally:
        IS_LATE.reset(token)


@contextmanager
def hurried() -> Iterator[None]:
    """For the few proxes that make a last point and its gap, after the time is up."""
    token = IS_HURRIED.set(True)
    try:
        yield
    finally:
        IS_HURRIED.reset(token)


def check_time() -> None:
    if IS_LATE.get()():
        raise StillCompiling


def check_wanted() -> None:
    """Ends the calling job if Ctrl-C has ended the wait for it."""
    if getattr(threading.current_thread(), "is_interrupted", False):
        raise KeyboardInterrupt
