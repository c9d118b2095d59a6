"""The peers' process: reads one JSON request a line, times it, and replies in kind.

Each request runs in a fork, so a crash or a time cap loses neither the imports nor the JIT.
"""

import gc
import json
import os
import signal
import sys
import time
import traceback
import warnings
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from benchmarks import peers, timing, transfer
from benchmarks.case import Solution


@lru_cache(maxsize=1)
def load(path: str) -> Data:
    return Data(**transfer.load(Path(path)))


@cache
def thread_pools(module: str) -> ThreadpoolController:
    import_module(module)
    if "sklearn" in sys.modules:
        sys.modules["sklearn"].set_config(assume_finite=True, skip_parameter_validation=True)
    warnings.simplefilter("ignore")
    return ThreadpoolController()


def settle(data: Data) -> None:
    """Pays what a fork costs before the clock starts: page faults, and restarting BLAS threads."""
    for value in vars(data).values():
        if hasattr(value, "sum"):
            value.sum()
    square = np.ones((200, 200))
    square @ square


def measure(peer: peers.Peer, data: Data, request: dict[str, Any]) -> None:
    timer = signal.ITIMER_PROF if request["cpu"] else signal.ITIMER_REAL
    # A thread's clock stays exact while a CPU timer runs, where the process's falls back on ticks.
    clock = time.thread_time if request["cpu"] else time.perf_counter

    def solve() -> Solution:
        # The alarm's default action ends the process, even inside compiled code.
        signal.setitimer(timer, request["cap"])
        return peer.solve(data, request["tol"], request["threads"], **request["options"])

    thread_pools(peer.module).limit(limits=request["threads"])
    settle(data)
    if request["threads"] > 1:
        timing.pause()  # the restarted pools' threads spin at first
    seconds, solution = timing.least_time(solve, request["budget"], request["runs"], clock)
    signal.setitimer(timer, 0)
    solution = {name: x.toarray() if sparse.issparse(x) else x for name, x in solution.items()}
    transfer.save(Path(request["answer"]), solution | {"seconds": seconds})


def serve(request: dict[str, Any]) -> str:
    peer, data = peers.find(request["model"], request["peer"]), load(request["data"])
    with thread_pools(peer.module).limit(limits=1):
        if peer.warm_up:
            peer.warm_up(data, request["options"])
    gc.freeze()  # or a collection in the fork would copy every imported library's pages
    if (child := os.fork()) == 0:
        try:
            measure(peer, data, request)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if -code in (signal.SIGALRM, signal.SIGPROF):
        return "over the cap"
    return "crashed" if code else "ok"


def main() -> None:
    # Solvers print from compiled code, so the replies get the real stdout to themselves.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        try:
            status = serve(json.loads(line))
        except Exception:
            traceback.print_exc()
            status = "crashed"
        print(json.dumps(status), file=replies, flush=True)


if __name__ == "__main__":
    main()
