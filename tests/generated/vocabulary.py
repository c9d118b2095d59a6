"""The language in pieces, each as text and as the same thing written by hand in CVXPY.

A key lists equal spellings, between semicolons. `{z}` is the argument, and any other name in braces
is a constant that `CONSTANTS` draws to fit it. CVXPY's side gets those as attributes of `k`.
"""

import cvxpy as cp
import numpy as np
from scipy import fft, ndimage, signal

import proxdsl

times = cp.multiply


def flat(z):
    return cp.vec(z, order="C")


def through(function, z):
    """A linear function of NumPy's or SciPy's, by its images of the unit vectors."""
    images = np.array([function(unit) for unit in np.eye(z.size).reshape(-1, *z.shape)])
    return cp.reshape(images.reshape(z.size, -1).T @ flat(z), images.shape[1:], order="C")


def groups(z, members):
    return sum(len(index) ** 0.5 * cp.norm2(z[index]) for index in members)


def by_label(labels):
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def gram(random, size):
    """Often singular."""
    rows = random.normal(size=(random.integers(1, 2 * size + 1), size))
    return rows.T @ rows / len(rows)


def root(gram):
    values, vectors = np.linalg.eigh(gram)
    return (vectors * np.sqrt(values * (values > 1e-14 * values.max()))).T


# One for each entry, so they are permuted and repeated with the rows.
ROW_CONSTANTS = {
    "signs": lambda random, z: random.choice([-1.0, 1.0], z.shape),
    "counts": lambda random, z: 1.0 * random.poisson(1.5, z.shape),
    "sizes": lambda random, z: random.uniform(0.2, 3, z.shape),
    "noise": lambda random, z: random.normal(size=z.shape),
}
CONSTANTS = ROW_CONSTANTS | {
    "tau": lambda random, z: random.uniform(0.05, 0.95),
    "mask": lambda random, z: 1.0 * (random.random(z.shape) < 0.6),
    "picks": lambda random, z: random.integers(z.size, size=z.size),
    "labels": lambda random, z: random.integers(3, size=z.size),
    "overlaps": lambda random, z: [
        random.permutation(z.size)[: random.integers(1, z.size + 1)].tolist() for _ in range(3)
    ],
    "falling": lambda random, z: np.sort(random.integers(1, 5, z.size))[::-1] / 2,
    "gram": lambda random, z: gram(random, z.size),
    "kernel": lambda random, z: random.uniform(size=[min(3, size) for size in z.shape]),
    "left": lambda random, z: random.normal(size=(random.integers(2, 6), z.shape[0])),
    "right": lambda random, z: random.normal(size=z.shape[1]),
    "classes": lambda random, z: random.permutation(np.arange(z.shape[0]) % z.shape[1]),
    "own_smooth": lambda random, z: proxdsl.Smooth(
        lambda v: np.sum(np.hypot(v, 1)), lambda v: v / np.hypot(v, 1)
    ),
    "own_prox": lambda random, z: proxdsl.Proximable(
        lambda v: np.abs(v).sum(), lambda v, step: v - np.clip(v, -step, step)
    ),
}

