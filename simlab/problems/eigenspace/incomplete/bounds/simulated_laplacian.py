"""The Laplacian bound for missing entries and unequal noise, with simulated information."""

from functools import partial

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.groups.haar import stiefel
from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.montecarlo.certify import FALSE_CERTIFICATE, upper_limit
from simlab.montecarlo.protocol import Bound
from simlab.montecarlo.streams import stream
from simlab.problems.eigenspace.bounds.family import SimulatedFamily
from simlab.problems.eigenspace.bounds.networks import network
from simlab.problems.eigenspace.bounds.scope import HAAR_TRUTHS, from_squared_error
from simlab.problems.eigenspace.incomplete.entrywise import CHANNELS, TARGETS, Entrywise
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.model.priors.haar import Haar

# The estimated seconds for simulating the information, by default and with certify=true.
_BUDGET, _FORCED_BUDGET = 0.15, 3.0
_LEAST_DRAWS = 1024
_MAX_LOG_RANGE = 20.0


class SimulatedLaplacian(SimulatedFamily):
    """The Laplacian bound for rows, with an upper confidence limit for the mean information."""

    valid = Valid(CHANNELS, (Haar,), targets=TARGETS)

    @classmethod
    def bounds(cls, loss: Loss, proven: list[Bound], forced: bool) -> list[Bound]:
        entrywise = Entrywise.of(loss.model)
        if entrywise is None or loss.model.observation.symmetric:
            return []
        find = partial(_laplacian, loss, entrywise, _FORCED_BUDGET if forced else _BUDGET)
        found = from_squared_error(loss, "laplacian", find, HAAR_TRUTHS, FALSE_CERTIFICATE)
        return [bound for bound in found if bound.established]


def _laplacian(loss: Loss, entrywise: Entrywise, budget: float) -> Found:
    """Pilot draws choose a flow through the network. Only that flow's cost is then certified."""
    model, spectrum = loss.model, loss.model.spectrum
    p, r = model.p, spectrum.above_bulk
    frame = p * r * (costs.NORMAL_DRAW + 2 * costs.ENTRY + r * costs.STEP)
    count = int(budget / (8 * costs.NUMPY_CALL + frame + 4 * r * r * costs.ENTRY))
    if count < _LEAST_DRAWS or spectrum.logs[0] - spectrum.logs[-1] > _MAX_LOG_RANGE:
        raise Inapplicable("The information cannot be simulated at this size.")
    rng = stream("information", spectrum.identity, model.observation.law)
    levels = np.repeat(np.arange(len(spectrum.counts)), [*spectrum.counts[:-1], 1])
    clean = GaussianSample(model.n).information(spectrum, levels[:, None], levels)
    masses, target = np.append(np.ones(r), p - r), loss.diagonal[: r + 1]
    size = max(2**18 // (p * r), 1)

    def shares(count: int) -> Floats:
        return information_shares(model, entrywise, min(count, size), rng)

    pilot = np.zeros((r + 1, r + 1))
    pilot[:r] = np.concatenate([shares(512) for _ in range(0, 512, size)]).mean(axis=0)
    pilot[r] = pilot[:, r]
    between = network.capped(masses, network.between_nodes(masses, clean * pilot), 1e9)
    flows = np.triu(between * network.least_energy(masses, target, between).drops)
    energies = (flows**2 * clean / np.outer(2 * masses, masses))[:r]
    if not (ceiling := float(energies.sum())):
        raise Inapplicable("The information is too small to simulate.")
    draws = [np.tensordot(shares(count), energies) for _ in range(0, count, size)]
    cost = upper_limit(np.concatenate(draws).clip(0, ceiling), ceiling)
    outflows = flows.sum(axis=1) - flows.sum(axis=0)
    energy = (outflows @ target) ** 2 / (cost + outflows @ (outflows / masses))
    return Found(float(energy), f"{sum(map(len, draws)):,} draws of the information")


def information_shares(
    model: EigenspaceModel, entrywise: Entrywise, size: int, rng: np.random.Generator
) -> Floats:
    """For random U and entries seen, one row's information over a clean row's, (size, r, r + 1).

    That is H_kk·H_ll + H_kl², where H = Λ^½·G·Λ^½. The last column is the mean over the lowest
    level. Woodbury's identity needs only the r eigenvectors above that level.
    """
    spectrum, p, r = model.spectrum, model.p, model.spectrum.above_bulk
    levels = np.repeat(np.arange(len(spectrum.counts) - 1), spectrum.counts[:-1])
    strengths = np.expm1(spectrum.log_ratio(levels, np.array(len(spectrum.counts) - 1)))
    with np.errstate(divide="ignore", invalid="ignore"):
        added = np.where(entrywise.variances > 0, entrywise.variances / spectrum.values[-1], 0)
    precisions = (rng.random((size, p)) < entrywise.chances) / (1 + added)
    vectors = stiefel(p, r, size, rng)
    weighted = precisions[:, :, None] * vectors
    inside, roots = vectors.mT @ weighted, np.sqrt(np.outer(strengths, strengths))
    across = (weighted.mT @ weighted - inside @ inside) * roots
    inverse = np.linalg.inv(np.eye(r) + inside * roots)

    gains = (1 + strengths) / strengths
    spiked = inverse @ (inside * roots) * np.sqrt(np.outer(gains, gains))
    own, damped = np.diagonal(spiked, axis1=1, axis2=2), inverse @ across
    bulk = precisions.sum(axis=1) - np.linalg.trace(inside) - np.linalg.trace(damped)
    outward = (own * bulk[:, None] + gains * np.vecdot(damped, inverse)) / (p - r)
    inward = own[:, :, None] * own[:, None, :] + spiked**2
    return np.concatenate([inward, outward[:, :, None]], axis=2)
