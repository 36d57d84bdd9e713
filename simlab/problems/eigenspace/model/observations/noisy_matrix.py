"""Matrix denoising: the signal UΛUᵀ, plus symmetric Gaussian noise."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.settings import Setting
from simlab.inequalities.rotation_models import denoising_pair_information
from simlab.problems.eigenspace.model.frames import Frames
from simlab.problems.eigenspace.model.parts import Invariant
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

SIGMA = Setting.number("sigma", 1, "The noise's standard deviation.", positive=True)


@dataclass(frozen=True)
class NoisyMatrix(Invariant):
    """The matrix UΛUᵀ + σW, where W has variance 1 off the diagonal and 2 on it."""

    declared = (SIGMA,)
    example: ClassVar = {"model": "denoising", "sigma": 1}
    n = 1
    symmetric = True
    has_covariance = False

    sigma: float

    @property
    def white_noise(self) -> float:
        return self.sigma

    @property
    def known(self) -> dict[str, Any]:
        return {"sigma": self.sigma}

    @property
    def matrix_noise(self) -> float:
        return self.sigma

    def bulk_variance(self, spectrum: Spectrum) -> float:
        return self.sigma**2

    def entry_errors(self, levels: Floats, n: int) -> Floats:
        return np.full(levels.shape, self.sigma, dtype=float)

    def draw_aligned(self, spectrum: Spectrum, size: int, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((size, spectrum.p, spectrum.p))
        return np.diag(spectrum.eigenvalues) + self.sigma / math.sqrt(2) * (noise + noise.mT)

    def turn(self, data: Floats, frames: Frames) -> Floats:
        return frames.turn_symmetric(data)

    def information(self, spectrum: Spectrum, first: Integers, second: Integers) -> Floats:
        gaps = spectrum.values[first] - spectrum.values[second]
        return denoising_pair_information(gaps, self.sigma)

    def log_rounding_gain(self, spectrum: Spectrum, above: int, *, squares: bool) -> float:
        return math.log(np.abs(spectrum.values).max()) - math.log(self.sigma)
