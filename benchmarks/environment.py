"""The peers' virtual environments, and the line to a worker in one."""

import json
import subprocess
import sys
import tempfile
import venv
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from benchmarks import machine, objectives, transfer
from benchmarks.case import ACCURACY, Instance, Value
from benchmarks.peers.peer import Options

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "benchmarks" / ".work"

COMMON = ["numpy", "scipy"]
# Each column's libraries. adelie needs NumPy 1 and the others NumPy 2, so it lives apart.
LIBRARIES = {
    "dedicated": [*COMMON, "numba", "scikit-learn", "adelie", "celer", "skglm", "sortedl1"],
    "cvxpy": [*COMMON, "cvxpy", "clarabel", "osqp", "scs"],
    "imaging": [*COMMON, "scikit-image", "pylops", "pyproximal"],
}


def software(python: str | Path, column: str) -> dict[str, Any]:
    command = [python, "-m", machine.__name__, *LIBRARIES[column]]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def python_for(column: str) -> str:
    """This Python if it has the column's libraries, or else an environment made on first use."""
    wanted = LIBRARIES[column]
    folder = WORK / ("peers" if column == "dedicated" else column)
    own = folder / "bin" / "python"
    for python in map(Path, (sys.executable, own)):
        if python.exists() and set(wanted) <= set(software(python, column)["versions"]):
            return str(python)
    print(f"Installing {', '.join(wanted)} in {folder}", file=sys.stderr)
    venv.create(folder, with_pip=True, symlinks=True)
    extras = ["threadpoolctl"] + ["numpy<2"] * ("adelie" in wanted)
    command = [own, "-m", "pip", "install", "--quiet", *wanted, *extras]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return str(own)


@dataclass(frozen=True)
class Trial:
    """A peer's settings, and what came of them."""

    peer: str
    options: Options
    digits: int  # the tolerance is 10^-digits
    threads: int = 1
    status: str = "not run"
    seconds: float = np.inf  # the cap, for a run that went over it
    value: Value = np.inf
    accuracy: float = ACCURACY
    limit: Value | None = None  # its own value at its tightest, where there is no optimum

    def reaches(self, optimum: Value) -> bool:
        target = self.limit or objectives.least(self.value, optimum)
        return objectives.error(self.value, target) <= self.accuracy


@dataclass(frozen=True)
class Stopwatch:
    """How a trial is timed: `runs` times or for `budget` seconds, stopping any run at `cap`."""

    cap: float
    budget: float
    runs: int
    cpu: bool = False  # CPU time, in place of the wall clock


class Worker:
    """A process in the peers' environment. It starts on the first trial."""

    def __init__(self, python: str, column: str) -> None:
        self.python = python
        self.software = software(python, column)
        self._folder = tempfile.TemporaryDirectory()
        self._process: subprocess.Popen[str] | None = None
        self._instance: Instance | None = None
        self._sent = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._process:
            self._process.communicate()
        self._folder.cleanup()

    def run(self, instance: Instance, trial: Trial, watch: Stopwatch) -> Trial:
        answer = Path(self._folder.name) / "answer.npz"
        request = {
            "model": instance.model,
            "data": str(self._send(instance)),
            "answer": str(answer),
            "peer": trial.peer,
            "options": trial.options,
            "tol": 10.0**-trial.digits,
            "threads": trial.threads,
        }
        status = self._ask(request | asdict(watch))
        if status != "ok":
            return replace(trial, status=status, seconds=watch.cap, value=np.inf)
        solution = transfer.load(answer)
        seconds = solution.pop("seconds")
        value = objectives.evaluate(instance, solution)
        return replace(trial, status=status, seconds=seconds, value=value)

    def _send(self, instance: Instance) -> Path:
        if instance is not self._instance:
            self._data_file().unlink(missing_ok=True)
            self._instance, self._sent = instance, self._sent + 1
            transfer.save(self._data_file(), instance.inputs)
        return self._data_file()

    def _data_file(self) -> Path:
        return Path(self._folder.name) / f"data-{self._sent}.npz"

    def _ask(self, request: dict[str, Any]) -> str:
        if self._process is None:
            WORK.mkdir(exist_ok=True)
            with open(WORK / "peers.log", "a") as log:
                self._process = subprocess.Popen(
                    [self.python, "-m", "benchmarks.worker"],
                    cwd=ROOT,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                )
        print(json.dumps(request), file=self._process.stdin, flush=True)
        if reply := self._process.stdout.readline():
            return json.loads(reply)
        raise RuntimeError(f"The peers' process ended; see {WORK / 'peers.log'}")
