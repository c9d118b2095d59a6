"""Denoising by its dual, and restoration by proximal gradient steps that each denoise."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Link, Objective
from proxdsl.certify import State, certify_composed
from proxdsl.methods.filters import compile_convolutions
from proxdsl.methods.method import Iteration, Method
from proxdsl.methods.splitting import split_states
from proxdsl.methods.total_variation.denoiser import Denoiser
from proxdsl.methods.total_variation.restoration import Restoration
from proxdsl.methods.total_variation.structure import Image, image_of

MOMENT = 2**25  # pixel steps between two states


def prepare(objective: Objective) -> Iteration | str:
    if isinstance(image := image_of(objective), str):
        return image

    def iterate(start: Array | None, tol: float, earlier: State | None = None) -> Iterator[State]:
        duals = dict(zip(objective.links, (earlier and earlier.duals) or (), strict=False))
        if objective.operator.height:
            compile_convolutions(objective)
            states = Restoration(objective, image, tol, duals).states(start)
        else:
            states = denoised(objective, image, tol, start, duals)
        for state in states:
            if state.status == "stalled":  # slower steps, but they reach further
                yield from split_states(objective, state.x, tol, state)
                return
            yield state

    return iterate


def denoised(
    objective: Objective, image: Image, tol: float, start: Array | None, duals: dict[Link, Array]
) -> Iterator[State]:
    denoiser, links = Denoiser(image, image.ridge, duals), objective.links
    centre = image.centre - objective.tilt() / image.ridge
    is_warm = start is not None and duals
    denoiser.begin(centre, start if is_warm else centre, step=0.2 if is_warm else 10.0)
    done, due = 0, 20 + int(20_000 / len(denoiser.x))
    while True:
        count = min(due - done, 1 + MOMENT // len(denoiser.x))
        denoiser.run(count)
        done, x = done + count, denoiser.x.copy()
        if done < due:
            yield State(x)
            continue
        state = certify_composed(objective, x, [denoiser.dual_of(link) for link in links], tol)
        if state.status == "running" and (state.gap is None or done > 2000 + 40 * max(image.shape)):
            state.status = "stalled"
        yield state
        if state.status != "running":
            return
        # The gap falls about as the third power of the steps.
        due = math.ceil(done * np.clip(((state.gap or 0.0) / tol) ** 0.3, 1.15, 4.0))


TOTAL_VARIATION = Method(
    "total_variation",
    "accelerated primal-dual denoising steps, inside proximal gradient steps if g is not empty",
    prepare,
    composed=True,
)