# Linear maps. A key's place says what it takes; what it gives may be a vector or a matrix.
MAPS_OF_VECTORS = {
    "diff({z}); ({z}[1:] - {z}[:-1])": lambda z, k: cp.diff(z),
    "diff({z}, 2); diff(diff({z}))": lambda z, k: cp.diff(z, 2),
    "cumsum({z})": lambda z, k: cp.cumsum(z),
    "{z}[1:-1]": lambda z, k: z[1:-1],
    "{z}[::-2]": lambda z, k: z[::-2],
    "{z}[{picks}]": lambda z, k: z[k.picks],
    "({sizes}*{z}); ({z}/(1/{sizes})); (diag({sizes})@{z})": lambda z, k: times(k.sizes, z),
    "({mask}*{z})": lambda z, k: times(k.mask, z),
    "(std({sizes})*{z} + {z}/len({sizes}))": lambda z, k: (k.sizes.std() + 1 / z.size) * z,
    "({z} - mean({z})); (eye(len({sizes}))@{z} - mean({z})*ones(len({sizes})))": lambda z, k: (
        z - cp.mean(z)
    ),
    "dct({z})": lambda z, k: through(lambda v: fft.dct(v, norm="ortho"), z),
    "idct({z})": lambda z, k: through(lambda v: fft.idct(v, norm="ortho"), z),
    "convolve({kernel}, {z}); conv({kernel}, {z})": lambda z, k: cp.convolve(k.kernel, z),
    "convolve({kernel}, {z}, mode='wrap')": lambda z, k: through(
        lambda v: ndimage.convolve(v, k.kernel, mode="wrap"), z
    ),
    "hstack({z}, -2*{z}[:1])": lambda z, k: cp.hstack([z, -2 * z[:1]]),
    "vstack({z}[1:], {z}[:-1])": lambda z, k: cp.vstack([z[1:], z[:-1]]),
    "diag({z}[:3])": lambda z, k: cp.diag(z[:3]),
    "reshape({z}[[0, 1, 2, -1]], [2, 2], order='F')": lambda z, k: cp.reshape(
        z[[0, 1, 2, -1]], (2, 2), order="F"
    ),
}
MAPS_OF_MATRICES = {
    "{z}'; {z}.T": lambda z, k: z.T,
    "({mask}*{z})": lambda z, k: times(k.mask, z),
    "({left}@{z}); ({z}'@{left}')'": lambda z, k: k.left @ z,
    "({z}@{right})": lambda z, k: z @ k.right,
    "vec({z}, order='F'); vec({z}', order='C')": lambda z, k: cp.vec(z, order="F"),
    "sum({z}, axis=0)": lambda z, k: cp.sum(z, axis=0),
    "mean({z}, axis=1)": lambda z, k: cp.sum(z, axis=1) / z.shape[1],
    "{z}[:, -1]": lambda z, k: z[:, -1],
    "diag({z}[:2, :2])": lambda z, k: cp.diag(z[:2, :2]),
    "({z}[0] - trace({z}[:2, :2]))": lambda z, k: z[0] - cp.trace(z[:2, :2]),
    "vec(diff({z}, axis=0), order='C')": lambda z, k: flat(cp.diff(z, axis=0)),
    "cumsum({z}, axis=1)": lambda z, k: cp.cumsum(z, axis=1),
    "dct({z})": lambda z, k: through(lambda v: fft.dctn(v, norm="ortho"), z),
    "convolve({kernel}, {z}, mode='same')": lambda z, k: through(
        lambda v: signal.convolve(v, k.kernel, "same"), z
    ),
}

# Convex functions of each entry.
KINKS = {
    "abs({z}); maximum({z}, -{z})": lambda z, k: cp.abs(z),
    "pos({z}); maximum({z}, 0); neg(-{z})": lambda z, k: cp.pos(z),
    "neg({z}); -minimum({z}, 0)": lambda z, k: cp.neg(z),
    "pinball({z}, {tau})": lambda z, k: cp.maximum(k.tau * z, (k.tau - 1) * z),
    "hinge_loss({z}, {signs}); pos(1 - {signs}*{z})": lambda z, k: cp.pos(1 - times(k.signs, z)),
    "maximum({z}, 2*{z} - 1, {noise})": lambda z, k: cp.maximum(z, 2 * z - 1, k.noise),
}
SMOOTH = {
    "{z}^2; square({z}); {z}**2; abs({z})^2": lambda z, k: cp.square(z),
    "huber({z}, {tau})": lambda z, k: cp.huber(z, k.tau),
    "squared_pos({z}); pos({z})^2": lambda z, k: cp.square(cp.pos(z)),
    "power({z}, 4); {z}^4": lambda z, k: cp.power(z, 4),
    "abs({z})^1.5": lambda z, k: cp.power(cp.abs(z), 1.5),
    "pos({z})^3": lambda z, k: cp.power(cp.pos(z), 3),
}
FADING = {  # each has a way along which it falls for ever, ever more slowly
    "exp({z}/4)": lambda z, k: cp.exp(z / 4),
    "2^({z}/4)": lambda z, k: cp.exp(np.log(2) / 4 * z),
    "logistic({z}); log(1 + exp({z}))": lambda z, k: cp.logistic(z),
    "logistic_loss({z}, {signs}); logistic(-{signs}*{z})": lambda z, k: cp.logistic(
        -times(k.signs, z)
    ),
    "poisson_loss({z}/4, {counts}); (exp({z}/4) - {counts}*{z}/4)": lambda z, k: (
        cp.exp(z / 4) - times(k.counts, z) / 4
    ),
}
BARRIERS = {  # for positive arguments
    "-log({z})": lambda z, k: -cp.log(z),
    "-entr({z})": lambda z, k: -cp.entr(z),
    "inv_pos({z})": lambda z, k: cp.inv_pos(z),
    "-sqrt({z}); -{z}^0.5": lambda z, k: -cp.sqrt(z),
    "-{z}^0.25": lambda z, k: -cp.power(z, 0.25),
    "kl_div({z}, {sizes})": lambda z, k: cp.kl_div(z, k.sizes),
    "kl_div({sizes}, {z})": lambda z, k: cp.kl_div(k.sizes, z),
}
ENTRYWISE = KINKS | SMOOTH | FADING | BARRIERS

