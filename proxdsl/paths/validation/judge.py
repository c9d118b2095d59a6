"""What is measured on a fold's held-out rows: the data fit, per row."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.model import Model
from proxdsl.paths.path import Path
from proxdsl.paths.validation.design import Design
from proxdsl.paths.validation.summands import Reading, Tables, values_at
from proxdsl.solving import Data


class Judge:
    def __init__(self, design: Design, training: Data, count: int, test: Array) -> None:
        """`training` holds the data of the fold's model, which has `count` rows."""
        self.design, self.training, self.count = design, training, count
        self.fixed = design.fixed_by(Reading(design.outline, training, design.roles.once))
        parts = [(1.0, test)]
        # Labels are numbered among those present, so add a row of each class and take it off again.
        if design.rows.lacking_class(test):
            extras = design.rows.one_of_each_class
            parts = [(1.0, np.append(test, extras)), (-1.0, extras)]
        self.parts = [self.part(sign, index) for sign, index in parts]
        self.terms = self.terms_at(design.extra[design.vary])

    def part(self, sign: float, index: Array) -> tuple[float, Data]:
        """The signed weight of these rows, and the data under which their fit is a mean."""
        design, growth = self.design, self.design.held_out_growth
        given = design.rows.take(index)
        data = growth.reweighted(given, self.training) | design.extra
        for place in design.factors.keys() & design.roles.fit:
            per_row = design.growth.factor(place, self.count, 1)
            data[design.factors[place]] = growth.factor(place, len(index), self.count) * per_row
        return sign * growth.mass(given, len(index)), data

    def terms_at(self, value: float) -> list[tuple[float, Model]]:
        """The summands of the fit, each with its share of the score."""
        design, total, terms = self.design, sum(mass for mass, _ in self.parts), []
        for mass, data in self.parts:
            data = {**data, design.vary: value}
            reading = Reading(design.outline, data, design.roles.once, self.fixed)
            terms += [(mass / total, reading.summand(place)) for place in design.roles.fit]
        return terms

    def scores(self, path: Path) -> Array:
        tables = {}
        for name, variable in self.design.roles.once.variables.items():
            table = np.asarray(path[name]).reshape(len(path), -1)
            tables[variable] = (
                np.array([*map(variable.pack, table)]) if variable.symmetric else table
            )
        if not self.design.roles.fit_varies:
            return total_at(self.terms, tables)
        each = (
            total_at(self.terms_at(value), {v: table[[row]] for v, table in tables.items()})
            for row, value in enumerate(path.values)
        )
        return np.concatenate(list(each))


def total_at(terms: list[tuple[float, Model]], tables: Tables) -> Array:
    return sum(share * values_at(model, tables) for share, model in terms)
