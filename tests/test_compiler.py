"""The compile cache and the interpreter, in fresh processes."""

import os
import subprocess
import sys

import pytest

CALLEE = "def twice(x):\n    return {factor} * x\n"
KERNEL = """
from callee import twice

def total(values):
    result = 0.0
    for i in range(len(values)):
        result += twice(values[i])
    return result
"""
SCRIPT = """
import numpy as np
from kernel import total
from proxdsl.compiler import Kernel

kernel = Kernel(total, allowance=0)
print(kernel.for_work(1)(np.ones(3)), sum(kernel.for_work(1).stats.cache_hits.values()))
"""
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
    """Starts a process that runs a kernel whose callee is in another file."""
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "callee.py").write_text(CALLEE.format(factor=2))

    def launch(cache=tmp_path / "cache"):
        environment = os.environ | {"PROXDSL_CACHE": str(cache)}
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE)

    return launch


def printed(process):
    return process.communicate()[0].decode().split()


def test_compiled_code_is_reused_until_a_callee_changes(start, tmp_path):
    assert printed(start()) == ["6.0", "0"]
    assert printed(start()) == ["6.0", "1"]
    (tmp_path / "callee.py").write_text(CALLEE.format(factor=5))
    assert printed(start()) == ["15.0", "0"]


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_a_truncated_cache_is_replaced(start, tmp_path, suffix):
    printed(start())
    (damaged,) = tmp_path.glob(f"cache/**/*.{suffix}")
    damaged.write_bytes(damaged.read_bytes()[:40])
    assert [printed(start()) for _ in range(3)] == [["6.0", "0"], ["6.0", "0"], ["6.0", "1"]]


def test_a_cache_folder_that_cannot_be_made_is_done_without(start, tmp_path):
    assert printed(start(cache=tmp_path / "kernel.py" / "below a file")) == ["6.0", "0"]


def test_two_cold_processes_at_once(start):
    assert [printed(process)[0] for process in [start(), start()]] == ["6.0", "6.0"]
    assert printed(start()) == ["6.0", "1"]


@pytest.mark.parametrize("penalty", ["norm1(w)", "group_norm(w, 4)"])
def test_a_first_small_solve_needs_no_compiler_and_agrees_with_it(penalty):
    script = SMALL_LASSO.format(text=f"0.5*sumsq(X@w + b - y) + 3*{penalty} over w, b")
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
