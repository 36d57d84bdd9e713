"""Importance sampling of the data that point to a far, wrong θ.

Such data lie midway between the truth and a *rival*, where neither law has much mass. Half the
replicates are plain. The others draw a rival in proportion to its loss and its affinity to the
truth, and then data from the law midway between the two. Each is weighted by the plain density over
that of the whole mixture. So no weight exceeds 2, and any estimator's risk keeps its mean.

The draws depend on the cell alone, so that estimators stay paired.
"""

import functools
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.base.errors import BadInput
from simlab.montecarlo.protocol import Columns
from simlab.montecarlo.risk import risk_column
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws.factors import Univariate
from simlab.problems.parametric.laws.midway import Exponential
from simlab.problems.parametric.laws.outcomes import line_of, listed
from simlab.problems.parametric.numerics.batches import blocks, distinct
from simlab.problems.parametric.spaces import shortest

_RIVALS = 256
_PILOT = 1024
_FAR = 12
"""A rival's target is at least about this many standard deviations from the truth's."""
_LEAST_GAIN = 2
_ENDS = np.geomspace(1e-9, 1e-3, 48)
_EDGES = np.concatenate([[0], _ENDS, np.linspace(1e-3, 1 - 1e-3, 1000)[1:-1], 1 - _ENDS[::-1], [1]])
"""The cells of a prior on a line, as its quantiles. Its two ends may have nearly one law."""


class Draws(NamedTuple):
    """Replicates, with their weights and which of them were drawn towards a rival."""

    thetas: Floats
    data: Floats
    weights: Floats
    tilted: Booleans


def weighted(columns: Columns, draws: Draws) -> Columns:
    """A simulation's columns with their weights. The loss, errors and metrics stay as they are."""
    weights, loss = draws.weights, columns["loss"]
    means = {"estimate": risk_column(columns), "paired": loss}
    means |= {end: columns[end] for end in ("lower", "upper") if end in columns}
    found = {name: weights * values for name, values in means.items()}
    return {**columns, **found, "weight": weights, "tilted": draws.tilted.astype(float)}


class Near(NamedTuple):
    """The length and the loss of an error of about one standard deviation."""

    distance: float
    loss: float


class Worth(NamedTuple):
    """The factor by which weighting saves replicates, and then the share that carries the risk."""

    gain: float
    rarity: float


