"""Independent rows with the scatter UΛUᵀ: Gaussian, or multivariate t."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadInput, InvalidCell
from simlab.base.limits import MAX_N
from simlab.base.settings import Setting, Settings
from simlab.inequalities.rotation_models import pca_pair_information
from simlab.montecarlo.bounding import Inapplicable
from simlab.montecarlo.protocol import Scalar
from simlab.problems.eigenspace.model.parts import Invariant
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

N = Setting.integer("n", 100, "The number of rows.", maximum=MAX_N)
GAMMA = Setting.number(
    "gamma", None, "Sets n to p/γ, rounded.", positive=True, unset="n is given directly"
)
DF = Setting.number(
    "df",
    None,
    "Multivariate t rows with these degrees of freedom, and the scatter UΛUᵀ.",
    minimum=0.5,
    unset="Gaussian rows",
)


@dataclass(frozen=True)
class Sample(Invariant):
    """n rows, each of them a spherical row times Λ^½·Uᵀ."""

    declared = (N, GAMMA, DF)
    keeps_span = True

    n: int
    gamma: float | None = field(default=None, kw_only=True)

    @classmethod
    def read(cls, settings: Settings, spectrum: Spectrum) -> Any:
        gamma = settings.optional(GAMMA)
        if gamma is None:
            n = settings[N]
        elif N in settings:
            raise BadInput("n and gamma = p/n both give the sample size. Set only one.")
        elif 0.5 < spectrum.p / gamma <= MAX_N:
            n = round(spectrum.p / gamma)
        else:
            raise InvalidCell(
                f"gamma={gamma:g} at p={spectrum.p} gives n={spectrum.p / gamma:.3g}, but n must "
                f"be from 1 to {MAX_N:.0e}. Change gamma or p, or set n instead."
            )
        if DF in settings and not settings.is_infinite(DF):
            student = SingularStudent if spectrum.ends_in_zero else StudentSample
            return student(n, settings[DF], gamma=gamma)
        return (SingularGaussian if spectrum.ends_in_zero else GaussianSample)(n, gamma=gamma)

    @property
    def parameters(self) -> dict[str, Scalar]:
        return {"n": self.n} | ({"gamma": self.gamma} if self.gamma else {})

    def as_rows(self, data: Floats) -> Floats:
        return data

    def information(self, spectrum: Spectrum, first: Integers, second: Integers) -> Floats:
        if spectrum.ends_in_zero:
            raise Inapplicable("Rows that lie in a subspace have no Fisher information.")
        gaussian = pca_pair_information(spectrum.log_ratio(first, second), self.n)
        return self.information_share(spectrum.p) * gaussian

    def scales(self, size: int, rng: np.random.Generator) -> Floats | None:
        """What each Gaussian row is multiplied by, (size, n, 1), if anything."""
        return None

    def draw_aligned(self, spectrum: Spectrum, size: int, rng: np.random.Generator) -> Floats:
        rows = rng.standard_normal((size, self.n, spectrum.p))
        # Most spiked models have noise 1, which needs no pass over the sample.
        scaled = spectrum.above_bulk if spectrum.roots[-1] == 1 else spectrum.p
        rows[:, :, :scaled] *= spectrum.roots[:scaled]
        scales = self.scales(size, rng)
        return rows if scales is None else rows * scales


@dataclass(frozen=True)
class GaussianSample(Sample):
    """n independent rows from N(0, UΛUᵀ)."""

    example: ClassVar = {"model": "pca", "n": 30}

    @property
    def law(self) -> Any:
        return ["gaussian", self.n]


@dataclass(frozen=True)
class StudentSample(Sample):
    """n independent multivariate t rows: Gaussian ones, each over the root of its own χ²_df/df."""

    example: ClassVar = {"model": "pca", "n": 30, "df": 5}

    df: float

    @property
    def parameters(self) -> dict[str, Scalar]:
        return super().parameters | {"df": self.df}

    @property
    def law(self) -> Any:
        return ["student", self.n, self.df]

    @property
    def tail_df(self) -> float:
        return self.df

    @property
    def with_gaussian_tails(self) -> GaussianSample:
        return GaussianSample(self.n)

    def information_share(self, p: int) -> float:
        return (self.df + p) / (self.df + p + 2)

    def scales(self, size: int, rng: np.random.Generator) -> Floats:
        return np.sqrt(self.df / rng.chisquare(self.df, (size, self.n, 1)))


# Rows whose covariance is singular have no density. They get types of their own, so that only the
# shortcuts, samplers and bounds that name them are used.
class SingularGaussian(GaussianSample):
    """Gaussian rows that lie in a subspace."""

    example: ClassVar = {"model": "pca", "n": 30, "d": 1, "noise": 0}


class SingularStudent(StudentSample):
    """Multivariate t rows that lie in a subspace."""

    example: ClassVar = {}
