"""The known eigenvalues of an eigenspace problem."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.digest import digest


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Distinct eigenvalues in decreasing order, called levels, with their multiplicities.

    Attributes
    ----------
    logs
        These stay finite after `values` underflows. They are −∞ only for a signal's zero or
        negative eigenvalues.
    formula
        What the user wrote, if the values were computed from it. Computed values differ in their
        last bits between CPUs, so the formula identifies the spectrum in their place.
    """

    values: Floats
    logs: Floats
    counts: Integers
    formula: object = None

    @classmethod
    def of(cls, eigenvalues: Floats, formula: object = None) -> "Spectrum":
        values, counts = np.unique(np.asarray(eigenvalues, dtype=float), return_counts=True)
        with np.errstate(divide="ignore"):
            logs = np.log(values[::-1].clip(0))
        return cls(values[::-1].copy(), logs, counts[::-1].copy(), formula)

    @cached_property
    def p(self) -> int:
        return int(self.counts.sum())

    @property
    def above_bulk(self) -> int:
        """How many eigenvalues lie above the lowest level: the number of spikes, or p − 1."""
        return self.p - int(self.counts[-1])

    @property
    def ends_in_zero(self) -> bool:
        """Whether the lowest level is zero or below, and has not merely underflowed."""
        return bool(self.logs[-1] == -np.inf)

    def raised(self, amount: float) -> "Spectrum":
        """The spectrum of a covariance matrix, with this positive amount added to each level."""
        return Spectrum(self.values + amount, np.log(self.values + amount), self.counts)

    def with_zeros(self, count: int) -> "Spectrum":
        """This positive spectrum, followed by so many zeros."""
        formula = self.formula and [self.formula, "zeros", count]
        values, logs = np.append(self.values, 0), np.append(self.logs, -np.inf)
        return Spectrum(values, logs, np.append(self.counts, count), formula)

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
        return digest(self.formula) if self.formula else digest(self.values, self.counts)

    def log_ratio(self, first: Integers, second: Integers) -> Floats:
        """log(λ_a/λ_b) for levels a and b, accurate for near-ties and past underflow."""
        a, b = self.values[first], self.values[second]
        coarse = self.logs[first] - self.logs[second]
        close = (np.abs(coarse) < 0.5) & (b > 1e-290)
        return np.where(close, np.log1p(np.where(close, a - b, 0) / np.where(close, b, 1)), coarse)
