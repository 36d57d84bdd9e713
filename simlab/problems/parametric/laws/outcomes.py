"""Expectations over the data as finite sums: by listing, by quadrature or by simulation.

Each way gives data sets x_j and weights w_j with E_θ f(X) ≈ Σ_j w_j·p_θ(x_j)·f(x_j), at many θ at
once. They serve searches and fits. A number that is reported comes from `expectations`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np
from scipy import special

from simlab.base.arrays import Floats, Integers
from simlab.problems.parametric.laws.factors import Factor, Multinomial, Univariate
from simlab.problems.parametric.laws.likelihood import FromLaw, Likelihood, Product
from simlab.problems.parametric.laws.merging import condensed, merge_draws, same_ratios
from simlab.problems.parametric.numerics import panels
from simlab.problems.parametric.numerics.batches import blocks
from simlab.problems.parametric.spaces import compositions
from simlab.problems.univariate import quadrature

MAX_OUTCOMES = 20_000
MAX_ENTRIES = 2**24
"""The most probabilities that a table of parameters by outcomes may hold."""
LOST_MASS = 1e-4
"""Outcomes whose probabilities miss 1 by more than this are not used."""
TAIL = 1e-11
"""The probability of each tail that sums and quadratures leave out."""
_MAX_PIECES = 2000


@dataclass(frozen=True)
class Outcomes:
    """Data sets and their weights.

    Attributes
    ----------
    way
        `merged` is a sum in which one data set stands for all that have the same likelihood
        ratios at the points for which they were listed. There that loses nothing for rules that
        see only the likelihood.
    counts
        For a simulation, how many draws each data set stands for.
    lost
        The most by which the probabilities missed 1 at the points for which they were listed.
    edges
        Those of a quadrature's panels.
    """

    data: Floats
    log_weights: Floats
    way: Literal["sum", "merged", "quadrature", "simulation"]
    counts: Floats = field(default_factory=lambda: np.ones(1))
    lost: float = 0.0
    edges: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def exact(self) -> bool:
        return self.way != "simulation"

    @property
    def error(self) -> float:
        """A margin for the relative error of a sum. That of a quadrature depends on the summand."""
        return max(2 * self.lost, 1e-6 if self.way == "merged" else 1e-9)

    @classmethod
    def between(cls, edges: Floats) -> "Outcomes":
        """The nodes of a quadrature on these panels."""
        nodes, weights = quadrature(edges, panels.ORDER)
        return cls(nodes[:, None], np.log(weights), "quadrature", edges=edges)

    def probabilities(self, likelihood: Likelihood, points: Floats) -> Floats:
        """(points, outcomes). An exact row is NaN where the outcomes do not serve for its θ."""
        table = np.exp(likelihood.crossed(points, self.data) + self.log_weights)
        if self.exact:
            mass = table.sum(axis=1, keepdims=True)
            table /= np.where(abs(mass - 1) <= LOST_MASS, mass, np.nan)
        return table


def listed(likelihood: Likelihood, points: Floats, probes: Floats) -> Outcomes | None:
    """Outcomes that give exact expectations at all the points, if there are few enough.

    Likelihood ratios are compared at the points and at `probes`, which are in general position,
    so that merged outcomes are likely to serve a search between the points.
    """
    widest = max(math.prod(shape) for shape, _ in likelihood.parts)
    if not isinstance(likelihood, FromLaw) or widest > _MAX_PIECES:
        return None
    most = min(MAX_OUTCOMES, MAX_ENTRIES // len(points))
    with np.errstate(all="ignore"):
        product = likelihood.product(points)
        line = line_of(product)
        compared = None if line else likelihood.product(np.vstack([probes, points]))
        outcomes = outcomes_of(product, most, compared)
        for _ in range(4):
            if outcomes is None or len(outcomes.data) > most:
                break
            table = np.exp(product.crossed(outcomes.data) + outcomes.log_weights)
            missed = np.nan_to_num(abs(table.sum(axis=1) - 1), nan=1)
            if missed.max() <= LOST_MASS / 2:
                return replace(outcomes, lost=float(missed.max()))
            if not line:
                break
            worst = likelihood.product(points[np.argsort(-missed, kind="stable")[:32]])
            edges = panels.integrate(partial(densities, worst), outcomes.edges, LOST_MASS).edges
            outcomes = Outcomes.between(edges)
    return None


def densities(product: Product, places: Floats) -> Floats:
    """(points, places), for data of one number. A node that lands on a pole counts for nothing."""
    with np.errstate(all="ignore"):
        table = np.exp(product.crossed(places[:, None]))
    return np.where(np.isfinite(table), table, 0)


def line_of(product: Product) -> Univariate | None:
    """The law's only factor, if the data are one continuous number."""
    first, *others = product.factors
    if not others and isinstance(first, Univariate) and first.width == 1 and not first.discrete:
        return first
    return None


