"""Choosing a method by the plan's structure."""

from __future__ import annotations

from typing import NamedTuple

from proxdsl.calculus import Objective
from proxdsl.errors import ModelError, suggestion
from proxdsl.methods.closed_form import CLOSED_FORM
from proxdsl.methods.direct import DIRECT
from proxdsl.methods.gradient import FISTA, ISTA
from proxdsl.methods.interior import INTERIOR
from proxdsl.methods.method import Iteration, Method
from proxdsl.methods.precision import PRECISION
from proxdsl.methods.screening import SCREENING
from proxdsl.methods.secant import SECANT
from proxdsl.methods.splitting import SPLITTING
from proxdsl.methods.square_root import SQUARE_ROOT
from proxdsl.methods.support_search import support_search
from proxdsl.methods.total_variation import TOTAL_VARIATION
from proxdsl.methods.working_set import WORKING_SET

SUPPORT_SEARCH = support_search(lambda convex: choose(convex, "auto").iterate)
# From the fastest to the most general.
METHODS = {
    method.name: method
    for method in (
        CLOSED_FORM,
        DIRECT,
        WORKING_SET,
        SUPPORT_SEARCH,
        PRECISION,
        SCREENING,
        SECANT,
        FISTA,
        ISTA,
        TOTAL_VARIATION,
        SQUARE_ROOT,
        INTERIOR,
        SPLITTING,
    )
}


class Choice(NamedTuple):
    method: Method
    iterate: Iteration
    declined: dict[str, str]  # why each faster method did


def wants_composed(name: str) -> bool:
    """Whether the method of this name takes only composed plans."""
    return isinstance(name, str) and name in METHODS and METHODS[name].composed


def choose(objective: Objective, name: str) -> Choice:
    if name != "auto" and not (isinstance(name, str) and name in METHODS):
        listed = ", ".join(map(repr, ["auto", *METHODS]))
        mend = suggestion(str(name), METHODS) or f"The methods are {listed}."
        raise ModelError(f"there is no method {name!r:.40}", mend=mend)
    declined: dict[str, str] = {}
    for method in METHODS.values() if name == "auto" else [METHODS[name]]:
        if objective.links and not method.composed:
            declined[method.name] = "it takes no composed terms"
            continue
        prepared = method.prepare(objective)
        if not isinstance(prepared, str):
            return Choice(method, prepared, declined)
        declined[method.name] = prepared
    if name == "auto":
        raise ModelError(f"no method takes this model: {declined[method.name]}")
    raise ModelError(
        f"the method {name!r} can't take this model: {declined[name]}", mend="Leave out `method`."
    )
