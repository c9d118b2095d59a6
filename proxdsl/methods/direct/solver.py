"""Tries the factorisations from the fastest to the safest, until one gives a certified point."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from proxdsl.arrays import EPSILON, Array, is_sparse
from proxdsl.calculus import Objective
from proxdsl.certify import State, certify, is_unbounded
from proxdsl.emit import proximal_gradient
from proxdsl.methods.direct.banded import banded_inverse, read_bands
from proxdsl.methods.direct.design import MOST_PROBED_COLUMNS, Design, as_design
from proxdsl.methods.direct.factors import Inverse, Spectrum, by_columns, by_rows
from proxdsl.methods.direct.precise import Precise
from proxdsl.methods.direct.quadratic import Evaluation, Quadratic, as_quadratic
from proxdsl.methods.gradient import iteration
from proxdsl.methods.method import Iteration, Method

# From x, its scores and the whole objective's gradient, to the step that x should lose, and the
# dual point after that step if it comes for free.
Newton = Callable[[Array, Array, Array], tuple[Array, Array | None]]

MOST_STEPS = 30
MOST_SVD_ENTRIES = 2**25


def prepare(objective: Objective) -> Iteration | str:
    quadratic = as_quadratic(objective)
    if isinstance(quadratic, str):
        return quadratic
    design = as_design(quadratic)
    plainly_dense = not (isinstance(design, str) or is_sparse(design.matrix))
    may_be_banded = objective.operator.width > MOST_PROBED_COLUMNS and not plainly_dense
    bands = read_bands(quadratic) if may_be_banded else None
    if isinstance(design, str) and bands is None:
        return design

    def attempts(tol: float) -> Iterator[State]:
        if bands is not None:
            with suppress(np.linalg.LinAlgError):
                yield by_bands(quadratic, bands, tol)
        if not isinstance(design, str):
            yield from factorisations(quadratic, design, tol)

    def iterate(start: Array | None, tol: float) -> Iterator[State]:
        for state in attempts(tol):
            yield state
            if state.status != "running":
                return
        yield from iteration(proximal_gradient, objective, accelerate=True)(start, tol)

    return iterate


def by_bands(quadratic: Quadratic, bands: Array, tol: float) -> State:
    inverse, linear = banded_inverse(bands), quadratic.objective.linear
    state = refine(
        quadratic, quadratic.evaluate, lambda x, scores, slope: (inverse(slope), None), tol
    )
    if state.status == "running" and linear is not None:
        way = -inverse(linear)
        for _ in range(8):  # keep only the part along which the squares are constant
            way = way - inverse(quadratic.hessian(way))
        if is_unbounded(quadratic.objective, way, 0 * way):
            state.status = "unbounded"
    return state


def factorisations(quadratic: Quadratic, design: Design, tol: float) -> Iterator[State]:
    with suppress(np.linalg.LinAlgError):
        yield refine(quadratic, quadratic.evaluate, dual_newton(quadratic, design), tol)
    with suppress(np.linalg.LinAlgError):
        yield refine(quadratic, quadratic.evaluate, primal_newton(design, by_columns(design)), tol)
    entries = (design.height + np.count_nonzero(design.ridge)) * len(design.ridge)
    if entries > max(MOST_SVD_ENTRIES, 2 * design.matrix.size):
        return
    spectrum = Spectrum(design)
    if slides(quadratic.objective, design, spectrum):
        yield State(np.zeros(len(quadratic.ridge)), "unbounded")
        return
    newton = primal_newton(design, spectrum.inverse)
    state = refine(quadratic, Precise(quadratic, design).evaluate, newton, tol, enough=0.0)
    if state.status == "running":  # no iteration in working precision will do better
        state.status = "stalled"
    yield state


def slides(objective: Objective, design: Design, spectrum: Spectrum) -> bool:
    """Whether a linear term falls along a way that the squares ignore."""
    if objective.linear is None:
        return False
    sizes = objective.tilt_size()[design.places]
    sizes[: design.features] += np.abs(design.means).T @ sizes[design.features :]
    return spectrum.misses(design.gathered(objective.linear), sizes)


def primal_newton(design: Design, inverse: Inverse) -> Newton:
    return lambda x, scores, slope: (design.uncentred_point(inverse(design.gathered(slope))), None)


def dual_newton(quadratic: Quadratic, design: Design) -> Newton:
    inverse, linear = by_rows(design), quadratic.objective.linear

    def newton(x: Array, scores: Array, slope: Array) -> tuple[Array, Array]:
        rest = design.gathered(quadratic.pull(x) + (0.0 if linear is None else linear))
        step, u = inverse(scores.reshape(design.height, -1), rest)
        return design.uncentred_point(step), u

    return newton


def refine(
    quadratic: Quadratic,
    evaluate: Callable[[Array], Evaluation],
    newton: Newton,
    tol: float,
    enough: float = 8 * EPSILON,
) -> State:
    """Newton steps from zero, for as long as they shrink, and down to `enough` of the first."""
    x, lengths = np.zeros(len(quadratic.ridge)), [np.inf]
    for _ in range(MOST_STEPS):
        scores, gradient = evaluate(x)
        slope = gradient + quadratic.pull(x)
        step, u = newton(x, scores, slope)
        # A step's length in the Hessian's norm does not depend on the variables' units.
        lengths.append(np.sqrt(abs(step @ slope)))
        settled = lengths[-1] <= enough * lengths[1]
        if settled or not lengths[-1] < lengths[-2] / 2 or len(lengths) > MOST_STEPS:
            break
        x = x - step
    objective = quadratic.objective
    state = certify(objective, x, tol, 1, (scores, quadratic.weights * scores, gradient))
    if state.status != "running":
        return state
    # The last step is lost in the rounding of x, but it still corrects the dual point.
    u = quadratic.weights * (scores - objective.operator.apply(step)) if u is None else u
    return certify(objective, x, tol, 50 + len(x) // 10, (scores, u, objective.gradient(u)))


DIRECT = Method("direct", "a direct least-squares solve, refined", prepare, notices_bad_data=True)
