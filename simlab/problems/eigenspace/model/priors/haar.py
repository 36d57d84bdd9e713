"""The uniform prior."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from simlab.base.arrays import Floats
from simlab.groups.haar import haar, stiefel
from simlab.problems.eigenspace.model.parts import Prior
from simlab.problems.eigenspace.spectra.spectrum import Spectrum


@dataclass(frozen=True)
class Haar(Prior):
    """U is uniform on SO(p)."""

    name = "haar"
    has_full_support = True
    example: ClassVar = {"prior": "haar"}

    def draw(self, spectrum: Spectrum, size: int, rng: np.random.Generator) -> Floats:
        if has_few_spikes(spectrum):
            return stiefel(spectrum.p, spectrum.above_bulk, size, rng)
        return haar(spectrum.p, size, rng)

    def pull(self, p: int) -> float:
        return 0.0


def has_few_spikes(spectrum: Spectrum) -> bool:
    """Whether U's leading columns are quicker to draw and to apply than all of U."""
    return spectrum.p >= max(32, 4 * spectrum.above_bulk)
