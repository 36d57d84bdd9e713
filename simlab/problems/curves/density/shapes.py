"""The hard densities of the class: peaks, ramps, valleys, waves, and pairs on the highest base."""

import functools
import math

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.montecarlo.streams import stream
from simlab.problems.curves.density import ceilings, kde, zigzag
from simlab.problems.curves.density.model import POINT, DensityModel
from simlab.problems.curves.density.splines import Curve, Splines, maximiser
from simlab.problems.curves.hypotheses import settled

NARROWEST = 1e-11
"""The least width that floating-point numbers resolve well near the point."""


def _splines_around(model: DensityModel, x: float, offsets: Floats) -> Splines:
    """Knots at x ± the increasing offsets, and then ever further apart."""
    reach = offsets[-1]
    count = int(np.clip(settled(5 * math.log(2 / reach)), 2, 14))
    offsets = np.r_[offsets, np.geomspace(reach, max(2, 2 * reach), count + 1)[1:]]
    knots = np.unique(x + np.r_[-offsets, offsets])
    inside = np.abs(knots) < 1 - 0.03 * np.abs(knots - x)
    return Splines(model, np.r_[-1, knots[inside], 1])


def _bump(model: DensityModel, width: float) -> tuple[Splines, Floats]:
    """A bump that reaches `width` from the point, and is as high as the class allows.

    For β ≤ 1 it is a cusp. Otherwise it is the B-spline whose last derivative has a constant size.
    """
    from scipy.interpolate import BSpline

    order = model.order
    if order == 1:
        splines = _splines_around(model, POINT, width * np.linspace(0, 1, 7) ** 2)
        shape = np.maximum(1 - np.abs((splines.knots - POINT) / width) ** model.smoothness, 0)
    else:
        turns = -np.cos(np.linspace(0, np.pi, order + 2)).round(12)
        splines = _splines_around(model, POINT, width * turns[turns >= 0])
        nodes, _ = splines.rule()
        values = BSpline.basis_element(turns, extrapolate=False)((nodes - POINT) / width)
        shape = np.linalg.lstsq(splines.basis(nodes), np.nan_to_num(values))[0]
    return splines, shape / splines.roughness(shape)


@functools.lru_cache(maxsize=64)
def pair(model: DensityModel, width: float) -> tuple[Curve, Curve]:
    """A base plus a bump and minus it, each divided by its mass.

    A linear program finds the base, and the share of the bump, that are highest together.
    """
    splines, bump = _bump(model, width)
    top, at_point = ceilings.height(model), splines.basis(POINT)
    bump = bump * min(1, top / float(at_point @ bump))
    slopes, used = splines.quotients, np.abs(splines.quotients @ bump)
    # The notch keeps a floor, which bounds the likelihood ratio.
    floor = np.c_[-np.eye(splines.size), 1.1 * bump]
    rows = np.r_[np.c_[slopes, used], np.c_[-slopes, used], floor]
    limits = np.r_[np.ones(2 * len(slopes)), np.zeros(splines.size)]
    masses = np.r_[splines.masses, -splines.masses @ bump]
    best = maximiser(np.r_[at_point / (2 * top), 1], rows, limits, masses)
    base, bump = best[:-1], best[-1] * bump
    return (
        splines.member(f"peak on a high base, width={width:.4g}", base + bump),
        splines.member(f"notch in a high base, width={width:.4g}", base - bump),
    )


def bayes_risk(first: Curve, second: Curve) -> float:
    """That of two equally likely densities, by Fourier inversion as in `Flip`."""
    nodes, weights = first.splines.rule()
    f, g = first(nodes), second(nodes)
    mass, tilt = weights * (f + g) / 2, (f - g) / np.maximum(f + g, 1e-300)
    tilt = tilt.clip(-1 + 1e-15, 1 - 1e-15)
    root, step = np.sqrt(1 - tilt**2), 0.04
    omega = step * (np.arange(300) + 0.5)
    angles = np.outer(omega, np.arctanh(tilt))
    lack = (tilt**2 / (1 + root) + 2 * root * np.sin(angles) ** 2) @ mass
    # The tilt has mean zero, and taking it off saves digits.
    turn = (root * np.sin(2 * angles) - 2 * np.outer(omega, tilt)) @ mass
    power = np.exp(first.model.n * special.log1p(1j * turn - lack)).real
    variance = step * np.sum(power / np.cosh(np.pi * omega)) / 2
    is_l2 = first.model.loss == "l2"
    separation = weights @ (f - g) ** 2 if is_l2 else (first(POINT) - second(POINT)) ** 2
    return max(float(separation * variance), 0)


def ramps(model: DensityModel, slope: float) -> tuple[Curve, Curve]:
    """1/2 ± slope·x, or the steepest such lines in the class."""
    splines = Splines(model, np.linspace(-1, 1, 9))
    line = slope * splines.sites
    return splines.member("rising ramp", 0.5 + line), splines.member("falling ramp", 0.5 - line)


@functools.lru_cache(maxsize=64)
def hardest_ramps(model: DensityModel) -> float:
    """The largest Bayes risk of two `ramps` in L²."""
    slopes = np.minimum(np.geomspace(0.5, 1.5, 7) / math.sqrt(model.n), 0.45).tolist()
    return max(bayes_risk(*ramps(model, slope)) for slope in slopes)


