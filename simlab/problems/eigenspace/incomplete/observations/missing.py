"""Entries that are missing completely at random."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.base.settings import Setting, Settings
from simlab.problems.eigenspace.incomplete.observations.lossless import Lossless
from simlab.problems.eigenspace.model.parts import Channel, Observation
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

OBSERVED = Setting.number(
    "observed",
    None,
    "The probability that an entry is seen. Estimators get NaN for the "
    "[missing entries](incomplete.md#missing-entries), and `pca` puts zeros there.",
    positive=True,
    maximum=1,
    unset="every entry is seen",
)


@dataclass(frozen=True)
class MissingEntries(Channel):
    """Each entry is seen independently. A symmetric matrix loses an entry with its mirror image."""

    declared = (OBSERVED,)
    example: ClassVar = {"observed": 0.6, "n": 30}
    order = 20

    observed: float

    @classmethod
    def around(cls, source: Observation, settings: Settings, spectrum: Spectrum) -> Observation:
        observed = settings.optional(OBSERVED)
        if observed is None:
            return source
        channel = cls(source, observed)
        return channel if observed < 1 else Lossless(source, channel)

    @property
    def share_kept(self) -> float:
        return self.observed

    @property
    def known(self) -> dict[str, Any]:
        return {"observed": self.observed}

    def ruin_chances(self, spectrum: Spectrum, count: int) -> tuple[float, ...]:
        """Rough chances that any entry is missing, and that some coordinate is seen too rarely."""
        p, rows = spectrum.p, spectrum.p if self.symmetric else self.n
        useful = self.observed * special.bdtrc(count - 1, p - 1, self.observed)
        too_few = special.betainc(max(rows - count + 1, 1), count, 1 - useful)
        return rows * p * (1 - self.observed), p * float(too_few)

    def garble(self, data: Floats, rng: np.random.Generator) -> Floats:
        seen = rng.random(data.shape) < self.observed
        if self.symmetric:
            seen = np.triu(seen) | np.triu(seen).mT
        return np.where(seen, data, np.nan)
