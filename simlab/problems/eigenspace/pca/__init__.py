"""The estimator `pca`, simulated by the quickest route that leaves its risk unchanged.

It is equivariant, so every route takes U to be the identity.
"""

import dataclasses

from simlab.montecarlo.protocol import Method, Route, Simulation
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.hilbert import Truncation
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.methods import Placement, plan_simulation
from simlab.problems.eigenspace.pca import band
from simlab.problems.eigenspace.pca.dense import Dense
from simlab.problems.eigenspace.pca.lazy import Lazy
from simlab.problems.eigenspace.pca.plain import PlainPCA
from simlab.problems.eigenspace.pca.shortcut import Shortcut
from simlab.problems.eigenspace.pca.window import window

_MANY_SPIKES = 20
# Up to here a full decomposition costs little, and the other estimator has often made it already.
_SMALL_P = 64


def simulation(
    loss: Loss,
    method: Method,
    route: Route | None,
    at: Placement | None,
    truncation: Truncation | None,
) -> Simulation:
    """On another estimator's `route` it is plain PCA, which sees just what that one sees."""
    method.settings()
    if route is not None or not loss.invariant:
        plain = plan_simulation(PlainPCA(loss.model), loss, route, at)
        dense = Dense(loss, loss.model, 0.0, None)
        if loss.invariant and loss.model.p > _SMALL_P and dense.is_partial:
            return dataclasses.replace(
                plain, run=lambda chunk: {"loss": dense.losses(chunk)}, seconds=dense.seconds
            )
        return plain
    truths = (*([at.name] if at else []), *loss.equivariant_truths)
    ceiling = (truncation.widened(loss) if truncation else loss).ceiling
    return shortcut(loss, truncation).simulation(truths, ceiling)


def shortcut(loss: Loss, truncation: Truncation | None = None) -> Shortcut:
    """The quickest way to PCA's losses."""
    if not band.suits(loss.model):
        return _unstructured(loss, truncation)
    banded = band.Band(loss)
    if banded.width < _MANY_SPIKES or loss.model.p > 1000 * banded.width:
        return banded
    # The band's cost grows like the fourth power of its width. The others' estimates are hopeful.
    other = _unstructured(loss, truncation)
    return other if 3 * other.seconds < banded.seconds else banded


def _unstructured(loss: Loss, truncation: Truncation | None) -> Shortcut:
    model, log_scale = window(loss.model, keep_head=loss.name == "excess")
    draws.require_range(model)
    if model.df is not None:
        draws.require_rows(model)
    cell = dataclasses.replace(loss, model=model), loss.model, log_scale, truncation
    lazy = Lazy(*cell)
    return lazy if lazy.suits() else Dense(*cell)
