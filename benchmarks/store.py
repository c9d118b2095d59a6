"""The outcomes of searches, kept because searching is slow."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.case import Instance, Value
from benchmarks.environment import WORK, Trial


@dataclass
class Outcome:
    optimum: Value
    trials: list[Trial]  # each accurate setting, or one failure for a peer that has none

    def ranking(self) -> list[Trial]:
        """The peers that got there, fastest first; then those that ran out of time; the rest."""
        order = {"ok": 0, "over the cap": 1}
        return sorted(self.trials, key=lambda t: (order.get(t.status, 2), t.seconds))

    def holds_at(self, optimum: Value) -> bool:
        """Whether the settings are still accurate, now that someone has reached `optimum`."""
        return all(t.reaches(optimum) for t in self.trials if t.status == "ok")


def path_for(name: str, seed: int, instance: Instance, versions: dict[str, str]) -> Path:
    """A file name that changes with the case's contents and with the peers' versions."""
    sums = {
        key: f"{np.abs(value.data if sparse.issparse(value) else value).sum():.8g}"
        for key, value in instance.data.items()
    }
    key = json.dumps([instance.text, instance.shape, sums, versions], sort_keys=True)
    digest = hashlib.sha256(key.encode()).hexdigest()[:12]
    return WORK / "search" / f"{name}-seed{seed}-{digest}.json"


def load(path: Path) -> Outcome | None:
    if not path.exists():
        return None
    stored = json.loads(path.read_text())
    return Outcome(stored["optimum"], [Trial(**trial) for trial in stored["trials"]])


def save(path: Path, outcome: Outcome) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(asdict(outcome), indent=1))
