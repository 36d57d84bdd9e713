"""Spikes that share a few coordinates."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.base.settings import Setting, Settings
from simlab.groups.haar import stiefel
from simlab.problems.eigenspace.model.parts import Prior
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

SUPPORT = Setting.integer(
    "support",
    None,
    "The number of coordinates that the [sparse spikes](incomplete.md#sparse-spikes) share.",
    unset="4, or twice the number of spikes if that is more; at most p",
    when="prior=sparse",
)


@dataclass(frozen=True)
class Sparse(Prior):
    """The spikes are uniform within `support` coordinates, which are chosen uniformly."""

    name = "sparse"
    narrows_the_problem = True
    declared = (SUPPORT,)
    example: ClassVar = {"prior": "sparse", "support": 3}

    support: int

    @classmethod
    def read(cls, settings: Settings, spectrum: Spectrum) -> Self:
        p, spikes = spectrum.p, spectrum.above_bulk
        support = settings.read(SUPPORT, default=min(max(4, 2 * spikes), p))
        if support > p:
            raise InvalidCell(f"support={support} is more than the p={p} coordinates. Lower it.")
        if support < spikes:
            raise InvalidCell(
                f"prior=sparse puts all {spikes} eigenvectors above the lowest eigenvalue on "
                f"support={support} coordinates, where they cannot be orthogonal. Raise support "
                f"to at least {spikes}, or use a spiked spectrum with fewer spikes."
            )
        return cls(support)

    def simplest(self, spectrum: Spectrum) -> Prior:
        return self if self.support < spectrum.p else Haar()

    def draw(self, spectrum: Spectrum, size: int, rng: np.random.Generator) -> Floats:
        p, spikes = spectrum.p, spectrum.above_bulk
        chosen = rng.random((size, p)).argpartition(self.support - 1)[:, : self.support]
        columns = np.zeros((size, p, spikes))
        frames = stiefel(self.support, spikes, size, rng)
        columns[np.arange(size)[:, None], np.sort(chosen)] = frames
        return columns

    def pull(self, p: int) -> float:
        return 0.0
