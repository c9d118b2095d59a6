"""The `proxdsl` command."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import NamedTuple, TextIO

from proxdsl.cli.arguments import parse_arguments
from proxdsl.cli.commands import run
from proxdsl.cli.text import as_json, printable
from proxdsl.errors import Infeasible, ModelError, SolveError, Unbounded
from proxdsl.result import SOLVED

DONE, NO_SOLUTION, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
# The library's advice, where a command's differs.
ADVICE = {
    r"^`(tol|values|vary|rows|folds)`(?= must)": r"`--\1`",
    r"^`(max|time)_(iter|limit)`(?= must)": r"`--\1-\2`",
    r"(Loosen|Leave out) `(tol|method)`": r"\1 `--\2`",
    r"`values=np\.geomspace\((\S+), (\S+), (\d+)\)`": r"`--values \1:\2:\3`",
    r", or pass spare data in a mapping| Data of this name go in the mapping\.": "",
    r" The keyword `\w+` is an option, so pass such data in a mapping\.": "",
    r" The last point is this error's `\.result`\.": "",
    r"pass `start=\{.*?\}`": "pass `--start FILE`",
    r"Line them up with .*": (
        "Give them the same labels in one order, which `FILE:a,b` does for columns. To match rows "
        "by position, save one file without its row labels."
    ),
    "the index of `": "the labels of `",
    "the keyword ": "",
}


class Failure(NamedTuple):
    code: int
    status: str
    message: str


def main(words: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    words = sys.argv[1:] if words is None else words
    try:
        arguments = parse_arguments(words)
        with redirect_stdout(sys.stderr):  # progress is no part of the result
            report = run(arguments)
        show(as_json(report.facts()) if arguments.json else report.text(), sys.stdout)
        if report.status in (*SOLVED, "ok"):
            return DONE
        unsaved = ", so no file was written" * bool(arguments.output or arguments.plot)
        show(f"proxdsl: a limit came before a solution{unsaved}", sys.stderr)
        return NO_SOLUTION
    except SystemExit:  # after the help
        show("", sys.stdout)
        return DONE
    except (Exception, KeyboardInterrupt) as error:
        code, status, message = failure(error)
        show("\n".join(map(printable, f"proxdsl: {message}".split("\n"))), sys.stderr)
        if "--json" in words:
            nothing = {"value": None, "gap": None, "variables": None}
            show(as_json({"status": status, **nothing, "error": message}), sys.stdout)
        return code


def failure(error: BaseException) -> Failure:
    # An import or a compiler may wrap a Ctrl-C in an error of its own.
    if any(isinstance(e, KeyboardInterrupt) for e in (error, error.__cause__, error.__context__)):
        return Failure(INTERRUPTED, "interrupted", "interrupted")
    message = str(error)
    for said, meant in ADVICE.items():
        message = re.sub(said, meant, message)
    if isinstance(error, SolveError):
        kinds = {Infeasible: "infeasible", Unbounded: "unbounded"}
        status = kinds.get(type(error), "not_converged")
        return Failure(NO_SOLUTION, status, f"{status.replace('_', ' ')}: {message}")
    if isinstance(error, ModelError | ImportError):
        return Failure(BAD_INPUT, "error", message)
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return Failure(BAD_INPUT, "error", place + (error.strerror or message))
    if isinstance(error, MemoryError):
        return Failure(BAD_INPUT, "error", "the data or the model need more memory than there is")
    return Failure(NO_SOLUTION, "error", f"a fault in proxdsl: {type(error).__name__}: {error}")


def show(text: str, stream: TextIO | None) -> None:
    """Print, whatever the stream's encoding, and even if its reader has gone."""
    if stream is None:
        return
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n" * bool(text))
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes again at exit
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise
