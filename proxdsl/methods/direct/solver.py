"""Tries the factorisations from the fastest to the safest, until one gives a certified point."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from proxdsl.arrays import EPSILON, Array, is_sparse
from proxdsl.calculus import Objective
from proxdsl.certify import State, certify
from proxdsl.emit import proximal_gradient
from proxdsl.methods.direct.banded import banded_inverse, read_bands
from proxdsl.methods.direct.design import MOST_PROBED_COLUMNS, Design, as_design
from proxdsl.methods.direct.factors import Inverse, Spectrum, by_columns, by_rows
from proxdsl.methods.direct.precise import Precise
from proxdsl.methods.direct.quadratic import Evaluation, Quadratic, as_quadratic
from proxdsl.methods.method import Iteration, Method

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
                yield refine(quadratic, quadratic.evaluate, banded_inverse(bands), tol)
        if not isinstance(design, str):
            yield from factorisations(quadratic, design, tol)

    def iterate(start: Array | None, tol: float) -> Iterator[State]:
        x = np.zeros(objective.operator.width)
        for state in attempts(tol):
            yield state
            if state.status != "running":
                return
            x = state.x if objective.value(x, objective.scores(x)) > (state.value or 0.0) else x
        yield from proximal_gradient(objective, x, tol)

    return iterate


def factorisations(quadratic: Quadratic, design: Design, tol: float) -> Iterator[State]:
    for factorise in (by_rows, by_columns):
        with suppress(np.linalg.LinAlgError):
            yield refine(quadratic, quadratic.evaluate, on_x(design, factorise(design)), tol)
    entries = (design.height + np.count_nonzero(design.ridge)) * len(design.ridge)
    if entries > max(MOST_SVD_ENTRIES, 2 * design.matrix.size):
        return
    spectrum, linear = Spectrum(design), quadratic.objective.linear
    if linear is not None and spectrum.misses(design.centred_gradient(linear[design.places])):
        yield State(np.zeros(len(linear)), "unbounded")
    else:
        evaluate = Precise(quadratic, design).evaluate
        yield refine(quadratic, evaluate, on_x(design, spectrum.inverse), tol, last_resort=True)


def on_x(design: Design, inverse: Inverse) -> Inverse:
    """The inverse for the flat x, from that for the design's own variables."""
    return lambda g: design.uncentred_point(inverse(design.centred_gradient(g[design.places])))


def refine(
    quadratic: Quadratic,
    evaluate: Callable[[Array], Evaluation],
    inverse: Inverse,
    tol: float,
    last_resort: bool = False,
) -> State:
    """Newton steps from zero, for as long as they shrink."""
    x, lengths = np.zeros(len(quadratic.ridge)), [np.inf]
    for _ in range(MOST_STEPS):
        scores, gradient = evaluate(x)
        slope = gradient + quadratic.pull(x)
        step = inverse(slope)
        # A step's length in the Hessian's norm does not depend on the variables' units.
        lengths.append(np.sqrt(abs(step @ slope)))
        settled = lengths[-1] <= (0.0 if last_resort else 8 * EPSILON) * lengths[1]
        if settled or not lengths[-1] < lengths[-2] / 2 or len(lengths) > MOST_STEPS:
            break
        x = x - step
    judge = partial(certify, quadratic.objective, x, tol)
    known = scores, quadratic.weights * scores, gradient
    state = judge(1, known)
    return state if state.status != "running" else judge(50 + len(x) // 10, known)


DIRECT = Method("direct", "a direct least-squares solve, refined", prepare, notices_bad_data=True)
