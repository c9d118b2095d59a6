"""From a command's words to a model's text and data."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from proxdsl.arrays import dense
from proxdsl.cli import alignment, headers
from proxdsl.cli.files import READERS, Hints, Source, Value
from proxdsl.cli.files.delimited import text_of
from proxdsl.cli.files.source import listed, names_in
from proxdsl.cli.roles import BINARY_LOSSES, CLASS_LOSSES, Roles
from proxdsl.cli.words import SUFFIX, Reference, existing, number, reference
from proxdsl.errors import Infeasible, ModelError
from proxdsl.model import bind, outline_of
from proxdsl.model.outline import OPTIONS
from proxdsl.tables import Labels, ties_of
from proxdsl.tables.labels import passed_on

LONGEST_MODEL = 2**21  # characters; the parser refuses far fewer, and says so


class Inputs:
    """A command's model and values. `load` reads the files."""

    def __init__(self, arguments: Namespace) -> None:
        self.arguments, self.text = arguments, arguments.model
        self.files: list[Path] = []
        if re.fullmatch(r"[^#\n]*\.prox", self.text, re.IGNORECASE) or os.path.isfile(self.text):
            self.read_model(existing(self.text))
        self.roles = Roles(outline_of(self.text))
        self.given: dict[str, float | Reference] = {}
        for word in arguments.data:
            name, value = self.named(word)
            self.given[name] = reference(value) if (scalar := number(value)) is None else scalar
        self.roles.outline.gather(None, self.given)
        for option in "values", "folds":
            if SUFFIX.search(word := getattr(arguments, option, None) or ""):
                self.given[f"--{option}"] = reference(word)
        self.files += [value.path for value in self.given.values() if isinstance(value, Reference)]
        self.files += [existing(arguments.start)] if arguments.start else []
        self.lists: dict[str, Any] = {}  # the vectors that options name
        self.data: dict[str, Any] = {}
        self.values: dict[str, Value] = {}  # as the files gave them
        self.labels: Labels = {}
        self.classes: dict[str, list[Any]] = {}  # in the order that the model has them

    def read_model(self, path: Path) -> None:
        if path.suffix.lower() != ".prox":
            raise ModelError(f"{path} is no model", mend="Put its text, or a .prox file, first.")
        with text_of(path) as file:
            self.text = file.read(LONGEST_MODEL)
        self.files.append(path)

    def named(self, word: str) -> tuple[str, str]:
        name, _, value = word.partition("=")
        if not (name and value):
            mend = "Write it with no spaces round the `=`, and put the model's text in quotes."
            raise ModelError(f"`{word}` is not of the form NAME=VALUE", mend=mend)
        if name in self.given:
            raise ModelError(f"`{name}` is given twice", mend="Remove one of them.")
        if name in (*OPTIONS, "vary", "values", "rows", "folds") and not self.uses(name):
            mend = f"For the option, write `--{name.replace('_', '-')} {value}`."
            raise ModelError(f"the model doesn't use `{name}`", mend=mend)
        return name, value

    def uses(self, name: str) -> bool:
        return name in self.roles.outline.first_use

    def load(self) -> dict[str, Any]:
        by_file: dict[Path, dict[str, Reference]] = {}
        for name, given in self.given.items():
            if isinstance(given, Reference):
                by_file.setdefault(given.path.resolve(), {})[name] = given
        sources = {key: self.read(references) for key, references in by_file.items()}
        if doubtful := headers.in_doubt(sources):
            headed = {key: self.read(by_file[key], has_header=True) for key in doubtful}

            def reading(keys: list[Path]) -> dict[Path, Source]:
                return sources | {key: headed[key] for key in keys}

            # A model that refuses the stand-in for `--vary` under every reading may yet be solved.
            must_fit = hasattr(self.arguments, "vary")
            sources = reading(
                headers.those_with_headers(doubtful, lambda k: self.fits(reading(k)), must_fit)
            )
        self.take(sources)
        for features, target in self.roles.targets:
            if features != target and {features, target} <= self.values.keys():
                alignment.check_target(features, target, self.values)
        self.labels = self.find_labels()
        return self.data

    def read(self, references: dict[str, Reference], has_header: bool = False) -> Source:
        """The one file that these name."""
        path = next(iter(references.values())).path
        hints = self.hints(path.resolve(), references)
        hints = hints._replace(header=True) if has_header else hints
        return READERS[path.suffix.lower()](path, hints)

    def take(self, sources: dict[Path, Source]) -> None:
        """Give each name its value."""
        self.data, self.values, self.lists, self.classes = {}, {}, {}, {}
        paths: dict[Path, Path] = {}  # one spelling for each file
        for name, given in self.given.items():
            if isinstance(given, Reference):
                key, as_labels = given.path.resolve(), name in (*self.roles.labels, "--folds")
                value = sources[key].take(given.choice, as_labels)
                self.add(name, value._replace(path=paths.setdefault(key, given.path)))
            else:
                self.data[name] = given
        shapes = {name: np.shape(value) for name, value in self.data.items()}
        for name, shape in shapes.items():
            if len(shape) == 2 and 1 in shape and self.is_vector(name, shapes):
                self.data[name] = np.ravel(dense(self.data[name]))
                self.data[name] = self.data[name][0] if shape == (1, 1) else self.data[name]

    def fits(self, sources: dict[Path, Source]) -> bool:
        """Whether the model, and `--folds`, can take the files when they are read in this way."""
        try:
            self.take(sources)
            with np.errstate(all="ignore"):
                bind(self.roles.outline, self.with_varied())
        except ModelError:
            return False
        except Infeasible:  # that is an answer, and no sign of a wrong reading
            pass
        folds = self.lists.get("--folds")
        return folds is None or any(
            np.shape(self.data.get(name.strip(), 0))[:1] == (len(folds),)
            for name in self.arguments.rows.split(",")
        )

    def with_varied(self) -> dict[str, Any]:
        """The data, with a stand-in for the number that varies if it is not among them."""
        vary = getattr(self.arguments, "vary", None)
        return {vary: 1.0, **self.data} if vary else self.data

    def hints(self, path: Path, references: dict[str, Reference]) -> Hints:
        choices = [choice for _, choice in references.values() if choice]
        names = {name for c in choices for name in (c, c.removeprefix("-"), *names_in(c))}
        told = dict.fromkeys(self.arguments.header, True)
        told |= dict.fromkeys(self.arguments.no_header, False)
        header = {existing(name).resolve(): value for name, value in told.items()}.get(path)
        as_matrix = any(map(str.isdecimal, names)) or not self.roles.factors.isdisjoint(references)
        return Hints(names, as_matrix, header, self.arguments.decimal)

    def add(self, name: str, value: Value) -> None:
        array, taker = value.array, self.roles.labels.get(name)
        self.values[name] = value
        if name.startswith("--"):
            self.lists[name] = np.atleast_1d(np.squeeze(dense(array)))
            return
        if taker in CLASS_LOSSES and isinstance(array, np.ndarray):
            is_text, binary = array.dtype.kind == "U", taker in BINARY_LOSSES
            if is_text or not binary:
                self.classes[name] = np.unique(array).tolist()
            if is_text and binary:
                if len(classes := self.classes[name]) != 2:
                    raise ModelError(
                        f"`{taker}` takes two classes, but `{name}` has {listed(classes)}",
                        mend="Correct the labels, or use `softmax_loss`.",
                    )
                array = array == classes[1]
        self.data[name] = array

    def is_vector(self, name: str, shapes: dict[str, tuple[int, ...]]) -> bool:
        """Whether a file's one row or column is a vector, as `mu` in `mu@w`.

        A lone feature, as `X` in `X@w - y`, stays a matrix. So does what NumPy saved as one.
        """
        if self.values[name].has_own_shape:
            return False
        for left, paired in self.roles.fits:
            beside = (shapes.get(other, ()) for other in left - {name})
            alone = name in left and not any(len(s) == 2 and min(s) > 1 for s in beside)
            if alone and any(shapes.get(other, ())[:1] == shapes[name][:1] for other in paired):
                return False
        return True

    def find_labels(self) -> Labels:
        """For the variables' axes, the labels or classes that go with them. They must agree."""
        axes = {
            name: alignment.axes_of(value, np.shape(self.data[name]))
            for name, value in self.values.items()
            if name in self.data
        }
        if not (any(map(any, axes.values())) or self.classes):
            return {}
        outline, complete = self.roles.outline, self.with_varied()
        try:
            ties = ties_of(outline, complete)
        except ModelError:  # the call itself will say what is at fault
            return {}
        groups = [self.data[name] for name in ties.grouped.keys() & self.data.keys()]
        for name in ties.keyed & axes.keys():
            if len(axes[name]) == 1:
                self.data[name] = alignment.by_group(self.data[name], axes[name][0], groups)
        if folds := self.values.get("--folds"):
            for name in map(str.strip, self.arguments.rows.split(",")):
                if name in self.values:
                    alignment.check_folds(folds.rows, name, self.values[name].rows)
        alignment.check_first_columns(ties, axes)
        alignment.check_tables(ties, self.values)
        given = alignment.certain_labels(axes)
        return {
            name: tuple(None if axis is None else list(map(label_text, axis)) for axis in own)
            for name, own in passed_on(outline, ties, complete, given).items()
        }


def label_text(label: Any) -> str:
    return f"{label:.15g}" if isinstance(label, float) else str(label)
