"""Results as Markdown."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.compare import Row


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def figure(value: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.1f}" if value >= 9.95 else f"{value:.2f}"


def duration(seconds: float) -> str:
    if seconds < 1e-4:
        return f"{figure(seconds * 1e6)} µs"
    return f"{figure(seconds * 1e3)} ms" if seconds < 1 else f"{figure(seconds)} s"


def software(side: str, found: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in found["versions"].items())
    return f"- {side}: {versions}. BLAS: {'; '.join(found['blas'])}."


def our_time(row: Row) -> str:
    run = row.ours
    if row.solved:
        return duration(run.seconds)
    if run.status != "optimal":
        return run.status
    return f"inaccurate ({row.error:.0e})"


def passes(row: Row) -> str:
    return figure(row.ours.seconds / row.one_pass) if row.solved and row.one_pass else ""


def peer_cells(row: Row, column: str) -> list[str]:
    """The fastest peer, its time, and the ratio."""
    if column not in row.peers:
        return ["", "", ""]
    best, ratio = row.peers[column][0], row.ratio(column)
    if best.status == "over the cap":
        return ["none", f"> {duration(best.seconds)} cap", f"> {figure(ratio)}x" if ratio else ""]
    if best.status != "ok":
        return ["none", best.status, ""]
    name = (
        best.options["solver"].replace("CLARABEL", "Clarabel") if column == "cvxpy" else best.peer
    )
    return [name, duration(best.seconds), f"{figure(ratio)}x" if ratio else ""]


def progress(row: Row) -> str:
    run, sides = row.ours, [" ".join(peer_cells(row, column)) for column in row.peers]
    if run.status != "not run":
        how = run.message.partition("\n")[0] or run.method
        how += f", {run.iterations} iterations" if run.iterations else ""
        sides.insert(0, f"{our_time(row)} ({how})")
    return f"{row.case}: {'; '.join(sides)}"


def summary(title: str, rows: list[Row], column: str) -> str:
    rows = [row for row in rows if column in row.peers]
    ratios = {row.case: ratio for row in rows if (ratio := row.ratio(column))}
    if not ratios:
        return f"- **{title}:** no case to compare."
    worst = min(ratios, key=ratios.__getitem__)
    line = (
        f"- **{title}:** geometric mean {figure(statistics.geometric_mean(ratios.values()))}x;"
        f" worst {figure(ratios[worst])}x ({worst});"
        f" behind on {sum(ratio < 1 for ratio in ratios.values())} of {len(ratios)}."
    )
    if unsolved := [row.case for row in rows if not row.solved]:
        line += f" Left out because proxdsl did not solve them: {', '.join(unsolved)}."
    return line


def race(rows: list[Row], column: str) -> str:
    peers, times, ratios = zip(*(peer_cells(row, column) for row in rows), strict=True)
    columns = {"case": [row.case for row in rows], "data": [row.shape for row in rows]}
    if len({row.accuracy for row in rows}) > 1:
        columns["accuracy"] = [f"{row.accuracy:.0e}" for row in rows]
    columns |= {"fastest peer": peers, "its time": times}
    columns |= {"proxdsl": [our_time(row) for row in rows], "ratio": ratios}
    if all(row.one_pass for row in rows):
        columns["passes over X"] = [passes(row) for row in rows]
    return markdown(list(columns), zip(*columns.values(), strict=True))


def lasso(rows: list[Row]) -> str:
    summaries = [
        summary(model.capitalize(), [row for row in rows if row.model == model], "dedicated")
        for model in dict.fromkeys(row.model for row in rows)
    ]
    return race(rows, "dedicated") + "\n\n" + "\n".join(summaries)


def models(rows: list[Row]) -> str:
    notes = [summary("All cases", rows, "dedicated")]
    notes += [limit_points(row) for row in rows if row.optimum is None and row.solved]
    return race(rows, "dedicated") + "\n\n" + "\n".join(notes)


def limit_points(row: Row) -> str:
    best = row.peers["dedicated"][0]
    what = "mean objective over the path" if np.ndim(best.value) else "objective"
    return (
        f"- {row.case} is nonconvex, so the peer is timed to its own limit point. The {what} is"
        f" {np.mean(row.ours.value):.6g} for proxdsl and {np.mean(best.value):.6g} for {best.peer}."
    )


def combinations(rows: list[Row]) -> str:
    header = ["case", "data", "proxdsl", "nearest model that a peer has", "proxdsl on that"]
    header += ["fastest peer", "its time", "ratio"]
    by_name, lines = {row.case: row for row in rows}, []
    for row in rows:
        if nearest := by_name.get(f"{row.case}-nearest"):
            peer, time, ratio = peer_cells(replace(row, peers=nearest.peers), "dedicated")
            ours = [our_time(row), f"`{nearest.text}`", our_time(nearest)]
            lines.append([row.case, row.shape, *ours, peer, time, ratio])
    return markdown(header, lines)


def families(rows: list[Row]) -> str:
    header = ["case", "data", "proxdsl", "passes over X", "CVXPY with", "its time", "ratio"]
    header += ["dedicated routine", "its time", "ratio"]
    lines = [
        [row.case, row.shape, our_time(row), passes(row)]
        + [cell for column in ("cvxpy", "dedicated") for cell in peer_cells(row, column)]
        for row in rows
    ]
    summaries = summary("CVXPY", rows, "cvxpy"), summary("Dedicated routines", rows, "dedicated")
    return markdown(header, lines) + "\n\n" + "\n".join(summaries)


def composed(rows: list[Row]) -> str:
    kinds = {
        "Generated models": [row for row in rows if not row.case.startswith("mm-")],
        "Maros–Mészáros": [row for row in rows if row.case.startswith("mm-")],
    }
    summaries = [summary(title, some, "cvxpy") for title, some in kinds.items() if some]
    return race(rows, "cvxpy") + "\n\n" + "\n".join(summaries)


def images(rows: list[Row]) -> str:
    return race(rows, "imaging")


def legend(rows: list[Row], ours_only: bool) -> str:
    accuracies = {row.accuracy for row in rows}
    accuracy = f"{accuracies.pop():.0e}" if len(accuracies) == 1 else "each case's accuracy"
    target = "the converged curve" if rows[0].model == "cv" else "the optimum"
    text = (
        f"Times are to within {accuracy} of {target}."
        " A ratio is the peer's time over proxdsl's, so above 1 proxdsl is ahead."
    )
    if ours_only:
        text += " **CPU times on one thread, the peers' from their search: for tuning only.**"
    return text
