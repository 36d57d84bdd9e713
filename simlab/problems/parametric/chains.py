"""The Bayes risk in many dimensions, between two ends that hold however the chains mix.

One chain starts at the true θ, which given the data is an exact posterior draw, so that all its
states are. The least average loss over them is, in expectation, below the Bayes risk. The other
chain sees only the data and gives an estimator, whose risk is above the Bayes risk.
"""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.parametric.estimation import Estimation

_WARM_UP = 48


class Chains:
    """Metropolis chains for many data sets, whose proposals depend on the data alone.

    The state z is in units of a normal approximation around the mode. Most steps propose
    √(1 − β²)·z + β·noise, which leaves that approximation invariant, and so with β = 1 draw
    independently from a posterior that is nearly normal, in any dimension.
    """

    def __init__(self, estimation: Estimation, data: Floats, rng: np.random.Generator) -> None:
        assert estimation.prior is not None
        self.estimation, self.prior, self.data = estimation, estimation.prior, data
        self.frame = estimation.posterior_frame
        self.inverse = np.linalg.pinv(self.frame)
        self.modes = estimation.mode(data, self.prior)

        peak = self._log_density(self.modes)
        drops = [
            np.maximum(*(self._log_density(self.modes + sign * move) for sign in (1, -1)))
            for move in self.frame
        ]
        with np.errstate(invalid="ignore"):
            bends = np.nan_to_num(2 * (peak - np.array(drops)), nan=1, posinf=4)
        self.scales = np.clip(bends.T, 1e-2, 1e4) ** -0.5
        self.betas = np.ones((len(data), 1))
        self.start = self.run(self.modes, _WARM_UP, rng, adapt=True)[:, -1]

    def run(
        self, start: Floats, steps: int, rng: np.random.Generator, adapt: bool = False
    ) -> Floats:
        """The states after each step: (data sets, steps, d)."""
        points, logs = start.copy(), self._log_density(start)
        states = np.empty((len(points), steps, points.shape[1]))
        for step in range(steps):
            tried, correction = self._propose(points, step, rng)
            tried_logs = self._log_density(tried)
            with np.errstate(invalid="ignore"):
                chances = np.nan_to_num(np.exp(np.minimum(tried_logs - logs + correction, 0)))
            accepted = rng.random(len(points)) < chances
            points[accepted], logs[accepted] = tried[accepted], tried_logs[accepted]
            states[:, step] = points
            if adapt and step % 8 != 7:
                self.betas = np.minimum(self.betas * np.exp((chances[:, None] - 0.3) / 2), 1)
        return states

    def _propose(
        self, points: Floats, step: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """New points, and the log of the ratio of the proposal's densities."""
        if step % 16 == 15:  # A draw from the prior can reach another mode.
            tried = self.prior.random(len(points), rng)
            with np.errstate(invalid="ignore"):
                return tried, self.prior.log_density(points) - self.prior.log_density(tried)
        z = (points - self.modes) @ self.inverse / self.scales
        noise = rng.standard_normal(z.shape)
        if step % 16 == 7:  # A random walk leaves the tails, where the other steps stick.
            lengths = 2.4 / math.sqrt(z.shape[1]) * rng.lognormal(size=(len(z), 1))
            moved, correction = z + lengths * noise, np.zeros(len(z))
        else:
            moved = np.sqrt(1 - self.betas**2) * z + self.betas * noise
            correction = (moved**2 - z**2).sum(axis=1) / 2
        return self.modes + (moved * self.scales) @ self.frame, correction

    def _log_density(self, points: Floats) -> Floats:
        return self.estimation.log_posterior(points, self.data, self.prior)

    def targets(self, start: Floats, steps: int, rng: np.random.Generator) -> Floats:
        """The targets along a run, thinned to at most 512: (data sets, states, k)."""
        stride, kept = -(-steps // 512), []
        for done in range(0, steps, 64 * stride):
            states = self.run(start, min(64 * stride, steps - done), rng)
            start, states = states[:, -1], states[:, ::stride]
            targets = self.estimation.targets(states.reshape(-1, states.shape[2]))
            kept.append(targets.reshape(*states.shape[:2], -1))
        return np.concatenate(kept, axis=1)


def bracket(
    estimation: Estimation, truths: Floats, data: Floats, steps: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """For each replicate, the estimate and terms whose means are the lower and the upper end."""
    loss, chains = estimation.loss, Chains(estimation, data, rng)
    estimates = loss.best(chains.targets(chains.start, steps, rng))
    # These draws can stand in for the truth: given the data, they have its law.
    draws = chains.targets(truths, steps, rng)
    lower, upper = (
        loss.between(chosen[:, None], draws).mean(axis=1)
        for chosen in (loss.best(draws), estimates)
    )
    return estimates, np.minimum(lower, upper), upper


def steps_for(
    estimation: Estimation, truths: Floats, data: Floats, rtol: float, rng: np.random.Generator
) -> int:
    """A length at which half the bracket's width should be well under `rtol`, within a budget."""
    most = 2**12 if estimation.likelihood.quick else 2**9
    steps = 128
    while True:
        _, lower, upper = bracket(estimation, truths, data, steps, rng)
        half_width = (upper - lower).sum() / max((upper + lower).sum(), 1e-300)
        wanted = min(64 * math.ceil(steps * half_width / (0.6 * rtol) / 64), most)
        if wanted <= 4 * steps:
            return max(wanted, 64)
        steps *= 4
