"""The estimators of ⟨u_i, α⟩. Each turns a chunk's draws, at the true angles, into estimates."""

from collections.abc import Callable

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.functional.model import FunctionalModel
from simlab.problems.eigenspace.functional.posterior import AngleLikelihood, posterior
from simlab.problems.eigenspace.model.frames import Identity
from simlab.problems.eigenspace.model.losses.subspace import HilbertSchmidt
from simlab.problems.eigenspace.routes.shortcuts import band
from simlab.problems.eigenspace.routes.shortcuts.dense import Dense
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.fits import Fit
from simlab.users.estimator import UserEstimator


def solver(model: FunctionalModel) -> Dense:
    """PCA's way to the sample's leading eigenvectors, which skips the rest where it can."""
    return Dense(HilbertSchmidt(model.rows), model.rows)


def plug_in(model: FunctionalModel, chunk: Chunk, angles: Floats) -> Fit:
    """⟨û_i, α⟩ for the sample's eigenvector, with the sign that makes its entry i positive."""
    i = model.index
    vectors = solver(model).eigenpairs(chunk)[1][:, :, i]
    turned = model.turn(vectors, angles)
    estimates = np.copysign(1, turned[:, i]) * (turned @ model.direction)
    if not _nearly_linear(model):
        return Fit(estimates)
    # The square of the error's first-order term has a known mean, and nearly all the variance.
    white = draws.white_factor(model.rows, chunk)
    scores = (white @ white[:, i, :, None])[..., 0] / np.sqrt(model.rows.n)
    slopes = model.turn(model.direction, -angles) / np.sqrt(model.information)
    linear = np.vecdot(slopes * np.sign(np.arange(model.rows.p) - i), scores)
    squares = (estimates - model.target(angles)) ** 2
    return Fit(estimates, squares - linear**2 + np.vecdot(slopes, slopes))


def _nearly_linear(model: FunctionalModel) -> bool:
    """Whether swapped eigenvalues and wrong signs are too rare to hide behind a small error bar."""
    separated = model.information.min() >= 200 and np.sum(1 / model.information) <= 0.1
    return bool(separated and model.rows.n >= 100 and model.concentration >= 1.5)


def one_spike(model: FunctionalModel) -> band.Band | None:
    """PCA's quick route, if the target is a single spike over a large flat bulk."""
    rows = model.rows
    suits = len(rows.spectrum.counts) == 2 and model.index == 0
    return band.Band.plan(HilbertSchmidt(rows), None) if suits else None


def spiked_plug_in(model: FunctionalModel, pca: band.Band, chunk: Chunk, angles: Floats) -> Fit:
    """The eigenvector's part in the bulk has a uniform direction, and α sees it only along x."""
    rng = chunk.rng("bulk")
    squared_sine = np.minimum(pca.losses(chunk) / 2, 1)
    normal = rng.standard_normal(chunk.size)
    along = normal / np.sqrt(normal**2 + rng.chisquare(model.rows.p - 2, chunk.size))
    own, across = np.sqrt(1 - squared_sine), np.sqrt(squared_sine) * along
    # In the plane of e_i and x, the eigenvector is u_i turned back by an angle, and shortened.
    turned = angles - np.arctan2(across, own)
    return Fit(np.copysign(np.hypot(own, across), np.cos(turned)) * model.target(turned))


def posterior_mean(model: FunctionalModel, chunk: Chunk, angles: Floats) -> Fit:
    found = posterior(model, AngleLikelihood.of(model, angles, draws.factor(model.rows, chunk)))
    return Fit(model.target(angles) + found.shift, found.variance)


def users(model: FunctionalModel, method: Method) -> Callable[[Chunk, Floats], Fit]:
    """A function f(X, direction) that returns a number."""
    offered = {
        "d": model.index + 1,
        "eigenvalues": model.rows.spectrum.eigenvalues,
        "axis": model.axis,
        "concentration": model.concentration,
    }
    user, unturned = UserEstimator(method, ("X", "direction"), offered), Identity(1, model.rows.p)

    def estimate(chunk: Chunk, angles: Floats) -> Fit:
        def data(at: int) -> tuple[Floats, Floats]:
            (rows,) = draws.rows(model.rows, chunk, range(at, at + 1), unturned)
            return model.turn(rows, angles[at]), model.direction

        return Fit.by_user(user, chunk, data)

    return estimate
