"""Pictures of convergence, of paths and of cross-validation."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array
from proxdsl.display.summaries import entry_name
from proxdsl.extras import import_extra

MOST_LABELS, MOST_LINES, MOST_TICKS, MOST_KNOTS = 10, 2000, 9, 60


def own_axes(ax: Any, label: str) -> Any:
    if ax is None:
        _, ax = import_extra("matplotlib.pyplot", "plot", "plotting").subplots(layout="constrained")
    ax.set_xlabel(label, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_convergence(history: list[Any], title: str, ax: Any) -> Any:
    """The objective's error, by what the last gap proves, and the gaps found on the way."""
    ax = own_axes(ax, "iteration")
    iterations, _, values, gaps = np.array(history, dtype=float).reshape(-1, 4).T
    last, proven = values[-1:], np.nan_to_num(gaps[-1:], posinf=0.0)
    with np.errstate(all="ignore"):
        errors = np.abs(values - last) / np.abs(last + (last == 0)) + proven
    errors[-1:] = gaps[-1:]
    for heights, label, marker in (errors, "objective", "."), (gaps, "proven gap", "x"):
        if len(shown := np.flatnonzero(np.isfinite(heights))):
            points = iterations[shown], np.maximum(heights[shown], EPSILON)
            ax.plot(*points, marker=marker * (len(shown) <= MOST_KNOTS), label=label)
    ax.set_yscale("log")
    ax.set_ylim(top=max(ax.get_ylim()[1], 1.0))
    ax.set_ylabel("relative error")
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    ax.set_title(title, fontsize="medium")
    if ax.lines:
        ax.legend(loc="upper right", frameon=False)
    return ax


def axes_along(vary: str, values: Array, ax: Any) -> Any:
    """Axes with the values along the bottom: on a log scale if they are spaced more like that."""
    ax, positive = own_axes(ax, vary), values[values > 0]
    if values.min() >= 0 and len(positive) > 1:
        low, middle, high = positive.min(), np.median(positive), positive.max()
        if high >= 10 * low and middle < (np.sqrt(low * high) + (low + high) / 2) / 2:
            if len(positive) == len(values):
                ax.set_xscale("log")
            else:
                ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(low)), linscale=0.3)
    return ax


def plot_path(
    vary: str, values: Array, name: str, rows: Array, labels: Any, straight: bool, ax: Any
) -> Any:
    ax, order = axes_along(vary, values, ax), np.argsort(values)
    shape, table = rows.shape[1:], rows.reshape(len(values), -1)
    order = order[~np.isnan(table[order, 0])]
    values, table = values[order], table[order]
    sizes, counts = np.abs(table).sum(axis=0), np.count_nonzero(table, axis=1)
    # Those that are non-zero for longest come first, since their sizes depend on their units.
    ranked = np.lexsort((-sizes, -np.count_nonzero(table, axis=0)))
    leading = ranked[: min(np.count_nonzero(sizes), MOST_LINES)]
    along, lines = values, table[:, leading].T
    if straight:  # a log scale bends the lines between knots
        scale = ax.xaxis.get_transform()
        low, high = scale.transform(values[[0, -1]])
        between = np.linspace(low, high, 300)
        along = np.union1d(values, scale.inverted().transform(between)[1:-1])
        lines = np.array([np.interp(along, values, line) for line in lines])
        for value in values if len(values) <= MOST_KNOTS else []:
            ax.axvline(value, color="0.9", linewidth=0.6, zorder=0)
    if len(lines) > MOST_LABELS:
        ax.plot(along, lines[MOST_LABELS:].T, color="0.75", linewidth=0.6)
    names = [entry_name(name, shape, labels, entry) for entry in leading[:MOST_LABELS]]
    drawn = [
        ax.plot(along, line, marker="o" * (len(values) == 1), label=label)[0]
        for label, line in zip(names, lines, strict=False)
    ]
    if shape:
        ax.axhline(0.0, color="0.3", linewidth=0.8)
        count_on_top(ax, values, counts)
    if shape and len(leading):
        # The names go in afterwards: older legends leave out one that starts with `_`.
        blanks = [" "] * len(drawn)
        legend = ax.legend(
            drawn, blanks, loc="center left", bbox_to_anchor=(1.0, 0.5), frameon=False
        )
        for text, label in zip(legend.get_texts(), names, strict=True):
            text.set(text=label, parse_math=False)
    ax.set_ylabel(name, parse_math=False)
    return ax


def count_on_top(ax: Any, values: Array, counts: Array) -> None:
    """Mark the number of non-zero entries at well-spaced values, if it changes."""
    if counts.min() == counts.max():
        return
    places = ax.xaxis.get_transform().transform(values)
    room, shown = (places[-1] - places[0]) / MOST_TICKS, [len(values) - 1]
    for index in reversed(range(len(values))):
        if places[shown[-1]] - places[index] >= room:
            shown.append(index)
    for index in shown:
        place = {"transform": ax.get_xaxis_transform(), "ha": "center", "va": "bottom"}
        ax.text(values[index], 1.0, str(counts[index]), color="0.3", **place)
    ax.set_title("non-zero entries", fontsize="medium", color="0.3", pad=16)


def plot_validation(
    vary: str, values: Array, mean: Array, stderr: Array, best: float, one_se: float, ax: Any
) -> Any:
    ax, order = axes_along(vary, values, ax), np.argsort(values)
    values, mean, stderr = values[order], mean[order], stderr[order]
    (line,) = ax.plot(values, mean, marker=".", markersize=4, label="mean over folds")
    band = {"color": line.get_color(), "alpha": 0.2, "linewidth": 0}
    ax.fill_between(values, mean - stderr, mean + stderr, **band, label="± one standard error")
    ax.axvline(best, color="0.2", linestyle="--", linewidth=1, label=f"best = {best:.4g}")
    ax.axvline(one_se, color="0.2", linestyle=":", linewidth=1, label=f"one_se = {one_se:.4g}")
    ax.set_ylabel("held-out loss per observation")
    ax.legend()
    return ax
