"""The search for each peer's best options and tolerance, and the timing of its finalists.

The search runs on one thread and reads CPU time, so that a busy machine does not mislead it.
"""

from dataclasses import replace
from types import SimpleNamespace as Data

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import objectives, timing
from benchmarks.case import Instance, Target, Value
from benchmarks.environment import Stopwatch, Trial, Worker
from benchmarks.peers.peer import Options, Peer

TIME_CAP = 20.0
LEAST_CAP = 0.05
GLANCE = 0.03  # seconds of repeats, where a rough time will do


def improved(instance: Instance, optimum: Value, value: Value) -> Value:
    return objectives.least(optimum, value) if instance.target == Target.LEAST else optimum


class Search:
    """Finds the settings at which each of some rival peers is accurate on one instance."""

    def __init__(self, worker: Worker, instance: Instance, margin: float, optimum: Value) -> None:
        self.worker, self.instance = worker, instance
        self.margin = margin  # drop a setting once it is this many times slower than the best
        self.optimum = optimum  # the best objective that anyone has found
        self.trials: dict[str, Trial] = {}

    def run(self, peers: list[Peer], known: Value = np.inf) -> list[Trial]:
        """The loosest accurate trial of each option, or the reason that a peer has none."""
        # Scoring an answer must not leave BLAS threads spinning beside the next trial.
        with threadpool_limits(1):
            if self.instance.target != Target.OWN and np.isinf(self.optimum).all():
                self.estimate_optimum(peers)
            self.optimum = improved(self.instance, self.optimum, known)
            while True:
                found = [trial for peer in peers for trial in self.tune(peer)]
                # Start over if the optimum moved enough to matter; trials are remembered.
                if all(t.reaches(self.optimum) for t in found if t.status == "ok"):
                    return found

    def estimate_optimum(self, peers: list[Peer]) -> None:
        """Asks up to two peers at their tightest tolerance."""
        wanted = 2 if self.instance.target == Target.LEAST else 1
        for peer in peers:
            for options in self.options(peer)[:2] if wanted else []:
                trial = self.attempt(Trial(peer.name, options, peer.digits[-1]), patience=2)
                if np.isfinite(trial.value).all():
                    self.optimum = objectives.least(self.optimum, trial.value)
                    wanted -= 1
                    break

    def tune(self, peer: Peer) -> list[Trial]:
        digits, found = peer.digits[1], []
        for options in self.options(peer):
            found.append(self.loosest(peer, options, digits))
            if found[-1].status == "ok":
                digits = found[-1].digits  # the next option probably needs much the same
        good = [trial for trial in found if trial.status == "ok"]
        return good or [next((t for t in found if t.status != "crashed"), found[0])]

    def loosest(self, peer: Peer, options: Options, digits: int) -> Trial:
        """Walks the powers of ten, from a first guess to the loosest that is accurate."""
        low, _, high = peer.digits
        found, slow = None, None
        limit = self.optimum if self.instance.target == Target.REFERENCE else None
        if self.instance.target == Target.OWN:
            tightest = self.attempt(Trial(peer.name, options, high), patience=5)
            if tightest.status != "ok":
                return tightest
            limit = tightest.value
        while low <= high:
            digits = min(max(digits, low), high)
            trial = self.attempt(Trial(peer.name, options, digits, limit=limit))
            if trial.status == "crashed":
                return found or trial
            if trial.reaches(self.optimum):
                found, high = trial, digits - 1
            elif trial.status == "over the cap":
                if slow or found:
                    break
                slow, high, digits = trial, digits - 1, digits - 2
            elif trial.seconds > self.margin * self.fastest():
                slow = replace(trial, status="over the cap")
                break
            else:
                low = digits + 1
        if found:
            return found
        if slow:
            return replace(slow, status="outpaced") if np.isfinite(self.fastest()) else slow
        return replace(trial, status="inaccurate")

    def attempt(self, trial: Trial, patience: float = 1) -> Trial:
        key = repr((trial.peer, trial.options, trial.digits, trial.limit is None))
        if key not in self.trials:
            cap = patience * min(TIME_CAP, LEAST_CAP + self.margin * self.fastest())
            # Only a short run is much disturbed by being the first in its process.
            watch = Stopwatch(cap, GLANCE, runs=2 if self.fastest() < 0.05 else 1, cpu=True)
            trial = replace(trial, accuracy=self.instance.accuracy)
            self.trials[key] = self.worker.run(self.instance, trial, watch)
            self.optimum = improved(self.instance, self.optimum, self.trials[key].value)
        return self.trials[key]

    def fastest(self) -> float:
        # With no limit point yet, a nonconvex run would pass whatever its value.
        judged = (t for t in self.trials.values() if t.limit or self.instance.target != Target.OWN)
        return min((t.seconds for t in judged if t.reaches(self.optimum)), default=np.inf)

    def options(self, peer: Peer) -> list[Options]:
        return peer.options(Data(**self.instance.inputs))


def final(
    worker: Worker, instance: Instance, finalists: list[Trial], optimum: Value
) -> list[Trial]:
    """Times each finalist briefly by the wall clock, then the two fastest properly."""

    def timed(trial: Trial, budget: float, runs: int) -> Trial:
        cap = 1 + 4 * trial.seconds  # rounding differs by thread count, and can stall a solver
        with threadpool_limits(1):
            trial = worker.run(instance, trial, Stopwatch(cap, budget, runs))
        missed = trial.status == "ok" and not trial.reaches(optimum)
        return replace(trial, status="inaccurate") if missed else trial

    heats = [timed(trial, GLANCE, 2 if trial.seconds < 0.1 else 1) for trial in finalists]
    good = sorted((t for t in heats if t.status == "ok"), key=lambda t: t.seconds)
    for place, trial in enumerate(good[:2]):
        more_runs = timing.runs_for(trial.seconds) - 1
        if more_runs and trial.seconds < 1.2 * good[0].seconds:
            again = timed(trial, timing.BUDGET, more_runs)
            if again.status == "ok" and again.seconds < trial.seconds:
                good[place] = again
    # A finalist that stalls now has only failed: it must not stand in as a time over the cap.
    return good or [replace(trial, status="stalled") for trial in heats]
