"""The compile cache, the wait for the compiler, and the interpreter, in fresh processes."""

import os
import subprocess
import sys

import pytest

CALLEE = """
from constants import FACTOR

def twice(x):
    return FACTOR * x
"""
KERNEL = """
from callee import twice

def total(values, count):
    result = 0.0
    for i in range(count):
        result += twice(values[i])
    return result
"""
OPENING = """
import os, pathlib, signal, threading
import numpy as np
from numba.core import event
from kernel import total
from proxdsl.compiler import Kernel, borrowing

kernel = Kernel(borrowing(total), allowance=-1)
"""
# For each of two signatures, the sum and whether it had to be compiled.
SUMS = """
for kind in (float, np.float32):
    with event.install_recorder("numba:compile") as compiles:
        print(kernel(np.ones(3, kind), 3), "compiled" if compiles.buffer else "loaded")
"""
COMPILED, LOADED = ["6.0", "compiled"], ["6.0", "loaded"]
SMALL_LASSO = """
import sys
import numpy as np
import proxdsl

X = np.random.default_rng(0).normal(size=(50, 100))
data = {{"X": X, "y": X[:, :9].sum(axis=1) + np.sin(np.arange(50))}}
first = proxdsl.solve("{text}", data)
assert first.method == "working_set"
assert not {{"numba", "scipy"}} & set(sys.modules)
second = proxdsl.solve("{text}", data)
assert "numba" in sys.modules
np.testing.assert_allclose(first["w"], second["w"], atol=1e-6)
"""


@pytest.fixture
def start(tmp_path):
    """Starts a process that runs a kernel whose callee and constant are in other files."""
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "callee.py").write_text(CALLEE)
    (tmp_path / "constants.py").write_text("FACTOR = 2")

    def launch(script=SUMS, **settings):
        environment = os.environ | {"PROXDSL_CACHE": str(tmp_path / "cache")} | settings
        command = [sys.executable, "-B", "-c", OPENING + script]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE)

    return launch


def printed(process):
    words = process.communicate()[0].decode().split()
    assert process.returncode == 0
    return words


def test_compiled_code_is_reused_until_something_that_it_reaches_changes(start, tmp_path):
    for process in [start(), start()]:  # both cold
        assert printed(process)[::2] == ["6.0", "6.0"]
    (tmp_path / "kernel.py").write_text(f"# a comment\n{KERNEL}")
    assert printed(start()) == LOADED * 2
    (tmp_path / "constants.py").write_text("FACTOR = 5")
    # An edit after the import must not get the old code filed as the new.
    edit = f"pathlib.Path('callee.py').write_text({CALLEE.replace('* x', '* x + 1')!r})"
    assert printed(start(edit + SUMS)) == ["15.0", "compiled"] * 2
    assert printed(start()) == ["18.0", "compiled"] * 2


def test_a_truncated_cache_is_replaced(start, tmp_path):
    printed(start())
    for folder, suffix in zip(tmp_path.glob("cache/*"), ["nbc", "nbi"], strict=True):
        (damaged,) = folder.glob(f"**/*.{suffix}")
        damaged.write_bytes(damaged.read_bytes()[:40])
    assert [printed(start()) for _ in range(3)] == [COMPILED * 2, COMPILED * 2, LOADED * 2]


def test_a_home_that_cannot_be_written_is_done_without(start, tmp_path):
    home = str(tmp_path / "kernel.py" / "below a file")
    settings = {"HOME": home, "PROXDSL_CACHE": "", "XDG_CACHE_HOME": "", "LOCALAPPDATA": ""}
    assert printed(start(**settings)) == COMPILED * 2


def test_numba_s_settings_reach_the_kernels(start):
    assert printed(start(NUMBA_DISABLE_JIT="1"))[::2] == ["6.0", "6.0"]
    beyond = "try: print(kernel(np.ones(4)[:3], 4))\nexcept IndexError: print('checked')"
    assert printed(start(beyond, NUMBA_BOUNDSCHECK="0")) == ["8.0"]
    assert printed(start(beyond, NUMBA_BOUNDSCHECK="1")) == ["checked"]


# The compiler is held in its first pass, until `go` is set.
HELD = """
go, has_begun = threading.Event(), threading.Event()

class Hold(event.Listener):
    def on_start(self, _):
        has_begun.set()
        go.wait()

    def on_end(self, _):
        pass

event.register("numba:run_pass", Hold())

def once_begun(action):
    threading.Thread(target=lambda: has_begun.wait() and action()).start()
"""
posix = pytest.mark.skipif(os.name != "posix", reason="it needs signals and fork")


@posix
def test_ctrl_c_ends_a_compile_and_a_fork_waits_for_one(start):
    script = """
signal.signal(signal.SIGINT, signal.default_int_handler)
once_begun(lambda: os.kill(os.getpid(), signal.SIGINT))
try:
    kernel(np.ones(3), 3)
except KeyboardInterrupt:
    print("interrupted", flush=True)
threading.Timer(0.2, go.set).start()
if not os.fork():
    print(len(kernel.for_work(0).signatures), kernel(np.ones(3), 3), flush=True)
    os._exit(0)
os.wait()
"""
    assert printed(start(HELD + script)) == ["interrupted", "0", "6.0"]


def test_a_time_limit_ends_the_wait_for_the_compiler(start):
    script = """
import proxdsl

X = np.random.default_rng(0).normal(size=(2000, 40))  # too large to be interpreted
data = {"X": X, "y": X[:, 0] + 1, "lam": 1.0}
for loss in ("sumsq", "norm1"):
    text = f"{loss}(X@w - y) + lam*norm1(w) s.t. w >= 0.5"
    result = proxdsl.solve(text, data, time_limit=0.2)
    print(result.status, result["w"].min() >= 0.5)
    path = proxdsl.path(text, data, vary="lam", values=[2, 1], time_limit=0.2)
    print(path.statuses[0], path["w"][0].min() >= 0.5)
os._exit(0)
"""
    assert printed(start(HELD + script, PYTHONUNBUFFERED="1")) == ["time_limit", "True"] * 4


def test_neither_the_last_point_nor_the_default_values_wait_past_the_limit(start):
    script = """
import proxdsl

v, X = np.random.default_rng(0).normal(size=60_000), np.random.default_rng(1).random((2000, 40))
data = {"v": v, "X": X, "y": X[:, 0] > 0.5, "c": np.linspace(2, 1, len(v))}
for penalty in ("tv(w)", "slope(w, c)", "norm1(w) s.t. diff(w) >= 0"):
    for _ in range(2):  # the first may be interpreted
        result = proxdsl.solve(f"sumsq(w - v) + {penalty}", data, time_limit=0.1)
    print(result.status)
proxdsl.solve("sumsq(X@w - y) + norm1(w)", data, time_limit=0.1)  # so may a first working set
text = "sum(logistic_loss(X@w + b, y)) + lam*group_norm(w, 4) over w, b"
try:
    proxdsl.path(text, data, vary="lam", time_limit=0.1)
except proxdsl.NotConverged as error:
    print(str(error).split("`")[1])
os._exit(0)
"""
    assert printed(start(HELD + script, PYTHONUNBUFFERED="1")) == ["time_limit"] * 4


@pytest.mark.parametrize("penalty", ["norm1(w)", "group_norm(w, 4)"])
def test_a_first_small_solve_needs_no_compiler_and_agrees_with_it(penalty):
    script = SMALL_LASSO.format(text=f"0.5*sumsq(X@w + b - y) + 3*{penalty} over w, b")
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
