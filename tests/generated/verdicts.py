"""What a solve gave, and whether it is right: by CVXPY, or by the same model in another guise."""

import warnings
from contextlib import suppress
from typing import NamedTuple

import cvxpy as cp
import numpy as np

import proxdsl

from .models import RandomModel

TOL = 1e-6
FLOOR = 1e-9  # the oracle's own error, in a model whose constants are near 1
RIGHT = ("optimal", "infeasible", "unbounded", "optimal, and CVXPY is wrong")
AT_A_LIMIT = "one is optimal near a limit, and the other finds that it is never reached"
UNJUDGED, UNSOLVED = "nothing to judge it by", "not converged"


class Outcome(NamedTuple):
    status: str
    value: float = np.nan  # in CVXPY's units
    point: object = None


class Measure(NamedTuple):
    """CVXPY's view of the point that its variables hold."""

    value: float
    violations: list
    breach: float  # the worst violation, relative to the sizes in its constraint

    @classmethod
    def of(cls, model):
        reach = max(np.abs(variable.cvxpy.value).max() for variable in model.variables)
        with np.errstate(all="ignore"):
            violations = [
                np.maximum(np.abs(c.expr.value) if is_equation(c) else c.expr.value, 0)
                for c in model.constraints
            ]
            sizes = [max(np.abs(side.value).max() for side in c.args) for c in model.constraints]
            shares = [
                own.max() / (1 + size + reach) for own, size in zip(violations, sizes, strict=True)
            ]
            return cls(float(model.objective.value), violations, np.max(shares, initial=0.0))

    def charge(self, multipliers):
        """What the objective may have gained by the violations."""
        return sum(
            np.sum(np.abs(y) * own) for y, own in zip(multipliers, self.violations, strict=True)
        )


def is_equation(constraint):
    return isinstance(constraint, cp.constraints.Equality)


def outcome(model, **options):
    try:
        result = proxdsl.solve(model.text, model.data, **options)
    except proxdsl.NotConverged:
        return Outcome(UNSOLVED)
    except proxdsl.SolveError as error:
        return Outcome(type(error).__name__.lower())
    if result.status == "iteration_limit":
        return Outcome(UNSOLVED)
    return Outcome(result.status, result.value / model.worth, result)


def clarabel(objective, constraints, tolerances=(1e-10, 1e-8)):
    """The status and the value, at the tightest tolerance that gives a sure one."""
    problem = cp.Problem(cp.Minimize(objective), constraints)
    for tol in tolerances:
        # CVXPY itself fails to compile a few valid models.
        with warnings.catch_warnings(), suppress(cp.SolverError, ValueError):
            warnings.simplefilter("ignore")
            limits = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tol)
            problem.solve(cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND, **limits)
        if problem.status in RIGHT:
            break
    return Outcome(str(problem.status), problem.solution.opt_val if problem.status else np.nan)


def verdict(model, ours):
    """One of `RIGHT`, `UNJUDGED`, `UNSOLVED`, or else what is wrong."""
    if ours.status not in RIGHT:
        return ours.status
    if ours.status == "infeasible" and model.is_feasible:
        return "falsely infeasible"
    status, claimed, _ = clarabel(model.objective, model.constraints)
    if ours.status == "optimal":
        return verdict_on_point(model, ours, status, claimed)
    if status != "optimal" and not model.is_feasible:  # it calls some infeasible ones unbounded
        domains = [own for own in model.objective.domain if own.variables() and own.is_dcp()]
        if clarabel(0, model.constraints + domains).status.startswith("infeasible"):
            status = "infeasible"
    if status.startswith(ours.status):
        return ours.status
    if ours.status == "unbounded" and (slides(model, status) or falls(model) or fades(model)):
        return "unbounded"
    if status not in RIGHT or (ours.status == "unbounded" and passes_optimum(model)):
        return UNJUDGED
    return f"falsely {ours.status}"


def verdict_on_point(model, ours, status, claimed):
    """Both points are measured by CVXPY's expressions. Neither solver's word is taken."""
    has_point = status.startswith("optimal")
    theirs = Measure.of(model) if has_point else None
    if theirs and not np.isfinite(theirs.value):  # its point is a hair outside a domain
        theirs = theirs._replace(value=claimed)
    multipliers = [constraint.dual_value for constraint in model.constraints]
    model.assign(ours.point)
    if not np.isfinite((own := Measure.of(model)).value):  # a change of units rounded it outside
        model.assign(ours.point, inwards=1e-14)
        own = Measure.of(model)
    if not own.breach <= TOL:
        return "breaks a constraint"
    rounding = model.rounding_of_shifts()
    if not abs(own.value - ours.value) <= TOL / 10 * abs(own.value) + FLOOR + rounding:
        return "misreports its value"
    if not has_point:
        return f"misses that it is {status}" if status in RIGHT[1:] else UNJUDGED
    allowed = TOL * abs(theirs.value) + FLOOR
    if abs(theirs.value) <= FLOOR:  # the promise for zero is the rounding level of the terms
        allowed += rounding
    if abs(own.value - theirs.value) <= allowed:
        return "optimal"
    both = f": {own.value:.10g} at our point, {theirs.value:.10g} at CVXPY's"
    if own.value > theirs.value + 2 * theirs.charge(multipliers) + allowed:
        # The multipliers of an inaccurate point don't tell what its violations have gained it.
        is_unsound = status != "optimal" and theirs.breach > FLOOR + own.breach
        return UNJUDGED if is_unsound else "not optimal" + both
    if own.value < theirs.value and own.charge(multipliers) > allowed:
        return "below the optimum" + both
    return RIGHT[-1] + both


