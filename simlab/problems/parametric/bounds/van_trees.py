"""The van Trees inequality, with the score replaced by a finite difference.

That is the bound of `weiss_weinstein.py` at a short shift. It is exact for any shift, and tends to
van Trees's bound as the shift shrinks.
"""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import stats

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.problems.parametric.bounds import weiss_weinstein
from simlab.problems.parametric.bounds.pairs import Pairs
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws import geometry
from simlab.problems.parametric.laws.outcomes import MAX_ENTRIES, Outcomes
from simlab.problems.parametric.laws.priors import Prior
from simlab.problems.parametric.losses.builtin import Squared
from simlab.problems.parametric.numerics.batches import show
from simlab.problems.parametric.solve.expectations import expect
from simlab.problems.parametric.spaces import Box

_TICKS = {1: 129, 2: 19, 3: 9}
_STEP = 0.9
"""In posterior standard deviations. It costs a normal model 0.7% of the bound."""


def require_regular(estimation: Estimation) -> None:
    likelihood, probes = estimation.likelihood, estimation.probes
    if np.isfinite(estimation.periods).any():
        raise Inapplicable("it bounds errors on a line, and the target has a period")
    if not isinstance(estimation.loss, Squared):
        raise Inapplicable("it bounds the squared error only")
    if not estimation.continuous:
        raise Inapplicable("θ is discrete, so there is no score")
    data = likelihood.draw(probes, np.repeat(np.arange(len(probes)), 16), rng_for("support"))
    if likelihood.crossed(probes, data).min() == -np.inf:
        raise Inapplicable("the support of the data moves with θ, so the model is not regular")
    if estimation.prior and not estimation.prior.vanishes_on_its_boundary():
        raise Inapplicable("the prior's density does not vanish at the boundary of its support")


def can_sum(estimation: Estimation, outcomes: Outcomes | None) -> bool:
    dimension = len(estimation.spread)
    size = _TICKS.get(dimension, MAX_ENTRIES) ** dimension * dimension
    return outcomes is not None and size * len(outcomes.data) <= MAX_ENTRIES


def summed(estimation: Estimation, outcomes: Outcomes, centre: Floats) -> Found:
    """The best bound among priors on lattices. Every expectation over θ is then a finite sum."""
    lattices = [
        (_Lattice(estimation, prior), detail) for prior, detail in _priors(estimation, centre)
    ]
    tried = [(*lattice.best_score(outcomes), lattice, detail) for lattice, detail in lattices]
    guess, mixing, lattice, detail = max(tried, key=lambda one: one[0])
    found = guess and expect(estimation, lattice.points, partial(lattice.parts, mixing), 1e-4)
    if not found:
        return Found(0.0, detail)
    return Found(float(max(found.least[0], 0) ** 2 / found.most[1]), detail)


