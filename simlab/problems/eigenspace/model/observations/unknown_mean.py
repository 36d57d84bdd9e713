"""Rows with an unknown mean."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.protocol import Scalar
from simlab.problems.eigenspace.model.observations.sample import Sample
from simlab.problems.eigenspace.model.parts import Channel, Observation
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

MEAN = Setting.choice(
    "mean",
    "zero",
    "Whether the rows' mean is known to be `zero`, or is `unknown` and must be estimated.",
    options=("zero", "unknown"),
)
# The mean's spread, in the largest standard deviation: enough to ruin a method that ignores it.
_SPREAD = 10


@dataclass(frozen=True)
class UnknownMean(Channel):
    """Adds one random vector, which tells nothing about U, to every row.

    Centring costs n Gaussian rows exactly one row, so their source is a sample of n − 1. Other
    rows keep their number, and the optimal risk with a known mean is then only a lower bound.
    """

    declared = (MEAN,)
    example: ClassVar = {"model": "pca", "n": 31, "mean": "unknown"}
    order = 0
    centres = True
    keeps_span = True

    spread: float

    @classmethod
    def around(cls, source: Observation, settings: Settings, spectrum: Spectrum) -> Observation:
        if not isinstance(source, Sample) or settings[MEAN] == "zero":
            return source
        if source.n < 2:
            raise InvalidCell("With mean=unknown, one row says nothing about U. Raise n.")
        if not source.has_t_rows:
            source = replace(source, n=source.n - 1)
        return cls(source, _SPREAD * math.exp(spectrum.logs[0] / 2))

    @property
    def _spends_a_row(self) -> bool:
        return not self.source.has_t_rows

    @property
    def parameters(self) -> dict[str, Scalar]:
        return {"n": self.n + self._spends_a_row, "mean": "unknown"}

    @property
    def sufficient(self) -> Observation:
        return self.source if self._spends_a_row else self

    def ruin_chances(self, spectrum: Spectrum, count: int) -> tuple[float, ...]:
        """Centred t rows can be nearly singular although the rows themselves are not."""
        if self._spends_a_row or self.n <= count:
            return ()
        above = int(np.searchsorted(np.cumsum(spectrum.counts), count))
        return (math.exp((spectrum.logs[above + 1] - spectrum.logs[above]) * (self.n - count) / 2),)

    def garble(self, data: Floats, rng: np.random.Generator) -> Floats:
        rows = _centred_rows(data) if self._spends_a_row else data
        return rows + self.spread * rng.standard_normal((len(data), 1, data.shape[2]))

    def as_rows(self, data: Floats) -> Floats:
        seen = ~np.isnan(data)
        totals = np.where(seen, data, 0).sum(axis=1, keepdims=True)
        return np.where(seen, data - totals / seen.sum(axis=1, keepdims=True).clip(1), 0)


def _centred_rows(rows: Floats) -> Floats:
    """From n rows, make n + 1 with mean zero and the same XᵀX.

    It adds a row of zeros, and applies the reflection that sends that row's axis along (1,…,1).
    """
    root = math.sqrt(rows.shape[1] + 1)
    total = rows.sum(axis=1, keepdims=True)
    return np.concatenate([-total / root, rows - total / (root * (root + 1))], axis=1)
