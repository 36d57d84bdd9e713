"""An eigenspace problem's statistical parameters, which bounds and simulations share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.base.digest import digest


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Distinct eigenvalues in decreasing order, called levels, with their multiplicities.

    `logs` stays finite after `values` underflows, and is −∞ only for a true zero or, in the
    denoising model, a negative eigenvalue.
    """

    values: Floats
    logs: Floats
    counts: Integers

    @classmethod
    def of(cls, eigenvalues: Floats) -> "Spectrum":
        values, counts = np.unique(np.asarray(eigenvalues, dtype=float), return_counts=True)
        with np.errstate(divide="ignore"):
            return cls(values[::-1].copy(), np.log(values[::-1].clip(0)), counts[::-1].copy())

    @cached_property
    def p(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def eigenvalues(self) -> Floats:
        return np.repeat(self.values, self.counts)

    @cached_property
    def roots(self) -> Floats:
        """√λ_j, for each of the p eigenvalues."""
        exact = np.sqrt(self.values.clip(0))
        return np.repeat(np.where(exact > 1e-145, exact, np.exp(self.logs / 2)), self.counts)

    @cached_property
    def identity(self) -> str:
        return digest(self.values, self.logs, self.counts)

    def log_ratio(self, first: Integers, second: Integers) -> Floats:
        """log(λ_a/λ_b) for levels a and b, accurate for near-ties and past underflow."""
        a, b = self.values[first], self.values[second]
        coarse = self.logs[first] - self.logs[second]
        close = (np.abs(coarse) < 0.5) & (b > 1e-290)
        return np.where(close, np.log1p(np.where(close, a - b, 0) / np.where(close, b, 1)), coarse)


@dataclass(frozen=True, eq=False)
class Model:
    """n rows with scatter UΛUᵀ or, if `sigma` is set, the matrix UΛUᵀ + σ·GOE.

    Attributes
    ----------
    indices
        The target's eigenvectors, increasing and counted from 0. They never split a level.
    h
        The trace prior's concentration, or None for the Haar prior.
    df
        The degrees of freedom of multivariate t rows, or None for Gaussian rows.
    """

    spectrum: Spectrum
    indices: Integers
    n: int = 1
    sigma: float | None = None
    h: float | None = None
    df: float | None = None

    @property
    def p(self) -> int:
        return self.spectrum.p

    @property
    def d(self) -> int:
        return len(self.indices)

    @property
    def prior(self) -> str:
        """The name of the truth that U is drawn from."""
        return "haar" if self.h is None else "trace"

    @cached_property
    def in_target(self) -> Booleans:
        """Which levels belong to the target."""
        chosen = np.zeros(len(self.spectrum.counts), dtype=bool)
        chosen[np.searchsorted(np.cumsum(self.spectrum.counts), self.indices, side="right")] = True
        return chosen

    @cached_property
    def boundaries(self) -> Integers:
        """The indices, from 0, that are on the other side of the target from the one before."""
        return np.cumsum(self.spectrum.counts)[:-1][np.diff(self.in_target)]

    def information(self, first: Integers, second: Integers) -> Floats:
        """The Fisher information for rotating one level's eigenvector into another's."""
        with np.errstate(over="ignore"):
            if self.sigma is not None:
                values = self.spectrum.values
                return ((values[first] - values[second]) / self.sigma) ** 2
            tails = 1 if self.df is None else (self.df + self.p) / (self.df + self.p + 2)
            gaps: Floats = 2 * np.sinh(self.spectrum.log_ratio(first, second) / 2)
            return tails * self.n * gaps**2
