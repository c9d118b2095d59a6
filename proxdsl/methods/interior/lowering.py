"""An objective as a program, and the way back from the program's forces to dual points."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, clip, is_zero, ratio
from proxdsl.atoms.hinge import SquaredPos
from proxdsl.atoms.huber import Huber
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.square import Square
from proxdsl.atoms.tv import TotalVariation
from proxdsl.calculus import (
    Ball,
    Boxed,
    Function,
    Interval,
    Lift,
    Objective,
    Pieces,
    Ridged,
    Shifted,
    Weighted,
)
from proxdsl.calculus.box import box_of
from proxdsl.calculus.sums import pieces_of
from proxdsl.methods.interior.ceilings import Declined, ceiling, curve_inputs, differences, tops
from proxdsl.methods.interior.program import Hinge, Program
from proxdsl.operators.sizes import scattered

MOST_JOINT = 64  # entries in the argument of an atom whose Hessian is dense


class Lowering:
    """The program's first variables are x."""

    def __init__(self, objective: Objective, kind: type[Program] = Program) -> None:
        self.objective, self.size = objective, objective.operator.width
        self.program = program = kind(self.size)
        if objective.linear is not None:
            self.add_cost(np.arange(self.size), objective.linear)
        self.add_penalty(objective.penalty, np.arange(self.size))
        self.scores = program.image(objective.operator, objective.offset)
        for piece, at in pieces_of(objective.loss):
            if isinstance(piece, Weighted):
                self.add_term(piece, self.scores[at])
        self.images, self.bounded = list[Array](), list[Array]()  # each link's rows
        self.box = box_of(objective.penalty, self.size)
        self.ceilings: dict[int, tuple[Array, Array]] = {}
        for link in objective.links:
            if isinstance(link, Lift):
                self.add_lift(link)
                continue
            self.images.append(rows := program.image(link.operator, link.offset))
            if isinstance(link.function, Weighted):
                self.add_term(link.function, rows)
            else:
                self.add_constraint(link.function, rows)

    def add_cost(self, variables: Array, cost: Array) -> None:
        self.program.costs.append((variables, cost))

    def add_penalty(self, h: Function, entries: Array, centre: Array = 0.0) -> None:
        p = self.program
        if isinstance(h, Pieces):
            for piece, at in h.pieces:
                self.add_penalty(piece, entries[at])
        elif isinstance(h, Ridged):
            self.add_term(Weighted(Square(), h.ridge / 2), entries, h.centre)
            self.add_penalty(h.inner, entries)
        elif isinstance(h, Boxed):
            p.bounds(entries, h.lower, h.upper)
            self.add_penalty(h.inner, entries)
        elif isinstance(h, Shifted) and h.kinked:
            self.add_penalty(h.inner, entries, h.centre)
        elif isinstance(h, Weighted):
            is_direct = isinstance(h.atom, Kink | TotalVariation)
            self.add_term(h, entries if is_direct else p.multiples(entries), centre)
        elif type(h) is not Function:
            raise Declined("h is fused by a rule that it can't read")

    def add_term(self, term: Weighted, nodes: Array, centre: Array = 0.0) -> None:
        """The nodes are rows, or for a hinge or a total variation perhaps variables."""
        p, weight = self.program, term.weight
        atom: Any = term.atom
        if isinstance(atom, Kink):
            p.hinge(nodes, weight * atom.left, weight * atom.right, centre)
        elif isinstance(atom, Square | SquaredPos | Huber):
            most = 2 * weight * atom.threshold if isinstance(atom, Huber) else np.inf
            least = 0.0 if isinstance(atom, SquaredPos) else -most
            p.some_hinges(Hinge(nodes, least, most, centre, ratio(0.5, weight)), weight > 0)
        elif isinstance(atom, TotalVariation):
            jumps = differences(p, nodes if nodes[0] >= 0 else p.copy(nodes))
            p.hinge(jumps, -weight * atom.edges, weight * atom.edges)
        elif is_zero(weight):
            return
        elif hasattr(atom, "hessian_root") and len(nodes) <= MOST_JOINT:
            p.smooth(atom, p.copy(nodes), weight)
        elif not (atom.elementwise and hasattr(atom, "gradient")):
            self.add_cost(tops(p, atom, nodes), weight)
        else:
            p.smooth(atom, curve_inputs(p, atom, nodes), weight)

    def add_constraint(self, function: Any, rows: Array) -> None:
        p = self.program
        if isinstance(function, Interval):
            self.add_bounds(rows, function.lower, function.upper)
            return
        assert isinstance(function, Ball)
        norm: Any = function.inner
        if p.is_nothing(function.bound) and is_zero(norm.flat(scattered(len(rows), 0))):
            self.add_bounds(rows, 0.0, 0.0)  # a ball with no inside
            return
        own = tops(p, norm.atom, rows)
        row = p.rows(1)
        p.add(row.repeat(len(own)), own, norm.weight)
        self.add_bounds(row, -np.inf, function.bound)

    def add_bounds(self, rows: Array, lower: Array, upper: Array) -> None:
        self.bounded.append(rows)
        self.program.bounds(rows, lower, upper)

    def add_lift(self, lift: Lift) -> None:
        p = self.program
        self.images.append(rows := p.image(lift.argument, lift.shift))
        own, blocks = self.ceilings[len(self.images) - 1] = ceiling(p, lift.atom, rows)
        p.add(own, lift.place.start + blocks, -1.0)

    def point(self, values: Array) -> Array:
        """x from the program's variables, within its bounds."""
        return clip(np, values[: self.size], *self.box)

    def duals(self, force: Array) -> tuple[Array, list[Array]]:
        """The dual points of the loss and of the links."""
        duals = [force[rows] for rows in self.images]
        for place, (rows, blocks) in self.ceilings.items():
            duals[place] = np.append(duals[place], -np.bincount(blocks, force[rows]))
        return force[self.scores], duals
