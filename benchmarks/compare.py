"""One case, measured on both sides."""

from dataclasses import dataclass, replace

from benchmarks import objectives, ours, peers, search, store, timing
from benchmarks.case import Instance, Target, Value
from benchmarks.environment import Trial, Worker

# How many times slower than the best a setting may be, and still be kept. A second thread can
# halve the time of a library of regressions, but does less for the others, whose runs are long.
MARGINS = {"dedicated": 3.0, "cvxpy": 1.5, "imaging": 1.2}
CLOSE = 1.3  # beyond this, only a second thread can make a setting the fastest
FINALISTS_OF_A_PEER = 3


@dataclass(frozen=True)
class Row:
    case: str
    model: str
    text: str
    shape: str
    accuracy: float
    optimum: Value | None  # None where each side has its own limit point
    ours: ours.Run
    one_pass: float | None
    peers: dict[str, list[Trial]]  # by column, the fastest accurate one first

    @property
    def error(self) -> float:
        return 0.0 if self.optimum is None else objectives.error(self.ours.value, self.optimum)

    @property
    def solved(self) -> bool:
        promised = "stationary" if self.optimum is None else "optimal"
        return self.ours.status in (promised, "optimal") and self.error <= self.accuracy

    def ratio(self, column: str) -> float | None:
        """The fastest peer's time over ours: a lower bound if the peer went over the time cap."""
        if not self.solved or column not in self.peers:
            return None
        best = self.peers[column][0]
        return best.seconds / self.ours.seconds if best.status in ("ok", "over the cap") else None


def compare(name: str, seed: int, instance: Instance, workers: dict[str, Worker], mode: str) -> Row:
    """Times us, and the peers of each column that `workers` names.

    The mode "ours" leaves out the peers' final, and "search" leaves out our side too.
    """
    run = ours.Run("not run") if mode == "search" else ours.run(instance, cpu=mode == "ours")
    paths = {
        column: store.path_for(f"{name}-{column}", seed, instance, worker.software["versions"])
        for column, worker in workers.items()
        if peers.rivals(column, instance)
    }
    stored = {column: store.load(path) for column, path in paths.items()}
    # The peers find the optimum among themselves, so that an early stop of ours cannot pass.
    optimum = objectives.least(*(outcome.optimum for outcome in stored.values() if outcome))
    rankings = {}
    for column, outcome in stored.items():
        worker, margin = workers[column], MARGINS[column]
        best_known = search.improved(instance, optimum, run.value)
        if outcome is None or not outcome.holds_at(best_known):
            finder = search.Search(
                worker, instance, margin, outcome.optimum if outcome else optimum
            )
            # No peer gets far enough on a picture to say where its optimum is.
            known = ours.tight_value(instance) if column == "imaging" else run.value
            trials = finder.run(peers.rivals(column, instance), known)
            outcome = store.Outcome(finder.optimum, trials)
            store.save(paths[column], outcome)
        best_known = search.improved(instance, outcome.optimum, best_known)
        if mode == "both" and (chosen := finalists(outcome, margin)):
            timing.pause()
            outcome = replace(outcome, trials=search.final(worker, instance, chosen, best_known))
        optimum = objectives.least(optimum, outcome.optimum)
        rankings[column] = outcome.ranking()
    optimum = (
        None if instance.target == Target.OWN else search.improved(instance, optimum, run.value)
    )
    described = name, instance.model, instance.text, instance.shape, instance.accuracy
    return Row(*described, optimum, run, ours.one_pass(instance), rankings)


def finalists(outcome: store.Outcome, margin: float) -> list[Trial]:
    """The settings that could be the fastest on a quiet machine, with each thread count."""
    good = [trial for trial in outcome.ranking() if trial.status == "ok"]
    chosen: list[Trial] = []
    for trial in good:
        room = sum(other.peer == trial.peer for other in chosen) < FINALISTS_OF_A_PEER
        if room and trial.seconds <= margin * good[0].seconds:
            chosen.append(trial)
    close = [replace(t, threads=1) for t in chosen if t.seconds <= CLOSE * good[0].seconds]
    return close + [replace(trial, threads=2) for trial in chosen]
