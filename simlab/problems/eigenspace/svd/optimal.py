"""The Bayes rules for `model=svd`.

Write X = Û·diag(y)·V̂ᵀ, A = UᵀÛ and B = VᵀV̂. The posterior is exp(Σ s_i y_k A_ik B_ik/σ²). So the
posterior mean of a projector is diagonal in Û, and that of the signal in Û and V̂.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats, Integers
from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import METRIC, Method, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE
from simlab.problems.eigenspace.model.losses.subspace import SubspaceLoss
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.model.targets import INVERSE_SIGNAL, SIGNAL
from simlab.problems.eigenspace.optimal.chains import Average, Chains, Sampler
from simlab.problems.eigenspace.optimal.rules import Decision, PosteriorMean, Rule
from simlab.problems.eigenspace.optimal.solver import Solver
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.svd import reduction
from simlab.problems.eigenspace.svd.observations import NoisyRectangle, signal_rank
from simlab.problems.eigenspace.svd.shortcuts import Reduced

# The largest s/σ at which a risk keeps four digits: as a sum of small terms, and as a difference.
_LARGEST_FOR_SUMS, _LARGEST_FOR_DIFFERENCES = 1e11, 3e5


@dataclass(frozen=True, eq=False)
class FramesSampler(Chains):
    """Chains on A and B, for the posterior mean of U·diag(ω)·Uᵀ.

    States have the shape (size, 2, r, m + 2r), as `kernels.rectangular_sweeps` explains.
    """

    usual_sweeps = 16
    in_pca_basis = True
    partner: ClassVar[int] = 0

    def seconds(self, sweeps: int) -> float:
        rank = self._rank
        angles = 2.5 * rank * (rank + 1) * costs.ANGLE_DRAW
        columns = rank * (self._seen + 2 * rank) * (costs.NORMAL_DRAW + 2 * rank * costs.STEP)
        return sweeps * (angles + columns + 1.5 * self._seen * costs.ANGLE_DRAW)

    @property
    def setup_seconds(self) -> float:
        return reduction.seconds(self.model)

    @property
    def memory(self) -> float:
        return 3 * reduction.memory(self.model)

    @property
    def route(self) -> Route:
        return reduction.route(self.model, "posterior")

    def truths(self, chunk: Chunk) -> Floats:
        observed = reduction.decomposition(self.model, chunk)
        states, rank, seen = self._empty(chunk), self._rank, self._seen
        for side, vectors in enumerate((observed.left, observed.right)):
            states[:, side, :, :seen] = vectors[:, :rank]
            if held := min(self._nulls[side], rank):
                unseen = np.eye(vectors.shape[1], rank) - vectors @ vectors[:, :rank].mT
                upper = np.asarray(np.linalg.qr(unseen, mode="r"))
                states[:, side, :, seen : seen + held] = upper[:, :held].mT
        return states

    def guesses(self, chunk: Chunk) -> Floats:
        states = self._empty(chunk)
        states[..., : self._rank] = np.eye(self._rank)
        return states

    def offsets(self, states: Floats) -> Floats:
        return self._spread(self._heights[: self._rank] @ (states[:, 0] * states[:, self.partner]))

    def advance(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        from simlab.problems.eigenspace.svd.sweeps_kernel import sweep_frames

        values = reduction.decomposition(self.model, chunk).values
        means = np.zeros((chunk.size, states.shape[3]))
        strengths, heights = reduction.strengths(self.model), self._heights[: self._rank]
        constants = strengths, self._nulls, heights, self.partner
        self.launch(sweep_frames, (states, values, means), constants, sweeps, rng)
        return Average.without_control(self._spread(means))

    def basis(self, chunk: Chunk) -> Floats:
        left = reduction.decomposition(self.model, chunk).left
        shape = (chunk.size, self.model.p, self._nulls[0])
        return draws.completed(left, chunk.rng("null space").standard_normal(shape))

    def _spread(self, diagonals: Floats) -> Floats:
        """From stored coordinates to offsets, (size, p). The null space shares its part evenly."""
        null, seen = self._nulls[0], self._seen
        shares = diagonals[:, seen:].sum(axis=1, keepdims=True) / max(null, 1)
        return np.hstack([diagonals[:, :seen], shares.repeat(null, axis=1)]) - self._heights

    def _empty(self, chunk: Chunk) -> Floats:
        room = min(self._nulls.max(), 2 * self._rank)
        return np.zeros((chunk.size, 2, self._rank, self._seen + room))

    @cached_property
    def _heights(self) -> Floats:
        """ω less its last entry, so that directions outside the signal add nothing."""
        return np.asarray(self.weights - (0 if self.partner else self.weights[-1]))

    @cached_property
    def _rank(self) -> int:
        return signal_rank(self.model.spectrum)

    @property
    def _seen(self) -> int:
        return draws.rank(self.model)

    @cached_property
    def _nulls(self) -> Integers:
        return np.array([self.model.p - self._seen, self.model.n - self._seen])


class SignalSampler(FramesSampler):
    """The same chains, for the posterior mean of U·diag(ω)·Vᵀ."""

    in_pca_basis = False
    partner = 1


class SignalMean(PosteriorMean):
    """E[U·diag(y)·Vᵀ | X]. Unlike a symmetric target's, its offsets do not sum to zero."""

    def risk(self, decision: Decision, mean: Floats) -> Floats:
        risks: Floats = (decision * (decision - 2 * mean)).sum(axis=1) - 2 * mean @ self.weights
        return risks


class RectangularSolver(Solver):
    """The Bayes rules for a left singular subspace, the signal and its inverse."""

    valid = Valid(
        observations=(NoisyRectangle,), priors=(Haar,), targets=(SUBSPACE, SIGNAL, INVERSE_SIGNAL)
    )

    def rule(self, name: str = "bayes") -> Rule:
        rule = super().rule(name)
        return rule if self.loss.target == SUBSPACE else SignalMean(self.loss)

    def chains(self, rule: Rule) -> Chains:
        kind = FramesSampler if self.loss.target == SUBSPACE else SignalSampler
        return kind(self.model, rule.weights)

    def require_digits(self, rule: Rule) -> None:
        sums = self.loss.target == SUBSPACE and not self.model.in_target[-1]
        largest = _LARGEST_FOR_SUMS if sums else _LARGEST_FOR_DIFFERENCES
        if reduction.strengths(self.model)[0] > largest:
            raise Unsupported(
                f"the signal is over {largest:g} times sigma, so double precision would lose the "
                "risk; raise sigma"
            )

    @property
    def usual_reps(self) -> float:
        """The risk given the data varies less as the noise has more entries."""
        return 128 + 30_000 / (draws.rank(self.model) * self.model.d)

    def usual_sweeps(self, sampler: Sampler) -> int:
        return 2 * sampler.usual_sweeps

    def simulation(self, method: Method, route: Route | None) -> Simulation:
        if self.loss.target == SUBSPACE:
            return super().simulation(method, route)
        planned = super().simulation(replace(method, metrics=()), route)
        if not self.gives_optimum:
            raise Unsupported("its estimate of the signal is never written out; use loss=hs")
        unknown = [METRIC + metric.name for metric in method.metrics]
        return replace(
            planned,
            run=lambda chunk: {
                **planned.run(chunk),
                **dict.fromkeys(unknown, np.full(chunk.size, np.nan)),
            },
        )

    def pca_on(self, route: Route) -> Simulation | None:
        shortcut = Reduced.plan(self.loss, None) if isinstance(self.loss, SubspaceLoss) else None
        if shortcut is None or shortcut.route.address != route.address:
            return None
        return shortcut.simulation(self.loss.equivariant_truths)
