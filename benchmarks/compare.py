"""One case, measured on both sides."""

from dataclasses import dataclass

import numpy as np

from benchmarks import objectives, ours, search, store, timing
from benchmarks.case import Instance
from benchmarks.environment import Trial, Worker
from benchmarks.peers import COLUMNS

# How much slower than the best a setting may be before the search drops it. A second thread can
# halve a dedicated routine's time, but does little for CVXPY, whose runs are the long ones.
MARGINS = {"dedicated": 3.0, "cvxpy": 1.3}


@dataclass(frozen=True)
class Row:
    case: str
    model: str
    text: str
    shape: str
    optimum: float
    ours: ours.Run
    one_pass: float | None
    peers: dict[str, list[Trial]]  # by column, the fastest accurate one first

    @property
    def solved(self) -> bool:
        return self.ours.status == "optimal" and objectives.accurate(self.ours.value, self.optimum)

    def ratio(self, column: str) -> float | None:
        """The fastest peer's time over ours: a lower bound if the peer went over the time cap."""
        if not self.solved or column not in self.peers:
            return None
        best = self.peers[column][0]
        return best.seconds / self.ours.seconds if best.status in ("ok", "over the cap") else None


def compare(
    name: str, seed: int, instance: Instance, workers: dict[str, Worker], ours_only: bool
) -> Row:
    """Times us, and the peers of each column that `workers` names."""
    run, one_pass = ours.run(instance), ours.one_pass(instance)
    paths = {
        column: store.path_for(f"{name}-{column}", seed, instance, worker.software["versions"])
        for column, worker in workers.items()
        if instance.model in COLUMNS[column]
    }
    stored = {column: store.load(path) for column, path in paths.items()}
    # The peers find the optimum among themselves, so that an early stop of ours cannot pass.
    optimum = min((outcome.optimum for outcome in stored.values() if outcome), default=np.inf)
    peers = {}
    for column, outcome in stored.items():
        best_known = min(optimum, run.value)
        if outcome is None or not outcome.holds_at(best_known):
            timing.pause()
            start = optimum if outcome is None else best_known
            finder = search.Search(workers[column], instance, MARGINS[column], start)
            trials = finder.run(COLUMNS[column][instance.model])
            outcome = store.Outcome(finder.optimum, trials)
            store.save(paths[column], outcome)
        elif not ours_only:
            outcome = retimed(workers[column], instance, outcome)
        optimum = min(optimum, outcome.optimum)
        peers[column] = outcome.ranking()
    optimum = min(optimum, run.value)
    return Row(name, instance.model, instance.text, instance.shape, optimum, run, one_pass, peers)


def retimed(worker: Worker, instance: Instance, outcome: store.Outcome) -> store.Outcome:
    """The fastest two peers, timed again now. The slower ones are left out."""
    leaders = [trial for trial in outcome.ranking()[:2] if trial.status == "ok"]
    timing.pause()
    trials = [search.retime(worker, instance, trial, outcome.optimum) for trial in leaders]
    return store.Outcome(outcome.optimum, trials or outcome.trials)
