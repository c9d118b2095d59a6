"""Shares a long loop among the cores. Compiled loops and NumPy release the interpreter's lock."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice, pairwise
from threading import Lock, get_native_id
from typing import Any, ClassVar, TypeVar

import numpy as np

T = TypeVar("T")

LEAST_SHARE = 1_500_000  # multiplications; waking a thread for fewer takes longer than they do
MOST_THREADS = 8  # the loops wait for memory


@cache
def thread_count() -> int:
    """The cores that this process may use, or fewer if its BLAS is told to use fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    names = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
    limits = [int(limit) for name in names if (limit := os.environ.get(name, "")).isdecimal()]
    return min(cores or 1, MOST_THREADS, *filter(None, limits))


class Pool:
    """Threads that keep off the core of whoever gives them work, while BLAS has none there.

    Linux often wakes a thread on its waker's core, and moves it only after a short job is over.
    """

    def __init__(self) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self.threads, self.shunned = list[int](), set[int]()
        self.executor = ThreadPoolExecutor(thread_count() - 1, "proxdsl", self.enrol)
        if sys.platform == "linux":
            self.current_core = ctypes.CDLL(None).sched_getcpu

    def enrol(self) -> None:
        self.threads.append(get_native_id())
        self.shunned = {-1}  # so that the next job places this thread too

    def submit(self, job: Callable[..., T], *arguments: int) -> Any:
        if sys.platform == "linux":
            self.shun({self.current_core()} if OneBlasThread.users else set())
        return self.executor.submit(job, *arguments)

    def shun(self, cores: set[int]) -> None:
        if cores != self.shunned:
            self.shunned, allowed = cores, os.sched_getaffinity(0)
            with suppress(OSError):  # a sandbox may forbid it
                for thread in self.threads:
                    os.sched_setaffinity(thread, allowed - cores or allowed)


@cache
def pool(process: int) -> Pool:
    """A forked process inherits no threads, so each has a pool of its own."""
    return Pool()


def in_shares(job: Callable[[int, int], T], count: int, work: float) -> list[T]:
    """`job(first, last)` for ranges that cover `count` items, which take `work` in all."""
    if work < 2 * LEAST_SHARE or (shares := min(thread_count(), int(work / LEAST_SHARE))) < 2:
        return [job(0, count)]
    own, *others = pairwise(count * share // shares for share in range(shares + 1))
    try:
        futures = [pool(os.getpid()).submit(job, *share) for share in others]
    except RuntimeError:  # the interpreter is shutting down
        return [job(0, count)]
    results = [job(*own)]
    for future, share in zip(futures, others, strict=True):
        # The pool may be busy with another solve's work.
        results.append(job(*share) if future.cancel() else future.result())
    return results


def in_pieces(job: Callable[[int, int], T], count: int, pieces: int) -> list[T]:
    """The same for a long job. Each thread takes the next range, so a busy core delays none."""
    ranges = list(pairwise(count * piece // pieces for piece in range(pieces + 1)))
    waiting, results = iter(ranges), dict[tuple[int, int], T]()

    def work(first: int, last: int) -> None:
        with np.errstate(all="ignore"):  # as the caller's thread has it
            for own in waiting:
                results[own] = job(*own)

    in_shares(work, pieces, pieces * LEAST_SHARE)
    return [results[own] for own in ranges]


@cache
def blas_libraries(has_scipys: bool) -> Any:
    """NumPy and SciPy may each bring their own, with threads of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class OneBlasThread:
    """Holds BLAS to one thread. Of several such contexts at once, the last to end restores it."""

    lock, users = Lock(), 0
    before: ClassVar[list[tuple[Any, int]]] = []

    def __enter__(self) -> None:
        with self.lock:
            if not OneBlasThread.users:
                libraries = blas_libraries("scipy.linalg" in sys.modules)
                OneBlasThread.before = [(own, own.get_num_threads()) for own in libraries]
                for library in libraries:
                    library.set_num_threads(1)
            OneBlasThread.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            OneBlasThread.users -= 1
            if not OneBlasThread.users:
                for library, threads in OneBlasThread.before:
                    library.set_num_threads(threads)


def on_one_blas_thread(make: Callable[[], Iterator[T]]) -> Iterator[T]:
    """The items that `make` yields. Between them, BLAS is the caller's again."""
    with OneBlasThread():
        items = make()
    while True:
        with OneBlasThread():
            found = list(islice(items, 1))
        if not found:
            return
        yield found[0]
