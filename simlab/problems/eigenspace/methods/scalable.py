"""Estimators that trade accuracy for time, memory or communication."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Settings
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.methods.estimator import Data, SubspaceMethod, has_ample_rows
from simlab.problems.eigenspace.model import Model

# With fewer spare columns a sketch can nearly miss a direction, and its error has heavy tails.
_SAFE_OVERSAMPLES = 8


class Randomized(SubspaceMethod):
    """scikit-learn's randomized SVD: a Gaussian sketch and a few power iterations."""

    equivariant = True
    parameters = ("oversamples", "iterations")
    squares = False

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        self.oversamples = settings.integer("oversamples", 10, minimum=0)
        self.iterations = settings.integer("iterations", 2, minimum=0, maximum=1000)
        self.follows_pca = self.oversamples >= _SAFE_OVERSAMPLES
        self.seconds = (2 + self.iterations) * (2e-4 + 1e-8 * model.p**2)

    def basis(self, data: Data) -> Floats:
        import sklearn
        from sklearn.utils.extmath import randomized_svd

        state = np.random.RandomState(data.rng().bit_generator)

        def fit(rows: Floats) -> Floats:
            components: Floats = randomized_svd(
                rows,
                self.depth,
                n_oversamples=min(self.oversamples, self.model.p),
                n_iter=self.iterations,
                power_iteration_normalizer="QR",
                transpose=False,
                flip_sign=False,
                random_state=state,
            )[2]
            return components[self.model.indices].T

        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            return np.array([fit(rows) for rows in data.compressed_rows()])


class Oja(SubspaceMethod):
    """One pass of Oja's rule from a random start, with step rate/(gap·t). It knows the gap."""

    equivariant = True
    needs_rows = True
    parameters = ("rate",)

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        self.rate = settings.number("rate", 2.0, positive=True, maximum=1e3)
        self.seconds = model.n * self.depth**2 * (1e-8 + 1e-9 * model.p)

    def basis(self, data: Data) -> Floats:
        from simlab.problems.eigenspace.methods.oja_kernel import oja_pass

        model = self.model
        gap = -np.diff(model.spectrum.values)[np.diff(model.in_target)].max()
        start = data.rng().standard_normal((len(data.positions), model.p, self.depth))
        vectors = np.ascontiguousarray(np.linalg.qr(start)[0].mT)
        oja_pass(data.rows(), vectors, self.rate / gap)
        return vectors[:, model.indices].mT


class DivideAndConquer(SubspaceMethod):
    """PCA on each machine's share of the rows, then PCA of the mean of their projectors."""

    equivariant = True
    parameters = ("machines",)

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        self.machines = settings.integer("machines", 4)
        self.needs_rows = not draws.can_compress(model, self.machines)
        self.follows_pca = has_ample_rows(model, model.n // self.machines)
        self.seconds *= self.machines + 1

    @property
    def height(self) -> int:
        return self.model.n if self.needs_rows else self.machines * self.model.p

    def check(self) -> None:
        super().check()
        if self.model.n // self.machines < self.depth:
            raise Unsupported(
                f"each of {self.machines} machines needs {self.depth} rows, and n = "
                f"{self.model.n}; raise n or lower machines"
            )

    def basis(self, data: Data) -> Floats:
        sample = data.rows() if self.needs_rows else data.compressed_shares(self.machines)
        shares = np.array_split(sample, self.machines, axis=1)
        local = np.concatenate([self.eigenvectors(rows.mT @ rows) for rows in shares], axis=2)
        vectors: Floats = np.linalg.svd(local, full_matrices=False)[0]
        return vectors[..., : self.model.d]
