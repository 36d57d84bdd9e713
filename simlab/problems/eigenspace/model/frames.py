"""The true eigenvectors U of a batch of replicates, held as cheaply as the problem allows.

The *true frame* is the basis of U's columns, in which U is the identity. `turn` takes rows from
there to the coordinates that estimators see, and `back` takes their estimates to the true frame.
Arrays have the replicate first.
"""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from simlab.base.arrays import Floats, Integers
from simlab.problems.eigenspace.spectra.spectrum import Spectrum


class Frames(ABC):
    """Orthogonal matrices U, one for each of `size` replicates."""

    size: int
    p: int

    @staticmethod
    def of(columns: Floats) -> "Frames":
        """From U's leading columns, (size, p, k). If k < p, the other eigenvalues must be equal."""
        return (
            DenseFrames(columns) if columns.shape[2] == columns.shape[1] else Reflections(columns)
        )

    @abstractmethod
    def turn(self, rows: Floats) -> Floats:
        """rows·Uᵀ, for rows of shape (size, m, p)."""

    @abstractmethod
    def back(self, vectors: Floats) -> Floats:
        """Uᵀ·vectors, for columns of shape (size, p, k)."""

    def __getitem__(self, position: int) -> "Frames":
        """One replicate's U, as a batch of one. A subclass's arrays and lists are by replicate."""
        single = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, list | np.ndarray):
                vars(single)[name] = value[position : position + 1]
        single.size = 1
        return single

    @cached_property
    def matrices(self) -> Floats:
        """U itself, (size, p, p)."""
        return self.back(np.broadcast_to(np.eye(self.p), (self.size, self.p, self.p))).mT

    def turn_symmetric(self, matrices: Floats) -> Floats:
        """U·M·Uᵀ, exactly symmetric."""
        turned = self.turn(self.turn(matrices).mT)
        return (turned + turned.mT) / 2


@dataclass(frozen=True, eq=False)
class Truth:
    """What an observation draws its data from: the eigenvalues Λ, and a batch of U.

    Attributes
    ----------
    spectrum
        Its `eigenvalues` and their `roots` have shape (p,).
    frames
        `frames.turn(rows)` is rows·Uᵀ, and `frames.matrices` is U, of shape (size, p, p).
    """

    spectrum: Spectrum
    frames: Frames

    @property
    def size(self) -> int:
        """The number of replicates in the batch."""
        return self.frames.size

    @property
    def p(self) -> int:
        return self.spectrum.p


class Identity(Frames):
    """U = Id, where an equivariant estimator has its usual risk and rounding is smallest."""

    def __init__(self, size: int, p: int) -> None:
        self.size, self.p = size, p

    def turn(self, rows: Floats) -> Floats:
        return rows

    def back(self, vectors: Floats) -> Floats:
        return vectors


class DenseFrames(Frames):
    """U as full p×p matrices."""

    def __init__(self, matrices: Floats) -> None:
        self.size, self.p, _ = matrices.shape
        self.matrices = matrices

    def turn(self, rows: Floats) -> Floats:
        return rows @ self.matrices.mT

    def back(self, vectors: Floats) -> Floats:
        return self.matrices.mT @ vectors


class Reflections(Frames):
    """A U with k given leading columns, which costs O(pk) a vector to apply.

    U is the Q of those columns' QR factorisation. That is a product of k Householder reflections
    with normals Y, and has the form Id − Y·T·Yᵀ for a triangular T.
    """

    def __init__(self, columns: Floats) -> None:
        self.size, self.p, k = columns.shape
        self._normals, self._mixed = np.zeros((2, self.size, k, self.p))
        for at, frame in enumerate(columns if k else ()):
            normals, weights, _ = lapack.dgeqrfp(frame)
            normals[:k] = np.tril(normals[:k], -1) + np.eye(k)
            overlaps = weights[:, None] * (normals.T @ normals)
            triangle = blas.dtrsm(1.0, overlaps, np.diag(weights), diag=True)
            self._normals[at], self._mixed[at] = normals.T, triangle.T @ normals.T

    def turn(self, rows: Floats) -> Floats:
        return _less_products(rows, self._normals, self._mixed)

    def back(self, vectors: Floats) -> Floats:
        return _less_products(vectors.mT, self._mixed, self._normals).mT


def _less_products(rows: Floats, left: Floats, right: Floats) -> Floats:
    change = rows @ left.mT @ right
    return np.subtract(rows, change, out=change)


class Revealed(Frames):
    """Haar matrices U that are drawn only on the span of a short sample and of the target.

    U sends an orthonormal basis of that span to a uniform frame, which costs O(p·n²) and not O(p³).
    Only that sample can be turned. `back` draws afresh what else it needs, so each call has the
    right law, but two calls agree only on the span.
    """

    def __init__(self, sample: Floats, indices: Integers, rng: np.random.Generator) -> None:
        self.size, _, self.p = sample.shape
        axes = np.zeros((len(indices), self.p))
        axes[np.arange(len(indices)), indices] = 1
        self._sample, self._seed = sample, int(rng.integers(2**63))
        self._sources = [_Span(np.vstack([axes, rows])) for rows in sample]
        shape = (len(indices) + sample.shape[1], self.p)
        self._images = [_Span(rng.standard_normal(shape)) for _ in sample]

    def turn(self, rows: Floats) -> Floats:
        assert rows is self._sample
        spans = zip(self._sources, self._images, strict=True)
        return np.array([image.rows(source.lower)[-rows.shape[1] :] for source, image in spans])

    def back(self, vectors: Floats) -> Floats:
        home, rng = np.empty(vectors.shape), np.random.default_rng(self._seed)
        for at, (source, image) in enumerate(zip(self._sources, self._images, strict=True)):
            inside, rest = image.split(vectors[at])
            # The part outside the image's span maps to a uniform place outside the source's.
            room = min(rest.shape[1], self.p - len(inside))
            _, lengths, axes = np.linalg.svd(rest, full_matrices=False)
            outside = source.split(rng.standard_normal((self.p, room)))[1]
            left, _, right = np.linalg.svd(outside, full_matrices=False)
            home[at] = source.columns(inside) + left @ right @ (lengths[:, None] * axes)[:room]
        return home


class _Span:
    """Independent rows as lower·F, where F has orthonormal rows and is never written out."""

    def __init__(self, rows: Floats) -> None:
        gram = rows @ rows.T
        self.lower, failed = lapack.dpotrf(gram, lower=True)
        self._rows, self._factor = rows, self.lower
        # Cholesky squares the condition number, so nearly dependent rows take the slower QR.
        if failed or (np.diag(self.lower) ** 2 < 1e-5 * np.diag(gram)).any():
            columns, upper = np.linalg.qr(rows.T)
            self.lower, self._rows, self._factor = upper.T, columns.T, np.eye(len(rows))

    def rows(self, lower: Floats) -> Floats:
        """lower·F, for a lower-triangular matrix."""
        mixing = blas.dtrsm(1.0, self._factor, lower, side=1, lower=True)
        return np.asarray(blas.dtrmm(1.0, mixing, self._rows.T, side=1, lower=True, trans_a=1).T)

    def columns(self, coordinates: Floats) -> Floats:
        """Fᵀ·coordinates."""
        weights: Floats = blas.dtrsm(1.0, self._factor, coordinates, lower=True, trans_a=1)
        return self._rows.T @ weights

    def split(self, vectors: Floats) -> tuple[Floats, Floats]:
        """F·vectors, and the vectors' part outside the span."""
        coordinates = blas.dtrsm(1.0, self._factor, self._rows @ vectors, lower=True)
        return coordinates, vectors - self.columns(coordinates)
