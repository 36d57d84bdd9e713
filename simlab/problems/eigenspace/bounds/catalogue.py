"""Every bound of an eigenspace problem, with the risks that it bounds."""

import dataclasses
import math
from collections.abc import Callable

from simlab.base.errors import unknown
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.bounds import excess, few_rows, hypotheses, limits, network
from simlab.problems.eigenspace.bounds.family import BoundFamily
from simlab.problems.eigenspace.bounds.found import Found, Inapplicable
from simlab.problems.eigenspace.bounds.matching import best_matching
from simlab.problems.eigenspace.bounds.nodes import Nodes, gaussian, split
from simlab.problems.eigenspace.bounds.paths import path_energy
from simlab.problems.eigenspace.bounds.windows import Windows, best_corollary4, corollary4, theorem1
from simlab.problems.eigenspace.losses.loss import Loss
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.parts import Valid
from simlab.problems.eigenspace.priors.haar import Haar
from simlab.problems.eigenspace.priors.trace import Trace

_LOSSES = ("hs", "excess", "operator")
# Covers the rounding of the last few operations, and the error of the two-dimensional risks.
_SAFETY = 1 - 1e-10


class InvariantBounds(BoundFamily):
    """The bounds for samples of rows and for a noisy matrix."""

    valid = Valid(observations=draws.OBSERVATIONS, losses=_LOSSES)

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        model = loss.model
        if not isinstance(model.prior, Trace):
            model = dataclasses.replace(model, prior=Haar())
        return all_bounds(model, loss.name)


def all_bounds(model: Model, loss: str = "hs") -> list[Bound]:
    """The bounds for this model and loss, refused ones included, in an order fixed by the loss.

    >>> import numpy as np
    >>> from simlab.problems.eigenspace.model import Spectrum
    >>> from simlab.problems.eigenspace.observations.sample import GaussianSample
    >>> model = Model(Spectrum.of(np.array([2.0, 1.0])), np.array([0]), GaussianSample(5))
    >>> [(bound.name, round(bound.value, 4)) for bound in all_bounds(model)[:2]]
    [('laplacian', 0.3077), ('matched', 0.3857)]
    """
    if loss not in _LOSSES:
        raise unknown("loss", loss, _LOSSES)
    parts = split(model)
    proven = _hilbert_schmidt(model, parts)
    if loss != "hs":
        proven = _for_projections(model, parts, loss, proven)
    asymptotic = _bound("asymptotic", model, lambda: limits.asymptotic(model, parts, loss))
    large_p = _bound("large_p", model, lambda: limits.large_p(model, loss))
    of_pca = _bound("large_p_pca", model, lambda: limits.large_p_pca(model, loss))
    return [
        *(dataclasses.replace(bound, value=bound.value * _SAFETY) for bound in proven),
        *(dataclasses.replace(limit, proven=False) for limit in (asymptotic, large_p, of_pca)),
    ]


def _hilbert_schmidt(model: Model, parts: list[Nodes]) -> list[Bound]:
    windows = Windows.of(model, parts[0])
    matched, paths = _matched_and_paths(dataclasses.replace(model, prior=Haar()), parts)

    def under_the_prior() -> Found:
        return best_corollary4(windows) if model.h is None else corollary4(model, parts)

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
    if model.df is not None:
        # Paths are orthogonal only to the Gaussian network's scores.
        _, between = best_matching(gaussian(model), parts[0])
    return first + others, max(first, path_energy(parts[0], between)) + others


def _for_projections(model: Model, parts: list[Nodes], loss: str, hs: list[Bound]) -> list[Bound]:
    """Bounds for a loss that, on rank-d projections, is at least a multiple of Hilbert–Schmidt."""
    p, d = model.p, model.d
    factor = 1 / (2 * min(d, p - d)) if loss == "operator" else excess.eigengap(model) / 2

    # A projection cannot shrink toward the centre, as the posterior mean does.
    best = max((bound for bound in hs if model.prior.name in bound.covers), key=lambda b: b.value)
    share = min(best.value * _SAFETY * p / (d * (p - d)), 1)
    unshrunk = 2 * best.value / (1 + math.sqrt(1 - share))
    projection = dataclasses.replace(
        best, name="projection", value=unshrunk, detail=f"from {best.name}"
    )

    scaled = [dataclasses.replace(b, value=factor * b.value) for b in (*hs, projection)]
    if loss == "excess":
        (nodes,) = parts  # The leading eigenvectors have one boundary.
        scaled[0] = _bound(
            "laplacian", model, lambda: excess.laplacian(model, nodes), own_prior=True
        )
        weighted = _bound(
            "projection", model, lambda: excess.projection(model, nodes), own_prior=True
        )
        scaled[-1] = max(scaled[-1], weighted, key=lambda bound: bound.value)
    return [dataclasses.replace(bound, needs=("projection",)) for bound in scaled]


def _bound(name: str, model: Model, find: Callable[[], Found], own_prior: bool = False) -> Bound:
    """A bound on the minimax risk or, with `own_prior`, on the model's own Bayes risk."""
    try:
        value, detail = find()
    except Inapplicable as refusal:
        return Bound.refused(name, str(refusal))
    if own_prior and model.h is not None:
        return Bound(name, float(value), "bayes", ("trace",), detail=detail)
    # The minimax risk is the Haar prior's Bayes risk, and that prior is the trace prior at h = 0.
    covers = ("haar", "worst", "trace") if model.h == 0 else ("haar", "worst")
    return Bound(name, float(value), "minimax", covers, detail=detail)
