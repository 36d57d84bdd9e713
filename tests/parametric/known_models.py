"""Random small models whose optimal risk is known without simlab's solvers.

Each truth comes from a closed form, or from SciPy's distribution functions and general solvers,
at unit scale. The model itself is then shifted and scaled.
"""

from typing import NamedTuple

import numpy as np
from scipy import integrate, optimize, special, stats

from simlab import Box, Finite
from tests.parametric.models import cell

FAMILIES = [
    ("norm",),
    ("cauchy",),
    ("laplace",),
    ("logistic",),
    ("uniform",),
    ("expon",),
    ("gumbel_r",),
    ("rayleigh",),
    ("semicircular",),
    ("t", (1.5, 8)),
    ("gamma", (1, 6)),
    ("lognorm", (0.2, 1.2)),
    ("weibull_min", (1, 5)),
    ("dweibull", (1, 9)),
    ("dgamma", (1, 4)),
    ("gennorm", (0.6, 6)),
    ("triang", (0.1, 0.9)),
    ("pareto", (1.5, 5)),
    ("laplace_asymmetric", (0.3, 3)),
    ("beta", (0.8, 4), (1, 4)),
]


class Known(NamedTuple):
    """A problem, with two ends between which its optimal risk lies.

    `least` gives the share of that risk which some bounds must reach.
    """

    problem: object
    low: float
    high: float
    story: str
    least: dict


def family(rng):
    name, *ranges = FAMILIES[rng.integers(len(FAMILIES))]
    shapes = [round(rng.uniform(*ends), 2) for ends in ranges]
    return lambda *place: getattr(stats, name)(*shapes, *place), f"{name}{shapes}"


def between(low, high, slack):
    return low * (1 - slack), high * (1 + slack)


def chances_of(laws, count):
    """Each law's probabilities of many short intervals, by its distribution function."""
    levels = special.expit(np.linspace(-25, 25, count))
    edges = np.unique([law.ppf(np.concatenate([levels, np.linspace(0, 1, count)])) for law in laws])
    # Quantiles alone leave one long interval where a density dips between two modes.
    ends = laws[0].ppf([0.001, 0.999])
    edges = np.union1d(edges, np.linspace(*ends, count))
    return np.maximum(np.diff([law.cdf(edges) for law in laws]), 0)


def two_points(rng, loss, shift, scale):
    """The minimax risk is the largest Bayes risk. Rounding the data finely barely raises it."""
    law, name = family(rng)
    move = (law().ppf(0.75) - law().ppf(0.25)) * rng.uniform(0.1, 1.8)
    stretch = rng.choice([1, rng.uniform(0.5, 2)])
    p, q = chances_of([law(), law(move, stretch)], 20_001)

    def bayes_risk(w):
        a, b = w * p, (1 - w) * q
        return (np.minimum(a, b) if loss == "absolute" else a * b / (a + b + 1e-300)).sum()

    best = optimize.minimize_scalar(
        lambda w: -bayes_risk(w), bounds=(0, 1), options={"xatol": 1e-9}
    )
    other = shift + move * scale
    problem = cell(
        Finite([shift, other]),
        lambda t: law(t, scale * (stretch if t == other else 1)),
        {"loss": loss},
    )
    risk = -best.fun * (other - shift) ** power(loss)
    return problem, risk * (1 - 1e-4), risk * (1 + 1e-6), f"{name} {move=} {stretch=}"


def a_jump_under_a_prior(rng, loss, shift, scale):
    """Whether a chance lies in an interval, which may be narrow, from a binomial count."""
    a, b, n = rng.uniform(1, 5), rng.uniform(1, 5), int(rng.integers(1, 30))
    low = stats.beta(a, b).ppf(rng.uniform(0.02, 0.9))
    high = rng.choice([2, low + 10 ** rng.uniform(-3, -1)])
    counts = np.arange(n + 1)
    posterior = stats.beta(a + counts, b + n - counts)
    inside = posterior.cdf(high) - posterior.cdf(low)
    doubts = np.minimum(inside, 1 - inside) if loss == "absolute" else inside * (1 - inside)
    risk = stats.betabinom(n, a, b).pmf(counts) @ doubts * scale ** power(loss)
    problem = cell(
        stats.beta(a, b, shift, scale),
        lambda t: stats.binom(n, min(max((t - shift) / scale, 0), 1)),
        {"loss": loss},
        target=lambda t: scale * (low < (t - shift) / scale < high),
    )
    return problem, *between(risk, risk, 1e-8), f"{a=} {b=} {n=} {low=} {high=}"


