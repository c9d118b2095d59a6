"""Seeded random convex models over the whole language, each as text and in CVXPY.

Every model is built around a point, its centre, at which all its functions are finite. A constraint
holds there too, but for one in twelve. So some models are infeasible, and others are unbounded.
"""

from typing import NamedTuple

import cvxpy as cp
import numpy as np

from . import vocabulary as words
from .designs import DESIGNS
from .disguises import DRAWN, Disguise


class Pair(NamedTuple):
    text: str
    cvxpy: cp.Expression


class Variable(NamedTuple):
    """CVXPY's variable is `units*name[order]`, which `text` spells out."""

    name: str
    text: str
    cvxpy: cp.Variable
    units: object
    order: np.ndarray
    centre: np.ndarray


class Constants:
    """The constants that one piece of the vocabulary asks for. The text gets their `rows`."""

    def __init__(self, model, z, rows):
        self.model, self.z, self.rows = model, z, rows

    def __getattr__(self, name):
        setattr(self, name, words.CONSTANTS[name](self.model.random, self.z.cvxpy))
        return getattr(self, name)

    def __getitem__(self, name):
        if name == "z":
            return self.z.text
        value = getattr(self, name)
        return self.model.name(value[self.rows] if name in words.ROW_CONSTANTS else value)


class RandomModel:
    def __init__(self, seed, kinds=None):
        """The seed fixes the model. It also draws the `kinds` of disguise, if none are given."""
        self.seed, self.random, self.data = seed, np.random.default_rng(seed), {}
        drawn = [kind for kind in DRAWN if self.chance(0.35) and kind != "fenced"]
        self.disguise = Disguise(seed, drawn if kinds is None else kinds)
        self.curved, self.intercepts, self.is_feasible, self.rows = [], {}, True, 0
        self.level = 0.0
        self.variables = self.draw_variables()
        terms = self.draw_terms()
        limits = [self.constraint() for _ in range(self.pick([0, 0, 0, 1, 1, 2, 3]))]
        self.objective = sum(term.cvxpy for term in terms)
        self.constraints = [own for limit in limits for own in limit.cvxpy]
        self.text = self.written([term.text for term in terms], [limit.text for limit in limits])

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        return list(choices)[self.random.integers(len(choices))]

    def name(self, value):
        self.data[name := f"c{len(self.data)}"] = value
        return name

    def scaled(self, factor, text):
        return text if np.all(factor == 1) else f"({self.name(factor)}*{text})"

    def written(self, terms, limits):
        """The whole text. Its objective is `worth` times CVXPY's."""
        spelling, order, self.worth = self.disguise.spelling, self.disguise.order, 1.0
        if fence := self.disguise.fence():
            limits.append(fence[0].format(z=self.variables[0].text, M=self.name(fence[1])))
        frame, unit = spelling("{}; minimize {}; maximize -{}; minimise {}"), self.disguise.unit()
        self.worth = -unit if "max" in frame else unit
        total = self.scaled(unit, f"({' + '.join(terms[i] for i in order(len(terms)))})")
        shapes = [f"{v.name}{list(v.cvxpy.shape)}" for v in self.variables]
        over = "over " + ", ".join([*shapes, *(f"{name}[]" for name in self.intercepts)])
        listed = spelling(", ; \n").join(limits[i] for i in order(len(limits)))
        listed = listed and f"{spelling('s.t.; subject to; , s.t.')} {listed}"
        layout = spelling("{0} {1} {2}; {0} {2} {1}; {0}  # the objective\n{1}\n{2}")
        return layout.format(frame.format(total), over, listed)

    def assign(self, result, inwards=0.0):
        """Give CVXPY's variables the values that a result has, moved that share `inwards`."""
        for own in self.variables:
            value = own.units * result[own.name][own.order]
            own.cvxpy.save_value(value + inwards * (own.centre - value))
        for name, (intercept, variable, origins) in self.intercepts.items():
            intercept.save_value(
                np.array(result[name] - self.level + origins @ variable.cvxpy.value)
            )

    def rounding_of_shifts(self):
        """64 roundings of what the shifts add to each row, at the assigned point."""
        shifts = (np.sum(o * np.abs(v.cvxpy.value)) for _, v, o in self.intercepts.values())
        return 64 * self.rows * np.finfo(float).eps * (sum(shifts) + self.level)

    def draw_variables(self):
        if self.chance(0.04):
            return [self.variable("T", (self.pick([2, 3, 4]),) * 2, symmetric=True)]
        if self.chance(0.12):
            shape = self.pick([2, 3, 4, 6]), self.pick([2, 3, 4])
        else:
            shape = (self.pick([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 30]),)
        return [self.variable(name, shape) for name in "wv"[: 1 + self.chance(0.1)]]

    def variable(self, name, shape, symmetric=False):
        own, centre = cp.Variable(shape, symmetric=symmetric), self.random.normal(size=shape)
        own.value = centre @ centre.T + np.eye(len(centre)) if symmetric else centre
        is_vector, text = len(shape) == 1, name
        order = self.disguise.order(shape[0]) if is_vector else np.arange(shape[0])
        if (order != np.arange(shape[0])).any():
            text = f"{name}[{self.name(order)}]"
        units = self.disguise.unit(shape[0] if is_vector else None)
        return Variable(name, self.scaled(units, text), own, units, order, own.value)

    def draw_terms(self):
        """Most begin as statistics does, with a fit to data. Each variable is in one at least."""
        first, terms = self.variables[0], []
        if first.name == "T":
            terms += [self.applied(words.LOG_DET, Pair(first.text, first.cvxpy))]
        elif first.cvxpy.ndim == 1 and self.chance(0.5):
            terms += [self.fit(first)]
        else:
            terms += [self.convex(first, is_term=True)]
        others = [*self.variables[1:], *(first for _ in range(self.pick([0, 1, 1, 1, 2, 2])))]
        terms += [self.convex(variable, is_term=True, plain=0.6) for variable in others]
        if self.chance(0.7 if first.name == "T" else 0.2):
            tilt = self.random.normal(size=first.cvxpy.shape)
            tilt = words.gram(self.random, len(tilt)) if first.name == "T" else tilt
            linear = cp.sum(cp.multiply(tilt, first.cvxpy))
            terms.append(Pair(f"sum({self.name(tilt)}*{first.text})", linear))
        weights = 10 ** self.random.uniform(-2, 1, len(terms))
        return [
            Pair(self.scaled(weight, f"({text})"), weight * term)
            for weight, (text, term) in zip(weights, terms, strict=True)
        ]

    def applied(self, table, z, rows=slice(None), key=None):
        """One piece of the table, of z."""
        key, constants = key or self.pick(table), Constants(self, z, rows)
        value = table[key](z.cvxpy, constants)  # first, as spellings name constants in any order
        for name in words.CONSTANTS:
            if f"{{{name}}}" in key:
                getattr(constants, name)
        if any(curve in key for curve in ("exp(", "log", "inv_pos", "kl_div", "2^", "softmax")):
            self.curved.append(z.cvxpy)
        return Pair(f"({self.disguise.spelling(key).format_map(constants)})", value)

    def design(self, height, width):
        return DESIGNS[self.pick(DESIGNS)](self.random.normal(size=(height, width)), self.random)

    def product(self, matrix, variable):
        """The text of a matrix times CVXPY's variable, with the disguise in the matrix."""
        stored = self.disguise.stored((matrix * variable.units)[:, np.argsort(variable.order)])
        return f"{self.name(stored)}@{variable.name}"

    def fit(self, variable):
        """A loss of each row of data, perhaps with weights and an intercept."""
        random, w = self.random, variable.cvxpy
        count = int(random.integers(1, 4 * w.size + 4))
        matrix, is_weighted = self.design(count, w.size), self.chance(0.5)
        weights = np.maximum(random.integers(4, size=count), np.arange(count) == 0)
        weights = weights if is_weighted else np.ones(count, int)
        (rows, written), origins, b, text = self.disguise.rows(weights), 0.0, 0.0, ""
        if self.chance(0.5):
            matrix = np.round(matrix * 2**30) / 2**30  # so that adding the origins is exact
            self.level = self.disguise.level()
            origins, b = self.disguise.origins(w.size), cp.Variable(value=0.0)
            self.intercepts["b"], text, self.rows = (b, variable, origins), " + b", weights.sum()
        table = self.pick([words.SMOOTH, words.KINKS, words.FADING, SQUARES, SQUARES])
        y = matrix @ w.value + self.pick([0.0, 0.01, 1.0, 1.0]) * random.normal(size=count)
        y = random.normal(size=count) / 4 if table is words.FADING else y
        product = self.product((matrix + origins)[rows], variable)
        text = f"({product}{text} - {self.name(y[rows] + self.level)})"
        # A row of no weight reads nothing in CVXPY, whose cones would hold its score back.
        scores = cp.multiply(weights > 0, matrix @ w + b - y)
        losses = self.applied(table, Pair(text, scores), rows)
        return Pair(f"sum({self.scaled(written, losses.text)})", weights @ losses.cvxpy)

    def affine(self, variable=None, plain=0.25):
        """A linear map of the variables."""
        variable = variable or self.pick(self.variables)
        z, w = Pair(variable.text, variable.cvxpy), variable.cvxpy
        if self.chance(plain):
            pass
        elif w.ndim == 2:
            z = self.applied(words.MAPS_OF_MATRICES, z)
        elif w.size > 2 and self.chance(0.5):
            z = self.applied(words.MAPS_OF_VECTORS, z)
        else:
            matrix = self.design(int(self.random.integers(1, 2 * w.size + 2)), w.size)
            z = Pair(f"({self.product(matrix, variable)})", matrix @ w)
        other = self.pick(self.variables)
        if other is not variable and other.cvxpy.shape == z.cvxpy.shape:
            return Pair(f"({z.text} + {other.text})", z.cvxpy + other.cvxpy)
        return z

    def moved(self, z, positive=False):
        shift = self.random.normal(size=z.cvxpy.shape)
        shift = np.abs(shift) + 0.1 - z.cvxpy.value if positive else shift
        shift = np.ceil(shift) if self.chance(0.3) else shift
        return Pair(f"({z.text} + {self.name(shift)})", z.cvxpy + shift)

    def convex(self, variable=None, is_term=False, plain=0.25):
        """A convex number."""
        z = self.affine(variable, plain)
        shape, tables = z.cvxpy.shape, [words.ENTRYWISE]
        if len(shape) == 2:
            tables += [words.OF_MATRICES | (words.OF_TALL_MATRICES if shape[0] >= shape[1] else {})]
        elif shape[0] > 1:
            tables += [words.COMMON, words.OF_VECTORS]
            tables += [
                words.OF_VECTORS | words.OF_POSITIVE_VECTORS | ((is_term and words.OF_USERS) or {})
            ]
        key = self.pick(table := self.pick(tables))
        is_confined = key in words.BARRIERS or key in words.OF_POSITIVE_VECTORS
        if is_confined or self.chance(1 - plain):
            z = self.moved(z, is_confined)
        value = self.applied(table, z, key=key)
        if table is words.ENTRYWISE:
            value = Pair(f"sum{value.text}", cp.sum(value.cvxpy))
        is_nested = key not in words.OF_USERS and self.chance(0.08)
        return self.applied(words.RISING, value) if is_nested else value

    def constraint(self):
        """Its text, and a list of CVXPY's."""
        random, kind, miss = self.random, self.random.integers(8), 3.0 * self.chance(1 / 12)
        self.is_feasible &= not miss
        unit, spelling = self.disguise.unit(), self.disguise.spelling
        at_most = spelling("{0} <= {1}; {1} >= {0}; {0} ≤ {1}; {1} > {0}; {0} - {1} <= 0")
        text, z = self.convex() if kind < 3 else self.affine(plain=0.4)
        if kind == 2:
            other = self.convex() if self.chance(0.5) else self.affine()
            text, z = f"({text} + {other.text})", z + other.cvxpy
        text, level = self.scaled(unit, text), z.value
        if kind < 3:
            bound = level + random.random() + 0.01 - miss
            return Pair(at_most.format(text, self.name(unit * bound)), [z <= bound])
        level = level + miss * random.normal(size=z.shape)
        room = random.random((2, *z.shape)) * (random.random((2, *z.shape)) < 0.9)
        low, high = level - room[0], level + room[1]
        if self.chance(0.4):  # the same for all entries, and often zero
            low, high = np.floor(low.min()), np.ceil(high.max())
        if kind == 3:
            count = int(random.integers(1, z.shape[0] + 1))
            equation = f"{text}[:{count}] == {self.name(unit * level[:count])}"
            return Pair(equation, [z[:count] == level[:count]])
        if kind == 4:
            total = level.sum() * (abs(level.sum()) > 1e-12)  # some maps always add up to zero
            return Pair(f"sum({text}) == {self.name(unit * total)}", [cp.sum(z) == total])
        if kind == 5:
            low = 0.0 if self.chance(0.4) else low
            self.is_feasible &= bool(np.all(low <= level))
            return Pair(at_most.format(self.name(unit * low), text), [z >= low])
        if kind == 6:
            bound = np.abs(level).max() * random.uniform(1, 1.2) + 0.01
            return Pair(
                at_most.format(f"abs({text})", self.name(unit * bound)), [cp.abs(z) <= bound]
            )
        chain = f"{self.name(unit * low)} <= {text} <= {self.name(unit * high)}"
        return Pair(chain, [z >= low, z <= high])


SQUARES = dict([next(iter(words.SMOOTH.items()))])
