"""Estimators that trade accuracy for time, memory or communication."""

from collections.abc import Iterable

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Setting, Settings
from simlab.problems.eigenspace.estimators.estimator import SubspaceMethod, has_ample_rows
from simlab.problems.eigenspace.model.estimates import Basis, Estimates
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.sampling import draws, eigen
from simlab.problems.eigenspace.sampling.data import Data

OVERSAMPLES = Setting.integer("oversamples", 10, "The sketch's spare columns.", minimum=0)
ITERATIONS = Setting.integer(
    "iterations",
    None,
    "The power iterations.",
    minimum=0,
    maximum=1000,
    unset="as in scikit-learn: 7 if the rank is under a tenth of n and p, or else 4",
)
RATE = Setting.number("rate", 2, "The step is rate/(gap·t).", positive=True, maximum=1e3)
GAP = Setting.number(
    "gap", None, "The gap in the eigenvalues around the target.", positive=True, unset="the model's"
)
MACHINES = Setting.integer("machines", 4, "The number of shares of the rows.")
# With fewer spare columns a sketch can nearly miss a direction, and its error has heavy tails.
_SAFE_OVERSAMPLES = 8
_STARTS = 32


class Randomized(SubspaceMethod):
    """The method of scikit-learn's `randomized_svd`: a Gaussian sketch and power iterations."""

    name = "randomized"
    declared = (OVERSAMPLES, ITERATIONS)
    equivariant = True
    squares = False

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        usual = 7 if 10 * self.model.depth < min(self.model.n, self.model.p) else 4
        self.oversamples, self.iterations = settings[OVERSAMPLES], settings.read(ITERATIONS, usual)
        self.follows_pca = self.oversamples >= _SAFE_OVERSAMPLES
        entries = self.model.p * draws.rank(self.model)
        self.seconds = (2 + self.iterations) * (30 * costs.NUMPY_CALL + entries * costs.ENTRY)

    def basis(self, data: Data) -> Floats:
        model = self.model
        shape = data.chunk.size, model.p, min(model.depth + self.oversamples, model.p)
        sketches = data.rng().standard_normal(shape)
        return sketched_axes(data.compressed_rows(), sketches, self.iterations)[:, :, model.indices]


def sketched_axes(rows: Floats, sketches: Floats, iterations: int) -> Floats:
    """Approximate right singular vectors as columns, from `sketches` of shape (size, p, k)."""
    scores = np.linalg.qr(rows @ sketches)[0]
    for _ in range(iterations):
        scores = np.linalg.qr(rows @ np.linalg.qr(rows.mT @ scores)[0])[0]
    return np.asarray(np.linalg.svd(rows.mT @ scores, full_matrices=False)[0])


class Oja(SubspaceMethod):
    """One pass of Oja's rule from a random start, with step rate/(gap·t). It knows the gap."""

    name = "oja"
    declared = (RATE, GAP)
    equivariant = True
    needs_rows = True

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        self.rate, self.gap = settings[RATE], settings.optional(GAP)
        update = 10 * costs.STEP + costs.rotation(self.model.p)
        self.seconds = self.model.n * self.model.depth * update

    def check(self) -> None:
        super().check()
        if not (self.gap or self.model.observation.clean.has_covariance):
            raise Unsupported("its step needs the gap between the eigenvalues of a covariance")

    def basis(self, data: Data) -> Floats:
        return self._one_pass(data)[0][:, :, self.model.indices]

    def estimate(self, data: Data) -> Estimates:
        """Most of the loss's variance comes from unlucky starts, so many starts are scored.

        The rule is linear. One pass with d + 1 vectors therefore gives the result from every
        d-dimensional start within their span, which leaves out one direction.
        """
        d = self.model.d
        if self.model.depth > d:
            return super().estimate(data)
        vectors, mixing = self._one_pass(data)
        left_out = mixing @ data.chunk.rng("starts").standard_normal((len(mixing), d + 1, _STARTS))
        kept = np.linalg.qr(left_out.mT[..., None], mode="complete")[0][..., 1:]
        return Basis(vectors[:, :, :d], reruns=vectors[:, None] @ kept)

    def _one_pass(self, data: Data) -> tuple[Floats, Floats]:
        from simlab.problems.eigenspace.estimators.oja_kernel import oja_pass

        model, count = self.model, min(self.model.depth + 1, self.model.p)
        gap = self.gap or -np.diff(model.spectrum.values)[np.diff(model.in_target)].max()
        start = data.rng().standard_normal((data.chunk.size, model.p, count))
        vectors = np.ascontiguousarray(np.linalg.qr(start)[0].mT)
        mixing = np.tile(np.eye(count), (data.chunk.size, 1, 1))
        oja_pass(np.ascontiguousarray(data.rows()), vectors, self.rate / gap, mixing)
        return vectors.mT, mixing


class DivideAndConquer(SubspaceMethod):
    """PCA on each machine's share of the rows, then PCA of the mean of their projectors."""

    name = "divide_and_conquer"
    declared = (MACHINES,)
    equivariant = True

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        self.machines = settings[MACHINES]
        self.needs_rows = not draws.can_compress(self.model, self.machines)
        self.follows_pca = has_ample_rows(self.model, self.model.n // self.machines)
        self.seconds *= self.machines + 1

    def check(self) -> None:
        super().check()
        if self.model.n // self.machines < self.model.depth:
            raise Unsupported(
                f"each of {self.machines} machines needs {self.model.depth} rows, and n = "
                f"{self.model.n}; raise n or lower machines"
            )

    def basis(self, data: Data) -> Floats:
        if self.needs_rows:
            samples: Iterable[Floats] = [data.rows()]
        else:
            samples = data.compressed_shares(self.machines)
        return np.concatenate([self._combined(sample, data) for sample in samples])

    def _combined(self, sample: Floats, data: Data) -> Floats:
        model = self.model
        local = [
            eigen.principal_axes(rows, model.depth, data.chunk)[:, :, model.indices]
            for rows in np.array_split(sample, self.machines, axis=1)
        ]
        vectors: Floats = np.linalg.svd(np.concatenate(local, axis=2), full_matrices=False)[0]
        return vectors[..., : model.d]
