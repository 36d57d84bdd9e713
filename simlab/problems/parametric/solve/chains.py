"""The Bayes risk in many dimensions, between two ends that hold however the chains mix.

One chain starts at the true θ and gives the lower end. The other sees only the data, and gives an
estimator. "The bracket" in docs/optimal.md has the argument.
"""

import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.numerics.batches import blocks
from simlab.problems.parametric.solve.peaks import Peaks, survey

_WARM_UP = 48
_KEPT = 512
_RIVALS = 63


class Metropolis:
    """Metropolis chains for many data sets, whose proposals depend on the data alone.

    The state z is in units of a normal approximation around the mode. Most steps propose
    √(1 − β²)·z + β·noise, which leaves that approximation invariant, and so with β = 1 draw
    independently from a posterior that is nearly normal, in any dimension. If the posterior has
    several peaks, every other step proposes a point near any of them.
    """

    def __init__(self, estimation: Estimation, data: Floats, rng: np.random.Generator) -> None:
        assert estimation.prior is not None
        self.estimation, self.prior, self.data = estimation, estimation.prior, data
        self.frame = estimation.posterior_frame
        self.inverse = np.linalg.pinv(self.frame)
        self.peaks = Peaks(estimation, data, self.prior, survey(estimation, self.prior).searches)
        self.modes = self.peaks.highest()

        peak = self.peaks.heights.max(axis=1)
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
            if adapt and step % 8 != 7 and not self._leaps(step):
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
        if self._leaps(step):
            return self._leap(points, rng)
        z = (points - self.modes) @ self.inverse / self.scales
        noise = rng.standard_normal(z.shape)
        if step % 16 == 7:  # A random walk leaves the tails, where the other steps stick.
            lengths = 2.4 / math.sqrt(z.shape[1]) * rng.lognormal(size=(len(z), 1))
            moved, correction = z + lengths * noise, np.zeros(len(z))
        else:
            moved = np.sqrt(1 - self.betas**2) * z + self.betas * noise
            correction = (moved**2 - z**2).sum(axis=1) / 2
        return self.modes + (moved * self.scales) @ self.frame, correction

    def _leaps(self, step: int) -> bool:
        return self.peaks.count > 1 and step % 2 == 0

    def _leap(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Propose from an equal mixture of normal laws, one at the end of each search."""
        centres = self.peaks.highest(rng.random(self.peaks.heights.shape))
        tried = centres + (rng.standard_normal(self.scales.shape) * self.scales) @ self.frame
        offsets = np.array([points, tried])[:, :, None] - self.peaks.points
        z = offsets @ self.inverse / self.scales[:, None]
        back, forth = special.logsumexp(-(z**2).sum(axis=-1) / 2, axis=-1)
        return tried, back - forth

    def _log_density(self, points: Floats) -> Floats:
        return self.estimation.log_posterior(points, self.data, self.prior)

    def targets(self, start: Floats, steps: int, rng: np.random.Generator) -> Floats:
        """The targets along a run, thinned to a few hundred: (data sets, states, k)."""
        stride, kept = -(-steps // _KEPT), []
        for done in range(0, steps, 64 * stride):
            states = self.run(start, min(64 * stride, steps - done), rng)
            start, states = states[:, -1], states[:, ::stride]
            targets = self.estimation.targets(states.reshape(-1, states.shape[2]))
            kept.append(targets.reshape(*states.shape[:2], -1))
        return np.concatenate(kept, axis=1)


def _resampled(
    estimation: Estimation,
    data: Floats,
    count: int,
    rng: np.random.Generator,
    truths: Floats | None,
) -> Floats:
    """Targets picked by their likelihood from `count` prior draws: (data sets, picks, k).

    In few dimensions this is far quicker than a chain, and finds every mode. With the truth among
    the candidates, each pick is an exact posterior draw.
    """
    assert estimation.prior is not None
    atoms = estimation.prior.random(count, rng)
    logs = estimation.likelihood.crossed(atoms, data).T
    places = np.tile(np.arange(count), (len(data), 1))
    if truths is not None:
        logs[:, 0] = estimation.likelihood.paired(truths, data)
        places[:, 0] = count + np.arange(len(data))
        atoms = np.vstack([atoms, truths])
    logs = np.maximum(logs, -1e300)
    totals = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
    levels = (np.arange(_KEPT) + rng.random((len(data), 1))) / _KEPT * totals[:, -1:]
    picks = np.array(
        [at[t.searchsorted(x)] for at, t, x in zip(places, totals, levels, strict=True)]
    )
    used, which = np.unique(picks, return_inverse=True)
    targets: Floats = estimation.targets(atoms[used])[which.reshape(picks.shape)]
    return targets


def posterior_draws(
    estimation: Estimation,
    data: Floats,
    plan: Mapping[str, int],
    rng: np.random.Generator,
    truths: Floats | None = None,
) -> list[Floats]:
    """Draws of the target from the data alone and, given the truths, exact ones too."""
    starts = [None] if truths is None else [None, truths]
    if count := plan.get("candidates"):

        def resampled(block: slice, start: Floats | None) -> Floats:
            own = None if start is None else start[block]
            return _resampled(estimation, data[block], count, rng, own)

        parts = blocks(len(data), 2**22 // count)
        return [np.vstack([resampled(part, start) for part in parts]) for start in starts]
    chains = Metropolis(estimation, data, rng)
    return [chains.targets(chains.start if at is None else at, plan["steps"], rng) for at in starts]


def bracket(
    estimation: Estimation,
    truths: Floats,
    data: Floats,
    plan: Mapping[str, int],
    rng: np.random.Generator,
) -> tuple[Floats, Floats, Floats]:
    """For each replicate, the estimate and terms whose means are the lower and the upper end."""
    loss = estimation.loss
    honest, exact = posterior_draws(estimation, data, plan, rng, truths)
    estimates = loss.best(honest)
    # The exact draws can stand in for the truth: given the data, they have its law.
    lower, upper = (
        loss.between(chosen[:, None], exact).mean(axis=1)
        for chosen in (loss.best(exact), estimates)
    )
    gap = np.maximum(upper - lower, 0)
    if "candidates" in plan:
        # Data sets share their candidates, whose noise a standard error over replicates would
        # miss. It cancels in the gap, so only the level is measured again.
        upper = _posterior_losses(estimation, truths, data, estimates, rng)
    return estimates, upper - gap, upper


def _posterior_losses(
    estimation: Estimation,
    truths: Floats,
    data: Floats,
    estimates: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Each estimate's loss, averaged by likelihood over its truth and prior draws of its own."""
    assert estimation.prior is not None
    points = np.vstack([truths, estimation.prior.random(_RIVALS * len(truths), rng)])
    parts = np.split(points, _RIVALS + 1)
    logs = np.array([estimation.likelihood.paired(part, data) for part in parts])
    targets = estimation.targets(points).reshape(len(parts), *estimates.shape)
    weights = special.softmax(np.maximum(logs, -1e300), axis=0)
    return np.asarray((weights * estimation.loss.between(estimates, targets)).sum(axis=0))


def plan_for(estimation: Estimation, rtol: float, rng: np.random.Generator) -> dict[str, int]:
    """Choose resampling or chains, and their size, so that the bracket is narrower than `rtol`.

    Where that would take more than about a minute, the bracket is left wide.
    """
    assert estimation.prior is not None
    likelihood, truths = estimation.likelihood, estimation.prior.random(64, rng)
    data = likelihood.draw(truths, np.arange(len(truths)), rng)

    def tried(plan: dict[str, int], size: int) -> tuple[float, float]:
        """By what factor the bracket is too wide, and how many replicates the row will need."""
        _, lower, upper = bracket(estimation, truths[:size], data[:size], plan, rng)
        middle = max(float((upper + lower).mean()) / 2, 1e-300)
        excess = float((upper - lower).mean()) / 2 / middle / (0.6 * rtol)
        return excess, max(float(upper.std() / middle / rtol) ** 2, 128)

    best: tuple[float, dict[str, int]] = math.inf, {}
    if likelihood.quick and len(estimation.spread) <= 6:
        for count in (2**12, 2**14)[: 1 + (likelihood.cost < 8)]:
            best = tried(plan := {"candidates": count}, 64)[0], plan
            if best[0] <= 1:
                return plan
    steps = 128
    while True:
        excess, reps = tried({"steps": steps}, 32)
        affordable = (1e6 if likelihood.quick else 5e4) / reps
        wanted = 64 * math.ceil(max(min(steps * excess, affordable, 2**13), 1) / 64)
        if wanted <= 4 * steps:
            return {"steps": wanted} if excess * steps / wanted < best[0] else best[1]
        steps *= 4
