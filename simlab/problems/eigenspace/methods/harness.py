"""Turning an estimator into a simulation: which U it faces, and what its risk then means."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simlab.base.errors import Unsupported
from simlab.montecarlo.controls import Controlled, pilot_chunks
from simlab.montecarlo.protocol import Columns, Route, Simulation
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.methods.estimator import Estimator, has_ample_rows
from simlab.problems.eigenspace.methods.placements import Placement
from simlab.problems.eigenspace.methods.worst_case import describe, search
from simlab.problems.eigenspace.pairs import PairLosses


def plan_simulation(
    estimator: Estimator, loss: Loss, route: Route | None, at: Placement | None
) -> Simulation:
    model = estimator.model
    constant = estimator.equivariant and loss.invariant
    dense = draws.dense_route(model, "dense" if constant else "rotated")
    memory = 2 * draws.dense_memory(model)
    if route is not None and route.address != dense.address:
        raise Unsupported(f"it cannot run on the draws of the route {route.name}")
    estimator.check()
    draws.require_range(model)

    seconds = estimator.seconds
    if estimator.needs_rows and model.sigma is None:
        draws.require_rows(model)
        seconds += 5e-5 + model.n * model.p * (1e-8 + 3e-10 * model.p)
        memory += 8 * 6 * model.n * model.p

    searches = at is not None and at.frame is None and not constant
    if constant:
        truths = (*([at.name] if at else []), *loss.equivariant_truths)
    else:
        # The U that a search finds need not be the worst, so no minimax bound covers it.
        truths = ("searched" if searches else at.name if at else model.prior,)
    tune = partial(_search, estimator, loss, seconds, dense) if searches else None
    plain = Simulation(
        route or dense,
        truths,
        partial(_run, estimator, loss, at),
        seconds=seconds,
        memory=memory,
        ceiling=loss.ceiling,
        traits=estimator.traits,
        tune=tune or (partial(_remark, estimator.detail) if estimator.detail else None),
    )
    steady = model.sigma is not None or (model.df is None and has_ample_rows(model, model.n))
    return _with_controls(plain, loss) if constant and steady and estimator.follows_pca else plain


def _with_controls(plain: Simulation, loss: Loss) -> Simulation:
    model, pairs = loss.model, PairLosses(loss)
    controlled = Controlled(
        lambda chunk: plain.run(chunk)["loss"],
        lambda chunk: pairs(draws.white_draw(model, chunk)),
        pairs.mean,
        pilot_chunks(plain.seconds, 1, plain.route.largest_chunk),
    )
    return replace(plain, run=controlled.run, tune=controlled.tune, tunes_to_precision=True)


def _run(estimator: Estimator, loss: Loss, at: Placement | None, chunk: Chunk) -> Columns:
    if estimator.equivariant and loss.invariant:
        return estimator.columns(chunk, loss, None)
    if at is None:
        return estimator.columns(chunk, loss, draws.rotations(estimator.model, chunk))
    return _run_at(estimator, loss, chunk.tuning.get("frame", at.frame), chunk)


def _run_at(estimator: Estimator, loss: Loss, frame: Any, chunk: Chunk) -> Columns:
    p = estimator.model.p
    return estimator.columns(chunk, loss, np.broadcast_to(frame, (chunk.size, p, p)))


def _search(
    estimator: Estimator, loss: Loss, seconds: float, route: Route, pilot: Pilot
) -> dict[str, Any]:
    frame = search(
        estimator.model,
        lambda frame, chunk: _run_at(estimator, loss, frame, chunk)["loss"],
        pilot,
        budget=int(np.clip(4 / seconds, 1000, 12_000)),
        largest_chunk=route.largest_chunk,
    )
    details = filter(None, [describe(estimator.model, frame), estimator.detail])
    return {"frame": frame.tolist(), "detail": "; ".join(details)}


def _remark(detail: str, pilot: Pilot) -> dict[str, Any]:
    return {"detail": detail}
