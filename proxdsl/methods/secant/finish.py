"""Newton steps on the penalty's face. On the right face they end in the exact answer."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, dense, filled, is_array, is_sparse
from proxdsl.calculus import Objective
from proxdsl.certify import State, certify
from proxdsl.methods.secant.faces import Face, face_at

CALL = 3e5  # what the Python around a step costs, in entries of a matrix product
LARGEST_BLOCK = 2**25
MOST_ROUNDS = 8


class Finisher:
    """Tries for the exact answer as the steps calm down, at about the cost of those steps."""

    def __init__(self, objective: Objective, steps: Array, tol: float) -> None:
        self.objective, self.steps, self.tol = objective, steps, tol
        self.step_cost = CALL + 2 * objective.operator.height * objective.operator.width
        self.previous, self.calm, self.waited, self.count = 0.0, 5e-4, 0, 0

    def consider(self, x: Array, final: bool) -> State | None:
        """The proven optimum, if an attempt from x is due and finds it."""
        move, self.previous = x - self.previous, x
        unrest = self.squared_length(move) / self.squared_length(x)
        self.waited, self.count = self.waited + 1, self.count + 1
        due = unrest < self.calm or self.waited > 20 + self.count // 4
        if not (final or (due and self.waited >= 3)):
            return None
        allowed = (4 if final else 2) * max(self.waited, 10) * self.step_cost
        self.calm, self.waited = min(self.calm, 3 * unrest) / 30, 0
        return self.attempt(x, allowed)

    def squared_length(self, move: Array) -> float:
        return move @ (move / self.steps)

    def attempt(self, x: Array, allowed: float) -> State | None:
        objective, height, before = self.objective, self.objective.operator.height, np.inf
        for rounds in range(MOST_ROUNDS):
            # The prox says which entries leave or join the face, and gives a subgradient there.
            v = x - self.steps * objective.gradient(objective.loss.gradient(objective.scores(x)))
            new = objective.penalty.prox(v, self.steps)
            moved = self.squared_length(new - x)
            if moved <= 1e-22 * self.squared_length(new):
                state = certify(objective, new, self.tol, effort=5)
                return state if state.status == "optimal" else None
            if not moved < before:
                break
            subgradient = (v - new) / self.steps
            face = face_at(objective.penalty, new, subgradient)
            count, entries = len(face.starts), height * len(face.index)
            allowed -= 3 * CALL + 4 * entries + (height + count) * count**2 / 8
            singular = not 0 < count <= height + len(face.normals)
            if singular or allowed < 0 or entries > LARGEST_BLOCK:
                break
            try:
                x = newton_step(objective, face, new, subgradient)
            except np.linalg.LinAlgError:
                break
            before = moved if rounds else np.inf  # the first x was no Newton point
        return None


def newton_step(objective: Objective, face: Face, x: Array, subgradient: Array) -> Array:
    """The least point of g's quadratic model plus h, if h were linear beyond the face too."""
    scores, count = objective.scores(x), len(face.starts)
    block, curvatures = cluster_columns(objective, face), objective.loss.curvature(scores)
    tilt = subgradient if objective.linear is None else subgradient + objective.linear
    slopes = objective.loss.gradient(scores) @ block + face.gathered(tilt)
    if is_array(curvatures):
        block, curvatures = block * np.sqrt(curvatures)[:, None], 1.0
    system = np.zeros((count + len(face.normals),) * 2)
    system[:count, :count] = curvatures * dense(block.T @ block)
    for row, normal in enumerate(face.normals, start=count):
        system[row, :count] = system[:count, row] = face.gathered(normal)
    move = np.linalg.solve(system, np.append(slopes, np.zeros(len(face.normals))))[:count]
    x = x.copy()
    x[face.index] -= face.signs * move.repeat(face.sizes())
    return x


def cluster_columns(objective: Objective, face: Face) -> Array:
    """The change in the scores as each cluster moves."""
    block = objective.operator.columns(face.index)
    if not is_sparse(block):
        block = block * face.signs if is_array(face.signs) else block
        alone = len(face.starts) == len(face.index)
        return block if alone else np.add.reduceat(block, face.starts, axis=1)
    from scipy import sparse

    size = len(face.index)
    members = filled(face.signs, size), np.arange(size), np.append(face.starts, size)
    return sparse.csc_array(block @ sparse.csc_array(members, shape=(size, len(face.starts))))
