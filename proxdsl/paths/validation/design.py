"""What is solved on a fold's training rows.

The training rows stand for all rows: sample weights keep their mean, and each summand is scaled
to its size on all rows. So a weight means the same in a fold as in the refit.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.errors import ModelError
from proxdsl.expression import Expression, constant
from proxdsl.model import Outline
from proxdsl.paths.validation.growth import growth_of
from proxdsl.paths.validation.roles import Roles
from proxdsl.paths.validation.rows import Rows
from proxdsl.paths.validation.summands import Reading, weighable
from proxdsl.solving import Data


class Design:
    def __init__(self, written: Outline, rows: Rows, vary: str, value: float) -> None:
        """`value` is any that `vary` may take."""
        self.written, self.rows, self.vary = written, rows, vary
        variables = frozenset(written.variables({*rows.data, vary}))
        self.outline, self.factors = weighable(written, variables, frozenset(rows.arrays))
        self.extra = {vary: value} | dict.fromkeys(self.factors.values(), 1.0)
        try:
            self.study(rows.sample())
        except ModelError:  # among so few rows a column may be constant, and be divided by its std
            self.study(np.arange(rows.count))

    def study(self, index: Array) -> None:
        """Sort the summands, by their shapes on these rows and on each of them twice."""
        once, twice = (self.rows.take(part) | self.extra for part in (index, np.tile(index, 2)))
        single, double = self.reading(once), self.reading(twice)
        for name, variable in single.variables.items():
            if variable.shape != double.variables[name].shape:
                raise ModelError(
                    f"`{name}` has entries for each row, so it can't predict rows it never saw",
                    self.written.first_use[name],
                    "Write the model with a design matrix, as in `X@w`, and hold out its rows.",
                )
        self.roles = roles = Roles(single, double, frozenset(self.rows.arrays), self.vary)
        if not roles.fit:
            raise ModelError(
                "no term of the objective fits the rows, so nothing can be measured on them",
                self.written.program.objective.span,
                "Put the loss in the objective, and name its data in `rows`.",
            )
        if roles.yardsticks:
            raise ModelError(
                f"`{self.vary}` changes the loss itself, so the held-out losses at its values "
                "can't be compared: the most lenient would win, however well it predicts",
                self.written.first_use[self.vary],
                "Choose it by one fixed score, as `GridSearchCV` does for a `ProxRegressor`.",
            )
        self.growth = growth_of(roles, self.rows, {*self.factors, *roles.fit}, ())
        # On held-out rows `len(y)` is fixed, so a mean may have become a sum.
        self.held_out_growth = growth_of(roles, self.rows, roles.fit, {*map(id, roles.statistics)})

    def reading(self, data: Data) -> Reading:
        try:
            reading = Reading(self.outline, data)
            for _, node in self.outline.summands:
                reading.value(node)
        except ModelError as error:
            raise self.rows.unsplittable(error) from None
        return reading

    def fixed_by(self, training: Reading) -> dict[int, Expression]:
        """What held-out rows take from the training rows, and the factors that they leave out."""
        fixed = {id(node): constant(np.float64(1.0)) for node in self.roles.multipliers}
        for node in self.roles.statistics:
            value = training.value(node)
            # A vector is one for each column, even if the held-out rows make a square.
            spelled = value.spelled or len(value.shape) == 1
            fixed[id(node)] = Expression(value.shape, {}, value.offset, spelled)
        return fixed

    def training_data(self, train: Array) -> dict[str, Array]:
        """The data of a fold's model, whose text is `outline`."""
        data = self.growth.reweighted(self.rows.take(train), self.rows.data) | self.extra
        for place, name in self.factors.items():
            data[name] = self.growth.factor(place, len(train), self.rows.count)
        return data
