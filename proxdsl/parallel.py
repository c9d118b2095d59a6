"""Shares a long loop among the cores. Compiled loops and NumPy release the interpreter's lock."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from threading import Lock
from typing import Any, ClassVar, TypeVar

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


@cache
def pool(process: int) -> Any:
    """A forked process inherits no threads, so each has a pool of its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_count() - 1, thread_name_prefix="proxdsl")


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


@cache
def blas_libraries(has_scipys: bool) -> Any:
    """NumPy and SciPy may each bring their own, with threads of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class OneBlasThread:
    """Holds BLAS to one thread. Of several such contexts at once, the last to end restores it."""

    lock, users = Lock(), 0
    counts: ClassVar[list[tuple[Any, int]]] = []  # each library, with the threads that it had

    def __enter__(self) -> None:
        with self.lock:
            if not OneBlasThread.users:  # the controller's own `limit` takes several times as long
                libraries = blas_libraries("scipy.linalg" in sys.modules).lib_controllers
                self.counts[:] = [(own, own.get_num_threads()) for own in libraries]
                for library in libraries:
                    library.set_num_threads(1)
            OneBlasThread.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            OneBlasThread.users -= 1
            if not OneBlasThread.users:
                for library, count in self.counts:
                    library.set_num_threads(count)