# Convex functions of a whole vector or matrix.
COMMON = {
    "sumsq({z}); ||{z}||^2; {z}'@{z}; sum_squares({z}); norm2({z})^2": lambda z, k: cp.sum_squares(
        z
    ),
    "norm1({z}); ||{z}||_1; norm({z}, 1); sum(abs({z}))": lambda z, k: cp.norm1(z),
    "norm2({z}); ‖{z}‖; sqrt(sumsq({z})); pnorm({z}, 2)": lambda z, k: cp.norm2(z),
}
OF_VECTORS = COMMON | {
    "norm_inf({z}); ||{z}||_inf; max(abs({z}))": lambda z, k: cp.norm_inf(z),
    "norm({z}, 3); ||{z}||_3": lambda z, k: cp.pnorm(z, 3),
    "norm({z}, 1.5)": lambda z, k: cp.pnorm(z, 1.5),
    "group_norm({z}, {labels})": lambda z, k: groups(z, by_label(k.labels)),
    "group_norm({z}, {overlaps})": lambda z, k: groups(z, k.overlaps),
    "tv({z}); norm1(diff({z}))": lambda z, k: cp.tv(z),
    "slope({z}, {falling})": lambda z, k: cp.dotsort(cp.abs(z), k.falling),
    "quad_form({z}, {gram}); {z}'@{gram}@{z}": lambda z, k: cp.sum_squares(root(k.gram) @ z),
    "log_sum_exp({z}); log(sum(exp({z})))": lambda z, k: cp.log_sum_exp(z),
    "max({z}); -min(-{z})": lambda z, k: cp.max(z),
    "sum_largest({z}, 2); -sum_smallest(-{z}, 2)": lambda z, k: cp.sum_largest(z, 2),
    "sum_largest(abs({z}), 2)": lambda z, k: cp.sum_largest(cp.abs(z), 2),
    "norm2(pos({z}))": lambda z, k: cp.norm2(cp.pos(z)),
    "norm1({z})^2": lambda z, k: cp.square(cp.norm1(z)),
    "max({z}^2)": lambda z, k: cp.max(cp.square(z)),
    "{noise}@{z}; sum({noise}*{z})": lambda z, k: k.noise @ z,
}
OF_POSITIVE_VECTORS = {
    "kl_div({z}[0], {z}[1])": lambda z, k: cp.kl_div(z[0], z[1]),
    "-log(min({z}))": lambda z, k: -cp.log(cp.min(z)),
}
OF_USERS = {  # only as terms of the objective
    "{own_smooth}({z})": lambda z, k: cp.sum(cp.norm(cp.vstack([z, np.ones(z.size)]), 2, axis=0)),
    "{own_prox}({z})": lambda z, k: cp.norm1(z),
}
OF_MATRICES = {
    "sumsq({z}); norm_fro({z})^2": lambda z, k: cp.sum_squares(z),
    "norm1({z}); sum(abs({z}))": lambda z, k: cp.sum(cp.abs(z)),
    "norm_fro({z}); norm({z}, 'fro')": lambda z, k: cp.norm(z, "fro"),
    "nuclear({z}); normNuc({z}); norm({z}, 'nuc')": lambda z, k: cp.normNuc(z),
    "sigma_max({z})": lambda z, k: cp.sigma_max(z),
    "tv({z})": lambda z, k: cp.tv(z),
    "mixed_norm({z}, 2, 1); sum(norm2({z}, axis=1))": lambda z, k: cp.mixed_norm(z, 2, 1),
    "max(norm1({z}, axis=0))": lambda z, k: cp.max(cp.sum(cp.abs(z), axis=0)),
    "sum(norm_inf({z}, axis=0))": lambda z, k: cp.sum(cp.max(cp.abs(z), axis=0)),
    "sum(log_sum_exp({z}, axis=0))": lambda z, k: cp.sum(cp.log_sum_exp(z, axis=0)),
}
OF_TALL_MATRICES = {
    "sum(softmax_loss({z}, {classes}))": lambda z, k: cp.sum(
        cp.log_sum_exp(z, axis=1) - z[np.arange(z.shape[0]), k.classes]
    ),
}
LOG_DET = {"-log_det({z})": lambda z, k: -cp.log_det(z)}

# Convex functions that never fall, so their argument may be any convex number.
RISING = {
    "pos({z} - 1); maximum({z} - 1, 0)": lambda z, k: cp.pos(z - 1),
    "pos({z})^2/9": lambda z, k: cp.square(cp.pos(z)) / 9,
    "huber(pos({z}))": lambda z, k: cp.huber(cp.pos(z)),
    "maximum({z}, 2*{z} - 3)": lambda z, k: cp.maximum(z, 2 * z - 3),
    "logistic({z}/9)": lambda z, k: cp.logistic(z / 9),
}
