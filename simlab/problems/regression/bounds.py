"""Lower bounds on the minimax risk over Lipschitz functions, each with its best hypotheses.

The constructions are those of Chandak, *Minimax theory*, Examples 1 to 4. Every bound below is
convex in the cones' energies, so under a random design it holds at their means, by Jensen.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr

from simlab.base.arrays import Floats
from simlab.inequalities import assouad, fano, gaussian_tv, le_cam_kl, le_cam_tv
from simlab.problems.hypotheses import Construction
from simlab.problems.regression.families import Cones, Family, Law, Wave
from simlab.problems.regression.model import Model, cone_integral
from simlab.problems.univariate import maximise

AFFINE_PENALTY = 1.25
"""At most the ratio of the best affine estimator's worst-case risk to the minimax risk."""

_LATTICE_BUDGET = 10**6


def sign_variance(energy: Floats) -> Floats:
    """The mean posterior variance of a fair sign s, given √energy·s + N(0, 1).

    It is ∫ exp(−energy·(1 + ω²)/2) / (2·cosh(πω/2)) dω, which is convex in the energy.

    >>> sign_variance(np.array([0.0, 1.0])).round(4)
    array([1.    , 0.4496])
    """
    distinct, position = np.unique(energy, return_inverse=True)
    step = 0.08 / np.sqrt(distinct + 0.1)
    variance = np.empty_like(distinct)
    for start in range(0, len(distinct), 1024):
        part = slice(start, start + 1024)
        omega = np.outer(np.arange(100) + 0.5, step[part])
        terms = np.exp(-distinct[part] * (1 + omega**2) / 2) / np.cosh(np.pi * omega / 2)
        variance[part] = step[part] * terms.sum(axis=0)
    return variance[position]


def affine_minimax_risk(model: Model) -> float:
    """Donoho's R_A: on a fixed design, the least worst-case pointwise risk of any weighted sum."""
    radius = model.bandwidth
    return float((model.lipschitz * radius) ** 2 / (1 + model.energy(np.array(radius))))


def _best_single(
    model: Model, law: Law, bound: Callable[[Floats, Floats], ArrayLike]
) -> Construction[Family]:
    """Maximise `bound(squared height, energy)` over the radius of a cone at the point."""

    def at(radius: Floats) -> Floats:
        return np.asarray(bound((model.lipschitz * radius) ** 2, model.energy(radius)))

    widest = max(model.bandwidth, (model.n * model.snr) ** -0.5, 1)
    radius = maximise(at, model.bandwidth / 30, 30 * widest)
    return Construction(float(at(np.array(radius))), Cones.single(model, law, radius))


def _le_cam_kl(model: Model) -> Construction[Family]:
    return _best_single(model, "bits", lambda gap, energy: le_cam_kl(separation=gap, kl=energy / 2))


def _le_cam_tv(model: Model) -> Construction[Family]:
    return _best_single(
        model,
        "bits",
        lambda gap, energy: le_cam_tv(separation=gap, tv=gaussian_tv(np.sqrt(energy))),
    )


def _two_point(model: Model) -> Construction[Family]:
    return _best_single(model, "signs", lambda square, energy: square * sign_variance(energy))


def _le_cam_sine(model: Model) -> Construction[Family] | str:
    if model.side is None:
        return "only a lattice lets a sine vanish at every design point"
    sine = Wave(model, "sine", 1 / model.side)
    return Construction(float(le_cam_tv(separation=sine.spread**2, tv=0)), sine)


GridBound = Callable[[Cones, Floats, Floats], float]
"""A bound from a grid of cones, their distinct energies, and how many cones have each."""


