"""Why the iterates don't converge. Two programs that always have an optimum give the proof.

The first breaks the constraints as little as it can, and its dual point weighs them into a
contradiction. The second looks at the model from afar, and finds its steepest way down.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.calculus import Objective, Weighted
from proxdsl.calculus.sums import pieces_of
from proxdsl.certify import State, is_ray, prove_infeasible
from proxdsl.certify.composed import is_swamped
from proxdsl.certify.point import Point
from proxdsl.expression import Atom
from proxdsl.methods.interior.lowering import Lowering
from proxdsl.methods.interior.newton import Newton
from proxdsl.methods.interior.program import Hinge, Program
from proxdsl.methods.interior.search import Answer, answers

MARGIN = 1e-6  # how far inside a barrier's domain a point should be, in natural units


def diagnose(main: Lowering, units: Array, tol: float) -> Iterator[State | None]:
    """None for each iteration, and at last a state if the model is infeasible or unbounded."""
    objective, elastic = main.objective, Elastic(main, units)
    for answer in solve(elastic.program):
        if answer is None:
            yield None
            continue
        x = elastic.point(answer.x)
        point = Point(objective, x)
        if np.isfinite(point.value) and point.feasible(tol / 100):
            yield from find_ray(main, units, x)
            return
        if answer.is_exact and point.feasible(tol / 100) and not answer.force.any():
            return
        force = np.where(
            np.abs(answer.force * answer.units) > 1e-7 * answer.price, answer.force, 0.0
        )
        for own in (answer.force, force):
            u, duals = elastic.duals(own)
            if state := prove_infeasible(objective, x, duals, u):
                yield state
                return


def find_ray(main: Lowering, units: Array, x: Array) -> Iterator[State | None]:
    """None for each iteration, and at last a state if the objective has no least value."""
    if not can_fall(main.objective):
        return
    program = Lowering(main.objective, Receding).program
    reach = units[: main.size]
    entries = np.arange(main.size)
    program.hinges += [
        Hinge(entries, -np.inf, 0.0, -reach, 0.0),
        Hinge(entries, 0.0, np.inf, reach, 0.0),
    ]
    tries = 0
    for answer in solve(program):
        if answer is None:
            yield None
            continue
        way = answer.x[: main.size]
        if is_ray(main.objective, x, np.where(np.abs(way) > 1e-11 * reach, way, 0.0)):
            yield State(x, "unbounded")
            return
        if answer.is_exact or (tries := tries + 1) > 8:
            return


class Runaway:
    """Watches the iterates for a ray: along one that only a curve rewards, they keep doubling."""

    def __init__(self, objective: Objective, tol: float) -> None:
        self.objective, self.tol = objective, tol
        self.feasible: Array = None
        self.earlier: Array = None

    def is_proven(self, x: Array) -> bool:
        earlier, self.earlier = self.earlier, x
        if self.feasible is None:
            point = Point(self.objective, x)
            is_sound = np.isfinite(point.value) and point.feasible(self.tol / 100)
            self.feasible = x if is_sound and not is_swamped(self.objective, x) else None
            return False
        return is_ray(self.objective, self.feasible, x - earlier)


def can_fall(objective: Objective) -> bool:
    functions = [objective.loss, *(link.function for link in objective.links)]
    atoms = [getattr(function, "atom", function) for function in functions]
    return objective.linear is not None or any(atom.asymptotic for atom in atoms)


def solve(program: Program) -> Iterator[Answer | None]:
    return answers(Newton(program, np.inf))


class Elastic(Lowering):
    """No objective, but a price of 1 for each natural unit by which a constraint is broken."""

    def __init__(self, main: Lowering, units: Array) -> None:
        self.main, self.units = main, units
        super().__init__(main.objective)
        for piece, at in pieces_of(self.objective.loss):
            if (
                isinstance(piece, Weighted)
                and piece.separable
                and piece.atom.interior() is not None
            ):
                own = units[main.scores[at]]
                least = np.where(piece.weight > 0, MARGIN * own, -np.inf)
                self.program.bounds(self.scores[at], least, np.inf, 1 / own)

    def add_cost(self, variables: Array, cost: Array) -> None:
        pass

    def add_term(self, term: Weighted, nodes: Array, centre: Array = 0.0) -> None:
        pass

    def add_bounds(self, rows: Array, lower: Array, upper: Array) -> None:
        own = self.units[self.main.bounded[len(self.bounded)]]
        self.bounded.append(rows)
        self.program.bounds(rows, lower, upper, 1 / own)


class Receding(Program):
    """Each function as it looks from infinitely far: its constants are gone, its curves kinks."""

    def rows(self, count: int, offset: Array = None) -> Array:
        return super().rows(count)

    def some_hinges(self, hinge: Hinge, wanted: Array) -> None:
        super().some_hinges(hinge._replace(centre=0.0, softness=0.0), wanted)

    def is_nothing(self, radius: Array) -> bool:
        return True

    def smooth(self, atom: Atom, inputs: Array, weight: Array) -> None:
        if not atom.elementwise:  # its slopes aren't known, so only ways that leave it alone count
            self.hinge(inputs, -np.inf, np.inf)
            return
        left, right = (
            np.where(weight > 0, weight * end, 0.0) for end in end_slopes(atom, len(inputs))
        )
        self.hinge(inputs, left, right)

    def curve(self, atom: Atom, inputs: Array, scales: Array = None) -> Array:
        if scales is not None:  # a perspective looks the same from anywhere
            return super().curve(atom, inputs, scales)
        heights = self.variables(len(inputs))
        for slopes in end_slopes(atom, len(inputs)):
            is_wall = np.isinf(slopes)
            rows = self.multiples(inputs, np.where(is_wall, np.sign(slopes), slopes))
            self.at_most_zero(self.add(rows, heights, is_wall - 1.0))
        return self.multiples(heights)


def end_slopes(atom: Atom, size: int) -> list[Array]:
    """The limits of the slope to the left and to the right."""
    slopes = []
    for side in (-1.0, 1.0):
        near, far = (atom.gradient(np, filled(side * reach, size)) for reach in (1e100, 1e200))
        slope = np.where(np.abs(far) < np.abs(near), 0.0, np.where(far == near, far, side * np.inf))
        slopes.append(filled(-np.inf, size) if side < 0 and atom.interior() is not None else slope)
    return slopes
