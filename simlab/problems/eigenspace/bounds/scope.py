"""From a bound's value to a `Bound`: the risks that it covers, and its forms for other losses."""

import math
from collections.abc import Callable
from dataclasses import replace

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Found, find_bound
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace.bounds.networks import excess
from simlab.problems.eigenspace.bounds.networks.nodes import Nodes
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.model.losses.matrix import WholeMatrix
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.priors.trace import Trace

Find = Callable[[], float | Found]
"""Computes a value, or raises `Inapplicable`."""

HAAR_TRUTHS = ("haar", "worst")
# Covers the rounding of the last few operations, and the error of the two-dimensional risks.
_SAFETY = 1 - 1e-10


def haar_bound(name: str, model: EigenspaceModel, find: Find) -> Bound:
    """A bound on the Bayes risk under the Haar prior, which is the minimax risk."""
    return find_bound(name, _rounded_down(find), "minimax", _haar_truths(model))


def prior_bound(name: str, model: EigenspaceModel, find: Find) -> Bound:
    """A bound on the Bayes risk under the trace prior if the model has one, or else under Haar."""
    if isinstance(model.prior, Trace):
        return find_bound(name, _rounded_down(find), "bayes", ("trace",))
    return haar_bound(name, model, find)


def limit(name: str, model: EigenspaceModel, find: Find) -> Bound:
    """A limit of the minimax risk or of an estimator's risk. It is no bound at a finite size."""
    return replace(find_bound(name, find, "minimax", _haar_truths(model)), proven=False)


def from_squared_error(
    loss: Loss, name: str, find: Find, covers: tuple[str, ...], certified: float | None = None
) -> list[Bound]:
    """The bounds for this loss that follow from one on a Bayes risk in Hilbert–Schmidt loss."""
    bound = find_bound(name, _rounded_down(find), "bayes", covers, certified=certified)
    bound = replace(bound, proven=certified is None)
    return for_loss(loss.model, loss.name, [bound]) if loss.target == SUBSPACE else [bound]


def for_loss(
    model: EigenspaceModel, loss: str, hs: list[Bound], parts: list[Nodes] | None = None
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
    scaled = [replace(b, value=factor * b.value, needs=needs) for b in hs]
    own = [bound for bound in hs if model.prior.name in bound.covers]
    if not own:
        return scaled

    # A projection cannot shrink toward the centre, as the posterior mean does.
    best = max(own, key=lambda bound: bound.value)
    share = min(best.value * model.p / (model.d * (model.p - model.d)), 1)
    projection = replace(
        best,
        name="projection",
        value=factor * 2 * best.value / (1 + math.sqrt(1 - share)),
        detail=f"from {best.name}",
    )
    if loss == "excess" and parts:
        (nodes,) = parts  # The leading eigenvectors have one boundary.
        weighted = prior_bound("laplacian", model, lambda: excess.laplacian(model, nodes))
        scaled[0] = replace(weighted, needs=needs)
        weighted = prior_bound("projection", model, lambda: excess.projection(model, nodes))
        projection = max(projection, weighted, key=lambda bound: bound.value)
    return [*scaled, replace(projection, needs=("projection",))]


def level_targets(loss: Loss) -> Floats:
    """The target's eigenvalue at each level of the spectrum."""
    return loss.levels if isinstance(loss, WholeMatrix) else loss.model.in_target.astype(float)


def _haar_truths(model: EigenspaceModel) -> tuple[str, ...]:
    """The trace prior at h = 0 is the Haar prior."""
    return (*HAAR_TRUTHS, "trace") if model.prior == Trace(0) else HAAR_TRUTHS


def _rounded_down(find: Find) -> Find:
    def rounded() -> Found:
        found = find()
        value, detail = found if isinstance(found, Found) else Found(found)
        return Found(value * _SAFETY, detail)

    return rounded
