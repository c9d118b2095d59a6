"""The prox of an image's nonsmooth terms, approached by compiled steps."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np

from proxdsl.arrays import Array, filled, ratio
from proxdsl.calculus import Link
from proxdsl.compiler import Kernel
from proxdsl.kernels.denoise import Picture, Rows, denoise_steps
from proxdsl.methods.total_variation.structure import Image
from proxdsl.operators import Stacked
from proxdsl.operators.entries import as_matrix, patches
from proxdsl.operators.image_gradient import ImageGradient

KERNEL = Kernel(denoise_steps, allowance=30_000)


class Denoiser:
    """Minimises curvature · ‖x - centre‖² / 2 plus the links, in the box.

    The kernel takes the curvature as 1, so its dual points are the links' over the curvature.
    """

    def __init__(self, image: Image, curvature: float, duals: dict[Link, Array]) -> None:
        self.image, self.curvature, self.step = image, curvature, 1.0
        height, width = image.shape
        self.padded = np.zeros((2, height + 1, width + 1))
        edges = [0, *accumulate(link.operator.height for link in image.kinks)]
        self.places = dict(zip(image.kinks, map(slice, edges, edges[1:]), strict=False))
        self.rows, loads = kink_rows(image.kinks, curvature)
        if image.variation:
            gradient = ImageGradient(image.shape)
            loads = loads + 2 * gradient.squared_adjoint(np.ones(gradient.height))
        (centre, x, ahead), (down, across) = np.zeros((3, height, width)), self.padded
        limits = image.weight / curvature, image.lower, image.upper, float(np.max(loads)) or 1.0
        self.picture, self.x = Picture(centre, x, ahead, down, across, *limits), x.reshape(-1)
        for link, y in duals.items():
            own, unit = self.view(link)
            own[...] = y.reshape(own.shape) / unit

    def begin(self, centre: Array, x: Array, step: float) -> None:
        """Start from x and the present dual points."""
        own, self.x[:], self.step = self.picture.centre.reshape(-1), x, step
        own[:] = centre
        for link, at in self.places.items():
            own -= link.operator.adjoint(self.rows.duals[at])

    def run(self, count: int) -> None:
        steps = KERNEL.for_work(count * (len(self.x) + len(self.rows.values)))
        self.step = steps(self.picture, self.rows, self.step, count)

    def view(self, link: Link) -> tuple[Array, float]:
        """Where the kernel keeps a link's dual point, and in what unit."""
        if link is self.image.variation:
            return self.padded[:, 1:-1, 1:-1], self.curvature / self.image.scale
        return self.rows.duals[self.places[link]], self.curvature

    def dual_of(self, link: Link) -> Array:
        own, unit = self.view(link)
        return (unit * own).ravel()


def kink_rows(links: list[Any], curvature: float) -> tuple[Rows, Array]:
    """The links' rows, and the weight that their steps put on each pixel, by Gershgorin's bound."""
    if not links:
        none = np.zeros(0)
        return Rows(np.zeros(1, np.uint64), none.astype(np.uint64), *[none] * 6), 0.0
    from scipy import sparse

    stacked = Stacked([link.operator for link in links])
    matrix = sparse.csr_array(as_matrix(patches(stacked), stacked.height, stacked.width))
    sizes = abs(matrix)
    sums = sizes @ np.ones(matrix.shape[1])
    steps = ratio(2.0, (sizes * sizes) @ np.ones(matrix.shape[1]))

    def joined(values: list[Array]) -> Array:
        pairs = zip(values, links, strict=True)
        return np.concatenate([filled(value, link.operator.height) for value, link in pairs])

    weights = joined([link.function.weight for link in links]) / curvature
    left = weights * joined([link.function.atom.left for link in links])
    right = weights * joined([link.function.atom.right for link in links])
    offsets = 1.0 * joined([link.offset for link in links])
    duals = np.where(sums > 0, 0.0, np.where(offsets > 0, right, left))
    pattern = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint64)
    return Rows(*pattern, matrix.data, offsets, left, right, steps, duals), (steps * sums) @ sizes
