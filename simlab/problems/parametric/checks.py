"""Checks of a user's model, made before any work."""

import warnings
from functools import partial

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws.densities import REMEDY, SIGMAS, disagreement
from simlab.problems.parametric.laws.factors import Factor
from simlab.problems.parametric.laws.likelihood import FromLaw, Likelihood
from simlab.problems.parametric.numerics.batches import show
from simlab.users.fixed_seeds import FIXED_SEED, has_fixed_seed


def fingerprint(estimation: Estimation) -> list[Floats]:
    """A few of the model's draws and values, which change if a file that it reads does."""
    likelihood, probes = estimation.likelihood, estimation.probes
    data = likelihood.draw(probes, np.arange(len(probes)), rng_for("fingerprint"))
    targets = estimation.targets(probes)
    losses = estimation.loss.between(targets[:4], targets[:4, None])
    return [probes, data, likelihood.crossed(probes, data), targets, losses, estimation.periods]


def check(estimation: Estimation) -> None:
    """Raise `BadInput` for a NaN, a wrong shape, or draws that their density contradicts."""
    likelihood, name = estimation.likelihood, type(estimation.model).__name__
    if estimation.prior and (fault := disagreement(estimation.prior.product, rng_for("prior"))):
        raise BadInput(f"The prior of {name} cannot be used: {fault}. {REMEDY}.")
    if isinstance(likelihood, FromLaw):
        _check_law(likelihood, estimation.probes[:3])
    elif has_fixed_seed(
        estimation.model, partial(likelihood.draw, estimation.probes, np.arange(1))
    ):
        raise BadInput(f"{name}.sample {FIXED_SEED}.")
    points = np.vstack([estimation.probes, estimation.extremes])
    if estimation.why_rounded:  # No cell is simulated at such points.
        points = points[[not likelihood.why_rounded(point[None]) for point in points]]
        if not len(points):
            raise BadInput(f"{name} cannot be simulated: {estimation.why_rounded}.")
    picks = np.repeat(np.arange(len(points)), 5)
    data = likelihood.draw(points, picks, rng_for("check"))
    if not np.array_equal(data, likelihood.draw(points, picks, rng_for("check"))):
        raise BadInput(
            f"{name} gives other data from the same generator, so no result could be repeated. "
            "Draw only from `rng`, and give SciPy's `rvs` random_state=rng."
        )
    if not (estimation.prior or estimation.space.bounded):
        # Only `theta` is simulated, so draws may overflow elsewhere, as at a shape of nearly 0.
        held = ~np.isinf(data).any(axis=1)
        picks, data = (picks[held], data[held]) if held.any() else (picks, data)
    own = likelihood.crossed(points, data)[picks, np.arange(len(picks))]
    if (own == -np.inf).any():
        row = int(own.argmin())
        raise BadInput(
            f"At θ = {show(points[picks[row]])}, {name} draws the data {show(data[row])}, to which "
            "it gives the likelihood 0. Make the sampler and the likelihood agree."
        )
    estimation.targets(points)
    _check_glued_ends(estimation)
    if not isinstance(likelihood, FromLaw):
        pairs = _close_pairs(estimation)
    else:  # The laws of vectors, which `disagreement` cannot test, are treated as samplers.
        factors = likelihood.product(points[:1]).factors
        pairs = _close_pairs(estimation)[:2] if Factor in map(type, factors) else []
    for first, second in pairs:
        _check_sampler(likelihood, np.array([first, second]))


def _check_law(likelihood: FromLaw, points: Floats) -> None:
    """Each θ's law must be the same alone as among others, and draw what its density says."""
    name, rng = type(likelihood.model).__name__, rng_for("law")
    data = likelihood.draw(points, np.arange(len(points)), rng)
    for point, among_others in zip(points, likelihood.crossed(points, data), strict=True):
        with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
            alone = likelihood.product(point[None])
        if fault := disagreement(alone, rng):
            raise BadInput(
                f"{name}.law cannot be used at θ = {show(point)}: {fault}. {REMEDY}, or write "
                "sample and log_likelihood."
            )
        if not np.allclose(likelihood.crossed(point[None], data)[0], among_others, rtol=1e-6):
            raise BadInput(
                f"{name}.law gives another law at θ = {show(point)} once it has been called again. "
                "Make it depend on θ and the fields alone."
            )


def _check_glued_ends(estimation: Estimation) -> None:
    """The two ends of a periodic side must have one law."""
    space, likelihood = estimation.space, estimation.likelihood
    for side in np.flatnonzero(np.isfinite(space.periods)):
        ends = np.tile(estimation.probes[0], (2, 1))
        ends[:, side] = space.low[side], space.high[side]
        logs = likelihood.crossed(ends, likelihood.draw(ends, np.arange(8) % 2, rng_for("ends")))
        if not np.allclose(logs[0], logs[1], rtol=1e-6, atol=0.1):
            raise BadInput(
                f"{space} glues θ = {show(ends[0])} to {show(ends[1])}, where "
                f"{type(estimation.model).__name__} has different laws. Make that side one whole "
                "period long, or not periodic."
            )


def _close_pairs(estimation: Estimation) -> list[tuple[Floats, Floats]]:
    probes, steps = estimation.probes, estimation.steps
    if not len(steps):
        return list(zip(probes[:4], probes[4:8], strict=True))
    centre = np.median(probes, axis=0)
    pairs = []
    for index in range(max(min(len(steps), 12), 3)):
        step = 2 * steps[index % len(steps)]
        inward = -step if step @ (probes[index] - centre) > 0 else step
        moved = probes[index] + (inward / 4 if estimation.prior else inward)
        pairs.append((probes[index], estimation.space.project(moved)))
    return pairs


def _check_sampler(likelihood: Likelihood, pair: Floats) -> None:
    """Test that the likelihood ratio carries the law at one θ to the law at the other.

    With w = q/(p + q), E_p[w·φ(w)] = E_q[(1 − w)·φ(w)] for any φ. This is the identity
    E_p[q/p] = 1 in a form whose terms are bounded, and which holds if the support moves.
    """
    size = int(np.clip(2e5 / likelihood.width, 256, 2**15 if likelihood.quick else 2**10))
    data = likelihood.draw(pair, np.repeat([0, 1], size), rng_for("sampler"))
    with np.errstate(invalid="ignore"):
        shares = special.expit(np.diff(likelihood.crossed(pair, data), axis=0)).reshape(2, size)
    sides_named = ".sample disagrees with its log_likelihood"
    if isinstance(likelihood, FromLaw):
        sides_named = ".law draws what its density contradicts"
    for power in range(3):
        sides = np.array([shares[0], 1 - shares[1]]) * (2 * shares - 1) ** power
        gap, se = abs(np.subtract(*sides.mean(axis=1))), np.sqrt(sides.var(axis=1).sum() / size)
        if not gap <= SIGMAS * se + 20 / size:
            raise BadInput(
                f"{type(likelihood.model).__name__}{sides_named}: the "
                f"likelihood ratios between θ = {show(pair[0])} and {show(pair[1])} do not average "
                "to one over its draws. Check that both use the same scale and sample size, and "
                "that no term with θ is left out."
            )