def a_rate_under_a_prior(rng, loss, shift, scale):
    """A Poisson count under a gamma prior."""
    shape, exposure = rng.uniform(1, 6), 10 ** rng.uniform(-1, 0.5)
    counts = np.arange(600)
    shapes, rate = shape + counts, 1 + exposure
    spreads = shapes / rate**2
    if loss == "absolute":
        spreads = shapes / rate * (1 - 2 * special.gammainc(shapes + 1, stats.gamma.median(shapes)))
    risk = stats.nbinom(shape, 1 / rate).pmf(counts) @ spreads * scale ** power(loss)
    problem = cell(
        stats.gamma(shape, shift, scale),
        lambda t: stats.poisson(max(exposure * (t - shift) / scale, 0)),
        {"loss": loss},
    )
    return problem, *between(risk, risk, 1e-8), f"{shape=} {exposure=}"


def a_normal_mean_under_a_prior(rng, loss, shift, scale):
    """The mean itself, or whether it exceeds a cut."""
    noise, cut = 10 ** rng.uniform(-0.5, 0.5), rng.choice([np.nan, rng.uniform(-2, 2)])
    sd, targets = noise / np.hypot(1, noise), {}
    risk = (sd * scale) ** power(loss) * (np.sqrt(2 / np.pi) if loss == "absolute" else 1)
    if not np.isnan(cut):
        targets["target"], spread = lambda t: float(t > shift + cut * scale), np.sqrt(1 - sd**2)

        def doubt(z):
            wrong = special.ndtr(-abs(z * spread - cut) / sd)
            return np.exp(-z * z / 2) * wrong * (1 if loss == "absolute" else 1 - wrong)

        halves = (-40, cut / spread), (cut / spread, 40)
        risk = sum(integrate.quad(doubt, *ends)[0] for ends in halves) / np.sqrt(2 * np.pi)
    problem = cell(
        stats.norm(shift, scale), lambda t: stats.norm(t, noise * scale), {"loss": loss}, **targets
    )
    # For the mean itself, both inequalities are equalities.
    sharp = ["ziv_zakai", "weiss_weinstein"][: power(loss) * (not targets)]
    return problem, *between(risk, risk, 1e-7), f"{noise=} {cut=}", dict.fromkeys(sharp, 0.96)


def a_few_points_under_a_prior(rng, loss, shift, scale):
    """A location with a binomial prior."""
    law, name = family(rng)
    n, chance = int(rng.integers(1, 4)), rng.uniform(0.2, 0.8)
    move, values = (law().ppf(0.75) - law().ppf(0.25)) * rng.uniform(0.2, 1.5), np.arange(n + 1.0)
    joint = chances_of([law(move * k) for k in values], 10_001)
    joint *= stats.binom(n, chance).pmf(values)[:, None]
    if loss == "absolute":
        risk = (abs(values[:, None] - values) @ joint).min(axis=0).sum()
    else:
        means = values @ joint / (joint.sum(axis=0) + 1e-300)
        risk = (joint * (values[:, None] - means) ** 2).sum()
    problem = cell(
        stats.binom(n, chance), lambda k: law(shift + k * move * scale, scale), {"loss": loss}
    )
    return problem, risk * (1 - 1e-4), risk * (1 + 1e-6), f"{name} {n=} {chance=} {move=}"


