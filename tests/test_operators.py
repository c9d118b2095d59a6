"""Laws that every operator obeys, and models that reach their data through operators."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft, ndimage, signal, sparse
from scipy.sparse.linalg import LinearOperator
from test_penalties import METHODS, agree

import proxdsl
from proxdsl import ModelError
from proxdsl import operators as ops
from proxdsl.arrays import dense
from proxdsl.operators.whitening import Whitening

RANDOM = np.random.default_rng(0)
M = RANDOM.normal(size=(5, 6))
CONVOLUTIONS = [
    (RANDOM.normal(size=taps), shape, mode)
    for taps, shape in [
        ((1,), (7,)),
        ((4,), (9,)),
        ((5,), (9,)),
        ((9,), (4,)),
        ((130,), (140,)),
        ((141,), (20,)),
        ((3, 2), (5, 6)),
        ((5, 5), (6, 7)),
        ((4, 6), (7, 3)),
    ]
    for mode in ("full", "same", "valid", "wrap")
    if mode in ("full", "same") or np.less_equal(taps, shape).all()
]
OPERATORS = [
    ops.Identity(4),
    ops.Diagonal(6, M[0]),
    ops.Select(np.array([3, 0, 3]), 5),
    ops.Stretch((3, 4), (0,)),
    ops.Adjoint(ops.Stretch((3, 4), (1,))),
    ops.Matrix(M),
    ops.Matrix(M, 2),
    ops.Matrix(sparse.csr_array(M * (M > 0))),
    Whitening(M, np.array([0, 1, 0, 1, 2, 2])),
    ops.Difference((5, 3), 2, 0),
    ops.RunningSum((3, 4), 1),
    ops.Composed([ops.Diagonal(5, M[:, 0]), ops.Matrix(M)]),
    ops.Added([ops.Select(np.arange(1, 5), 5), ops.Select(np.arange(4), 5)]),
    ops.Joined([ops.Matrix(M), ops.Identity(5)], [0, 7], 12),
    ops.Stacked([ops.Matrix(M), ops.Difference((6,), 1, 0)]),
    *(ops.Cosine(shape, back) for shape in [(1,), (8,), (3, 4)] for back in (False, True)),
    *(ops.Convolution(*arguments) for arguments in CONVOLUTIONS),
]


def matrix_of(function, width):
    return np.transpose([function(unit) for unit in np.eye(width)])


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: type(operator).__name__)
def test_laws(operator):
    random, matrix = np.random.default_rng(1), matrix_of(operator.apply, operator.width)
    assert matrix.shape == (operator.height, operator.width)
    assert_allclose(matrix_of(operator.adjoint, operator.height), matrix.T, atol=1e-13)
    index = random.permutation(operator.width)[:3]
    assert_allclose(dense(operator.columns(index)), matrix[:, index], atol=1e-13)
    weights = random.random(operator.height)
    assert_allclose(operator.squared_adjoint(weights), weights @ matrix**2, atol=1e-12)
    assert (operator.sign() * matrix >= -1e-13).all()
    if inverse := operator.inverse():
        assert_allclose(matrix_of(inverse.apply, inverse.width), np.linalg.inv(matrix), atol=1e-13)


@pytest.mark.parametrize(("kernel", "shape", "mode"), CONVOLUTIONS)
def test_convolution_is_scipys(kernel, shape, mode):
    x = np.random.default_rng(2).normal(size=shape)
    if mode == "wrap":
        origins = [taps % 2 - 1 for taps in kernel.shape]
        expected = ndimage.convolve(x, kernel, mode="wrap", origin=origins)
    else:
        expected = signal.convolve(x, kernel, mode)
    result = proxdsl.solve("sumsq(z - convolve(k, x, mode=mode))", k=kernel, x=x, mode=mode)
    assert_allclose(result["z"], expected, atol=1e-12)


@METHODS
@pytest.mark.parametrize(
    ("shape", "taps", "mode"),
    [((40,), (7,), "full"), ((150,), (131,), "same"), ((7, 8), (3, 3), "wrap")],
)
def test_deconvolution(shape, taps, mode, method):
    random = np.random.default_rng(3)
    kernel, x = random.normal(size=taps), cp.Variable(shape, name="x")
    operator = ops.Convolution(kernel, shape, mode)
    K = matrix_of(operator.apply, operator.width)
    y = K @ (random.random(K.shape[1]) < 0.1) + 0.05 * random.normal(size=len(K))
    objective = cp.sum_squares(K @ cp.vec(x, "C") - y) / 2 + 2 * cp.sum(cp.abs(x))
    text = f'0.5*sumsq(convolve(k, x, mode="{mode}") - y) + 2*norm1(x)'
    result = agree(text, objective, method=method, k=kernel, y=y.reshape(operator.result_shape))
    assert np.mean(result["x"] == 0) > 0.5


@METHODS
@pytest.mark.parametrize("rows", [12, 40])
@pytest.mark.parametrize(
    ("text", "penalty"),
    [
        ("norm1(dct(x))", cp.norm1),
        ("norm1(dct(x)[1:])", lambda z: cp.norm1(z[1:])),
        ("norm1(dct(x)) + norm2(dct(x))", lambda z: cp.norm1(z) + cp.norm2(z)),
    ],
)
def test_sparsity_in_the_cosine_basis(text, penalty, rows, method):
    random, x = np.random.default_rng(4), cp.Variable(20, name="x")
    A, y = random.normal(size=(rows, 20)), random.normal(size=rows)
    objective = cp.sum_squares(A @ x - y) / 2 + 2 * penalty(fft.dct(np.eye(20), norm="ortho").T @ x)
    result = agree(f"0.5*sumsq(A@x - y) + 2*({text})", objective, method=method, A=A, y=y)
    assert np.sum(np.abs(fft.dct(result["x"], norm="ortho")) < 1e-14) >= 3


def test_a_large_image_is_never_made_dense():
    random = np.random.default_rng(5)
    B, mask = random.normal(size=(300, 200)), random.random((300, 200)) < 0.5
    text = "0.5*sumsq(mask*(U - B)) + lam*norm1(dct(U))"
    assert proxdsl.solve(text, B=B, mask=mask, lam=2.0).gap <= 1e-6
    assert not proxdsl.solve(text, B=B, mask=mask, lam=9.0)["U"].any()


@METHODS
@pytest.mark.parametrize("targets", [(), (2,)])
def test_a_users_linear_operator(targets, method):
    random, w = np.random.default_rng(6), cp.Variable((30, *targets), name="w")
    X, y = random.normal(size=(15, 30)), random.normal(size=(15, *targets))
    opaque = LinearOperator(X.shape, matvec=X.__matmul__, rmatvec=X.T.__matmul__, dtype=float)
    objective = cp.sum_squares(X @ w - y) / 2 + cp.sum(cp.abs(w))
    agree("0.5*sumsq(X@w - y) + norm1(w)", objective, method=method, X=opaque, y=y)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ('convolve(k, x, mode="reflect")', "`mode` must be"),
        ('convolve(x, k, mode="same")', "kernel must be a constant"),
        ("convolve(K, x)", "as many axes"),
        ('convolve(k, x[:2], mode="wrap")', "may not exceed"),
        ("convolve(k/0, x)", "finite"),
    ],
)
def test_refusals(term, message):
    with pytest.raises(ModelError, match=message):
        proxdsl.solve(f"sumsq({term}) over x[5]", {"k": np.ones(3), "K": np.ones((2, 2))})