def _best_grid(model: Model, law: Law, bound: GridBound, fewest: int = 1) -> Construction[Family]:
    """Maximise over the number of cones along an axis, for at least `fewest` cones in all."""

    def on(design: Model, per_axis: int) -> float:
        energies, repeats = design.grid_energies(per_axis)
        distinct, counts = np.unique(energies, return_counts=True)
        return bound(Cones.grid(model, law, per_axis), distinct, counts.astype(float) * repeats)

    least = math.ceil(fewest ** (1 / model.d) - 1e-9)
    most = int(max(8 * model.n, 4096) ** (1 / model.d) + 1e-9)
    smooth = replace(model, side=None)
    low, high = least, most
    while high - low > 12:
        ladder = np.unique(np.geomspace(low, high, 12).round()).astype(int).tolist()
        # On a tie at 0, more cones are the way to a positive bound.
        best = max(range(len(ladder)), key=lambda at: (on(smooth, ladder[at]), at))
        low, high = ladder[max(best - 1, 0)], ladder[min(best + 1, len(ladder) - 1)]
    per_axis = max(range(low, high + 1), key=lambda count: on(smooth, count))
    if model.side is not None:
        # Each count costs a pass over the lattice. `side` cones fall between its points.
        reach = min(max(_LATTICE_BUDGET // (2 * model.n), 2), per_axis + 4, 32)
        nearby = {*range(max(per_axis - reach, least), per_axis + reach + 1)}
        per_axis = max(sorted(nearby | {max(model.side, least)}), key=lambda r: on(model, r))
    return Construction(on(model, per_axis), Cones.grid(model, law, per_axis))


def _testing_energies(cones: Cones, energies: Floats) -> Floats:
    """The energies that decide how often a sign is missed where the loss is taken."""
    model = cones.model
    if model.loss != "empirical" or model.side is not None:
        return energies
    # The loss is taken at design points, so the cone is known to hold that one, weighed by cone².
    own = model.snr * cones.radius**2 * cone_integral(model.d, 4) / cone_integral(model.d, 2)
    return energies * (1 - 1 / model.n) + own


def _assouad(model: Model) -> Construction[Family]:
    def bound(cones: Cones, energies: Floats, counts: Floats) -> float:
        tv = gaussian_tv(2 * np.sqrt(_testing_energies(cones, energies)))
        separation = 4 * cones.norms(energies)
        return float(np.sum(assouad(separation=separation, tv=tv, signs=counts)))

    return _best_grid(model, "signs", bound)


def _hypercube(model: Model) -> Construction[Family]:
    def bound(cones: Cones, energies: Floats, counts: Floats) -> float:
        variances = sign_variance(_testing_energies(cones, energies))
        return float(counts @ (cones.norms(energies) * variances))

    return _best_grid(model, "signs", bound)


def _fano_on_a_code(model: Model) -> Construction[Family] | str:
    """Example 4. Any shift of a Varshamov–Gilbert code is one, so the whole cube is covered."""
    if model.loss == "empirical" and model.side is None:
        return "the loss depends on the random design, so hypotheses have no fixed separation"

    def bound(cones: Cones, energies: Floats, counts: Floats) -> float:
        # Two words differ in at least an eighth of the cones: at worst, in the lightest.
        lightest = np.diff(np.minimum(np.cumsum(np.r_[0, counts]), cones.count / 8))
        return float(
            fano(
                separation=lightest @ cones.norms(energies),
                information=counts @ energies / 2,
                log_count=cones.count * math.log(2) / 8,
            )
        )

    return _best_grid(model, "bits", bound, fewest=9)


def _fano_on_one_cone(model: Model) -> Construction[Family]:
    def bound(cones: Cones, energies: Floats, counts: Floats) -> float:
        information = counts @ energies / (2 * cones.count)
        log_count = math.log(cones.count)
        return float(fano(separation=cones.height**2, information=information, log_count=log_count))

    return _best_grid(model, "one", bound, fewest=3)


def _signs(model: Model) -> Construction[Family]:
    """One wrong sign costs a cone's squared height.

    Under a random design the energies are negatively associated, which only lowers the chance
    that every sign is right.
    """

    def bound(cones: Cones, energies: Floats, counts: Floats) -> float:
        return -(cones.height**2) * math.expm1(counts @ log_ndtr(np.sqrt(energies)))

    return _best_grid(model, "signs", bound)


Builder = Callable[[Model], Construction[Family] | str]
"""Gives the optimised bound, or the reason why it does not apply."""

_AT_A_POINT: dict[str, Builder] = {
    "le_cam_kl": _le_cam_kl,
    "le_cam_tv": _le_cam_tv,
    "two_point": _two_point,
}
_INTEGRATED: dict[str, Builder] = {
    "fano": _fano_on_a_code,
    "assouad": _assouad,
    "hypercube": _hypercube,
}
BUILDERS: dict[str, dict[str, Builder]] = {
    "pointwise": _AT_A_POINT,
    "l2": _INTEGRATED,
    "empirical": _INTEGRATED,
    "sup": {"le_cam_sine": _le_cam_sine, **_AT_A_POINT, "fano": _fano_on_one_cone, "signs": _signs},
}
