"""What an estimator states about itself, and the data that it may look at."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import eigh

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Columns
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.model import Model

_BATCH_ENTRIES = 2**18
# From here on, solving for a few eigenvectors one matrix at a time beats a batched full solve.
_PARTIAL_P = 32
_AMPLE_SPARE_ROWS = 8
_LOG_EPSILON = math.log(np.finfo(float).eps)
_LOG_NEGLIGIBLE = math.log(1e-3)


@dataclass(frozen=True)
class Data:
    """Some of a chunk's replicates as they are observed: rotated by `frames`, if there are any."""

    model: Model
    chunk: Chunk
    positions: range
    frames: Floats | None

    def rows(self) -> Floats:
        """The samples X, (size, n, p)."""
        white, mixing = self.row_factors()
        return white @ mixing

    def row_factors(self) -> tuple[Floats, Floats]:
        """Well-conditioned rows, and the matrices that turn them into X."""
        white, mixing = draws.row_factors(self.model, self.chunk, self.positions)
        return white, self._rotated(mixing)

    def compressed_shares(self, shares: int) -> Floats:
        """p rows for each of so many shares of X, with the same XᵀX as that share."""
        rows = draws.compressed_shares(self.model, self.chunk, self.positions, shares)
        return self._rotated(rows)

    def compressed_rows(self) -> Floats:
        """At most p rows with the same XᵀX, for methods that depend on nothing else."""
        rows = self._mine(draws.white_factor(self.model, self.chunk)).mT
        return self._rotated(rows * self.model.spectrum.roots)

    def matrix(self) -> Floats:
        """XᵀX/n, or the noisy matrix, (size, p, p)."""
        if self.model.sigma is None:
            rows = self.compressed_rows()
            return rows.mT @ rows / self.model.n
        matrix = self.model.sigma * self._mine(draws.noise(self.model, self.chunk))
        matrix += np.diag(self.model.spectrum.eigenvalues)
        if self.frames is None:
            return matrix
        matrix = self._mine(self.frames) @ matrix @ self._mine(self.frames).mT
        return (matrix + matrix.mT) / 2

    def rng(self) -> np.random.Generator:
        """The estimator's own randomness."""
        return self.chunk.rng("estimator", self.positions.start)

    def _rotated(self, rows: Floats) -> Floats:
        return rows if self.frames is None else rows @ self._mine(self.frames).mT

    def _mine(self, batch: Floats) -> Floats:
        return batch[self.positions.start : self.positions.stop]


class Estimator(ABC):
    """An estimator, set up for one model. The constructor raises `BadInput` for bad parameters.

    Attributes
    ----------
    equivariant
        Whether rotating the data rotates the estimate, at least in law.
    needs_rows
        Whether it looks at more than XᵀX.
    follows_pca
        Whether its loss is a steady function of Gaussian data, so that PCA's control variates may
        shorten its run. Never so if it can fail rarely, which a short run would not show.
    seconds
        The rough cost of a replicate, apart from drawing it.
    """

    equivariant: ClassVar[bool]
    traits: ClassVar[tuple[str, ...]] = ()

    model: Model
    seconds: float
    needs_rows = False
    follows_pca = False
    detail = ""

    @abstractmethod
    def check(self) -> None:
        """Raise `Unsupported` if it cannot run on its model."""

    @abstractmethod
    def columns(self, chunk: Chunk, loss: Loss, frames: Floats | None) -> Columns:
        """Its losses when the truths are `frames`, (size, p, p), or else the identity."""


class Competitor(Estimator):
    """A built-in estimator.

    Attributes
    ----------
    models
        Those that it suits.
    parameters
        The names of its settings.
    """

    models: ClassVar[tuple[str, ...]] = ("pca",)
    parameters: ClassVar[tuple[str, ...]] = ()

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model = model
        self.seconds = 1e-5 + 1e-7 * model.p**2 + 2e-10 * model.p**3

    def check(self) -> None:
        if ("pca" if self.model.sigma is None else "denoising") not in self.models:
            raise Unsupported("it works on a sample's rows, and denoising has none; use model=pca")


class SubspaceMethod(Competitor):
    """A competitor that returns an orthonormal basis.

    Attributes
    ----------
    squares
        Whether it forms products like XᵀX, which halves the range of eigenvalues that it resolves.
    """

    traits = ("projection",)
    squares: ClassVar[bool] = True

    @abstractmethod
    def basis(self, data: Data) -> Floats:
        """The estimates, (size, p, d)."""

    @property
    def depth(self) -> int:
        """The number of leading directions that must be found to reach the target."""
        return int(self.model.indices[-1]) + 1

    @property
    def height(self) -> int:
        """The number of rows that it holds for a replicate."""
        return self.model.n if self.needs_rows else self.model.p

    def check(self) -> None:
        super().check()
        if self.model.sigma is None and self.model.n < self.depth:
            raise Unsupported(
                f"n = {self.model.n} rows do not determine direction {self.depth}; raise n"
            )
        require_precision(self.model, squares=self.squares)

    def columns(self, chunk: Chunk, loss: Loss, frames: Floats | None) -> Columns:
        model = self.model
        step = max(_BATCH_ENTRIES // (model.p * self.height), 1)
        # An equivariant method is run in the true frame, where rounding is smallest.
        seen = None if self.equivariant else frames
        batches = (range(at, min(at + step, chunk.size)) for at in range(0, chunk.size, step))
        basis = np.concatenate([self.basis(Data(model, chunk, batch, seen)) for batch in batches])
        return {"loss": loss.of_basis(basis if seen is None else seen.mT @ basis, chunk, frames)}

    def eigenvectors(self, matrices: Floats) -> Floats:
        """The eigenvectors with the target's ranks."""
        p = matrices.shape[-1]
        if p < max(_PARTIAL_P, 8 * self.depth):
            vectors: Floats = np.linalg.eigh(matrices)[1]
        else:
            leading = (p - self.depth, p - 1)
            vectors = np.array([eigh(matrix, subset_by_index=leading)[1] for matrix in matrices])
        return vectors[..., -1 - self.model.indices]


def has_ample_rows(model: Model, n: int) -> bool:
    """Whether n rows are so rarely near singular that PCA's loss on them has a fourth moment."""
    return bool(n >= model.boundaries[-1] + _AMPLE_SPARE_ROWS)


def carries_target(model: Model, *, squares: bool) -> bool:
    """Whether rounding turns the target by under a thousandth of its sampling error."""
    spectrum = model.spectrum
    if model.sigma is not None:
        excess = math.log(np.abs(spectrum.values).max()) - math.log(model.sigma)
    else:
        # The smallest eigenvalues that matter lie on either side of the target's last boundary.
        above = np.flatnonzero(np.diff(model.in_target))[-1]
        upper, lower = spectrum.logs[0] - spectrum.logs[above : above + 2]
        excess = (math.log(model.n) + lower + (upper if squares else 0)) / 2
    return bool(_LOG_EPSILON + excess < _LOG_NEGLIGIBLE)


def require_precision(model: Model, *, squares: bool) -> None:
    if not carries_target(model, squares=squares):
        carrier = "matrix" if model.sigma is not None else "XᵀX" if squares else "rows"
        raise Unsupported(
            f"in double precision, rounding the largest eigenvalue's part of the {carrier} would "
            "rival the sampling error at the target; narrow the range of the eigenvalues, or use "
            "pca, which needs no such data"
        )


def require_leading(model: Model, reason: str) -> None:
    if model.indices[-1] >= model.d:
        raise Unsupported(f"the target is not the leading d directions, and {reason}")
