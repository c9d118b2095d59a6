"""The search for each peer's best options, tolerance and thread count."""

from dataclasses import replace
from types import SimpleNamespace as Data

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import timing
from benchmarks.case import Instance
from benchmarks.environment import Trial, Worker
from benchmarks.peers.peer import Options, Peer

TIME_CAP = 20.0
LEAST_CAP = 0.1
GLANCE = 0.03  # seconds of repeats while searching


def retime(worker: Worker, instance: Instance, trial: Trial, optimum: float) -> Trial:
    runs = timing.runs_for(trial.seconds)
    cap = 1 + 4 * trial.seconds  # rounding differs by thread count, and can stall a solver
    trial = worker.run(instance, trial, cap, timing.BUDGET, runs)
    missed = trial.status == "ok" and not trial.reaches(optimum)
    return replace(trial, status="inaccurate") if missed else trial


class Search:
    """Finds the best setting of each of some rival peers on one instance."""

    def __init__(self, worker: Worker, instance: Instance, margin: float, optimum: float) -> None:
        self.worker, self.instance = worker, instance
        self.margin = margin  # drop a setting once it is this many times slower than the best
        self.optimum = optimum  # the best objective that anyone has found
        self.trials: dict[str, Trial] = {}

    def run(self, peers: list[Peer]) -> list[Trial]:
        """One trial a peer: its best, or the reason that it has none."""
        # Scoring an answer must not leave BLAS threads spinning beside the next trial.
        with threadpool_limits(1):
            self.estimate_optimum(peers)
            while True:
                best = [self.tune(peer) for peer in peers]
                # Start over if the optimum moved enough to matter; trials are remembered.
                if all(t.reaches(self.optimum) for t in best if t.status == "ok"):
                    return [self.confirm(trial) for trial in best]

    def estimate_optimum(self, peers: list[Peer]) -> None:
        """Asks up to two peers at their tightest tolerance."""
        wanted = 2 if np.isinf(self.optimum) else 0
        for peer in peers:
            for options in self.options(peer)[:2] if wanted else []:
                trial = Trial(peer.name, options, peer.digits[-1])
                if np.isfinite(self.attempt(trial).value):
                    wanted -= 1
                    break

    def tune(self, peer: Peer) -> Trial:
        digits, found = peer.digits[1], []
        for options in self.options(peer):
            found.append(self.loosest(peer, options, digits))
            if found[-1].status == "ok":
                digits = found[-1].digits  # the next option probably needs much the same
        good = sorted((t for t in found if t.status == "ok"), key=lambda t: t.seconds)
        if not good:
            return next((t for t in found if t.status != "crashed"), found[0])
        # A second thread can at most halve a time, so it is worth trying only near the lead.
        reach = min(self.margin, 2.0) * self.fastest()
        threaded = [self.attempt(replace(t, threads=2)) for t in good if t.seconds <= reach]
        accurate = good + [t for t in threaded if t.reaches(self.optimum)]
        return min(accurate, key=lambda t: t.seconds)

    def loosest(self, peer: Peer, options: Options, digits: int) -> Trial:
        """Walks the powers of ten, from a first guess to the loosest that is accurate."""
        low, _, high = peer.digits
        found, slow = None, None
        while low <= high:
            digits = min(max(digits, low), high)
            trial = self.attempt(Trial(peer.name, options, digits))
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

    def confirm(self, trial: Trial) -> Trial:
        """Times a contender properly, with its other thread count too: glances are noisy."""
        if trial.status != "ok" or trial.seconds > min(0.5, 1.7 * self.fastest()):
            return trial
        finalists = trial, replace(trial, threads=3 - trial.threads)
        timed = [retime(self.worker, self.instance, t, self.optimum) for t in finalists]
        return min([trial, *(t for t in timed if t.status == "ok")], key=lambda t: t.seconds)

    def attempt(self, trial: Trial) -> Trial:
        key = repr((trial.peer, trial.options, trial.digits, trial.threads))
        if key not in self.trials:
            cap = min(TIME_CAP, LEAST_CAP + self.margin * self.fastest())
            # Only a short run is much disturbed by being the first in its process.
            runs = 1 if self.fastest() > 0.15 else 2 if trial.threads == 1 else 3
            self.trials[key] = self.worker.run(self.instance, trial, cap, GLANCE, runs)
            self.optimum = min(self.optimum, self.trials[key].value)
        return self.trials[key]

    def fastest(self) -> float:
        times = (t.seconds for t in self.trials.values() if t.reaches(self.optimum))
        return min(times, default=np.inf)

    def options(self, peer: Peer) -> list[Options]:
        return peer.options(Data(**self.instance.inputs))
