"""What each command does."""

from __future__ import annotations

import json
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from proxdsl.cli import outputs, reports
from proxdsl.cli.files import READERS, Hints
from proxdsl.cli.files.delimited import text_of
from proxdsl.cli.inputs import Inputs
from proxdsl.cli.reports import Report
from proxdsl.cli.text import as_json
from proxdsl.cli.words import existing, number
from proxdsl.errors import ModelError
from proxdsl.problem import Problem, cross_validate, path, solve
from proxdsl.result import SOLVED

RESULTS = {
    ".json": lambda report: (as_json(report.facts()) + "\n").encode(),
    ".csv": lambda report: outputs.as_csv(report.rows(), ","),
    ".tsv": lambda report: outputs.as_csv(report.rows(), "\t"),
    ".npz": lambda report: outputs.as_npz(report.arrays()),
}
# The commands that give a text, with its key in JSON.
TEXTS = {"explain": ("explanation", Problem.explain), "emit": ("source", Problem.emit)}


def run(arguments: Namespace) -> Report:
    """Do the work. Files are written only if it succeeds."""
    inputs, gives_text = Inputs(arguments), arguments.command in TEXTS
    output, plot = arguments.output, arguments.plot
    if output:
        outputs.check_destination(output, None if gives_text else RESULTS, inputs.files)
    if plot:
        outputs.check_destination(plot, outputs.PICTURES, inputs.files)
        outputs.figure_type()
    data = inputs.load()
    if gives_text:
        key, describe = TEXTS[arguments.command]
        text = describe(Problem(inputs.text, data)).rstrip("\n")
        outputs.save({output: (text + "\n").encode()} if output else {})
        return Report("ok", lambda: "" if output else text, lambda: {"status": "ok", key: text})

    report = solved(arguments, inputs, read_options(arguments, inputs))
    if report.status in SOLVED:
        contents = {output: RESULTS[output.suffix.lower()](report)} if output else {}
        if plot:
            contents[plot] = outputs.as_picture(report.draw, plot.suffix.lower())
        outputs.save(contents)
    return report


def solved(arguments: Namespace, inputs: Inputs, options: dict[str, Any]) -> Report:
    text, data, whole = inputs.text, inputs.data, arguments.all
    if arguments.command == "solve":
        return reports.of_result(solve(text, data, **options), inputs, whole)
    if arguments.command == "path":
        return reports.of_path(path(text, data, **options), inputs, whole)
    return reports.of_validation(cross_validate(text, data, **options), inputs, whole)


def read_options(arguments: Namespace, inputs: Inputs) -> dict[str, Any]:
    """The keywords of the Python call."""
    names = "tol", "method", "max_iter", "time_limit", "verbose"
    options = {name: getattr(arguments, name) for name in names}
    if arguments.start:
        options["start"] = read_start(existing(arguments.start))
    if arguments.command != "solve":
        options |= {"vary": arguments.vary, "values": read_values(arguments.values, inputs)}
    if arguments.command == "cv":
        rows = [name.strip() for name in arguments.rows.split(",")]
        options |= {"rows": rows, "folds": read_folds(arguments.folds, inputs)}
    return options


def read_values(word: str | None, inputs: Inputs) -> Any:
    if word is None or word == "knots":
        return word
    if "--values" in inputs.lists:
        return inputs.lists["--values"]
    values: list[Any] = [number(part) for part in word.split(":" if ":" in word else ",")]
    if ":" not in word and None not in values:
        return values
    match values:
        case [float() | int() as first, float() | int() as last, int(count)]:
            if 0 < first < math.inf and 0 < last < math.inf and count > 0:
                return np.geomspace(first, last, count)
    raise ModelError(
        f"`--values` is `{word.strip()}`, which is no list of numbers",
        mend="Write `1,0.1,0.01`, `FIRST:LAST:COUNT` with positive numbers, a file, or `knots`.",
    )


def read_folds(word: str, inputs: Inputs) -> Any:
    if (labels := inputs.lists.get("--folds")) is not None:
        return [(labels != label, labels == label) for label in np.unique(labels)]
    if not isinstance(count := number(word), int):
        mend = "Give a count, or `FILE:column` with each row's fold."
        raise ModelError(f"`--folds` is `{word.strip()}`, which is no whole number", mend=mend)
    return count


def read_start(file: Path) -> dict[str, Any]:
    mend = "Give a .json or .npz file that `proxdsl solve -o` wrote."
    if file.suffix.lower() == ".npz":
        source = READERS[".npz"](file, Hints())
        if keys := getattr(source, "keys", None):
            return {key: source.take(key, False).array for key in keys}
    elif file.suffix.lower() == ".json":
        with text_of(file) as text:
            try:
                return dict(json.load(text)["variables"])
            except (ValueError, KeyError, TypeError):
                pass
    raise ModelError(f"{file} holds no result to start from", mend=mend)
