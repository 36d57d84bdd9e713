"""The model of Wahl, *Lower bounds for invariant statistical models*, §3.3.1, with its bounds.

The rows are N(0, UΛUᵀ), the target is ψ = ⟨u_i, α⟩, and U turns e_i by an angle t, away from a
unit vector x. The prior of t is (2k/π)·cos²(kt) on |t| ≤ π/(2k).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab.base.arrays import Floats
from simlab.inequalities import van_trees
from simlab.inequalities.optimiser import Between, optimise
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.univariate import cosine_squared_angles

MAX_CONCENTRATION = 1e9


def mean_cosine(concentration: Floats | float) -> Floats:
    """A_k, the prior mean of cos t."""
    mean: Floats = np.sinc(1 / (2 * concentration)) / (1 - 1 / (4 * concentration**2))
    return mean


@dataclass(frozen=True, eq=False)
class FunctionalModel:
    """`direction` is α. `pinned` is k, or None for the k whose van Trees bound is largest."""

    rows: EigenspaceModel
    direction: Floats
    pinned: float | None

    @property
    def index(self) -> int:
        return int(self.rows.indices[0])

    @cached_property
    def information(self) -> Floats:
        """I_ij for each j. It is infinite at j = i, as u_i cannot turn towards itself."""
        counts = self.rows.spectrum.counts
        own = self.rows.in_target
        by_level = self.rows.information(np.flatnonzero(own), np.arange(len(counts)))
        return np.repeat(np.where(own, np.inf, by_level), counts)

    def van_trees(self, concentration: Floats | float, slope: Floats | float) -> Floats:
        """slope²·Σ α_j²/(I_ij + 4k²). The paper misprints the prior's information 4k² as k²."""
        prior_info = 4 * np.asarray(concentration)[..., None] ** 2
        terms = van_trees(fisher_info=self.information, prior_info=prior_info, slope=self.direction)
        bound: Floats = slope**2 * np.sum(terms, axis=-1)
        return bound

    @property
    def local_limit(self) -> float:
        """Σ α_j²/I_ij, the local minimax risk to first order in 1/n."""
        return float(np.sum(self.direction**2 / self.information))

    @cached_property
    def concentration(self) -> float:
        free = [self.pinned] if self.pinned else Between(1, MAX_CONCENTRATION)
        return float(optimise(lambda k: self.van_trees(k, mean_cosine(k)), free)[1][0])

    @property
    def half_width(self) -> float:
        return math.pi / (2 * self.concentration)

    @cached_property
    def axis(self) -> Floats:
        """The x that makes the bound largest. The bound holds under that prior and no other."""
        axis = self.direction / (self.information + 4 * self.concentration**2)
        unit: Floats = axis / np.linalg.norm(axis)
        return unit

    @cached_property
    def plane_information(self) -> float | None:
        """The information about t, if x is an eigenvector of Λ, so that only a plane matters."""
        eigenvalues = self.rows.spectrum.eigenvalues[self.axis != 0]
        if eigenvalues[0] != eigenvalues[-1]:
            return None
        return float(self.information[self.axis != 0][0])

    def target(self, angles: Floats) -> Floats:
        """ψ(t), by (3.6). Its derivative is ψ(t + π/2)."""
        own, across = self.direction[self.index], self.direction @ self.axis
        values: Floats = own * np.cos(angles) - across * np.sin(angles)
        return values

    def draw_angles(self, rng: np.random.Generator, size: int) -> Floats:
        return cosine_squared_angles(rng, size) / self.concentration

    def turn(self, vectors: Floats, angles: Floats) -> Floats:
        """U(t)·v for vectors on the last axis: `axis_rotation` without its p × p matrix."""
        own, across = vectors[..., self.index], vectors @ self.axis
        sine, dip = np.sin(angles), -2 * np.sin(angles / 2) ** 2
        turned: Floats = vectors + (dip * across - sine * own)[..., None] * self.axis
        turned[..., self.index] += dip * own + sine * across
        return turned
