"""Fit a piecewise linear trend to a noisy series. The model finds where it bends.

`python trend_filtering.py picture.png` also draws the result.
"""

import sys

import numpy as np

import proxdsl

random = np.random.default_rng(0)
days = np.arange(600)
truth = np.interp(days, [0, 140, 260, 330, 480, 599], [2, 6, 4.5, 9, 8, 3])
y = truth + random.normal(scale=0.8, size=len(days))

result = proxdsl.solve("0.5*sumsq(x - y) + lam*norm1(diff(x, 2))", y=y, lam=400)
trend = result["x"]
bends = 1 + np.flatnonzero(np.abs(np.diff(trend, 2)) > 1e-4)
print(f"{result.status} by {result.method}; the trend bends on days {bends.tolist()}")
print(f"error: {np.std(y - truth):.2f} in the data, {np.std(trend - truth):.2f} in the trend")

if sys.argv[-1].endswith((".png", ".svg", ".pdf")):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7, 3), layout="constrained")
    axes.plot(days, y, ".", color="0.7", markersize=3, label="data")
    axes.plot(days, truth, "--", color="black", linewidth=1, label="truth")
    axes.plot(days, trend, color="tab:blue", linewidth=2, label="trend")
    axes.plot(bends, trend[bends], "o", color="tab:orange", markersize=5, label="bends")
    axes.set(xlabel="day", title="Trend filtering")
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(sys.argv[-1], dpi=90)