def outcomes_of(product: Product, most: int, compared: Product | None = None) -> Outcomes | None:
    """Quadrature nodes for one continuous number, or the values of discrete data.

    Values are merged if their likelihood ratios agree at every θ of `compared`.
    """
    if line := line_of(product):
        nodes = Outcomes.between(panel_edges(line))
        return nodes if 0 < len(nodes.data) <= most else None

    pieces = []
    for factor, probe in zip(product.factors, (compared or product).factors, strict=True):
        if not (found := _pieces(factor, probe, most)):
            return None
        pieces += found
    count, logs_of = math.prod(len(values) for values, _ in pieces), [logs for _, logs in pieces]
    merging = (
        count > 2048 and compared is not None and all(np.isfinite(p[0]).all() for p in logs_of)
    )
    if merging:
        logs_of = condensed(logs_of)

    # Add one independent piece at a time. Merging keeps 100 coin flips down to 101 outcomes.
    data, log_weights, logs = np.empty((1, 0)), np.zeros(1), np.zeros((len(logs_of[0]), 1))
    for (values, _), piece_logs in zip(pieces, logs_of, strict=True):
        if len(data) * len(values) > (10 * most if merging else most) or data.size > 2**21:
            return None
        old, new = np.divmod(np.arange(len(data) * len(values)), len(values))
        log_weights = log_weights[old]
        if merging:
            if len(logs) * len(old) > MAX_ENTRIES:
                return None
            logs = logs[:, old] + piece_logs[:, new]
            kept, which = same_ratios(logs)
            levels = log_weights + logs[0]
            totals = np.bincount(which, np.exp(levels - levels[kept][which]))
            log_weights = log_weights[kept] + np.log(totals)
            old, new, logs = old[kept], new[kept], logs[:, kept]
        data = np.hstack([data[old], values[new]])
    if len(data) > most:
        return None
    return Outcomes(data, log_weights, "merged" if len(data) < count else "sum")


def simulated(
    likelihood: Likelihood,
    points: Floats,
    probes: Floats | None,
    sizes: Integers,
    rng: np.random.Generator,
) -> Iterator[tuple[Outcomes, Floats]]:
    """Draws from each point, `sizes` of them, pooled and weighted by likelihood ratios.

    They come in blocks, each with its probabilities (points, outcomes). Given `probes`, draws with
    the same likelihood ratios are merged.
    """
    picks = np.repeat(np.arange(len(points)), sizes)
    data, counts = merge_draws(
        likelihood, points, picks, probes, likelihood.draw(points, picks, rng)
    )
    for block in blocks(len(data), 2**20 // len(points)):
        logs = likelihood.crossed(points, data[block])
        peaks = logs.max(axis=0)
        table = np.exp(logs - peaks)
        weights = counts[block] / (sizes @ table)
        outcomes = Outcomes(data[block], np.log(weights) - peaks, "simulation", counts[block])
        yield outcomes, table * weights


def simulated_table(
    likelihood: Likelihood,
    points: Floats,
    probes: Floats | None,
    size: int,
    rng: np.random.Generator,
) -> tuple[Outcomes, Floats]:
    """About `size` draws, equally many from each point, as one block."""
    sizes = np.full(len(points), -(-size // len(points)))
    parts, tables = zip(*simulated(likelihood, points, probes, sizes, rng), strict=True)
    data = np.vstack([part.data for part in parts])
    log_weights = np.concatenate([part.log_weights for part in parts])
    return Outcomes(data, log_weights, "simulation"), np.hstack(tables)


def _pieces(factor: Factor, probe: Factor, most: int) -> list[tuple[Floats, Floats]]:
    """For each independent piece of a discrete factor, its values and their logs at the probes."""
    if isinstance(factor, Multinomial):
        trials = np.unique(factor.trials).tolist()
        if sum(math.comb(n + factor.width - 1, n) for n in trials) > most:
            return []
        values = np.vstack([compositions(n, factor.width) for n in trials])
        return [(values, probe.crossed(values))]
    if not (isinstance(factor, Univariate) and isinstance(probe, Univariate) and factor.discrete):
        return []
    if factor.width > _MAX_PIECES:
        return []
    low, high = factor.support()
    if not (high - low).max() <= 256:
        low = np.fmax(low, factor.at("ppf", np.array([TAIL]))[:, 0])
        high = np.fmin(high, factor.at("isf", np.array([TAIL]))[:, 0])
    low, high = low.min(axis=0), high.max(axis=0)
    if not (high.max() - low.min() < most and (high.max() - low.min()) * factor.width < 2**17):
        return []
    values = np.arange(low.min(), high.max() + 1)
    if not factor.stacked and all(hasattr(law, "xk") for law in factor.laws):
        values = np.unique(np.concatenate([law.xk for law in factor.laws])).astype(float)
    logs = probe.at("logpmf", values)
    within = (low[:, None] <= values) & (values <= high[:, None])
    return [(values[keep, None], logs[:, keep, column]) for column, keep in enumerate(within)]


def panel_edges(factor: Univariate, most: int = 400) -> Floats:
    """Quantiles pooled over θ, and the medians and supports' ends, where kinks and jumps lie."""
    ends = factor.support()
    count = ends.shape[1]
    tails = special.expit(np.linspace(math.log(TAIL), 0, 73))
    if not factor.stacked:  # Each of its quantiles may need a search for a root.
        factor = Univariate(factor.laws[:: max(count // 8, 1)])
    quantiles = np.hstack([factor.at("ppf", tails), factor.at("isf", tails[:-1])])
    pooled = np.unique(quantiles[np.isfinite(quantiles)])
    thinned = pooled[:: max(len(pooled) // max(most, count // 2), 1)]
    medians = np.unique(quantiles[:, len(tails) - 1])
    return panels.joined(thinned, medians[:: 1 + len(medians) // 600], ends.ravel(), pooled[-1:])
