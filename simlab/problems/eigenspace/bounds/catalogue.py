"""The proven bounds and the limits for a subspace, with the risks that each applies to."""

import dataclasses
import math
from collections.abc import Callable

from simlab.montecarlo.bounding import Found, Inapplicable, find_bound
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.bounds import (
    excess,
    few_rows,
    hypotheses,
    limits,
    network,
    unsquared,
)
from simlab.problems.eigenspace.bounds.family import BoundFamily
from simlab.problems.eigenspace.bounds.matching import best_matching
from simlab.problems.eigenspace.bounds.nodes import Nodes, gaussian, nearest, split
from simlab.problems.eigenspace.bounds.paths import path_energy
from simlab.problems.eigenspace.bounds.windows import Windows, best_corollary4, corollary4, theorem1
from simlab.problems.eigenspace.losses.loss import Loss
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.parts import Valid
from simlab.problems.eigenspace.priors.haar import Haar
from simlab.problems.eigenspace.priors.trace import Trace

_UNSQUARED = ("sin_theta", "sin_theta_operator")
_LOSSES = ("hs", "excess", "operator", *_UNSQUARED)
# Covers the rounding of the last few operations, and the error of the two-dimensional risks.
_SAFETY = 1 - 1e-10


class InvariantBounds(BoundFamily):
    """The bounds for samples of rows and for a noisy matrix."""

    valid = Valid(observations=draws.OBSERVATIONS, losses=_LOSSES)

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        return all_bounds(_with_known_prior(loss.model), loss.name)


class InformationBounds(BoundFamily):
    """The Laplacian bound, for any other observation that gives its Fisher information."""

    valid = Valid(losses=_LOSSES)

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        if type(loss.model.observation) in draws.OBSERVATIONS:
            return []
        model = dataclasses.replace(loss.model, prior=Haar())
        try:
            parts = [nearest(model)]
        except Inapplicable:
            return []
        found = _bound("laplacian", model, lambda: network.laplacian(model, parts))
        return _rounded_down(for_loss(model, loss.name, [found], parts))


def all_bounds(model: Model, loss: str = "hs") -> list[Bound]:
    """The bounds for this model and loss, refused ones included, in an order fixed by the loss.

    >>> import numpy as np
    >>> from simlab.problems.eigenspace.model import Spectrum
    >>> from simlab.problems.eigenspace.observations.sample import GaussianSample
    >>> model = Model(Spectrum.of(np.array([2.0, 1.0])), np.array([0]), GaussianSample(5))
    >>> [(bound.name, round(bound.value, 4)) for bound in all_bounds(model)[:2]]
    [('laplacian', 0.3077), ('matched', 0.3857)]
    """
    parts = split(model)
    windows = Windows.of(model, parts[0])
    proven = for_loss(model, loss, _hilbert_schmidt(model, parts, windows), parts)
    if loss in _UNSQUARED:
        direct = {bound.name: bound for bound in _unsquared(model, loss, parts, windows)}
        proven = list(({bound.name: bound for bound in proven} | direct).values())
    asymptotic = _bound("asymptotic", model, lambda: limits.asymptotic(model, parts, loss))
    large_p = _bound("large_p", model, lambda: limits.large_p(model, loss))
    of_pca = _bound("large_p_pca", model, lambda: limits.large_p_pca(model, loss))
    return [
        *_rounded_down(proven),
        *(dataclasses.replace(limit, proven=False) for limit in (asymptotic, large_p, of_pca)),
    ]


def _hilbert_schmidt(model: Model, parts: list[Nodes], windows: Windows) -> list[Bound]:
    matched, paths = _matched_and_paths(dataclasses.replace(model, prior=Haar()), parts)

    def under_the_prior() -> Found:
        if isinstance(model.prior, Trace):
            return corollary4(model, model.prior.on(model.p), parts)
        return best_corollary4(windows)

    return [
        _bound("laplacian", model, lambda: network.laplacian(model, parts), own_prior=True),
        _bound("matched", model, lambda: Found(matched)),
        _bound("paths", model, lambda: Found(paths)),
        _bound("rank", model, lambda: few_rows.rank(model)),
        _bound("coordinates", model, lambda: few_rows.coordinates(model)),
        _bound("corollary4", model, under_the_prior, own_prior=True),
        _bound("theorem1", model, lambda: theorem1(windows)),
        _bound("le_cam", model, lambda: hypotheses.le_cam(parts[0])),
        _bound("assouad", model, lambda: hypotheses.assouad(parts)),
        _bound("fano", model, lambda: hypotheses.fano(windows)),
    ]


