"""Whether a SciPy distribution draws what its density and its support say.

Simulations use the draws, and sums and bounds the density, so the two must be one law.
"""

import numpy as np
from scipy import stats

from simlab.base.arrays import Floats
from simlab.problems.parametric.laws.factors import Stacked, Univariate
from simlab.problems.parametric.laws.likelihood import Product

# Each comparison raises a false alarm less than once in 10⁹ times.
SIGMAS = 6.5
REMEDY = "Leave out its loc and scale, or take another family"


def disagreement(product: Product, rng: np.random.Generator) -> str:
    """What is wrong with the independent numbers of a law at one θ, or "" if nothing is."""
    for factor in product.factors[:: 1 + len(product.factors) // 16]:
        if not isinstance(factor, Univariate) or factor.width > 2**10 or _inverts(factor):
            continue
        size = int(np.clip(2**15 // factor.width, 2**8, 2**12))
        draws = np.sort(factor.draw(np.zeros(size, dtype=int), rng), axis=0)
        low, high = factor.support()[:, 0]
        rounding = 4 * np.spacing(abs(draws[[0, -1]]))
        if (draws[0] + rounding[0] < low).any() or (draws[-1] - rounding[1] > high).any():
            return "it draws values outside its own support"
        with np.errstate(all="ignore"):
            if factor.discrete and not _frequencies_fit(factor, draws):
                return "it draws values more or less often than their probabilities say"
            if not factor.discrete and not _gaps_fit(factor, draws):
                return "its draws do not follow its density"
            if not factor.discrete and _mass_beyond(factor, draws, low, high) > 0.25:
                return "its density has mass where it never draws"
    return ""


def _inverts(factor: Univariate) -> bool:
    """Whether each draw is a search for a root of the law's own cdf, too slow for thousands."""
    family = factor.family if isinstance(factor, Stacked) else getattr(factor.laws[0], "dist", None)
    # These are the methods that SciPy documents for subclasses to override.
    return all(
        getattr(type(family), name, None) is getattr(stats.rv_continuous, name)
        for name in ("_rvs", "_ppf")
    )


def _frequencies_fit(factor: Univariate, draws: Floats) -> bool:
    expected = len(draws) * np.exp(factor.each(draws))
    counts = np.column_stack([c.searchsorted(c, "right") - c.searchsorted(c) for c in draws.T])
    return bool((abs(counts - expected) <= SIGMAS * np.sqrt(expected) + 16).all())


def _gaps_fit(factor: Univariate, draws: Floats) -> bool:
    """Each gap between n sorted draws holds an exponential share of the mass, with mean 1/n.

    So the draws are the nodes of a quadrature that follows any scale, tail or pole.
    """
    gaps = np.diff(draws, axis=0)
    logs = factor.each(draws[:-1] + gaps / 2)
    # Near a pole the density changes too fast for the midpoint to stand for its gap.
    steady = abs(np.diff(logs, axis=0)) < 1
    steady = np.pad(steady, ((1, 1), (0, 0)), constant_values=True)
    counted = (steady[1:] & steady[:-1]) | (logs == -np.inf)
    masses = np.minimum(len(draws) * np.exp(logs + np.log(gaps)), 16)
    drift = np.where(counted & (gaps > 0), masses - 1, 0).cumsum(axis=0)
    # Draws that rounding has merged have no gaps to measure.
    resolved = (gaps == 0).mean(axis=0) < 0.02
    return bool((abs(drift[:, resolved]) <= (SIGMAS + 1) * np.sqrt(len(draws))).all())


def _mass_beyond(factor: Univariate, draws: Floats, low: Floats, high: Floats) -> float:
    """Roughly the mass within twice the draws' range of their two ends, where none fell."""
    step = (draws[-1] - draws[0]) / 16
    offsets = np.arange(1, 33)[:, None] * step
    points = np.vstack([draws[0] - offsets, draws[-1] + offsets])
    masses = np.where((low < points) & (points < high), np.exp(factor.each(points)) * step, 0)
    # No single point decides, since it may lie on a pole.
    return float(np.minimum(np.nan_to_num(masses), 0.05).sum(axis=0).max())