def hidden_spikes(model: DensityModel) -> tuple[float, int]:
    """For β ≤ 1, the largest Bayes risk in L² of equal spikes on a zero base, and their number.

    Each stands at any of several sites of its own, which stays unknown until it is observed.
    """
    beta, holder = model.smoothness, model.holder
    counts = np.unique(np.geomspace(2, 20 * model.n, 400).round())
    reach = ((beta + 1) / (2 * beta * holder * counts)) ** (1 / (beta + 1))
    energy = 4 * (holder * beta) ** 2 * reach ** (2 * beta + 1) / ((beta + 1) * (2 * beta + 1))
    sites = np.maximum(np.floor(1 / (counts * reach)), 1)
    risks = counts * np.exp(model.n * np.log1p(-1 / counts)) * energy * (1 - 1 / sites)
    return float(risks.max()), int(counts[risks.argmax()])


@functools.lru_cache(maxsize=64)
def hardest_pair(model: DensityModel) -> tuple[float, float]:
    """The largest Bayes risk of a `pair`, and its width."""
    from scipy.optimize import minimize_scalar

    splines, bump = _bump(model, 0.25)
    nodes, weights = splines.rule()
    energy = model.n * weights @ splines.function(bump)(nodes) ** 2 / ceilings.height(model)
    guess = math.log(min(0.25 * energy ** (-1 / (2 * model.smoothness + 1)), 1.5))

    def width(log: float) -> float:
        return float(f"{max(math.exp(log), NARROWEST):.3g}")

    best = minimize_scalar(
        lambda log: -bayes_risk(*pair(model, width(log))),
        bounds=(guess - 1.2, guess + 0.8),
        method="bounded",
        options={"xatol": 0.03},
    )
    return -float(best.fun), width(best.x)


def _extreme_at(model: DensityModel, name: str, x: float, sign: int) -> Curve:
    natural = min(model.holder ** (-1 / (model.smoothness + 1)), 1)
    splines = _splines_around(model, x, natural * np.linspace(0, 1, 7) ** (1 + (model.order == 1)))
    return splines.extreme(name, sign * splines.basis(x))


def _wave(model: DensityModel, teeth: int, sign: int) -> Curve:
    """It turns `teeth` times, at full slope unless it would then fall below zero."""
    from scipy.interpolate import BSpline, make_interp_spline

    order, splines = model.order, Splines(model, np.linspace(-1, 1, teeth + 1))
    # A spline on endless knots, with alternating coefficients, is cut down to the interval.
    endless = -1 + 2 / teeth * np.arange(-order, teeth + order + 1)
    wave = BSpline(endless, sign * (-1.0) ** np.arange(splines.size), order)
    shape = make_interp_spline(splines.sites, wave(splines.sites), order, splines.padded).c
    shape = shape - splines.masses @ shape / 2
    scale = max(splines.roughness(shape), -2 * shape.min())
    return splines.member(f"wave, teeth={teeth}", 0.5 + shape / scale)


def _comb(model: DensityModel, teeth: int) -> Curve | None:
    """A wave at full slope that touches zero, if its mass runs out before the interval does."""
    order, splines = model.order, Splines(model, np.linspace(-1, 1, teeth + 1))
    comb = np.zeros(splines.size)
    comb[order:-order:2] = 1
    spikes = math.ceil(settled(splines.roughness(comb) * teeth / 2))
    if not 0 < spikes < comb.sum():
        return None
    comb[order + 2 * spikes :] = 0
    return splines.member(f"comb, spikes={spikes}", comb)


def most_teeth(model: DensityModel) -> float:
    """Those of the finest wave among the candidates."""
    return max(6 / ceilings.worst_case_bandwidth(model), 4)


@functools.lru_cache(maxsize=8)
def candidates(model: DensityModel) -> list[Curve]:
    """Where any estimator's worst case is looked for."""
    centre = POINT if model.loss == "pointwise" else 0.0
    curves = [
        _extreme_at(model, f"highest at {centre:g}", centre, 1),
        _extreme_at(model, f"lowest at {centre:g}", centre, -1),
        _extreme_at(model, "highest at -1", -1, 1),
        _extreme_at(model, "highest at 1", 1, 1),
    ]
    if model.loss == "pointwise":
        width = hardest_pair(model)[1]
        widths = sorted({min(ratio * width, 2) for ratio in (0.5, 1, 2, 4, 10)})
        shifts = [POINT + side * min(2 * width, 0.25) for side in (-1, 1)]
        curves += [_extreme_at(model, f"highest at {x:.6g}", x, 1) for x in shifts]
        return curves + [curve for each in widths for curve in pair(model, each)]
    most = most_teeth(model)
    teeth = sorted({round(settled(most / 1.4**step)) for step in range(9)} - {0} | {2, 3})
    curves.append(zigzag.draw(model, stream("a random zigzag")))
    curves += filter(None, (_comb(model, count) for count in teeth))
    return curves + [_wave(model, count, (-1) ** at) for at, count in enumerate(teeth)]


@functools.lru_cache(maxsize=32)
def hardest_for_kde(model: DensityModel, bandwidth: float) -> list[Curve]:
    """For each sign of the bias, climb the risk at the point by maximising its tangent."""
    grading = 2 if model.smoothness < 1 else 1
    splines = _splines_around(model, POINT, min(bandwidth, 1.5) * np.linspace(0, 1, 9) ** grading)
    nodes, weights = splines.rule(POINT - bandwidth, POINT + bandwidth)
    kernel = kde.weights_at(model, bandwidth, POINT, nodes - POINT)
    means, squares = (weights * np.array([kernel, kernel**2])) @ splines.basis(nodes)
    biases = means - splines.basis(POINT)
    curves = []
    for sign, name in ((-1, "its worst peak"), (1, "its worst notch")):
        curve = splines.extreme(name, sign * biases)
        for _ in range(3):
            bias, mean = biases @ curve.coefficients, means @ curve.coefficients
            tangent = 2 * bias * biases + (squares - 2 * mean * means) / model.n
            curve = splines.extreme(name, tangent)
        curves.append(curve)
    return curves