def a_location_past_a_cut(rng, loss, shift, scale):
    """Under a flat prior, each side's joint density is a difference of distribution functions."""
    law, name = family(rng)
    width = (law().ppf(0.75) - law().ppf(0.25)) * rng.uniform(0.5, 4)
    cut, levels = width * rng.uniform(0.1, 0.9), special.expit(np.linspace(-22, 22, 20_001))
    x = np.unique(law().ppf(levels) + np.linspace(0, width, 5)[:, None])
    x = np.union1d(x, law().ppf(levels) + cut)
    a, b = -np.diff(law().cdf(x - np.array([[0], [cut], [width]])), axis=0).clip(max=0) / width
    risk = np.trapezoid(np.minimum(a, b) if loss == "absolute" else a * b / (a + b + 1e-300), x)
    problem = cell(
        stats.uniform(shift, width * scale),
        lambda t: law(t, scale),
        {"loss": loss},
        target=lambda t: float(t > shift + cut * scale),
    )
    return problem, *between(risk, risk, 2e-6), f"{name} {width=} {cut=}"


def a_jump_in_a_box(rng, loss, shift, scale):
    """No data tell the two sides of a jump apart, so the minimax estimate is its middle."""
    n, low = int(rng.integers(1, 12)), rng.uniform(0.05, 0.85)
    high, height = rng.choice([2, low + 10 ** rng.uniform(-3.5, -1)]), rng.uniform(0.5, 3) * scale
    problem = cell(
        Box(shift, shift + scale),
        lambda t: stats.binom(n, min(max((t - shift) / scale, 0), 1)),
        {"loss": loss},
        target=lambda t: height * (low < (t - shift) / scale < high),
    )
    risk = (height / 2) ** power(loss)
    return problem, *between(risk, risk, 1e-9), f"{n=} {low=} {high=}"


def a_short_interval(rng, loss, shift, scale):
    """A normal mean within ±1 has its least favourable prior on the ends, under squared error."""
    radius = rng.uniform(0.1, 1)
    mean = integrate.quad(lambda x: np.exp(-x * x / 2) / np.cosh(radius * x), -40, 40)[0]
    risk = (radius * scale) ** 2 * np.exp(-(radius**2) / 2) * mean / np.sqrt(2 * np.pi)
    space = Box(shift - radius * scale, shift + radius * scale)
    return (
        cell(space, lambda t: stats.norm(t, scale)),
        *between(risk, risk, 1e-7),
        f"{radius=}, always squared",
    )


def power(loss):
    return 1 if loss == "absolute" else 2


KINDS = [two_points] * 5 + [a_few_points_under_a_prior, a_jump_under_a_prior] * 2
KINDS += [a_rate_under_a_prior, a_normal_mean_under_a_prior, a_jump_in_a_box, a_short_interval]
KINDS += [a_location_past_a_cut]


def known(seed):
    rng, kind = np.random.default_rng([23, seed]), KINDS[seed % len(KINDS)]
    loss, scale = str(rng.choice(["squared", "absolute"])), 10 ** rng.uniform(-9, 9)
    shift = scale * rng.choice([0, 1, 1000]) * rng.normal()
    problem, low, high, story, *least = kind(rng, loss, float(shift), scale)
    story = f"{kind.__name__} {loss} {shift=:.3g} {scale=:.3g} {story}"
    return Known(problem, low, high, story, dict(*least))


def faults(model):
    """The bounds above the truth or too far below it, and the bracket if it misses it."""
    bounds = [b for b in model.problem.bounds() if b.established and b.value > model.high]
    found = [f"{bound.name} is {bound.value / model.high:.8g} times the truth" for bound in bounds]
    least = {"bayes_risk": 0.85} | model.least
    found += [
        f"{bound.name} is only {bound.value / model.low:.4g} times the truth"
        for bound in model.problem.bounds()
        if bound.name in least and not bound.value >= least[bound.name] * model.low
    ]
    ends = model.problem.optimal()
    # A simulated end is two standard errors out, and is given three more.
    if ends and (ends.lower - 3 * ends.se > model.high or ends.upper + 3 * ends.se < model.low):
        found.append(f"{ends.lower:.8g} to {ends.upper:.8g} misses {model.high:.8g}")
    return found