@dataclass(frozen=True)
class Outliers:
    """The mixture that a cell's replicates may be drawn from.

    Attributes
    ----------
    rivals, laws, masses
        The rivals, their laws, and how much of the space each stands for.
    line, cells
        For a prior on a line, its law and each cell's chance in a tilted replicate. Its outliers
        may come from few θ.
    """

    estimation: Estimation
    theta: Floats | None
    rivals: Floats
    laws: Exponential
    masses: Floats
    near: Near
    line: Univariate | None = None
    cells: Floats | None = None

    def tilt(self, thetas: Floats, data: Floats, rng: np.random.Generator) -> Draws:
        """Replace about half of these plain replicates, and weight them all."""
        thetas, data, tilted = thetas.copy(), data.copy(), rng.random(len(data)) < 0.5
        ratios = np.ones(len(data))
        if self.line is not None and self.cells is not None:
            cells = rng.choice(len(self.cells), tilted.sum(), p=self.cells)
            thetas[tilted] = _within(self.line, cells, rng)
            below = self.line.at("cdf", thetas[:, 0]).ravel()
            ratios = (self.cells / np.diff(_EDGES))[_EDGES[1:-1].searchsorted(below)]
        for block in blocks(len(data), 2**19 // max(len(self.rivals), data.shape[1])):
            ratios[block] *= self._towards_rivals(thetas[block], data[block], tilted[block], rng)
        return Draws(thetas, data, 2 / (1 + ratios), tilted)

    def _towards_rivals(
        self, thetas: Floats, data: Floats, tilted: Booleans, rng: np.random.Generator
    ) -> Floats:
        """Draw the `tilted` data anew, in place. Give every row's density over the plain one."""
        estimation, likelihood = self.estimation, self.estimation.likelihood
        first, which = distinct(thetas if self.theta is None else 0 * thetas[:, :1])
        laws = Exponential.of(likelihood, points := thetas[first])
        assert laws is not None
        pulls = self.masses * _far_losses(estimation, points, self.rivals, self.near)
        chances = (pulls * np.exp(laws.log_affinities(self.laws))).cumsum(axis=1)
        has_rival = chances[which, -1] > 1e-280
        if len(rows := np.flatnonzero(tilted & has_rival)):
            levels = rng.random(len(rows)) * chances[which[rows], -1]
            picks = (chances[which[rows], :-1] < levels[:, None]).sum(axis=1)
            data[rows] = laws[which[rows]].draw_midway(self.laws[picks], rng)
        if len(rows := np.flatnonzero(tilted & ~has_rival)):
            data[rows] = likelihood.draw(points, which[rows], rng)
        roots = likelihood.crossed(self.rivals, data)
        roots -= (
            likelihood.paired(thetas, data) if len(first) > 1 else likelihood.crossed(points, data)
        )
        roots = np.exp(np.clip(roots / 2, -690, 600, out=roots), out=roots)
        mixed = pulls[0] @ roots if len(first) == 1 else np.vecdot(pulls[which], roots.T)
        with np.errstate(over="ignore"):
            ratios = np.minimum(mixed / np.maximum(chances[which, -1], 1e-280), 1e300)
        return np.where(has_rival, ratios, 1)

    @property
    def covers(self) -> bool:
        """Whether the rivals serve every truth.

        Under a prior, each θ may have a narrow far peak of its own, such as −θ. The rivals meet
        those only if they lie on a line, so close that the data confuse each with its neighbour.
        """
        if self.theta is not None or self.line is None:
            return self.theta is not None
        affinities = np.exp(self.laws.log_affinities(self.laws).diagonal(1))
        return len(affinities) > 8 and bool(np.quantile(affinities, 0.25) > 0.25)

    @functools.cached_property
    def worth(self) -> Worth:
        """From a pilot, whose estimator takes the likeliest of the rivals and the truth.

        The weights must average to 1, which checks the closed forms against the model's density.
        """
        estimation, likelihood, rng = self.estimation, self.estimation.likelihood, rng_for("worth")
        truths = _truths(estimation, self.theta, int(np.clip(2**21 / likelihood.width, 64, _PILOT)))
        first, which = distinct(truths)
        thetas, data, weights, _ = self.tilt(
            truths, likelihood.draw(truths[first], which, rng), rng
        )
        if abs(weights.mean() - 1) > 7 / np.sqrt(len(weights)):
            return Worth(0, 1)
        logs = likelihood.crossed(self.rivals, data)
        # Where a rival is likelier than the truth by r, the posterior gives it about r/(1 + r).
        wrong = special.expit(logs.max(axis=0) - likelihood.paired(thetas, data))
        targets = estimation.targets(self.rivals)[logs.argmax(axis=0)]
        far = estimation.loss.between(targets, estimation.targets(thetas))
        risk = float(np.mean(weights * (wrong * far + (1 - wrong) * self.near.loss)))
        squares = wrong * far**2 + (1 - wrong) * 3 * self.near.loss**2
        plain, tilted = (float(np.mean(weights**power * squares)) for power in (1, 2))
        if not tilted > risk**2 > 0:
            return Worth(0, 1)
        return Worth((plain - risk**2) / (tilted - risk**2), risk**2 / tilted)


@functools.lru_cache(maxsize=64)
def outliers_of(estimation: Estimation, theta: tuple[float, ...] | None) -> Outliers | None:
    """The mixture for risks at `theta` or else under the prior, if it saves replicates.

    Data that can be listed need none, since sums then tell how many replicates are enough.
    """
    point = None if theta is None else np.array(theta)
    points = estimation.probes if point is None else point[None]
    outcomes = listed(estimation.likelihood, points, estimation.probes)
    if outcomes and (theta or not (estimation.continuous and outcomes.way == "quadrature")):
        return None
    # The model may overflow far out in a prior's tails.
    with suppress(BadInput), np.errstate(all="ignore"):
        if (found := _find(estimation, point)) and found.worth.gain > _LEAST_GAIN:
            return found
    return None


def finds_far_peaks(estimation: Estimation) -> bool:
    """Whether at one θ the search for rivals is thorough enough to replace one for peaks."""
    known = Exponential.of(estimation.likelihood, estimation.probes[:1]) is not None
    return known and _count(estimation) >= 1024


def _find(estimation: Estimation, theta: Floats | None) -> Outliers | None:
    likelihood, prior, rng = estimation.likelihood, estimation.prior, rng_for("rivals")
    if not (probed := Exponential.of(likelihood, estimation.probes)):
        return None
    count, near = _count(estimation), _near(estimation, theta, rng)
    line = line_of(prior.product) if prior and theta is None and count >= 1024 else None
    if line:
        shares = np.diff(_EDGES)
        truths = candidates = _within(line, np.arange(len(shares)), rng)
        volumes = shares
    else:
        candidates = _candidates(estimation, theta, count, near, rng)
        size = 1 if theta is not None else int(np.clip(2**22 / count / probed.cost, 4, 128))
        truths = _truths(estimation, theta, size)
        shares, volumes = np.ones(len(truths)), np.ones(len(candidates))
    own, theirs = (Exponential.of(likelihood, points) for points in (truths, candidates))
    if not (own and theirs):
        return None
    risks = _far_losses(estimation, truths, candidates, near) * np.exp(own.log_affinities(theirs))
    risks = np.nan_to_num(risks * shares[:, None] * volumes)
    if not (total := risks.sum()) > 1e-250:
        return None
    # A candidate is kept in proportion to its part of the risk, and stands for those left out.
    parts = risks.sum(axis=0) / total
    drawn = parts.cumsum().searchsorted((np.arange(_RIVALS) + 0.5) / _RIVALS)
    kept, copies = np.unique(drawn, return_counts=True)
    if theta is not None and not _some_stand_apart(estimation, theta, candidates[drawn]):
        return None
    masses = volumes[kept] * copies / parts[kept]
    cells = risks.sum(axis=1) / total if line else None
    return Outliers(
        estimation, theta, candidates[kept], theirs[kept], masses / masses.max(), near, line, cells
    )


def _some_stand_apart(estimation: Estimation, theta: Floats, rivals: Floats) -> bool:
    """Whether a few rivals are off the truth's own slope, where half the way is far likelier."""
    if not estimation.continuous:
        return True
    space = estimation.space
    halves = space.wrap(theta + shortest(rivals - theta, space.periods) / 2)
    if not (laws := Exponential.of(estimation.likelihood, np.vstack([theta, halves, rivals]))):
        return False
    half, whole = laws[:1].log_affinities(laws[1:]).reshape(2, -1)
    return bool(np.mean(half < 0.75 * whole) > 0.02)


def _count(estimation: Estimation) -> int:
    """How many candidates for rivals are affordable."""
    return int(np.clip(2**22 / estimation.likelihood.width, 64, 4096))


def _candidates(
    estimation: Estimation, theta: Floats | None, count: int, near: Near, rng: np.random.Generator
) -> Floats:
    """Points all over the space. Among many coordinates, a rival differs from θ in only some."""
    if not estimation.continuous:
        return estimation.cover
    points = estimation.domain.random(count, rng)
    if theta is None:
        return points
    if len(theta) > 2:
        kept = rng.random(points.shape) < rng.random((count, 1))
        points = estimation.space.project(np.where(kept, theta, points))
    return np.vstack([points, _climbed(estimation, theta, points, near, rng)])


def _climbed(
    estimation: Estimation, theta: Floats, points: Floats, near: Near, rng: np.random.Generator
) -> Floats:
    """The best points after a random search uphill. Few fall on a narrow peak by chance."""
    space, likelihood = estimation.space, estimation.likelihood

    def log_risks(rivals: Floats) -> Floats:
        if not (laws := Exponential.of(likelihood, np.vstack([theta, rivals]))):
            return np.full(len(rivals), -np.inf)
        losses = _far_losses(estimation, theta[None], rivals, near)
        return np.asarray((np.log(losses) + laws[:1].log_affinities(laws[1:]))[0])

    best = np.argsort(-(heights := log_risks(points)), kind="stable")[: len(points) // 32]
    points, heights = points[best], heights[best]
    lengths = np.full((len(points), 1), len(heights) ** (-1 / len(theta)) / 8)
    for _ in range(64):
        steps = lengths * rng.standard_normal((len(points), len(estimation.axes)))
        tried = space.project(space.wrap(points + steps @ estimation.axes))
        higher = (found := log_risks(tried)) > heights
        points[higher], heights[higher] = tried[higher], found[higher]
        lengths *= np.where(higher, 1.5, 0.7)[:, None]
    # Those that ended as near as they may be are on the truth's own peak.
    further = near._replace(distance=1.5 * near.distance)
    return np.asarray(points[_far_losses(estimation, theta[None], points, further)[0] > 0])


def _near(estimation: Estimation, theta: Floats | None, rng: np.random.Generator) -> Near:
    """The largest error within one standard deviation of a typical truth, in random directions."""
    if not estimation.continuous:
        return Near(0, 0)
    likelihood, found = estimation.likelihood, []
    for truth in _truths(estimation, theta, 5 if theta is None else 1):
        ends = estimation.domain.random(1 if len(truth) == 1 else 16, rng)
        moves = np.geomspace(1e-7, 1, 64)[:, None, None] * (ends - truth)
        points = truth + np.vstack([0 * truth, *moves])
        laws, targets = Exponential.of(likelihood, points), estimation.targets(points)
        assert laws is not None
        close = laws[:1].log_affinities(laws)[0, 1:].reshape(len(moves), -1) > -1 / 8
        reached = np.append(True, np.logical_and.accumulate(close))
        errors = np.linalg.norm(estimation.errors(targets[reached], targets[0]), axis=1)
        found.append([errors.max(), estimation.loss.between(targets[reached], targets[0]).max()])
    return Near(*np.median(found, axis=0).tolist())


def _far_losses(estimation: Estimation, truths: Floats, rivals: Floats, near: Near) -> Floats:
    """(truths, rivals), and 0 where the rival is not far."""
    pair = estimation.targets(rivals), estimation.targets(truths)[:, None]
    errors = estimation.errors(*pair)
    far = np.vecdot(errors, errors) > (_FAR * near.distance) ** 2
    return np.where(far, estimation.loss.between(*pair), 0)


def _truths(estimation: Estimation, theta: Floats | None, size: int) -> Floats:
    if theta is None:
        return estimation.domain.random(size, rng_for("truths"))
    return np.tile(theta, (size, 1))


def _within(line: Univariate, cells: Integers, rng: np.random.Generator) -> Floats:
    """A draw from the prior in each of these cells."""
    return np.asarray(line.at("ppf", rng.uniform(_EDGES[cells], _EDGES[cells + 1]))[0])
