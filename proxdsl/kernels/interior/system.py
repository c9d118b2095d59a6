"""Solves the Newton system [D, Aᵀ; A, -E], whose diagonal alone tells each pivot's sign.

One elimination serves every structure. Nodes of low degree go first, one by one, and what is left
is dense. A banded model leaves nothing; a tall one leaves its variables, and a wide one its rows;
an intercept or a budget leaves one node.
"""

from __future__ import annotations

from proxdsl.arrays import Array
from proxdsl.compiler import steering
from proxdsl.kernels.interior.cones import cone_changes
from proxdsl.kernels.interior.corner import factor_corner, solve_corner, sort_lines
from proxdsl.kernels.interior.factor import backward, eliminate, forward
from proxdsl.kernels.interior.nodes import changes, right_side, set_diagonal, shortfall
from proxdsl.kernels.interior.state import (
    CHANGE,
    DIAGONAL,
    GIVEN,
    IMAGE,
    STEP,
    Corner,
    Host,
    Iterate,
    Leading,
)
from proxdsl.kernels.primitives import axpy

RUINOUS_BOOST, LEAST_FIRMING, MOST_FIRMING = 1e-9, 1e-15, 1e-12


@steering
def factor(s: Iterate, host: Host, roughly: bool, faint: float) -> None:
    """Lines whose weight is `faint` in natural units may be left out of the dense part."""
    set_diagonal(s.at, s.now["width"])
    if host is not None and host.pivoted:
        host.pivoted.renew(s.at[DIAGONAL])
        return
    facts = s.corner.facts
    while True:
        eliminate(s.leading, s.at[DIAGONAL], facts["firming"])
        if len(s.corner.scales):
            sort_lines(s.corner, s.leading, s.at, faint)
            factor_corner(s.corner, s.leading, s.matrix.block, roughly)
        if facts["boost"] < RUINOUS_BOOST or facts["firming"] >= MOST_FIRMING:
            return
        # That is no rounding of the dense part's own: sparse pivots have lost all their digits.
        facts["boost"], facts["firming"] = 0.0, max(30 * facts["firming"], LEAST_FIRMING)


@steering
def find_direction(s: Iterate, host: Host, is_close: bool) -> None:
    """From the pulls and the residuals, the STEP and each value's CHANGE.

    If the last STEP `is_close` to this one, refinement can start from it, and saves a solve.
    """
    at, width = s.at, s.now["width"]
    refinements = max(s.now["refinements"], s.corner.facts["least_refinements"])
    right_side(at, width)
    for turn in range(int(is_close and refinements > 0), 1 + refinements):
        if turn:
            shortfall(at, s.matrix)
        right, answer = at[GIVEN if turn else CHANGE], at[IMAGE if turn else STEP]
        if host is not None and host.pivoted:
            answer[:] = host.pivoted.solve(right)
        else:
            substitute(s.leading, s.corner, right, answer)
        if turn:
            axpy(1.0, answer, at[STEP])
    changes(at, width)
    if len(s.cones.nodes):
        cone_changes(s.cones, at, width, s.matrix)


def substitute(f: Leading, c: Corner, right: Array, answer: Array) -> None:
    forward(f, right)
    tail = f.ordered[len(f.pivots) :]
    if c.facts["is_rough"]:
        solve_corner(c, c.single, tail, f.loads)
    elif len(tail):
        solve_corner(c, c.double, tail, f.loads)
    backward(f, answer)
