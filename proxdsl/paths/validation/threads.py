"""Folds side by side, in threads: the compiled loops and BLAS release the interpreter's lock."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from proxdsl.parallel import in_shares, thread_count

T = TypeVar("T")

LEAST_SIZE = 400_000  # numbers in the data; with fewer, folds mostly wait for the lock


def workers_for(size: int, folds: int) -> int:
    return min(thread_count(), folds) if size >= LEAST_SIZE else 1


def side_by_side(
    job: Callable[[int], T], count: int, workers: int, abandon: Callable[[], None]
) -> list[T]:
    """`job(i)` for each i. If one fails, the others are told, and end before its error is raised.

    They run in the package's own threads, so that a solve shares its passes only with idle ones.
    """
    waiting, results = iter(range(count)), dict[int, T]()
    failures: dict[int, BaseException] = {}

    def work(first: int, last: int) -> None:
        while first < last and not failures and (number := next(waiting, None)) is not None:
            try:
                results[number] = job(number)
            except BaseException as error:
                failures[number] = error
                abandon()

    try:
        in_shares(work, workers, 1e18 * (workers > 1))
    except KeyboardInterrupt as error:  # while this thread waited for the others
        failures[-1] = error
        abandon()
    if failures:
        raise failures[min(failures)]
    return [results[number] for number in range(count)]
