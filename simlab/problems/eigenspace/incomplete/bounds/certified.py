"""The `certified` bound where the coordinates matter."""

from functools import partial

from simlab.montecarlo.certify import FALSE_CERTIFICATE
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace.bounds.certified import best_proven
from simlab.problems.eigenspace.bounds.certifying import NAME, certify, chain_summands
from simlab.problems.eigenspace.bounds.family import SimulatedFamily
from simlab.problems.eigenspace.bounds.scope import HAAR_TRUTHS, from_squared_error
from simlab.problems.eigenspace.incomplete.optimal.solvers import CoordinateSolver
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.model.losses.subspace import HilbertSchmidt
from simlab.problems.eigenspace.model.priors.haar import Haar


class CertifiedCoordinates(SimulatedFamily):
    """For missing entries, unequal noise and sparse spikes, from the chains' second halves.

    Without a chain the summand is 0, as the posterior has no symmetry that reveals part of U.
    """

    valid = CoordinateSolver.valid

    @classmethod
    def bounds(cls, loss: Loss, proven: list[Bound], forced: bool) -> list[Bound]:
        if not CoordinateSolver.accepts(loss):
            return []
        prior, summands = loss.model.prior, partial(chain_summands, forgotten=0.5)
        squared = HilbertSchmidt(loss.model) if loss.target == SUBSPACE else loss
        rival = best_proven(proven, prior.name) if loss.name == "hs" else 0.0
        find = partial(certify, squared, forced, rival, summands, lengths=(24, 96))
        covers = HAAR_TRUTHS if type(prior) is Haar else (prior.name,)
        return from_squared_error(loss, NAME, find, covers, FALSE_CERTIFICATE)
