"""The plain route, which defines every risk: draw U, draw the data, estimate, score."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import BadOutput, ReplicateFailed
from simlab.base.returned import real_array
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import ZERO_FILLED, Columns, Route, Simulation
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace.estimators.estimator import Estimator
from simlab.problems.eigenspace.estimators.users import TOLERANCE, UsersOwn
from simlab.problems.eigenspace.model.estimates import Basis, Estimates
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE
from simlab.problems.eigenspace.model.parts import Prior, stages
from simlab.problems.eigenspace.model.placements import Placement
from simlab.problems.eigenspace.routes import worst_case
from simlab.problems.eigenspace.sampling import draws, extremes
from simlab.problems.eigenspace.sampling.data import Data, entries
from simlab.users.measures import metric_columns


@dataclass(frozen=True)
class Trial:
    """The simulation of one estimator, with U drawn from one prior.

    Attributes
    ----------
    drawn_as
        How the data are drawn: `Data`, or a subclass that is quicker and has the same law.
    offered
        Gives the settings that the user's `metrics` may ask for by name.
    """

    estimator: Estimator
    prior: Prior
    drawn_as: type[Data] = Data
    metrics: Sequence[UserCode] = ()
    offered: Callable[[], Mapping[str, Any]] = dict

    def run(self, chunk: Chunk) -> Columns:
        """The chunk's losses, with the user's metrics."""
        estimator, loss = self.estimator, self.estimator.loss
        prior = _fixed(chunk.tuning["frame"]) if "frame" in chunk.tuning else self.prior
        blocks = self.drawn_as.blocks(
            loss.model,
            chunk,
            estimator.needs_rows,
            prior=prior,
            aligned=self.aligned,
            exact_frames=bool(self.metrics) or not loss.invariant,
        )
        scored = [self._score(data) for block in blocks for data in block.pieces()]
        # A replay or a run's end scores only some replicates, which stand for the rest.
        return {
            name: np.resize(np.concatenate([block[name] for block in scored]), chunk.size)
            for name in scored[0]
        }

    def _score(self, data: Data) -> Columns:
        loss, estimate = self.estimator.loss, self.estimator.estimate(data).back(data.frames)
        if isinstance(self.estimator, UsersOwn):
            loss.require_meaning(estimate)
        columns = {"loss": loss.of(estimate, data.chunk, lambda: data.truths)}
        if self.has_one_risk and isinstance(estimate, Basis) and estimate.reruns is not None:
            reruns = Basis(np.concatenate(estimate.reruns))
            losses = loss.of(reruns, data.chunk, lambda: data.truths).reshape(data.chunk.size, -1)
            columns["estimate"] = columns["paired"] = losses.mean(axis=1)
        if self.estimator.exact_risk is not None:
            columns["estimate"] = np.full(data.chunk.size, self.estimator.exact_risk)
        if isinstance(self.estimator, UsersOwn) and loss.target == SUBSPACE:
            columns["is_projection"] = _is_projection(estimate, loss.model.d)
        if self.metrics:
            pair = loss.pairs(estimate, data.chunk, data.truths)
            columns |= metric_columns(
                self.metrics, data.chunk, pair, self.offered(), estimate.extras
            )
        only = data.chunk.only
        return columns if only is None else {name: columns[name][[only]] for name in columns}

    @property
    def aligned(self) -> bool:
        """Whether the estimator may see its data in the true frame."""
        return self.estimator.equivariant and self.estimator.model.observation.turns_with_truth

    @property
    def has_one_risk(self) -> bool:
        """Whether the risk is the same at every U."""
        return self.aligned and self.estimator.loss.invariant

    def simulation(self, route: Route | None = None) -> Simulation:
        """Plan the simulation. Pass another estimator's `route` to share its draws."""
        estimator, model, loss = self.estimator, self.estimator.model, self.estimator.loss
        seconds, memory = estimator.seconds, self.drawn_as.memory(model)
        garbled = model.observation.is_garbled
        if estimator.needs_rows or garbled or self.drawn_as is Data:
            draws.require_rows(model)
            turning = costs.product(entries(model), draws.rank(model), 1)
            seconds += costs.PYTHON_CALL + entries(model) * costs.NORMAL_DRAW + turning
            memory += costs.array_bytes(entries(model), copies=6)
        own = self.drawn_as.route(model, self.has_one_risk)
        if estimator.needs_matrix or self.metrics or not loss.invariant:
            memory += costs.array_bytes(own.largest_chunk, model.p, model.p, copies=8)

        searches = isinstance(self.prior, Placement) and not self.prior.build
        if self.has_one_risk:
            truths = (self.prior.name, *loss.equivariant_truths)
        else:
            # The U that a search finds need not be the worst, so no minimax bound covers it.
            truths = ("searched" if searches else self.prior.name,)
        trial = replace(self, prior=model.prior) if searches else self
        # Built-in estimators refuse the cells in which extreme samples would decide their risk.
        extreme = extremes.extreme_for(loss) if isinstance(estimator, UsersOwn) else None
        has_detail = estimator.detail or self._may_fill_gaps

        def tune(pilot: Pilot) -> dict[str, Any]:
            tuning: dict[str, Any] = {"detail": self._detail(pilot)}
            if searches and not self.has_one_risk:
                tuning = self._search(pilot, seconds, own.largest_chunk)
            if extreme and (spoilt := extremes.spoilt_columns(extreme, loss, self._score, pilot)):
                tuning["untrusted"] = spoilt
                if "loss" in spoilt:
                    tuning["detail"] = extreme.explanation(spoilt["loss"])
            return tuning

        return Simulation(
            route or own,
            truths,
            trial.run,
            seconds=seconds,
            memory=memory,
            ceiling=loss.ceiling,
            traits=estimator.traits,
            min_reps=estimator.min_reps,
            tune=tune if has_detail or extreme or (searches and not self.has_one_risk) else None,
        )

    @property
    def _may_fill_gaps(self) -> bool:
        """Whether it puts zeros for missing entries, which users' code may also make."""
        observation = self.estimator.model.observation
        runs_users_code = any(stage.code_versions for stage in stages(observation))
        return not self.estimator.sees_gaps and (observation.has_gaps or runs_users_code)

    def _detail(self, pilot: Pilot) -> str:
        model, details = self.estimator.model, [self.estimator.detail]
        if self._may_fill_gaps and (model.observation.has_gaps or self._shows_gaps(pilot)):
            details.append(ZERO_FILLED)
        return "; ".join(filter(None, details))

    def _shows_gaps(self, pilot: Pilot) -> bool:
        """Whether a trial sample holds NaN. A fault in users' code is left for the run to tell."""
        model = self.estimator.model
        with suppress(ReplicateFailed, BadOutput, ValueError):
            (data,) = self.drawn_as.blocks(model, pilot.chunk("gaps", 1), True, prior=model.prior)
            return bool(np.isnan(real_array(data.observed()[0])).any())
        return False

    def _search(self, pilot: Pilot, seconds: float, largest_chunk: int) -> dict[str, Any]:
        model = self.estimator.model
        frame = worst_case.search(
            model,
            lambda frame, chunk: replace(self, prior=_fixed(frame), metrics=()).run(chunk)["loss"],
            pilot,
            budget=int(np.clip(4 / seconds, 1000, 12_000)),
            largest_chunk=largest_chunk,
        )
        details = filter(None, [worst_case.describe(model, frame), self._detail(pilot)])
        return {"frame": frame.tolist(), "detail": "; ".join(details)}


def _fixed(frame: Any) -> Placement:
    return Placement("searched", lambda: np.asarray(frame))


def _is_projection(estimate: Estimates, d: int) -> Floats:
    if isinstance(estimate, Basis):
        return np.ones(len(estimate.vectors))
    matrices = estimate.matrices()
    defects = np.abs(matrices @ matrices - matrices).max(axis=(1, 2))
    surplus = np.abs(np.trace(matrices, axis1=1, axis2=2) - d)
    return np.asarray(np.maximum(defects, surplus) < TOLERANCE, dtype=float)
