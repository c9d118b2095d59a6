"""Denoising and restoration with the total variation, and the operators that they use."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import optimum

from proxdsl import Problem, solve
from proxdsl.methods.filters import CompiledWindow
from proxdsl.operators import Convolution
from proxdsl.operators.image_gradient import ImageGradient

random = np.random.default_rng(0)
SHAPE = 13, 16
B = np.kron(random.uniform(size=(4, 4)), np.ones((4, 4)))[:13] + 0.1 * random.normal(size=SHAPE)
k, mask = random.uniform(size=(3, 4)) / 6, 1.0 * (random.uniform(size=SHAPE) < 0.6)
DATA = {"B": B, "k": k, "mask": mask}
U = cp.Variable(SHAPE)
fit, BOX = cp.sum_squares(U - B) / 2, [U >= 0.2, U <= 0.8]


def blurred_fit(mode):
    matrix = Convolution(k, SHAPE, mode).columns(np.arange(B.size))
    return cp.sum_squares(matrix @ cp.vec(U, order="C") - B.ravel()) / 2


def jumps(axis):
    return cp.diff(U, axis=axis)


MODELS = {
    "0.5*sumsq(U - B) + 0.1*tv(U)": [fit + 0.1 * cp.tv(U)],
    "0.5*sumsq(U - B) + 300*tv(U)": [fit + 300 * cp.tv(U)],
    "3*sumsq(U - B) + tv(-2*U) + sum(mask*U)": [
        6 * fit + 2 * cp.tv(U) + cp.sum(cp.multiply(mask, U))
    ],
    "0.5*sumsq(U - B) + 0.1*tv(U) s.t. 0.2 <= U <= 0.8": [fit + 0.1 * cp.tv(U), *BOX],
    "0.5*sumsq(U - B) + 0.1*tv(U) + norm1(diff(U[-1, :]) - 0.01)": [
        fit + 0.1 * cp.tv(U) + cp.norm1(cp.diff(U[-1, :]) - 0.01)
    ],
    "0.5*sumsq(U - B) + 0.1*norm1(diff(U, axis=0)) + sum(pos(mask[:, 1:]*diff(U, axis=1)))": [
        fit + 0.1 * cp.sum(cp.abs(jumps(0))) + cp.sum(cp.pos(cp.multiply(mask[:, 1:], jumps(1))))
    ],
    '0.5*sumsq(convolve(k, U, mode="same") - B) + 0.02*tv(U) s.t. 0.2 <= U <= 0.8': [
        blurred_fit("same") + 0.02 * cp.tv(U),
        *BOX,
    ],
    '0.5*sumsq(convolve(k, U, mode="wrap") - B) + 0.02*tv(U)': [
        blurred_fit("wrap") + 0.02 * cp.tv(U)
    ],
    '0.5*sumsq(convolve(k, U, mode="same") - B) + 0.01*sumsq(U) + 0.02*tv(U) s.t. U >= 0.3': [
        blurred_fit("same") + 0.01 * cp.sum_squares(U) + 0.02 * cp.tv(U),
        U >= 0.3,
    ],
    "sumsq(mask*(U - B)) + 0.1*tv(U)": [cp.sum_squares(cp.multiply(mask, U - B)) + 0.1 * cp.tv(U)],
}


@pytest.mark.parametrize("text", MODELS)
def test_the_optimum_is_reached_and_proven(text):
    objective, *constraints = MODELS[text]
    best, result = optimum(objective, constraints), solve(text, DATA)
    assert result.method == "total_variation"
    assert result.gap <= 1e-6
    U.value = result["U"]
    assert objective.value == pytest.approx(best, rel=1e-6)
    assert not any(np.any(constraint.violation()) for constraint in constraints)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
@pytest.mark.parametrize("gain", [1e-8, 1.0])
@pytest.mark.parametrize("scores", ["gain*U", 'convolve(gain*k, U, mode="same")'])
def test_units_do_not_matter(unit, gain, scores):
    problem = Problem(
        f"sumsq({scores} - B) + lam*tv(U) s.t. 0 <= U <= top", DATA, gain=1, lam=0.05, top=1
    )
    plain = problem.solve()
    scaled = problem.solve(B=gain * unit * B, gain=gain, lam=0.05 * gain**2 * unit, top=unit)
    assert scaled.value == pytest.approx(plain.value * (gain * unit) ** 2, rel=2e-6)
    assert scaled.iterations <= 2 * plain.iterations


def test_a_tight_tolerance_is_met_by_handing_over():
    result = solve("0.5*sumsq(U - B) + 0.1*tv(U)", B=B, tol=1e-11)
    assert result.status == "optimal"
    assert result.gap <= 1e-11


def test_a_flat_picture_stays():
    assert_allclose(solve("sumsq(U - B) + tv(U)", B=np.full((5, 6), 0.7))["U"], 0.7)


def test_the_image_gradient_agrees_with_its_matrix():
    gradient = ImageGradient(SHAPE)
    matrix, u = gradient.columns(np.arange(B.size)), random.uniform(size=gradient.height)
    down, across = np.diff(B, axis=0)[:, :-1], np.diff(B, axis=1)[:-1]
    assert_allclose(gradient.apply(B.ravel()), np.append(down, across))
    assert_allclose(matrix @ B.ravel(), np.append(down, across))
    assert_allclose(gradient.adjoint(u), u @ matrix, atol=1e-14)
    assert_allclose(gradient.squared_adjoint(u), u @ (matrix * matrix))


@pytest.mark.parametrize("mode", ["full", "same", "valid", "wrap"])
@pytest.mark.parametrize("kernel", [k, np.outer([1, 0, -2, 3], [1, 4, 6, 4, 1.0]), np.eye(13)])
def test_compiled_convolutions_give_the_same_products(mode, kernel):
    convolution = Convolution(kernel, SHAPE, mode)
    for window in (convolution.forward, convolution.backward):
        x = random.normal(size=window.before).ravel()
        assert_allclose(CompiledWindow(window).slide(x), window.slide(x), atol=1e-12)
