"""The circular complex normal law, which SciPy lacks."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadOutput
from simlab.problems.parametric.laws.factors import Factor
from simlab.problems.parametric.laws.many import copied
from simlab.problems.parametric.numerics.batches import blocks

_BLOCK = 2**20


class ComplexNormal:
    """A circular complex normal law, for a model's `law`.

    Parameters
    ----------
    mean
        A number or an array, real or complex. The data have its shape.
    covariance
        A number: each entry is independent, with this E|x − mean|², half in either part. Or a
        Hermitian matrix E(x − mean)(x − mean)ᴴ on the last axis, whose rows are then independent.

    Examples
    --------
    >>> ComplexNormal([1, 1j], 0.5).mean
    array([1.+0.j, 0.+1.j])
    """

    def __init__(self, mean: ArrayLike, covariance: ArrayLike = 1.0) -> None:
        self.mean, self.covariance = copied(mean).astype(complex), copied(covariance)
        if self.covariance.ndim == 2 and not self.mean.ndim:
            self.mean = self.mean * np.ones(len(self.covariance))

    def __repr__(self) -> str:
        return f"ComplexNormal({self.mean.tolist()}, {self.covariance.tolist()})"


class ComplexNormals(Factor):
    """A `ComplexNormal` at every θ. In a row of data, each real part precedes its imaginary part.

    Attributes
    ----------
    means
        Complex, (θ, independent rows, m). Under a covariance that is a number, m is 1.
    covariances
        (θ, m, m).
    shared
        Whether the covariance is the same at every θ. It is then factored once.
    """

    stacked, discrete = True, False

    def __init__(self, means: Any, covariances: Any) -> None:
        covariances = np.asarray(covariances, dtype=complex)
        self.shape, self.dtype = means.shape[1:], np.dtype(complex)
        if covariances.ndim > 1 and (
            not self.shape or covariances.shape[1:] != self.shape[-1:] * 2
        ):
            raise BadOutput(
                f"a ComplexNormal's covariance has shape {covariances.shape[1:]}, and its mean "
                f"{self.shape}. Give a number, or a square matrix as long as the mean's last axis"
            )
        size = math.isqrt(covariances[0].size)
        self.means: Any = means.reshape(len(means), -1, size)
        self.covariances: Any = covariances.reshape(-1, size, size)
        self.shared = bool((covariances == covariances[0]).all())
        if not (np.isfinite(means).all() and np.isfinite(covariances).all()):
            raise BadOutput("a ComplexNormal's mean or covariance holds NaN or infinity")
        self.roots = _roots(self.covariances[:1] if self.shared else self.covariances)
        self.inverses: Any = np.linalg.inv(self.roots)
        diagonals = np.diagonal(self.roots, axis1=1, axis2=2).real
        self.constants = self.means.shape[1] * np.log(math.pi * diagonals**2).sum(axis=1)

    @property
    def width(self) -> int:
        return 2 * math.prod(self.shape)

    @property
    def cost(self) -> float:
        return self.width / 50

    def draw(self, picks: Integers, rng: np.random.Generator) -> Floats:
        noise = self._as_complex(rng.standard_normal((len(picks), self.width)))
        return _as_real(self.means[picks] + self._times(self.roots / math.sqrt(2), picks, noise))

    def paired(self, picks: Integers, data: Floats) -> Floats:
        errors = self._as_complex(data) - self.means[picks]
        whitened = _as_real(self._times(self.inverses, picks, errors))
        logs: Floats = -np.vecdot(whitened, whitened) - self.constants[0 if self.shared else picks]
        return logs

    def crossed(self, data: Floats) -> Floats:
        """Matrix products. Centring first keeps their terms from cancelling."""
        values, each = self._as_complex(data), np.arange(len(self.means))
        means, values = self.means - values[0], values - values[0]
        precisions = self.inverses.conj().mT @ self.inverses
        pulls = _as_real(self._times(precisions, each, means))
        logs: Floats = (2 * pulls) @ _as_real(values).T
        logs -= (np.vecdot(pulls, _as_real(means)) + self.constants)[:, None]
        if self.shared:
            whitened = _as_real(self._times(self.inverses, each, values))
            logs -= np.vecdot(whitened, whitened)
            return logs
        for block in blocks(len(data), _BLOCK // precisions[0].size):
            scatters = values[block].mT @ values[block].conj()
            logs[:, block] -= _as_real(precisions) @ _as_real(scatters).T
        return logs

    def _as_complex(self, data: Floats) -> Any:
        return np.ascontiguousarray(data).view(complex).reshape(len(data), *self.means.shape[1:])

    def _times(self, matrices: Any, picks: Integers, values: Any) -> Any:
        """Each data set's rows times the matrix of its θ."""
        if (size := matrices.shape[1]) == 1:
            return values * matrices[0 if self.shared else picks].real
        if self.shared:
            return (values.reshape(-1, size) @ matrices[0].T).reshape(values.shape)
        parts = blocks(len(picks), _BLOCK // size**2)
        return np.concatenate([values[part] @ matrices[picks[part]].mT for part in parts])


def _roots(covariances: Any) -> Any:
    """Cholesky's factors, which would read only one triangle of a matrix that is not Hermitian."""
    scales = np.sqrt(abs(np.diagonal(covariances, axis1=1, axis2=2)))
    if (
        abs(covariances - covariances.conj().mT) > 1e-8 * scales[:, None] * scales[..., None]
    ).any():
        raise BadOutput(
            "a ComplexNormal's covariance is not real, or not Hermitian. Write A @ A.conj().T, "
            "and not A @ A.T"
        )
    with suppress(np.linalg.LinAlgError):
        roots = np.linalg.cholesky(covariances)
        if (np.diagonal(roots, axis1=1, axis2=2).real > 1e-7 * scales).all():
            return roots
    raise BadOutput(
        "a ComplexNormal's covariance is not positive definite. Keep the noise's power above 0"
    )


def _as_real(values: Any) -> Floats:
    return np.ascontiguousarray(values).reshape(len(values), -1).view(float)