def certified(estimation: Estimation, centre: Floats) -> Found:
    """Choose a prior and short steps on pilot draws, and take confidence limits on fresh ones."""
    priors = [(estimation.prior, "")] if estimation.prior else _priors(estimation, centre)
    plans = [(*_plan(estimation, prior), prior, detail) for prior, detail in priors]
    risks, steps, prior, detail = max(plans, key=lambda plan: plan[0].sum())
    if not risks.any():
        return Found(0.0, "the target's mean slope is zero")

    likelihood, pairs = estimation.likelihood, Pairs(estimation, prior, integrate=False)
    size = min(2**14 if likelihood.quick else 2**11, 2**22 // likelihood.width)
    return Found(weiss_weinstein.certified(pairs, risks, steps, size), detail)


def _priors(estimation: Estimation, centre: Floats) -> Iterator[tuple[Prior, str]]:
    """Priors that vanish on the boundary: one over the whole space, and narrower ones."""
    space, resolution = estimation.space, estimation.resolution
    if not isinstance(space, Box):
        for mass in dict.fromkeys([0, 10, *((m * resolution.min()) ** -2 // 1 for m in (4, 16))]):
            shapes = 3 + mass * centre
            yield Prior(stats.dirichlet(shapes)), f"Dirichlet{show(shapes)} prior"
        return
    shares = [np.minimum(m * resolution, 0.5) for m in (8, 32, 128)]
    for share in np.unique([*shares, *np.outer([0.25, 0.5], np.ones(len(centre)))], axis=0):
        half = share * (space.high - space.low)
        middle = np.minimum(np.maximum(centre, space.low + half), space.high - half)
        prior = Prior(stats.cosine(middle, half / np.pi))
        yield prior, f"cos² prior from {show(middle - half)} to {show(middle + half)}"


class _Lattice:
    """A prior on a lattice, whose scores are the differences along the lattice's axes."""

    def __init__(self, estimation: Estimation, prior: Prior) -> None:
        dimension, low, high = len(estimation.spread), prior.support.low, prior.support.high
        if dimension < len(low):
            draws = prior.random(1024, rng_for("lattice"))
            low, high = draws.min(axis=0), draws.max(axis=0)
        ticks = np.linspace(low, high, _TICKS[dimension])[:, :dimension]
        points = np.array(list(itertools.product(*ticks[1:-1].T)))
        if dimension < len(low):
            points = np.column_stack([points, 1 - points.sum(axis=1)])
        weights = np.exp((logs := prior.log_density(points)) - logs.max())
        self.likelihood, self.shape = estimation.likelihood, (len(ticks) - 2,) * dimension
        self.inside = weights > 0
        self.points, self.weights = points[self.inside], weights[self.inside] / weights.sum()
        targets = estimation.targets(self.points)
        self.targets = targets - targets.mean(axis=0)

    def best_score(self, outcomes: Outcomes) -> tuple[float, Floats]:
        """About the best bound, tr(D·G⁻¹·Dᵀ) for G the scores' Gram matrix, and G⁻¹·Dᵀ.

        That matrix mixes the axes' scores into one for each coordinate of the target.
        """
        table = outcomes.probabilities(self.likelihood, self.points)
        roots, scores = self._scores(np.nan_to_num(table))
        slopes = np.einsum("igj,gj->ig", scores, roots) @ self.targets
        scores = scores.reshape(len(self.shape), -1)
        mixing = np.linalg.pinv(scores @ scores.T, 1e-10) @ slopes
        return float(np.sum(slopes * mixing)), mixing

    def parts(self, mixing: Floats, table: Floats) -> Floats:
        """Each outcome's parts of E ψ·s and of E s², for the mixed scores s."""
        roots, scores = self._scores(table)
        slopes = np.einsum("igj,gj,gi->j", scores, roots, self.targets @ mixing.T)
        gram = np.einsum("igj,kgj->ikj", scores, scores)
        return np.array([slopes, np.tensordot(mixing @ mixing.T, gram)])

    def _scores(self, table: Floats) -> tuple[Floats, Floats]:
        """√f, (points, outcomes), and its differences along each axis."""
        roots, differences = np.zeros((len(self.inside), table.shape[1])), []
        roots[self.inside] = np.sqrt(table * self.weights[:, None])
        for axis in range(len(self.shape)):
            line = np.moveaxis(roots.reshape(*self.shape, -1), axis, 0)
            padded = np.pad(line, [(1, 1)] + [(0, 0)] * len(self.shape))
            differences.append(np.moveaxis(padded[2:] - padded[:-2], 0, axis).reshape(roots.shape))
        return roots[self.inside], np.array(differences)[:, self.inside]


def _plan(estimation: Estimation, prior: Prior) -> tuple[Floats, Floats]:
    """For each coordinate of the target, an estimate of its bound and the best step in θ."""
    rng = rng_for("van Trees pilot")
    draws = prior.random(2**13, rng)
    frame, space = geometry.spread(draws), prior.support
    information = geometry.information(estimation.likelihood, space, draws[:32], frame, rng)
    near = geometry.nudged(space, draws[:2048, None], frame).swapaxes(0, 1)
    scores = geometry.slopes(prior.log_density(np.concatenate(near)).reshape(len(near), -1))
    information += scores @ scores.T / scores.shape[1]
    targets = estimation.targets(np.concatenate(near[:, :32])).reshape(len(near), 32, -1)
    jacobian = geometry.slopes(targets).mean(axis=1)
    directions = np.linalg.pinv(information) @ jacobian
    risks = np.maximum((jacobian * directions).sum(axis=0), 0)
    return risks, _STEP * (directions / np.sqrt(risks + 1e-300)).T @ frame
