"""All that the method holds, in the forms that compiled code takes.

Variables and rows are both nodes. The first `width` nodes are the variables.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from proxdsl.arrays import Array

# The rows of the table of nodes. VALUE is x or A·x + b, and FORCE the sum of the dual variables on
# the node. Under a change of the value, the force changes by WEIGHT·change - PULL.
VALUE, FORCE, WEIGHT, PULL = range(4)
# UNIT is the natural size of the value, and FLOOR the weight of a proximal term in those units.
# A node with just one square on it IS_STEADY: it has the same weight at every step.
OFFSET, COST, UNIT, FLOOR, IS_STEADY = range(4, 9)
# RESIDUAL is the force that is left on a variable. The Newton system has this DIAGONAL. Its answer
# is a STEP, of x and of the rows' forces, from which each value's CHANGE follows.
RESIDUAL, DIAGONAL, STEP, CHANGE = range(9, 13)
GIVEN, IMAGE, SAVED = range(13, 16)  # room to work in
REACHED = 16  # the last value that was finite
NODE_ROWS = 17

PROGRESS = np.dtype(
    [
        ("width", int),
        ("pairs", int),  # of complementary numbers
        ("has_squares", bool),
        ("has_curves", bool),
        ("price", float),  # the objective that goes with the nodes' units
        ("is_careful", bool),
        ("give", float),  # the proximal terms' weight, in natural units
        ("is_rough", bool),  # whether the next factor is in single precision
        ("refinements", int),  # of each solve
        ("total", float),  # the objective
        ("gap", float),
        ("first_gap", float),
        ("lag", float),  # what the curves could still gain
        ("miss", float),  # the worst of a hinge or a cone, in natural units
        ("imbalance", float),  # the worst residual, in natural units
        ("best", float),  # the least error so far
        ("steps", int),
        ("idle", int),  # steps since the error last fell
        ("crawls", int),  # short steps in a row
    ],
    align=True,
)
CORNER = np.dtype(
    [
        ("size", int),
        ("lines", int),
        ("sign", float),  # of the first pivots
        ("alike", int),  # how many have that sign
        ("steady_lines", int),  # the lines that never change come first,
        ("variable_lines", int),  # then those of variables,
        ("row_lines", int),  # then those of rows, and last those that are too faint to count
        ("has_steady_part", bool),
        ("may_be_rough", bool),
        ("is_rough", bool),  # whether the last factor is
        ("loss", float),  # the most that cancellation has shrunk a pivot of a rough one
        ("may_skip_swaps", bool),  # whether pivots of both signs can be taken in their order
        ("boost", float),  # of the diagonal, that the last one needed
        ("least_boost", float),
        ("firming", float),  # of every pivot, as a share of the terms that it adds up
        ("has_steady_single", bool),  # whether those lines are up to date in each precision
        ("has_steady_double", bool),
        ("norm", float),  # 1 over the natural size of a scaled right side
        ("least_refinements", int),  # of each solve, since the factor leaves entries out
        ("spare_solves", int),  # that a step can afford, beside what its dense products cost
    ],
    align=True,
)


class Hinges(NamedTuple):
    nodes: Array
    table: Array
    saved: Array  # room for a direction
    guarded: Array  # the hinges that keep a curve's inputs positive


class Cones(NamedTuple):
    """Cone k has the rows `nodes[heads[k]:heads[k + 1]]`, and two `spare` nodes of its own."""

    nodes: Array
    heads: Array
    table: Array
    each: Array
    spare: Array  # a variable for each cone, and then a row for each
    spokes: Array  # the matrix's entries between a cone's rows and its spare nodes


class Matrix(NamedTuple):
    """`entries[e]` joins `first[e]` to `second[e]`, and `block` joins `along` to `across`."""

    first: Array
    second: Array
    entries: Array
    block: Array
    along: Array
    across: Array
    spare: Array


class Leading(NamedTuple):
    """The sparse columns of the factor. `stored` has their entries, then the trailing diagonal."""

    order: Array
    columns: Array
    places: Array  # in `stored`, of the `entries`
    below: Array
    updates: Array  # a column, and how far down it has the updated one's row
    entries: Array  # the matrix's, or those of them that the factor heeds
    stored: Array
    pivots: Array
    loads: Array  # one number for each line, in a solve
    ordered: Array  # a column or a right side, while it is worked on


class Dense(NamedTuple):
    """The lines and the trailing block's factor, in one precision."""

    lines: Array
    root: Array
    spare: Array
    routines: Array  # their addresses in BLAS and LAPACK


class Corner(NamedTuple):
    """The dense part of the factor. It is held times `scales` on both sides."""

    facts: Any  # a CORNER
    scales: Array
    steady_part: Array  # what the steady lines add to the block
    swaps: Array  # LAPACK's, and last its report
    double: Dense
    single: Dense


class Iterate(NamedTuple):
    now: Any  # a PROGRESS
    at: Array  # the table of nodes
    hinges: Hinges
    cones: Cones
    matrix: Matrix
    leading: Leading
    corner: Corner


# What only the interpreter can do: the curves, and a factor with pivoting. Compiled code gets None.
Host = Any
