"""Seeded random composed models, each as a text and as the same model written for CVXPY.

Some are infeasible or unbounded. The text may have its variable, its constraints and its objective
in wild units, while CVXPY gets the plain ones.

To judge many: `python tests/composed_models.py FIRST LAST [LARGEST_SIZE]`.
"""

import sys
import warnings
from collections import Counter
from contextlib import suppress

import cvxpy as cp
import numpy as np
from scipy import sparse

import proxdsl

times = cp.multiply
# Each is never negative, and is 0 at 0.
SIZES = {
    "norm1({})": cp.norm1,
    "norm2({})": cp.norm2,
    "norm_inf({})": cp.norm_inf,
    "sumsq({})": cp.sum_squares,
    "sum(pos({}))": lambda z: cp.sum(cp.pos(z)),
    "sum(pinball({}, 0.2))": lambda z: cp.sum(cp.maximum(0.2 * z, -0.8 * z)),
    "sum(huber({}, 0.5))": lambda z: cp.sum(cp.huber(z, 0.5)),
    "sumsq(pos({}))": lambda z: cp.sum_squares(cp.pos(z)),
    "tv({})": cp.tv,
    "sum_largest(abs({}), 2)": lambda z: cp.sum_largest(cp.abs(z), 2),
    "group_norm(({})[:2], [[0, 1], [1]], 1)": lambda z: cp.norm2(z[:2]) + cp.abs(z[1]),
    "slope(({})[:2], [2, 1])": lambda z: cp.norm1(z[:2]) + cp.norm_inf(z[:2]),
}
CURVED = {
    "norm({}, 3)": lambda z: cp.pnorm(z, 3),
    "sum(abs({})^1.5)": lambda z: cp.sum(cp.power(cp.abs(z), 1.5)),
    "sum(({})^4)": lambda z: cp.sum(cp.power(z, 4)),
    "sum(logistic({}))": lambda z: cp.sum(cp.logistic(z)),
    "sum(exp(({})/4))": lambda z: cp.sum(cp.exp(z / 4)),
    "log_sum_exp({})": cp.log_sum_exp,
    "norm1({})^2": lambda z: cp.square(cp.norm1(z)),
    "max(({})^2)": lambda z: cp.max(cp.square(z)),
    "exp(norm2({})/9)": lambda z: cp.exp(cp.norm2(z) / 9),
}
SIGNED = {
    "max({})": cp.max,
    "sum_largest({}, 2)": lambda z: cp.sum_largest(z, 2),
    "pos(norm2({}) - 1)": lambda z: cp.pos(cp.norm2(z) - 1),
    "norm2(pos({}))": lambda z: cp.norm2(cp.pos(z)),
}
BARRIERS = {  # their arguments are positive at the centre
    "sum(-log({}))": lambda z: -cp.sum(cp.log(z)),
    "sum(-entr({}))": lambda z: -cp.sum(cp.entr(z)),
    "sum(inv_pos({}))": lambda z: cp.sum(cp.inv_pos(z)),
    "sum(-sqrt({}))": lambda z: -cp.sum(cp.sqrt(z)),
    "kl_div(({0})[0], ({0})[1])": lambda z: cp.kl_div(z[0], z[1]),
}


