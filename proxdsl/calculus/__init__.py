"""The prox calculus: how weights, shifts, ridges, sums and constraints act on any atom."""

from proxdsl.calculus.changes import Ridged, Scaled, Shifted
from proxdsl.calculus.function import Function
from proxdsl.calculus.level import Ball, InSphere, Level
from proxdsl.calculus.linear import AffineSet, InSlab, Simplex
from proxdsl.calculus.link import Lift, Link
from proxdsl.calculus.moreau import DualBall
from proxdsl.calculus.objective import Objective
from proxdsl.calculus.sets import Epigraph, Interval
from proxdsl.calculus.sums import Boxed, Chain, Pieces
from proxdsl.calculus.weighted import Weighted

__all__ = [
    "AffineSet",
    "Ball",
    "Boxed",
    "Chain",
    "DualBall",
    "Epigraph",
    "Function",
    "InSlab",
    "InSphere",
    "Interval",
    "Level",
    "Lift",
    "Link",
    "Objective",
    "Pieces",
    "Ridged",
    "Scaled",
    "Shifted",
    "Simplex",
    "Weighted",
]
