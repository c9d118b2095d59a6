"""The face of a piecewise linear penalty at a point: the moves along which it stays linear."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.atoms.isotonic import Isotonic
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.ranked import Slope
from proxdsl.atoms.tv import TotalVariation
from proxdsl.calculus import Ball, Boxed, Chain, Function, InSlab, Pieces, Shifted, Weighted

NEAR = 1e-12  # a constraint is active within this, relatively


class Face(NamedTuple):
    """The entries `index` may move, in clusters that begin at `starts` within it.

    A cluster moves as one, each entry by its sign. The move must be orthogonal to `normals`.
    """

    index: Array
    starts: Array
    signs: Array = 1.0
    normals: tuple[Array, ...] = ()

    def sizes(self) -> Array:
        return np.append(self.starts[1:], len(self.index)) - self.starts

    def gathered(self, v: Array) -> Array:
        """The slope of v·x along each cluster."""
        return np.add.reduceat(self.signs * v[self.index], self.starts)

    def only(self, movable: Array) -> Face:
        """Without the clusters that hold an entry which is not movable."""
        sizes, kept = self.sizes(), np.logical_and.reduceat(movable[self.index], self.starts)
        entries, sizes = np.repeat(kept, sizes), sizes[kept]
        signs = filled(self.signs, len(entries))[entries]
        return Face(self.index[entries], sizes.cumsum() - sizes, signs, self.normals)


def has_faces(f: Function) -> bool:
    if isinstance(f, Pieces):
        return all(map(has_faces, f.functions))
    if isinstance(f, Chain):
        parts = (f.first, f.second)
        return any(part.separable for part in parts) and all(map(has_faces, parts))
    if isinstance(f, Ball):
        return f.inner.separable and has_faces(f.inner)
    if isinstance(f, Boxed | Shifted | InSlab):
        return has_faces(f.inner)
    if isinstance(f, Weighted):
        return isinstance(f.atom, Kink | Slope | TotalVariation | Isotonic)
    return type(f) is Function


def face_at(f: Function, x: Array, subgradient: Array) -> Face:
    if f.separable:
        index = movable(f, x).nonzero()[0]
        return Face(index, np.arange(len(index)))
    if isinstance(f, Pieces):
        return side_by_side(f, x, subgradient)
    if isinstance(f, Chain):
        single, coupled = (f.first, f.second) if f.first.separable else (f.second, f.first)
        return face_at(coupled, x, subgradient).only(movable(single, x))
    if isinstance(f, Shifted):
        return face_at(f.inner, x - f.centre, subgradient)
    if isinstance(f, Ball):
        if f.inner.value(x) < (1 - NEAR) * f.bound:
            return face_at(Function(), x, subgradient)
        return face_at(f.inner, x, subgradient)._replace(normals=(subgradient,))
    if isinstance(f, InSlab):
        face, level = face_at(f.inner, x, subgradient), f.normal @ x
        slack = min(level - f.low, f.high - level) > NEAR * (np.abs(f.normal) @ np.abs(x))
        return face if slack else face._replace(normals=(*face.normals, f.normal))
    if isinstance(f, Weighted) and isinstance(f.atom, Slope):
        index = x.nonzero()[0]
        index = index[np.abs(x[index]).argsort(kind="stable")]
        return Face(index, runs(np.abs(x[index])), np.sign(x[index]))
    return Face(np.arange(len(x)), runs(x))  # equal neighbours stay equal


def runs(values: Array) -> Array:
    """Where each run of equal values begins."""
    begins = np.ones(len(values), bool)
    begins[1:] = values[1:] != values[:-1]
    return begins.nonzero()[0]


def movable(f: Function, x: Array) -> Array:
    """For a separable function, the entries that are at no kink and no bound."""
    if isinstance(f, Pieces):
        return f.assemble(lambda piece, at: movable(piece, x[at])) > 0
    if isinstance(f, Boxed):
        return (f.lower < x) & (x < f.upper) & movable(f.inner, x)
    if isinstance(f, Shifted):
        return movable(f.inner, x - f.centre)
    if isinstance(f, Weighted) and isinstance(f.atom, Kink):
        return (x != 0) | (f.weight * (f.atom.right - f.atom.left) == 0)
    return np.ones(len(x), bool)


def side_by_side(f: Pieces, x: Array, subgradient: Array) -> Face:
    indices, starts, signs, normals, count = [], [], [], [], 0
    for piece, at in f.pieces:
        face = face_at(piece, x[at], subgradient[at])
        indices.append(np.arange(f.size)[at][face.index])
        starts.append(count + face.starts)
        signs.append(filled(face.signs, len(face.index)))
        count += len(face.index)
        for normal in face.normals:
            normals.append(np.zeros(f.size))
            normals[-1][at] = normal
    return Face(
        np.concatenate(indices), np.concatenate(starts), np.concatenate(signs), tuple(normals)
    )
