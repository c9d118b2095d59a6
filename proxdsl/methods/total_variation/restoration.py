"""FISTA on a sum of squares, with a few warm-started denoising steps for each prox."""

from __future__ import annotations

import itertools
import math
from collections.abc import Generator, Iterator

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Link, Objective
from proxdsl.certify import State
from proxdsl.emit.splitting.diagonal import excess_over
from proxdsl.emit.splitting.fourier import FourierMetric
from proxdsl.emit.splitting.parts import completed, loss_parts
from proxdsl.emit.splitting.proof import Prover, useful_gap
from proxdsl.methods.total_variation.denoiser import Denoiser
from proxdsl.methods.total_variation.structure import Image

ROUND = 10  # gradient steps between two looks at the progress
FEWEST_PASSES, MOST_PASSES = 16, 200  # in one prox. With fewer, the momentum amplifies their error
PASSES_IN_ALL = 100_000


class Restoration:
    def __init__(
        self, objective: Objective, image: Image, tol: float, duals: dict[Link, Array]
    ) -> None:
        self.objective, self.image, self.tol = objective, image, tol
        norms = [excess_over(part, lambda v: v, 8) for part in loss_parts(objective)]
        self.curvature = float(sum(norms) + image.ridge) or 1.0
        self.denoiser, self.passes = Denoiser(image, self.curvature, duals), FEWEST_PASSES
        self.prover: Prover | None = None
        self.value, self.guess, self.check_below, self.spent = np.inf, np.inf, tol / 2, 0

    def states(self, start: Array | None) -> Iterator[State]:
        objective, image, denoiser = self.objective, self.image, self.denoiser
        x = ahead = np.zeros(len(denoiser.x)) if start is None else start
        momentum = 0
        for iteration in itertools.count(1):
            gradient = objective.gradient(objective.loss.gradient(objective.scores(ahead)))
            if image.ridge:
                gradient = gradient + image.ridge * (ahead - image.centre)
            denoiser.begin(ahead - gradient / self.curvature, ahead, step=8 / self.passes)
            denoiser.run(self.passes)
            new = denoiser.x.copy()
            move, pull = new - x, new - ahead
            momentum = momentum + 1 if pull @ move >= 0 else 1  # or it points uphill
            x, ahead = new, new + (momentum - 1) / (momentum + 3) * move
            state = State(x) if iteration % ROUND else (yield from self.judged(x, pull))
            yield state
            if state.status != "running":
                return

    def judged(self, x: Array, pull: Array) -> Generator[State, None, State]:
        """Guess the gap, take more passes if their error shows, and certify x if it may pass."""
        objective, tol = self.objective, self.tol
        value, prox_gap = objective.unlinked_value(x, objective.scores(x)), 0.0
        for link in objective.links:
            own = link.function.value(image := link.image(x))
            value, prox_gap = value + own, prox_gap + own - self.denoiser.dual_of(link) @ image
        # What is left of the gradient can be moved into the links, at about this price.
        price = np.abs(np.diff(x)).mean()
        guess = (prox_gap + price * self.curvature * np.abs(pull).sum()) / abs(value)
        is_rough = prox_gap > max(self.value - value, tol * abs(value)) / 3
        if is_rough or value > self.value or guess > 0.97 * self.guess:
            self.passes = min(math.ceil(1.25 * self.passes), MOST_PASSES)
        self.value, self.guess, self.spent = value, guess, self.spent + ROUND * self.passes
        is_stuck = self.spent > PASSES_IN_ALL or not 1e-4 * tol < guess < np.inf
        if not (guess < self.check_below or is_stuck):
            return State(x, value=value)
        state = yield from self.certified(x)
        self.check_below = guess * np.clip(tol / (useful_gap(state) + 1e-300), 0.2, 0.7)
        if is_stuck and state.status == "running":
            state.status = "stalled"
        return state

    def certified(self, x: Array) -> Generator[State, None, State]:
        prover = self.prover = self.prover or Prover(self.objective, self.metric(), self.tol)
        links = [self.denoiser.dual_of(link) for link in self.objective.links]
        duals = completed(self.objective, prover.metric, x, links)
        state = prover.certified(x, duals)
        if state.status == "running":
            state = yield from prover.improved(state, x, duals, 128)
        return state

    def metric(self) -> FourierMetric:
        """For mending the dual point: the links weigh more than the loss, and h little."""
        metric = FourierMetric(self.objective, self.image.shape)
        for part in metric.parts:
            if not part.is_quadratic:
                share = 4 / len(metric.link_parts) if part.entries is None else 0.01
                part.factor = share * self.curvature / (np.max(metric.spectra[part]) or 1.0)
        metric.renew()
        return metric
