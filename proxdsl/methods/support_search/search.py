"""Descends from each of a few starts, and keeps the best point."""

from __future__ import annotations

from collections.abc import Iterator

from proxdsl.arrays import Array
from proxdsl.atoms.sparsity import Folded
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.methods.method import Iteration, Method
from proxdsl.methods.support_search.descent import Solver
from proxdsl.methods.support_search.folded import FoldedDescent
from proxdsl.methods.support_search.sparse_model import as_sparse_model
from proxdsl.methods.support_search.subsets import SubsetDescent


def support_search(solver: Solver) -> Method:
    """The method, given what solves its convex subproblems."""

    def prepare(objective: Objective) -> Iteration | str:
        model = as_sparse_model(objective)
        if isinstance(model, str):
            return model

        def iterate(start: Array | None, tol: float) -> Iterator[State]:
            kind = FoldedDescent if isinstance(model.atom, Folded) else SubsetDescent
            descent = kind(model, solver, tol)
            if start is None:
                starts = yield from descent.starts()
            else:
                starts = [objective.penalty.prox(start, 1e-300)]
            best = yield from descent.descend(starts[0])
            for x in starts[1:]:
                end = yield from descent.descend(x)
                best = end if descent.improves(end.value, best) else best
            yield State(
                best.x, "stationary" if best.status == "optimal" else best.status, best.value
            )

        return iterate

    return Method(
        "support_search", "convex fits on supports that improve, from a few starts", prepare
    )
