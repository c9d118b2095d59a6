"""Times proxdsl beside its fastest peers. Tables go to stdout, and progress to stderr."""

import argparse
import json
import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks import environment, machine, tables
from benchmarks.case import Case, MissingData
from benchmarks.compare import Row, compare
from benchmarks.environment import WORK, Worker
from benchmarks.suites import CASES, cluster, interfaces, resources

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
SUITES = [*RACES, "resources", "interfaces", "cluster"]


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
        rows.append(compare(case.name, args.seed, instance, workers, args.mode))
        print(tables.progress(rows[-1]), file=sys.stderr)
    return rows


def run_suite(
    name: str, args: argparse.Namespace, worker_for: Callable[[str], Worker]
) -> tuple[str, dict[str, Any]]:
    """The suite's Markdown and its figures; nothing if no case was wanted."""
    if name not in RACES and args.mode == "search":
        return "", {}
    if suite := {"interfaces": interfaces, "cluster": cluster}.get(name):
        text, records = suite.run(args.seed, args.only.search, args.mode == "ours")
        return text, {"cases": records}
    if name == "resources":
        sklearn_python = sys.executable if find_spec("sklearn") else interpreter("dedicated", args)
        text, records = resources.run(args.seed, args.only.search, sklearn_python)
        return text, {"cases": records}
    columns, table = RACES[name]
    if not (cases := [case for case in CASES[name] if args.only.search(case.name)]):
        return "", {}
    workers = {column: worker_for(column) for column in columns}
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


def save(name: str, figures: dict[str, Any], args: argparse.Namespace) -> None:
    whole = args.mode == "both" and not args.only.pattern  # a partial run must not replace it
    path = WORK / "results" / f"{name}-seed{args.seed}{'' if whole else '-partial'}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    # Strict JSON has no infinity, so a missing time or value becomes null.
    finite = json.loads(json.dumps(figures), parse_constant=lambda name: None)
    path.write_text(json.dumps(finite, indent=1))
    print(f"Saved {path}", file=sys.stderr)


def main() -> None:
    args = parse_arguments()
    ours = machine.software(["proxdsl", "numpy", "scipy", "numba"])
    setting = {"seed": args.seed, "hardware": machine.hardware(), "ours": ours}
    print(f"- Hardware: {setting['hardware']}.\n{tables.software('Our side', ours)}")
    with ExitStack() as stack:

        @cache  # the suites share a worker, and so its JIT
        def worker_for(column: str) -> Worker:
            return stack.enter_context(Worker(interpreter(column, args), column))

        for name in args.suite or SUITES:
            text, figures = run_suite(name, args, worker_for)
            if text:
                print(f"\n## Suite `{name}`, seed {args.seed}\n\n{text}", flush=True)
                save(name, setting | figures, args)


if __name__ == "__main__":
    main()
