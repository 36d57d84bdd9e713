"""The estimator `pca`, simulated by the quickest route that leaves its risk unchanged.

It is equivariant, so every route takes U to be the identity.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.controls import Controlled
from simlab.montecarlo.protocol import Method, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.hilbert import Truncation
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.methods import Placement, plan_simulation
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.pca import band
from simlab.problems.eigenspace.pca.dense import Dense
from simlab.problems.eigenspace.pca.pairs import PairLosses
from simlab.problems.eigenspace.pca.plain import PlainPCA
from simlab.problems.eigenspace.pca.window import window

_PILOT_SECONDS = 0.01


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
        return plan_simulation(PlainPCA(loss.model), loss, route, at)
    chosen = _on_band(loss) if band.suits(loss.model) else _on_dense(loss, truncation)
    truths = (*([at.name] if at else []), *loss.equivariant_truths)
    ceiling = (truncation.widened(loss) if truncation else loss).ceiling
    return dataclasses.replace(chosen, truths=truths, ceiling=ceiling, traits=PlainPCA.traits)


def _on_band(loss: Loss) -> Simulation:
    losses = band.Band(loss)
    plain = _plain(losses.route, losses, losses.seconds, losses.memory)
    if not losses.control_count:
        return plain
    return _controlled(
        plain, loss.model, losses, losses.controls, losses.means, losses.control_count
    )


def _on_dense(loss: Loss, truncation: Truncation | None) -> Simulation:
    model, log_scale = window(loss.model, keep_head=loss.name == "excess")
    draws.require_range(model)
    name = ("dense" if model is loss.model else "window") + ("+tail" if truncation else "")
    losses = Dense(dataclasses.replace(loss, model=model), truncation, loss.model.n, log_scale)
    plain = _plain(
        draws.dense_route(model, name), losses, losses.seconds, draws.dense_memory(model)
    )
    if model.df is not None:
        draws.require_rows(model)
        return plain
    pairs = PairLosses(losses.loss)
    return _controlled(plain, model, losses, pairs, pairs.mean, 1)


def _plain(
    route: Route, losses: Callable[[Chunk], Floats], seconds: float, memory: float
) -> Simulation:
    return Simulation(
        route, (), lambda chunk: {"loss": losses(chunk)}, seconds, memory, threads=True
    )


def _controlled(
    plain: Simulation,
    model: Model,
    losses: Callable[[Chunk], Floats],
    controls: Callable[[Chunk], Floats],
    means: Callable[[], Floats],
    count: int,
) -> Simulation:
    size = int(np.clip(_PILOT_SECONDS / plain.seconds, 40 + 8 * count, 512))
    step = min(size, plain.route.largest_chunk)
    controlled = Controlled(losses, controls, means, (step,) * -(-size // step), _least_reps(model))
    return dataclasses.replace(
        plain, run=controlled.run, tune=controlled.tune, tunes_to_precision=True
    )


def _least_reps(model: Model) -> int:
    return 128
