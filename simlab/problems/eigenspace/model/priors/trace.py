"""Wahl's prior, which concentrates near the identity."""

import functools
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.base.settings import Setting, Settings
from simlab.groups.trace_prior import MAX_CONCENTRATION, MAX_DIMENSION, TracePrior
from simlab.problems.eigenspace.model.parts import Prior
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

H = Setting.number(
    "h",
    1,
    "The [trace prior's](prior.md) concentration.",
    minimum=0,
    maximum=MAX_CONCENTRATION,
    when="prior=trace",
)


@dataclass(frozen=True)
class Trace(Prior):
    """U has a density on SO(p) proportional to exp(hp·tr U)."""

    name = "trace"
    has_full_support = True
    declared = (H,)
    example: ClassVar = {"prior": "trace", "h": 0.5}

    h: float

    @classmethod
    def read(cls, settings: Settings, spectrum: Spectrum) -> Self:
        if spectrum.p > MAX_DIMENSION:
            raise InvalidCell(
                f"prior=trace is limited to p ≤ {MAX_DIMENSION}, got p={spectrum.p}. Lower p or "
                "use prior=haar."
            )
        return super().read(settings, spectrum)

    def on(self, p: int) -> TracePrior:
        """The distribution in p dimensions, with its constants."""
        return _distribution(p, self.h)

    def draw(self, spectrum: Spectrum, size: int, rng: np.random.Generator) -> Floats:
        return self.on(spectrum.p).sample(size, rng)

    def pull(self, p: int) -> float:
        return self.on(p).prefactor if self.h else 0.0


_distribution = functools.lru_cache(maxsize=8)(TracePrior)
