"""Bayes rules, and their risks given the data, from estimates of one posterior mean.

Everything is in the sampler's `basis`, which is usually the sample's eigenvectors. Means are
offsets from diag(ω): (size, p) for a diagonal, or (size, p, p). Risks are sums of small terms, so
that they keep their digits at any n.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from simlab.base.arrays import Booleans, Floats
from simlab.base.errors import Unsupported
from simlab.problems.eigenspace.model.estimates import Basis, Estimates, Matrix, Weighted
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.model.losses.subspace import Excess, HilbertSchmidt
from simlab.problems.eigenspace.model.model import EigenspaceModel

Decision = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Rule(ABC):
    """A decision that depends on the data through the posterior mean of U diag(ω) Uᵀ.

    Attributes
    ----------
    loss
        The loss that it minimises.
    """

    traits: ClassVar[tuple[str, ...]] = ()

    loss: Loss

    @property
    def model(self) -> EigenspaceModel:
        return self.loss.model

    @cached_property
    def inside(self) -> Booleans:
        return np.repeat(self.model.in_target, self.model.spectrum.counts)

    @cached_property
    def weights(self) -> Floats:
        """ω, (p,)."""
        return self.loss.diagonal

    @property
    def scales(self) -> Floats:
        """How large each diagonal entry of an offset may be, up to a common factor."""
        return np.ones(self.model.p)

    def pca(self, mean: Floats) -> Decision | None:
        """PCA's decision, in the basis of its own eigenvectors, if the target is a subspace."""
        return self.decide(np.zeros_like(mean)) if self.loss.target == SUBSPACE else None

    @abstractmethod
    def decide(self, mean: Floats) -> Decision:
        """The best decision if this is the posterior mean."""

    @abstractmethod
    def risk(self, decision: Decision, mean: Floats) -> Floats:
        """A decision's expected loss under this mean. Given a true offset, it is the loss."""

    @abstractmethod
    def estimate(self, decision: Decision, vectors: Floats) -> Estimates:
        """A decision as an estimate in the true frame, given the sampler's `basis`."""


class PosteriorMean(Rule):
    """E[U diag(y) Uᵀ | X], the Bayes rule for the squared Hilbert–Schmidt distance to it."""

    def decide(self, mean: Floats) -> Decision:
        return mean

    def risk(self, decision: Decision, mean: Floats) -> Floats:
        # ‖y‖² − 2⟨A, B⟩ + ‖B‖². Offsets have trace zero, so y may be measured from its largest.
        diagonal = mean if mean.ndim == 2 else np.diagonal(mean, axis1=1, axis2=2)
        rest = (decision * (decision - 2 * mean)).reshape(len(mean), -1)
        risks: Floats = 2 * diagonal @ (self.weights.max() - self.weights) + rest.sum(axis=1)
        return risks

    def estimate(self, decision: Decision, vectors: Floats) -> Estimates:
        if decision.ndim == 2:
            shortfalls = (1 - self.weights) - decision
            return Weighted(vectors, self.weights + decision, shortfalls=shortfalls)
        return Matrix(vectors @ (np.diag(self.weights) + decision) @ vectors.mT)


class BestProjection(Rule):
    """The rank-d projection with the largest ⟨P̂, E[U diag(ω) Uᵀ | X]⟩.

    That minimises the Hilbert–Schmidt risk, 2⟨P − P̂, P⟩. A decision lists the sample's
    eigenvectors from best to worst: by their positions, or as the columns of a matrix.
    """

    traits = ("projection",)

    @cached_property
    def weights(self) -> Floats:
        return np.where(self.inside, 2.0, 0.0)

    def decide(self, mean: Floats) -> Decision:
        if mean.ndim == 2:
            return np.argsort(-(self.weights + mean), axis=1, kind="stable")
        matrices = np.diag(self.weights) + (mean + mean.mT) / 2
        least = self.weights[self.inside].min()
        if self.weights.max() < 1e4 * least:
            return np.linalg.eigh(matrices).eigenvectors[:, :, ::-1]
        shift = (least - self.weights.min()) * np.eye(self.model.p)
        return np.array([_graded_eigenvectors(matrix) for matrix in matrices + shift])

    def risk(self, decision: Decision, mean: Floats) -> Floats:
        d = self.model.d
        if mean.ndim == 2:
            dropped = np.ones_like(mean)
            np.put_along_axis(dropped, decision[:, :d], 0, axis=1)
            kept, leaked = 1 - dropped, (mean * dropped).sum(axis=1)
        else:
            chosen, rest = decision[:, :, :d], decision[:, :, d:]
            kept, dropped = (chosen**2).sum(axis=2), (rest**2).sum(axis=2)
            leaked = (mean @ rest * rest).sum(axis=(1, 2))
        risks: Floats = leaked + np.where(self.inside, dropped, kept) @ np.abs(self.weights)
        return risks

    def estimate(self, decision: Decision, vectors: Floats) -> Estimates:
        chosen = decision[..., : self.model.d]
        if decision.ndim == 2:
            return Basis(np.take_along_axis(vectors, chosen[:, None], 2))
        return Basis(vectors @ chosen)


class LeastExcess(BestProjection):
    """The leading eigenspace of E[Σ | X], which minimises the excess risk tr Σ(P − P̂)."""

    @cached_property
    def weights(self) -> Floats:
        eigenvalues = self.model.spectrum.eigenvalues
        shifted: Floats = eigenvalues - eigenvalues[self.model.d]
        return shifted

    @property
    def scales(self) -> Floats:
        return np.asarray(np.abs(self.weights - self.weights[self.model.d - 1] / 2))


def rule_for(loss: Loss, name: str) -> Rule:
    """The rule of `bayes` or `bayes_projection`. A loss without its own borrows that of hs."""
    if loss.target != SUBSPACE:
        if name != "bayes":
            raise Unsupported("the target is not a projection; use bayes")
        return PosteriorMean(loss)
    if isinstance(loss, Excess):
        return LeastExcess(loss)
    return (PosteriorMean if name == "bayes" else BestProjection)(HilbertSchmidt(loss.model))


def _graded_eigenvectors(matrix: Floats) -> Floats:
    """By decreasing eigenvalue, for a nearly positive matrix with very different scales."""
    from scipy.linalg.lapack import dgejsv

    vectors: Floats
    _, vectors, _, _, _, failed = dgejsv(matrix, joba=2, jobu=0, jobv=3, jobr=0, jobp=0)
    if failed:
        raise np.linalg.LinAlgError("the Jacobi method did not converge")
    return vectors[:, np.argsort(-(vectors * (matrix @ vectors)).sum(axis=0), kind="stable")]
