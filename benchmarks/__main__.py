"""Times proxdsl beside its fastest peers. Tables go to stdout, and progress to stderr."""

import argparse
import json
import os
import re
import sys
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks import environment, machine, tables
from benchmarks.case import Case, MissingData
from benchmarks.compare import Row, compare
from benchmarks.environment import WORK, Worker
from benchmarks.suites import CASES, resources

# The columns of peers, and the table.
RACES = {
    "lasso": (["dedicated"], tables.lasso),
    "models": (["dedicated"], tables.models),
    "combinations": (["dedicated"], tables.combinations),
    "paths": (["dedicated"], tables.models),
    "families": (["dedicated", "cvxpy"], tables.families),
    "composed": (["cvxpy"], tables.composed),
    "images": (["imaging"], tables.images),
    "cv": (["dedicated"], tables.models),
}
SUITES = [*RACES, "resources"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--data", metavar="DIR", type=Path, help="real data sets; else their cases are skipped")
    add("--suite", nargs="+", action="extend", choices=SUITES, help="default: all")
    add("--only", metavar="PATTERN", type=re.compile, default="", help="a regex for case names")
    add("--seed", metavar="N", type=int, default=0, help="varies the numbers, shapes and weights")
    add("--peers-python", metavar="PATH", type=os.path.abspath, help="an existing peers' Python")
    mode = partial(parser.add_mutually_exclusive_group().add_argument, action="store_const")
    mode("--ours-only", dest="mode", const="ours", help="tuning: CPU times, the peers' as stored")
    mode("--search-only", dest="mode", const="search", help="store the peers' best settings")
    parser.set_defaults(mode="both")
    args = parser.parse_args()
    if args.data and not args.data.is_dir():
        parser.error(f"--data: {args.data} is not a folder")
    if args.peers_python and not os.path.isfile(args.peers_python):
        parser.error(f"--peers-python: {args.peers_python} is not a file")
    return args


def interpreter(column: str, args: argparse.Namespace) -> str:
    return (column == "dedicated" and args.peers_python) or environment.python_for(column)


def race(cases: list[Case], workers: dict[str, Worker], args: argparse.Namespace) -> list[Row]:
    rows = []
    for case in cases:
        try:
            instance = case.build(args.seed, args.data)
        except MissingData as missing:
            print(f"{case.name}: skipped, needs {missing}", file=sys.stderr)
            continue
        row = compare(case.name, args.seed, instance, workers, args.mode)
        run = row.ours
        detail = run.message.partition("\n")[0] or f"{run.method}, {run.iterations} iterations"
        peers = "; ".join(" ".join(tables.peer_cells(row, column)) for column in row.peers)
        ours = "" if args.mode == "search" else f"{tables.our_time(row)} ({detail}); "
        print(f"{case.name}: {ours}{peers}", file=sys.stderr)
        rows.append(row)
    return rows


def run_suite(name: str, args: argparse.Namespace) -> tuple[str, dict[str, Any]]:
    """The suite's Markdown and its figures; nothing if no case was wanted."""
    if name == "resources":
        if args.mode == "search":
            return "", {}
        sklearn_python = sys.executable if find_spec("sklearn") else interpreter("dedicated", args)
        text, records = resources.run(args.seed, args.only.search, sklearn_python)
        return text, {"cases": records}
    columns, table = RACES[name]
    if not (cases := [case for case in CASES[name] if args.only.search(case.name)]):
        return "", {}
    with ExitStack() as stack:
        workers = {c: stack.enter_context(Worker(interpreter(c, args), c)) for c in columns}
        rows = race(cases, workers, args)
    if not rows or args.mode == "search":
        return "", {}
    peers = {column: worker.software for column, worker in workers.items()}
    sides = "\n".join(tables.software(f"Peers ({c})", found) for c, found in peers.items())
    text = "\n\n".join([tables.legend(rows, args.mode == "ours"), table(rows), sides])
    records = {
        row.case: asdict(row) | {"ratios": {c: row.ratio(c) for c in row.peers}} for row in rows
    }
    return text, {"peers": peers, "mode": args.mode, "cases": records}


def main() -> None:
    args = parse_arguments()
    ours = machine.software(["proxdsl", "numpy", "scipy", "numba"])
    setting = {"seed": args.seed, "hardware": machine.hardware(), "ours": ours}
    print(f"- Hardware: {setting['hardware']}.\n{tables.software('Our side', ours)}")
    for name in args.suite or SUITES:
        text, figures = run_suite(name, args)
        if not text:
            continue
        print(f"\n## {name.capitalize()}, seed {args.seed}\n\n{text}", flush=True)
        whole = args.mode == "both" and not args.only.pattern  # a partial run must not replace it
        path = WORK / "results" / f"{name}-seed{args.seed}{'' if whole else '-partial'}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        # Strict JSON has no infinity, so a missing time or value becomes null.
        finite = json.loads(json.dumps(setting | figures), parse_constant=lambda name: None)
        path.write_text(json.dumps(finite, indent=1))
        print(f"Saved {path}", file=sys.stderr)


if __name__ == "__main__":
    main()