def _matched_and_paths(model: Model, parts: list[Nodes]) -> tuple[float, float]:
    first, between = best_matching(model, parts[0])
    others = sum(best_matching(model, nodes)[0] for nodes in parts[1:])
    if gaussian(model) is not model:
        # Paths are orthogonal only to the Gaussian network's scores.
        _, between = best_matching(gaussian(model), parts[0])
    return first + others, max(first, path_energy(parts[0], between)) + others


def _unsquared(model: Model, loss: str, parts: list[Nodes], windows: Windows) -> list[Bound]:
    """The bounds that are proved for these losses directly, and so keep the rate 1/√n."""
    # ‖·‖_HS ≤ √(2m)·‖·‖_op holds for a difference of projections, and so for Fano's hypotheses.
    share = 1 / math.sqrt(min(model.d, model.p - model.d)) if loss != "sin_theta" else 1
    packed, detail = hypotheses.fano(windows, power=1)
    le_cam = hypotheses.le_cam(parts[0], power=1)
    # Under the operator norm, further planes add nothing to the first.
    cube = hypotheses.assouad(parts, power=1) if loss == "sin_theta" else le_cam
    return [
        _bound("le_cam", model, lambda: le_cam),
        _bound("assouad", model, lambda: cube),
        _bound("fano", model, lambda: Found(share * packed, detail)),
        _bound("scores", model, lambda: unsquared.scores(parts[0], loss != "sin_theta")),
    ]


def for_loss(
    model: Model, loss: str, hs: list[Bound], parts: list[Nodes] | None = None
) -> list[Bound]:
    """Bounds for any built-in loss of a subspace, from bounds for the Hilbert–Schmidt loss.

    They hold for any observation. With the network's `parts`, the excess risk gets sharper ones.
    """
    if loss == "hs":
        return hs
    swaps = min(model.d, model.p - model.d)
    factor = {
        "operator": 1 / (2 * swaps),
        "sin_theta": 1 / (2 * math.sqrt(swaps)),
        "sin_theta_operator": 1 / (2 * swaps),
    }.get(loss) or excess.eigengap(model) / 2
    needs = () if loss == "sin_theta" else ("projection",)
    scaled = [dataclasses.replace(b, value=factor * b.value, needs=needs) for b in hs]
    own = [bound for bound in hs if model.prior.name in bound.covers]
    if not own:
        return scaled

    # A projection cannot shrink toward the centre, as the posterior mean does.
    best = max(own, key=lambda bound: bound.value)
    share = min(best.value * _SAFETY * model.p / (model.d * (model.p - model.d)), 1)
    projection = dataclasses.replace(
        best,
        name="projection",
        value=factor * 2 * best.value / (1 + math.sqrt(1 - share)),
        detail=f"from {best.name}",
    )
    if loss == "excess" and parts:
        (nodes,) = parts  # The leading eigenvectors have one boundary.
        weighted = _bound("laplacian", model, lambda: excess.laplacian(model, nodes), True)
        scaled[0] = dataclasses.replace(weighted, needs=needs)
        weighted = _bound("projection", model, lambda: excess.projection(model, nodes), True)
        projection = max(projection, weighted, key=lambda bound: bound.value)
    return [*scaled, dataclasses.replace(projection, needs=("projection",))]


def _with_known_prior(model: Model) -> Model:
    """Keep a trace prior, and replace any other prior by Haar."""
    return model if isinstance(model.prior, Trace) else dataclasses.replace(model, prior=Haar())


def _rounded_down(bounds: list[Bound]) -> list[Bound]:
    return [dataclasses.replace(bound, value=bound.value * _SAFETY) for bound in bounds]


def _bound(name: str, model: Model, find: Callable[[], Found], own_prior: bool = False) -> Bound:
    """A bound on the minimax risk or, with `own_prior`, on the model's own Bayes risk."""
    if own_prior and isinstance(model.prior, Trace):
        return find_bound(name, find, "bayes", ("trace",))
    # The Haar prior's Bayes risk is what is bounded, and that prior is the trace prior at h = 0.
    flat = ("trace",) if model.prior == Trace(0) else ()
    return find_bound(name, find, "minimax", ("haar", "worst", *flat))
