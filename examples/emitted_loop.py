"""Write a model's solver to a file that needs no proxdsl, and run it on new data."""

import inspect
import runpy
import tempfile
from pathlib import Path

import numpy as np

import proxdsl

random = np.random.default_rng(0)
X = random.normal(size=(50, 100))
problem = proxdsl.Problem("0.5*sumsq(X@w - y) + lam*norm1(w)", X=X, y=X[:, 0], lam=1)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "lasso_solver.py"
    path.write_text(problem.emit(), encoding="utf-8")
    solver = runpy.run_path(str(path))
    for name in ("build", "proximal_gradient"):
        print(inspect.getsource(solver[name]))

data = {"X": X, "y": 2 * X[:, 7] - 3 * X[:, 42], "lam": 5}
print("features found:", np.flatnonzero(solver["solve"](data)["w"]))

try:
    solver["solve"](data | {"lam": -5})
except ValueError as error:
    print("refused:", error)