class RandomModel:
    def __init__(self, seed, largest=12):
        self.random = random = np.random.default_rng(seed)
        self.size, self.data = int(random.integers(4, largest + 1)), {}
        self.w, self.centre = cp.Variable(self.size), random.normal(size=self.size)
        self.w.value, self.is_wild = self.centre, random.random() < 0.5
        self.units = self.unit() * (self.unit(self.size, 3) if random.random() < 0.5 else 1.0)
        self.atoms = SIZES | SIGNED | (CURVED | BARRIERS if random.random() < 0.4 else {})
        terms = [self.term() for _ in range(random.integers(1, 4))]
        if random.random() < 0.4:
            tilt = random.normal(size=self.size)
            terms.append((f"{self.name(tilt * self.units)}@w", tilt @ self.w))
        limits = [self.constraint() for _ in range(random.integers(0, 4))]
        self.constraints = [own for _, listed, _ in limits for own in listed]
        self.row_units = [unit for _, listed, unit in limits for _ in listed]
        self.objective, self.worth = sum(term for _, term in terms), self.unit()
        self.text = f"{self.name(self.worth)}*({' + '.join(text for text, _ in terms)})"
        self.text += f" over w[{self.size}]"
        self.text += f" s.t. {', '.join(text for text, _, _ in limits)}" if limits else ""

    def unit(self, size=None, digits=8):
        return 10.0 ** self.random.uniform(-digits, digits, size) if self.is_wild else 1.0

    def name(self, value):
        self.data[name := f"c{len(self.data)}"] = value
        return name

    def matrix(self, rows):
        random = self.random
        matrix, kind = random.normal(size=(rows, self.size)), random.integers(8)
        if kind == 0:  # correlated
            matrix = 0.02 * matrix + random.normal(size=(rows, 1))
        elif kind == 1:  # of low rank
            matrix = matrix[:, :2] @ random.normal(size=(2, self.size))
        elif kind == 2:  # ties and degenerate vertices
            matrix = np.round(matrix)
        elif kind == 3:
            matrix[:, -1], matrix[-1] = matrix[:, 0], matrix[0]
        elif kind == 4:
            matrix *= random.random(matrix.shape) < 0.3
        return matrix

    def affine(self):
        """A linear map of the variable, with at least two entries."""
        random, w, kind = self.random, self.w, self.random.integers(8)
        plain = "w" if np.all(self.units == 1) else f"({self.name(self.units)}*w)"
        if kind < 4:
            order = int(random.integers(1, 3))
            return [
                (plain, w),
                (f"diff({plain}, {order})", cp.diff(w, order)),
                (f"cumsum({plain})", cp.cumsum(w)),
                (f"{plain}[1:-1]", w[1:-1]),
            ][kind]
        matrix = self.matrix(int(random.integers(2, 3 * self.size)))
        stored = sparse.csr_array(matrix * self.units) if kind == 4 else matrix * self.units
        return f"({self.name(stored)}@w)", matrix @ w

    def convex(self):
        random, (text, z) = self.random, self.affine()
        pattern = list(self.atoms)[random.integers(len(self.atoms))]
        if pattern in BARRIERS or random.random() < 0.6:
            shift = random.normal(size=z.shape)
            shift = np.abs(shift) + 0.1 - z.value if pattern in BARRIERS else shift
            shift = np.ceil(shift) if random.random() < 0.3 else shift
            text, z = f"{text} + {self.name(shift)}", z + shift
        return pattern.format(text), self.atoms[pattern](z)

    def term(self):
        (text, term), weight = self.convex(), 10 ** self.random.uniform(-2, 1)
        return f"{self.name(weight)}*{text}", weight * term

    def constraint(self):
        """It holds at the centre, but for one in twelve."""
        random, kind, unit = self.random, self.random.integers(7), self.unit()
        miss, scale = 3.0 * (random.random() < 1 / 12), self.name(unit)
        if kind < 2:
            text, side = self.convex()
            if kind:
                other, more = self.convex() if random.random() < 0.5 else self.affine()
                text, side = f"{text} + {other}", side + more
            bound = side.value + random.random() + 0.01 - miss
            return f"{scale}*({text}) <= {self.name(unit * bound)}", [side <= bound], unit
        text, z = self.affine()
        level, text = z.value + miss * random.normal(size=z.shape), f"{scale}*{text}"
        if kind == 2:
            count = int(random.integers(1, min(z.size, self.size - 1) + 1))
            written = f"({text})[:{count}] == {self.name(unit * level[:count])}"
            return written, [z[:count] == level[:count]], unit
        room = random.random((2, z.size)) * (random.random((2, z.size)) < 0.9)
        low, high = level - room[0], level + room[1]
        if kind == 3:
            return f"{text} >= {self.name(unit * low)}", [z >= low], unit
        if kind == 4:
            bound = np.abs(level).max() * random.uniform(1, 1.2) + 0.01
            return f"abs({text}) <= {self.name(unit * bound)}", [cp.abs(z) <= bound], unit
        written = f"{self.name(unit * low)} <= {text} <= {self.name(unit * high)}"
        return written, [z >= low, z <= high], unit

    def reference(self):
        """CVXPY's status and value."""
        problem = cp.Problem(cp.Minimize(self.objective), self.constraints)
        for tol in (1e-10, 1e-8):
            with warnings.catch_warnings(), suppress(cp.SolverError):
                warnings.simplefilter("ignore")
                problem.solve(cp.CLARABEL, tol_gap_abs=tol, tol_gap_rel=tol, tol_feas=tol)
            if problem.status in SURE:
                break
        if problem.status == "unbounded" and self.constraints:  # it says so of some infeasible ones
            bare = cp.Problem(cp.Minimize(0), self.constraints)
            with suppress(cp.SolverError):
                if bare.solve(cp.CLARABEL) == np.inf:
                    return "infeasible", np.inf
        return str(problem.status), problem.value or 0.0

    def verdict(self, **options):
        """ "agrees", "unjudged" where CVXPY has no sure answer, or what went wrong."""
        status, best = self.reference()
        try:
            self.result = result = proxdsl.solve(self.text, self.data, **options)
        except proxdsl.NotConverged:
            return "not converged" if status in SURE else "unjudged"
        except proxdsl.SolveError as error:
            outcome = type(error).__name__.lower()
            # CVXPY takes a least value that is only approached, at infinity, for an optimum.
            fades = outcome == "unbounded" and any(f in self.text for f in FADING)
            is_sure = status in SURE and not fades
            return (
                "agrees"
                if status.startswith(outcome)
                else f"false {outcome}"
                if is_sure
                else "unjudged"
            )
        if result.status != "optimal":
            return result.status
        if status != "optimal":
            return f"missed {status}" if status in ("infeasible", "unbounded") else "unjudged"
        self.w.value = result["w"] * self.units
        for own in self.constraints:
            size = (
                1 + max(np.abs(side.value).max() for side in own.args) + np.abs(self.w.value).max()
            )
            if not np.all(own.violation() <= 1e-6 * size):
                return "breaks a constraint"
        value = result.value / self.worth
        if not abs(value - self.objective.value) <= 1e-7 * (1 + abs(value)):
            return "misreports its value"
        return "agrees" if value <= best + 1e-6 * abs(best) + 1e-9 else "not optimal"


SURE = ("optimal", "infeasible", "unbounded")
FADING = ("logistic", "exp(", "inv_pos", "log(", "kl_div")

if __name__ == "__main__":
    first, last, *largest = map(int, sys.argv[1:])
    verdicts = Counter()
    for seed in range(first, last + 1):
        model = RandomModel(seed, *largest)
        verdicts[verdict := model.verdict()] += 1
        if verdict not in ("agrees", "unjudged"):
            print(seed, verdict, model.text)
    print(dict(verdicts))
