"""What a final state says of the constraints as written: their multipliers, or their conflict."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.atoms.square import Square
from proxdsl.calculus import Lift, Objective, Weighted
from proxdsl.calculus.box import pressure
from proxdsl.calculus.sums import pieces_of
from proxdsl.certify import State
from proxdsl.errors import ModelError, NotConverged
from proxdsl.methods.choice import METHODS
from proxdsl.model import Model
from proxdsl.operators import Identity
from proxdsl.split import Task, composed_plan
from proxdsl.split.multipliers import read_multipliers

MOST_SOLVED_AGAIN = 100_000  # entries of g's matrix


def multipliers(
    task: Task, state: State, model: Callable[[], Model] | None
) -> list[Array] | Callable[[], list[Array]] | None:
    """One for each comparison, or a way to find them when they are asked for."""
    if task.multipliers is None:
        return model and partial(hidden_multipliers, task, state, model)
    return partial(read_state, task, state) if task.multipliers else []


def read_state(task: Task, state: State) -> list[Array]:
    with np.errstate(all="ignore"):
        on_box = pressure(task.objective.penalty, state.x, state.slope)
        return read_multipliers(task.objective, task.multipliers or [], state.duals or [], on_box)


def hidden_multipliers(fused: Task, state: State, bind: Callable[[], Model]) -> list[Array]:
    """A prox doesn't tell its multipliers, so they come from the composed plan of the model."""
    with np.errstate(all="ignore"):
        model = bind()
        given = {slot.name: slot.unpack(state.x).ravel() for slot in fused.slots}
        value = model.value({v: v.pack(given[v.name]) for v in model.variables})
        size = abs(value) + abs(fused.constant) + state.floor
        if abs(value - fused.value(state.value or 0.0)) > 1e-6 * size:
            raise ModelError(
                "the data have changed in place since this solve, so its duals are lost",
                mend="Read `.duals` before changing the arrays.",
            )
        plan = composed_plan(model)
        task, operator = plan.task, plan.task.objective.operator
        objectives = [
            task.objective,
            near(task.objective, task.objective.tightened(plan.pack(given))),
        ]
        for method in (method for method in METHODS.values() if method.composed):
            for objective in objectives[
                :: -1 if operator.height * operator.width > MOST_SOLVED_AGAIN else 1
            ]:
                if not isinstance(iterate := method.prepare(objective), str):
                    last = deque(iterate(None, 1e-8), maxlen=1)[0]
                    if last.status == "optimal":
                        return read_state(task, last)
    raise NotConverged("the point is optimal, but no multipliers were found for its constraints")


def near(objective: Objective, x: Array) -> Objective:
    """The objective with g's slope and diagonal curvature at its optimum x, and no matrix.

    It has the same optimum, and the same multipliers.
    """
    loss, scores = objective.loss, objective.scores(x)
    diagonal = objective.operator.squared_adjoint(filled(loss.curvature(scores), len(scores)))
    slope = objective.gradient(loss.gradient(scores))
    squares = Weighted(Square(), diagonal / 2)
    return Objective(
        squares, Identity(len(x)), -x, slope, objective.penalty, range(0), objective.links
    )


def conflict(task: Task, state: State) -> str:
    """Names the comparisons that the state's ray weighs into a contradiction."""
    objective, listed = task.objective, task.multipliers or []
    weights = read_multipliers(objective, listed, state.duals or [], state.slope)
    names = [f"`{m.label}`" for m, weight in zip(listed, weights, strict=True) if weight.any()]
    names = list(dict.fromkeys(names))
    atoms = [piece.atom for piece, _ in pieces_of(objective.loss) if isinstance(piece, Weighted)]
    atoms += [link.atom for link in objective.links if isinstance(link, Lift)]
    domains = list(dict.fromkeys(atom.formula for atom in atoms if atom.interior() is not None))
    cause = "no point satisfies " + (" and ".join(names[:8]) or "the model")
    cause += " and more" * (len(names) > 8) + " together" * (len(names) > 1)
    return cause + (f" in the domain of {', '.join(domains)}" if domains else "")
