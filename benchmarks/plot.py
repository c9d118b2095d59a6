"""Draws saved results: each case's ratio to its fastest peer, with a row for each suite."""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.environment import WORK

# A row's label, and the suite and column of peers that it shows.
ROWS = {
    "Lasso and group lasso": ("lasso", "dedicated"),
    "Other losses and penalties": ("models", "dedicated"),
    "100-point paths": ("paths", "dedicated"),
    "Cross-validation": ("cv", "dedicated"),
    "Families, against\ndedicated routines": ("families", "dedicated"),
    "Families, against CVXPY": ("families", "cvxpy"),
    "Composed, against CVXPY": ("composed", "cvxpy"),
    "Pictures": ("images", "imaging"),
}
AHEAD, BEHIND, INK = "#2a6fb0", "#d1552b", "#222222"


def latest(folder: Path, suite: str) -> dict[str, Any]:
    """The cases of the suite's most recent whole run."""
    files = [file for file in folder.glob(f"{suite}-seed*.json") if "partial" not in file.name]
    newest = max(files, key=lambda file: file.stat().st_mtime, default=None)
    return json.loads(newest.read_text())["cases"] if newest else {}


def draw_row(axes: Axes, height: int, ratios: list[float]) -> None:
    # Neighbours in size take different heights, so that they do not hide one another.
    offsets = 0.09 * np.resize([0, 2, -1, 1, -2], len(ratios))
    colours = [AHEAD if ratio >= 1 else BEHIND for ratio in sorted(ratios)]
    axes.scatter(sorted(ratios), height + offsets, s=18, c=colours, alpha=0.8, linewidths=0)
    mean = statistics.geometric_mean(ratios)
    axes.vlines(mean, height - 0.3, height + 0.3, color=INK, linewidth=2)
    margin = axes.get_yaxis_transform()
    axes.text(1.02, height, f"{mean:.1f}x", transform=margin, va="center", weight="bold")


def draw(folder: Path) -> Figure:
    rows = {}
    for label, (suite, column) in ROWS.items():
        cases = [case["ratios"] for case in latest(folder, suite).values()]
        raced = [ratios[column] for ratios in cases if column in ratios]
        if solved := [ratio for ratio in raced if ratio]:
            missing = len(raced) - len(solved)
            rows[label + f"\n({missing} unsolved)" * bool(missing)] = solved
    if not rows:
        raise SystemExit(f"{folder} has no results. Run `python -m benchmarks` first.")
    figure = Figure(figsize=(8, 1.1 + 0.48 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for height, ratios in enumerate(rows.values()):
        draw_row(axes, height, ratios)
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.set(xscale="log", ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel("the fastest peer's time over proxdsl's")
    axes.set_title("A dot for each case, and a bar at their geometric mean", fontsize=10)
    axes.set_yticks(range(len(rows)), rows)
    axes.xaxis.set_major_formatter(lambda ratio, position: f"{ratio:,g}x")
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="#dddddd")
    axes.set_axisbelow(True)
    axes.spines[["left", "right", "top"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plot", description=__doc__)
    parser.add_argument("picture", type=Path, help="an .svg or .png file to write")
    parser.add_argument("--results", metavar="DIR", type=Path, default=WORK / "results")
    args = parser.parse_args()
    draw(args.results).savefig(args.picture, dpi=110)


if __name__ == "__main__":
    main()
