"""Lower bounds on the minimax risk over Lipschitz functions, each with its best hypotheses.

The constructions are those of Chandak, *Minimax theory*, Examples 1 to 4. Every bound below is
convex in the cones' energies, so under a random design it holds at their means, by Jensen.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from simlab.base.arrays import Floats
from simlab.inequalities import assouad, fano, gaussian_tv, le_cam_kl, le_cam_tv
from simlab.inequalities.checks import Numbers
from simlab.inequalities.optimiser import Between, optimise
from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.problems.curves.regression.families import Cones, Family, Law, Wave
from simlab.problems.curves.regression.model import RegressionModel, cone_integral

AFFINE_PENALTY = 1.25
"""At most the ratio of the best affine estimator's worst-case risk to the minimax risk."""

_LATTICE_BUDGET = 10**6


def sign_variance(energy: Floats) -> Floats:
    """The mean posterior variance of a fair sign s, given √energy·s + N(0, 1).

    It is ∫ exp(−energy·(1 + ω²)/2) / (2·cosh(πω/2)) dω, which is convex in the energy.

    >>> sign_variance(np.array([0.0, 1.0])).round(4)
    array([1.    , 0.4496])
    """

    def of_block(block: Floats) -> Floats:
        step = 0.08 / np.sqrt(block + 0.1)
        omega = np.outer(np.arange(100) + 0.5, step)
        terms: Floats = np.exp(-block * (1 + omega**2) / 2) / np.cosh(np.pi * omega / 2)
        return np.asarray(step * terms.sum(axis=0))

    blocks = np.array_split(energy.ravel(), 1 + energy.size // 1024)
    return np.concatenate([of_block(block) for block in blocks]).reshape(energy.shape)


def affine_minimax_risk(model: RegressionModel) -> float:
    """Donoho's R_A: on a fixed design, the least worst-case pointwise risk of any weighted sum."""
    radius = model.bandwidth
    return float((model.lipschitz * radius) ** 2 / (1 + model.energy(np.array(radius))))


def donoho(model: RegressionModel) -> Found:
    if model.side is None:
        raise Inapplicable("it needs a fixed design; set design=fixed")
    detail = f"a cone of radius {model.bandwidth:.4g}, times any number in [−1, 1]"
    return Found(affine_minimax_risk(model) / AFFINE_PENALTY, detail)


def constants(model: RegressionModel) -> Found:
    """Constant functions alone leave a normal mean to estimate. This decides under heavy noise."""
    return Found(model.sigma**2 / model.n, "every constant function")


def _best_single(
    law: Law, bound: Callable[[Floats, Floats], Numbers], model: RegressionModel
) -> tuple[float, Family]:
    """Maximise `bound(squared height, energy)` over the radius of a cone at the point."""
    widest = max(model.bandwidth, (model.n * model.snr) ** -0.5, 1)
    value, (radius,) = optimise(
        lambda radius: bound((model.lipschitz * radius) ** 2, model.energy(radius)),
        Between(model.bandwidth / 30, 30 * widest),
    )
    return value, Cones.single(model, law, radius)


def _le_cam_sine(model: RegressionModel) -> tuple[float, Family]:
    if model.side is None:
        raise Inapplicable("only a lattice lets a sine vanish at every design point")
    sine = Wave(model, "sine", 1 / model.side)
    return le_cam_tv(separation=sine.spread**2, tv=0), sine


class Grid(NamedTuple):
    """Grids of touching cones. The last axis lists a grid's energies, and how many have each."""

    model: RegressionModel
    per_axis: Floats
    energies: Floats
    counts: Floats

    @property
    def squared_height(self) -> Floats:
        return (self.model.lipschitz / (2 * self.per_axis)) ** 2

    @property
    def norms(self) -> Floats:
        return self.model.norms(0.5 / self.per_axis[..., None], self.energies)

    @property
    def testing_energies(self) -> Floats:
        """The energies that decide how often a sign is missed where the loss is taken."""
        model = self.model
        if model.loss != "empirical" or model.side is not None:
            return self.energies
        # The loss is taken at a design point, so the cone is known to hold that one.
        own = self.squared_height * cone_integral(model.d, 4) / cone_integral(model.d, 2)
        return self.energies * (1 - 1 / model.n) + own[..., None] / model.sigma**2


def _best_grid(
    law: Law, bound: Callable[[Grid], Numbers], model: RegressionModel, fewest: int = 1
) -> tuple[float, Family]:
    """Maximise over the number of cones along an axis, for at least `fewest` cones in all."""
    d = model.d

    def on_average(per_axis: Floats) -> Numbers:
        energy = model.n * model.snr * (2 * per_axis) ** -(d + 2) * cone_integral(d, 2)
        return bound(Grid(model, per_axis, energy[:, None], per_axis[:, None] ** d))

    def on_lattice(per_axis: int) -> Numbers:
        energies, repeats = model.grid_energies(per_axis)
        distinct, counts = np.unique(energies, return_counts=True)
        return bound(
            Grid(model, np.array(float(per_axis)), distinct, repeats * counts.astype(float))
        )

    least = math.ceil(fewest ** (1 / d) - 1e-9)
    most = int(max(8 * model.n, 4096) ** (1 / d) + 1e-9)
    value, (best,) = optimise(on_average, Between(least, most, whole=True))
    if model.side is not None:
        # Each count costs a pass over the lattice. `side` cones fall between its points.
        best = int(best)
        reach = min(max(_LATTICE_BUDGET // (2 * model.n), 2), best + 4, 32)
        nearby = sorted(
            {*range(max(best - reach, least), best + reach + 1), max(model.side, least)}
        )
        value, (best,) = optimise(lambda counts: [*map(on_lattice, counts.tolist())], nearby)
    return value, Cones.grid(model, law, int(best))


def _assouad(grid: Grid) -> Numbers:
    tv = gaussian_tv(2 * np.sqrt(grid.testing_energies))
    return assouad(separation=4 * grid.norms, tv=tv, signs=grid.counts).sum(axis=-1)


def _hypercube(grid: Grid) -> Numbers:
    return np.vecdot(grid.counts, grid.norms * sign_variance(grid.testing_energies))


def _fano_on_a_code(grid: Grid) -> Numbers:
    """Example 4. Any shift of a Varshamov–Gilbert code is one, so the whole cube is covered."""
    if grid.model.loss == "empirical" and grid.model.side is None:
        raise Inapplicable(
            "the loss depends on the random design, so hypotheses have no fixed separation"
        )
    # Two words differ in at least an eighth of the cones: at worst, in the lightest.
    eighth = grid.per_axis**grid.model.d / 8
    lightest = np.diff(np.minimum(grid.counts.cumsum(axis=-1), eighth[..., None]), prepend=0)
    return fano(
        separation=np.vecdot(lightest, grid.norms),
        information=np.vecdot(grid.counts, grid.energies) / 2,
        log_count=eighth * math.log(2),
    )


def _fano_on_one_cone(grid: Grid) -> Numbers:
    count = grid.per_axis**grid.model.d
    information = np.vecdot(grid.counts, grid.energies) / (2 * count)
    return fano(separation=grid.squared_height, information=information, log_count=np.log(count))


def _signs(grid: Grid) -> Numbers:
    """One wrong sign costs a cone's squared height.

    Under a random design the energies are negatively associated, which only lowers the chance
    that every sign is right.
    """
    return -grid.squared_height * np.expm1(np.vecdot(grid.counts, log_ndtr(grid.energies**0.5)))


def _le_cam_kl(square: Floats, energy: Floats) -> Numbers:
    return le_cam_kl(separation=square, kl=energy / 2)


def _le_cam_tv(square: Floats, energy: Floats) -> Numbers:
    return le_cam_tv(separation=square, tv=gaussian_tv(np.sqrt(energy)))


def _two_point(square: Floats, energy: Floats) -> Numbers:
    return square * sign_variance(energy)


_AT_A_POINT = {
    "le_cam_kl": partial(_best_single, "bits", _le_cam_kl),
    "le_cam_tv": partial(_best_single, "bits", _le_cam_tv),
    "two_point": partial(_best_single, "signs", _two_point),
}
_INTEGRATED = {
    "fano": partial(_best_grid, "bits", _fano_on_a_code, fewest=9),
    "assouad": partial(_best_grid, "signs", _assouad),
    "hypercube": partial(_best_grid, "signs", _hypercube),
}
BUILDERS: dict[str, Mapping[str, Callable[[RegressionModel], tuple[float, Family]]]] = {
    "pointwise": _AT_A_POINT,
    "l2": _INTEGRATED,
    "empirical": _INTEGRATED,
    "sup": {
        "le_cam_sine": _le_cam_sine,
        **_AT_A_POINT,
        "fano": partial(_best_grid, "one", _fano_on_one_cone, fewest=3),
        "signs": partial(_best_grid, "signs", _signs),
    },
}
"""For each loss: each gives a bound's best value and its hypotheses, or raises `Inapplicable`."""
