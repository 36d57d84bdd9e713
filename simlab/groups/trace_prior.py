"""The prior with density proportional to exp(hp·tr U) on SO(p): exact constants and exact draws."""

import functools
import numbers
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.groups.eigenangles import Eigenangles
from simlab.groups.haar import haar

if TYPE_CHECKING:
    from simlab.groups.angle_sampler import AngleSampler

MAX_DIMENSION = 2000
MAX_CONCENTRATION = 1e6
_ENTRIES_IN_CACHE = 2**16


@dataclass(frozen=True)
class TracePrior:
    """The law π_h ∝ exp(hp·tr U) on SO(p), which is the Haar measure at h = 0.

    Parameters
    ----------
    p
        The dimension, from 2 to 2,000.
    h
        The concentration around the identity, from 0 to 1e6.

    Examples
    --------
    >>> prior = TracePrior(p=10, h=1)
    >>> round(prior.prefactor, 6), round(prior.information, 6)
    (0.562556, 15.422271)
    >>> prior.sample(3, np.random.default_rng(0)).shape
    (3, 10, 10)
    """

    p: int
    h: float

    def __post_init__(self) -> None:
        p, h = self.p, self.h
        if not (isinstance(p, numbers.Real) and 2 <= p <= MAX_DIMENSION and p == int(p)):
            raise BadInput(
                f"The trace prior needs a whole number p from 2 to {MAX_DIMENSION:,}, got {p!r}. "
                "Change p, or use the Haar prior."
            )
        if not (isinstance(h, numbers.Real) and 0 <= h <= MAX_CONCENTRATION):
            raise BadInput(
                f"The trace prior needs a concentration h from 0 to {MAX_CONCENTRATION:g}, "
                f"got {h!r}. Change h."
            )
        object.__setattr__(self, "p", int(p))
        object.__setattr__(self, "h", float(h))

    @property
    def log_normalizer(self) -> float:
        """log ∫exp(hp·tr U) dU, over the Haar probability measure."""
        return max(self.h * self.p**2 + self._angles.log_partition, 0.0) if self.h else 0.0

    @property
    def mean_trace(self) -> float:
        """E tr U, between 0 and p."""
        return max(self.p - 2 * self._angles.mean_sum, 0.0) if self.h else 0.0

    @property
    def information(self) -> float:
        """J = 2h·E tr U, the prior's Fisher information along a plane rotation."""
        return 2 * self.h * self.mean_trace

    @property
    def prefactor(self) -> float:
        """A = E[U₁₁U₂₂ + U₁₂U₂₁], so that E[USUᵀ] = A·S for every traceless symmetric S."""
        if not self.h:
            return 0.0
        p, angles = self.p, self._angles
        squared_trace = self.mean_trace**2 + 4 * angles.variance_of_sum
        trace_of_square = p - 8 * angles.mean_sum + 4 * angles.mean_sum_of_squares
        return max((squared_trace + trace_of_square - 2) / ((p - 1) * (p + 2)), 0.0)

    def sample(self, size: int, rng: np.random.Generator | int | None = None) -> Floats:
        """Exact independent draws, of shape (size, p, p). `rng` is a generator or a seed."""
        if not isinstance(size, numbers.Integral) or size < 0:
            raise BadInput(f"size must be a whole number of draws, got {size!r}.")
        rng = np.random.default_rng(rng)
        if not self.h:
            return haar(self.p, size, rng)
        angles = _sampler(self.p, self.h).draw(size, rng)
        draws = np.empty((size, self.p, self.p))
        step = max(_ENTRIES_IN_CACHE // self.p**2, 1)
        for start in range(0, size, step):
            _rotate_random_planes(angles[start : start + step], rng, draws[start : start + step])
        return draws

    @property
    def _angles(self) -> Eigenangles:
        return _eigenangles(self.p, self.h)


def _rotate_random_planes(angles: Floats, rng: np.random.Generator, out: Floats) -> None:
    """Fill `out` with O·R·Oᵀ, where O is Haar and R turns m coordinate planes by the angles."""
    size, m = angles.shape
    p = out.shape[1]
    axes = haar(p, size, rng).swapaxes(1, 2)[:, : 2 * m]
    # Within SO(p), conjugation flips the angles' signs only in pairs.
    sines, half_sines = np.sin(angles) * rng.choice([-1, 1], angles.shape), np.sin(angles / 2)
    less_one = -2 * half_sines**2
    blocks = np.stack([less_one, -sines, sines, less_one], axis=-1).reshape(size, m, 2, 2)
    moves = (blocks @ axes.reshape(size, m, 2, p)).reshape(size, 2 * m, p)
    np.matmul(axes.swapaxes(1, 2), moves, out=out)
    out.reshape(size, -1)[:, :: p + 1] += 1


_eigenangles = functools.lru_cache(maxsize=4096)(Eigenangles.of)


@functools.lru_cache(maxsize=32)
def _sampler(p: int, h: float) -> "AngleSampler":
    from simlab.groups.angle_sampler import AngleSampler  # numba takes long to import.

    return AngleSampler(_eigenangles(p, h))
