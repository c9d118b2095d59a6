"""The commands, their options and their help."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

from proxdsl.errors import ModelError, suggestion
from proxdsl.methods.choice import METHODS

LASSO = '"0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b"'
DATA = "X=data.csv:-target y=data.csv:target"
# Each command's summary, and the rest of its example.
COMMANDS = {
    "solve": ("solve a model, and prove the answer", "lam=2 -o fit.csv"),
    "explain": ("show how a model is split, and which method takes it", "lam=2"),
    "emit": ("write a model's solver as a standalone Python module", "lam=2 -o solver.py"),
    "path": ("solve at many values of one number", "--vary lam --plot path.png"),
    "cv": ("choose one number by cross-validation", "--vary lam --rows X,y --folds 10"),
}
GUIDE = """\
a VALUE is:
  2.5         a number
  FILE        all of a .csv, .tsv, .parquet, .npy, .npz or .mtx file
  FILE:a,b    those columns, or that key of a .npz; columns without names count from 0
  FILE:-a,b   all the other columns

exit status: 0 solved, 1 no solution, 2 bad model or data

example:
  proxdsl {} {} \\
      {} {}"""


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str | None, summary: str) -> None:
        shown = command or "solve"
        super().__init__(
            prog=f"proxdsl {command}" if command else "proxdsl",
            usage=f"proxdsl {command or 'COMMAND'} MODEL [NAME=VALUE ...] [options]",
            description=summary,
            epilog=GUIDE.format(shown, LASSO, DATA, COMMANDS[shown][1]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise ModelError(message, mend=f"See `{self.prog} --help`.")


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    if not words or words[0] not in COMMANDS:
        refuse_or_help(words)
    command = words[0]
    parser = parser_for(command)
    # argparse would take the model `-sum(log(w))` or the value `-1,1` for an option.
    shielded = [" " * is_negative(word, before) + word for before, word in pairwise(words)]
    arguments = parser.parse_intermixed_args(shielded, argparse.Namespace(command=command))
    arguments.model = arguments.model.removeprefix(" ")
    return arguments


def is_negative(word: str, before: str) -> bool:
    is_option = word.startswith("--") or word in ("-h", "-o", "-v")
    return word.startswith("-") and not is_option and before not in ("-o", "--output", "--plot")


def refuse_or_help(words: Sequence[str]) -> NoReturn:
    listing = "\n".join(f"  {name:<9}{summary}" for name, (summary, _) in COMMANDS.items())
    parser = Parser(None, f"Solves optimisation models written as text.\n\ncommands:\n{listing}")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    if words and words[0] in ("-h", "--help", "help"):
        (parser_for(words[1]) if words[1:] and words[1] in COMMANDS else parser).print_help()
        parser.exit()
    if words and words[0] == "--version":
        from importlib.metadata import version

        print("proxdsl", version("proxdsl"))
        parser.exit()
    cause = f"there is no command `{words[0]:.40}`" if words else "a command is needed"
    meant = suggestion(words[0], COMMANDS) if words else None
    raise ModelError(cause, mend=meant or f"Start with {', '.join(COMMANDS)} or --help.")


def parser_for(command: str) -> Parser:
    parser = Parser(command, COMMANDS[command][0].capitalize().replace("python", "Python") + ".")
    add = parser.add_argument
    add("model", metavar="MODEL", help="the model's text in quotes, or a .prox file that holds it")
    add("data", metavar="NAME=VALUE", nargs="*", default=[], help="the data for one name")
    parser.set_defaults(plot=None, start=None)
    solves = command not in ("explain", "emit")
    if command in ("path", "cv"):
        add_varying(parser.add_argument_group("what varies"), command)

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object, even for an error")
    kinds = (
        "save the result as .json, .csv, .tsv or .npz" if solves else "save it, and not print it"
    )
    add("-o", "--output", metavar="FILE", type=Path, help=kinds)
    if solves:
        add("--plot", metavar="FILE", type=Path, help="save a picture as .png, .svg or .pdf")
        add("--all", action="store_true", help="print every row, however many")
        add_solver(parser.add_argument_group("solver"))

    add = parser.add_argument_group("tables that can be read in two ways").add_argument
    add("--decimal", metavar="MARK", choices=[".", ","], help="the decimal mark: . or ,")
    per_file: dict[str, Any] = {"metavar": "FILE", "action": "append", "default": []}
    add("--header", **per_file, help="this file's first row names its columns")
    add("--no-header", **per_file, help="this file's first row is data")
    return parser


def add_varying(group: Any, command: str) -> None:
    add = group.add_argument
    add("--vary", metavar="NAME", required=True, help="a weight, a bound or another number")
    add(
        "--values",
        help="1,0.1,0.01; FIRST:LAST:COUNT, spaced by their logarithms; a file; or `knots` for "
        "the lasso's breakpoints (default: 100 weights, down from the least that zeroes the "
        "penalised variables)",
    )
    if command == "cv":
        add("--rows", metavar="X,y", required=True, help="the data with a row per observation")
        add(
            "--folds", default="5", help="a count, or FILE:column with each row's fold (default: 5)"
        )


def add_solver(group: Any) -> None:
    add = group.add_argument
    add("--tol", type=float, default=1e-6, help="the relative gap to prove (default: 1e-6)")
    add("--method", default="auto", help=f"auto (the default), {', '.join(METHODS)}")
    add("--max-iter", metavar="N", type=int, help="stop after this many iterations")
    add("--time-limit", metavar="SECONDS", type=float, help="stop after this long")
    add("--start", metavar="FILE", help="start from an earlier solve's .json or .npz")
    add("-v", "--verbose", action="store_true", help="report progress on standard error")
