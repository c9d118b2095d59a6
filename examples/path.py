"""The lasso's exact path on the diabetes data, and a weight chosen by cross-validation.

Give a file name, such as path.png, to draw both.
"""

import sys

import numpy as np
from sklearn.datasets import load_diabetes

import proxdsl

diabetes = load_diabetes()
text = "mean((X@w + b - y)^2)/2 + lam*norm1(w) over w, b"
data = {"X": diabetes.data, "y": diabetes.target}

path = proxdsl.path(text, data, vary="lam", values="knots")
print(path, end="\n\n")
for point in path:
    chosen = np.compress(point["w"] != 0, diabetes.feature_names)
    print(f"lam = {point.at:.4f}: {', '.join(chosen) or 'none'}")

curve = proxdsl.cross_validate(text, data, vary="lam", rows=["X", "y"], folds=10)
print(f"\n{curve}")

if sys.argv[-1].endswith((".png", ".svg", ".pdf")):
    import matplotlib.pyplot as plt

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    path.plot(ax=left)
    curve.plot(ax=right)
    figure.savefig(sys.argv[-1])
