"""Which proven bounds and limits hold for samples of rows and for a noisy matrix."""

import math
from dataclasses import replace

import numpy as np

from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace.bounds import few_rows
from simlab.problems.eigenspace.bounds.classical import hypotheses
from simlab.problems.eigenspace.bounds.classical.windows import (
    Windows,
    best_corollary4,
    corollary4,
    theorem1,
)
from simlab.problems.eigenspace.bounds.family import BoundFamily
from simlab.problems.eigenspace.bounds.limits import matrix, subspace
from simlab.problems.eigenspace.bounds.networks import network, unsquared
from simlab.problems.eigenspace.bounds.networks.matching import best_matching
from simlab.problems.eigenspace.bounds.networks.nodes import Nodes, gaussian, nearest, split
from simlab.problems.eigenspace.bounds.networks.paths import path_energy
from simlab.problems.eigenspace.bounds.scope import for_loss, haar_bound, limit, prior_bound
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.losses.matrix import MatrixError
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.model.priors.trace import Trace
from simlab.problems.eigenspace.model.targets import INVERSE, MATRIX
from simlab.problems.eigenspace.sampling import draws

_UNSQUARED = ("sin_theta", "sin_theta_operator")
_LOSSES = ("hs", "excess", "operator", *_UNSQUARED)


class SubspaceBounds(BoundFamily):
    """For a subspace. Any prior but the trace prior is replaced by Haar."""

    valid = Valid(observations=draws.OBSERVATIONS, losses=_LOSSES)

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        prior = loss.model.prior if isinstance(loss.model.prior, Trace) else Haar()
        return all_bounds(replace(loss.model, prior=prior), loss.name)


class MatrixBounds(BoundFamily):
    """For UΛUᵀ and its inverse: the same networks, with the target's diagonal set to λ or 1/λ."""

    valid = Valid(observations=draws.OBSERVATIONS, targets=(MATRIX, INVERSE))

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        assert isinstance(loss, MatrixError)
        model, levels = loss.model, loss.levels
        # A multiple of the identity is known, and would only cost digits.
        (nodes,) = (part.with_target(levels - np.median(levels)) for part in split(model))
        return [
            *_networks(model, [nodes]),
            limit("asymptotic", model, lambda: matrix.asymptotic(model, nodes)),
            limit("large_p", model, lambda: matrix.large_p(loss)),
        ]


class InformationBounds(BoundFamily):
    """The Laplacian bound, for any other observation that gives its Fisher information."""

    valid = Valid(losses=_LOSSES)

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        if type(loss.model.observation) in draws.OBSERVATIONS:
            return []
        model = replace(loss.model, prior=Haar())
        try:
            parts = [nearest(model)]
        except Inapplicable:
            return []
        found = haar_bound("laplacian", model, lambda: network.laplacian(model, parts))
        return for_loss(model, loss.name, [found], parts)


def all_bounds(model: EigenspaceModel, loss: str = "hs") -> list[Bound]:
    """The bounds for this model and loss, refused ones included, in an order fixed by the loss.

    >>> import numpy as np
    >>> from simlab.problems.eigenspace.model.model import Spectrum
    >>> from simlab.problems.eigenspace.model.observations.sample import GaussianSample
    >>> model = EigenspaceModel(Spectrum.of(np.array([2.0, 1.0])), np.array([0]), GaussianSample(5))
    >>> [(bound.name, round(bound.value, 4)) for bound in all_bounds(model)[:2]]
    [('laplacian', 0.3077), ('matched', 0.3857)]
    """
    parts = split(model)
    windows = Windows.of(model, parts[0])
    proven = for_loss(model, loss, _hilbert_schmidt(model, parts, windows), parts)
    if loss in _UNSQUARED:
        direct = {bound.name: bound for bound in _unsquared(model, loss, parts, windows)}
        proven = list(({bound.name: bound for bound in proven} | direct).values())
    return [
        *proven,
        limit("asymptotic", model, lambda: subspace.asymptotic(model, parts, loss)),
        limit("large_p", model, lambda: subspace.large_p(model, loss)),
        limit("large_p_pca", model, lambda: subspace.large_p_pca(model, loss)),
    ]


def _hilbert_schmidt(model: EigenspaceModel, parts: list[Nodes], windows: Windows) -> list[Bound]:
    def under_the_prior() -> Found:
        if isinstance(model.prior, Trace):
            return corollary4(model, model.prior.on(model.p), parts)
        return best_corollary4(windows)

    return [
        *_networks(model, parts),
        haar_bound("rank", model, lambda: few_rows.rank(model)),
        haar_bound("coordinates", model, lambda: few_rows.coordinates(model)),
        prior_bound("corollary4", model, under_the_prior),
        haar_bound("theorem1", model, lambda: theorem1(windows)),
        haar_bound("le_cam", model, lambda: hypotheses.le_cam(parts[0])),
        haar_bound("assouad", model, lambda: hypotheses.assouad(parts)),
        haar_bound("fano", model, lambda: hypotheses.fano(windows)),
    ]


def _networks(model: EigenspaceModel, parts: list[Nodes]) -> list[Bound]:
    """The three bounds that are least energies, for any target. Paths use only the first part."""
    haar = replace(model, prior=Haar())
    first, between = best_matching(haar, parts[0])
    others = sum(best_matching(haar, nodes)[0] for nodes in parts[1:])
    if gaussian(haar) is not haar:
        # Paths are orthogonal only to the Gaussian network's scores.
        _, between = best_matching(gaussian(haar), parts[0])
    return [
        prior_bound("laplacian", model, lambda: network.laplacian(model, parts)),
        haar_bound("matched", model, lambda: first + others),
        haar_bound("paths", model, lambda: max(first, path_energy(parts[0], between)) + others),
    ]


def _unsquared(
    model: EigenspaceModel, loss: str, parts: list[Nodes], windows: Windows
) -> list[Bound]:
    """The bounds that are proved for these losses directly, and so keep the rate 1/√n."""
    # ‖·‖_HS ≤ √(2m)·‖·‖_op holds for a difference of projections, and so for Fano's hypotheses.
    share = 1 / math.sqrt(min(model.d, model.p - model.d)) if loss != "sin_theta" else 1
    packed, detail = hypotheses.fano(windows, power=1)
    le_cam = hypotheses.le_cam(parts[0], power=1)
    # Under the operator norm, further planes add nothing to the first.
    cube = hypotheses.assouad(parts, power=1) if loss == "sin_theta" else le_cam
    return [
        haar_bound("le_cam", model, lambda: le_cam),
        haar_bound("assouad", model, lambda: cube),
        haar_bound("fano", model, lambda: Found(share * packed, detail)),
        haar_bound("scores", model, lambda: unsquared.scores(parts[0], loss != "sin_theta")),
    ]