def passes_optimum(model):
    """Whether a feasible point on our way out is below CVXPY's optimum, which then says nothing."""
    points = []
    if clarabel(model.objective, model.constraints).status == "optimal":
        best = Measure.of(model).value
        outcome(model, callback=points.append)
    for point in points:
        model.assign(point)
        if (own := Measure.of(model)).breach <= FLOOR and own.value < best - TOL * abs(
            best
        ) - FLOOR:
            return True
    return False


def slides(model, status):
    """Whether one entry can leave CVXPY's optimum for ever, as a curve of its argument falls."""
    if not (status == "optimal" and model.curved):
        return False
    best = Measure.of(model)
    for variable in model.objective.variables():
        start = variable.value
        for step in np.vstack([np.eye(variable.size), -np.eye(variable.size)]):
            values = []
            for length in (0, 1, 2, 1e6):
                variable.save_value(start + length * step.reshape(variable.shape))
                own = Measure.of(model)
                values.append(own.value if own.breach <= best.breach + FLOOR / 1e6 else np.inf)
            variable.save_value(start)
            if values[0] > values[1] > values[2] >= values[3]:
                return True
    return False


def best_within(model, radius):
    """The least value in a box, or NaN."""
    box = [cp.abs(variable) <= radius for variable in model.objective.variables()]
    status, value, _ = clarabel(model.objective, model.constraints + box, [1e-8])
    return value if status.startswith("optimal") else np.nan


def falls(model):
    """Whether ever larger boxes hold lower values. CVXPY sees no fall that is less than linear."""
    near, middle, far = (best_within(model, radius) for radius in (1e3, 1e4, 1e5))
    return far < middle - TOL * abs(middle) and middle < near - TOL * abs(near)


def fades(model):
    """Whether the least value is only approached: a curve's argument can run off at no cost."""
    if not model.curved or np.isnan(best := best_within(model, 1e3)):
        return False
    arguments = cp.hstack([cp.vec(z, order="C") for z in model.curved if z.is_affine()] + [0])
    start = arguments.value
    for place in np.argsort(-np.abs(start))[:6]:  # those that fade are far out already
        further = np.sign(start[place]) * (arguments[place] - start[place]) >= 30
        status, value, _ = clarabel(model.objective, [*model.constraints, further], [1e-8, 1e-7])
        if status.startswith("optimal") and value <= best + TOL * (1 + abs(best)):
            return True
    return False


def twin_of(model, ours):
    """The same model with one kind of disguise put on or taken off, and that kind."""
    can_fence = ours.status in ("optimal", "infeasible")
    kinds = sorted(kind for kind in model.disguise.met if can_fence or kind != "fenced")
    kind = kinds[np.random.default_rng(model.seed).integers(len(kinds))]
    return RandomModel(model.seed, model.disguise.kinds ^ {kind}), kind


def relation(model, first, twin, second):
    """The verdict on the outcomes for a model and its twin. CVXPY solves neither.

    Shifted columns put rounding errors in the values, so CVXPY's expressions have the last word.
    """
    if second.status not in RIGHT:
        return second.status
    if {first.status, second.status} == {"optimal", "unbounded"} and fades(model):
        return AT_A_LIMIT
    if first.status != second.status:
        return f"{second.status}, but its model is {first.status}"
    if not are_far(first.value, second.value):
        return first.status
    model.assign(first.point)
    twin.assign(second.point)
    rounding = model.rounding_of_shifts() + twin.rounding_of_shifts()
    is_rounding = abs(first.value - second.value) <= rounding
    one, other = Measure.of(model).value, Measure.of(twin).value
    is_zero = max(abs(one), abs(other)) <= FLOOR + rounding
    return first.status if is_rounding and (is_zero or not are_far(one, other)) else "another value"


def are_far(value, other):
    return abs(value - other) > 2 * TOL * abs(value) + FLOOR


def judged(model, **options):
    """Our outcome. It may be `UNSOLVED`, but a wrong one fails the test."""
    found = verdict(model, ours := outcome(model, **options))
    assert not is_wrong(found), f"{found}: seed {model.seed}, {model.text}"
    return ours


def is_wrong(found):
    return found.split(":")[0] not in (*RIGHT, AT_A_LIMIT, UNJUDGED, UNSOLVED)
