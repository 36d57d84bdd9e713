"""The base classes of estimators."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Setting, Settings
from simlab.problems.eigenspace.model.estimates import Basis, Estimates
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.sampling.data import Data
from simlab.problems.eigenspace.sampling.eigen import require_precision
from simlab.problems.eigenspace.sampling.rare import require_light_tails

_AMPLE_SPARE_ROWS = 8


class Estimator(ABC):
    """An estimator, set up for one model and target. A new one is a subclass in this folder.

    The constructor raises `BadInput` for bad parameters.

    Attributes
    ----------
    name, declared
        What users call it, and its parameters. Two may share a name if their `targets` differ.
    targets
        What it estimates, as in `Loss.target`.
    takes_symmetric
        Whether it also runs on data that are a symmetric matrix, and not only on rows.
    equivariant
        Whether rotating the data rotates the estimate, at least in law.
    robust
        Whether to skip `require_light_tails`, usually because very long rows cannot sway it.
    traits
        What holds for all its estimates, such as "projection". Some bounds need a trait.
    needs_rows
        Whether it looks at more than XᵀX.
    needs_matrix
        Whether it forms something of size p×p, however short the sample.
    sees_gaps
        Whether it tells a missing entry from a zero.
    follows_pca
        Whether its loss tracks PCA's closely enough to use PCA's control variates directly. It
        must be False if the estimator has rare large losses, which a short run would miss.
    seconds
        The rough cost of a replicate, apart from drawing it.
    min_reps
        The least number of replicates in a run. Raise it if the loss has rare jumps.
    exact_risk
        Its risk, if that has a closed form. The simulated losses then serve only comparisons.
    detail
        A remark for its row in the tables.
    """

    name: ClassVar[str]
    declared: ClassVar[tuple[Setting[Any], ...]] = ()
    targets: ClassVar[tuple[str, ...]] = (SUBSPACE,)
    takes_symmetric: ClassVar[bool] = False
    equivariant: ClassVar[bool]
    robust: ClassVar[bool] = False
    traits: ClassVar[tuple[str, ...]] = ()

    needs_rows = False
    needs_matrix = False
    sees_gaps = False
    follows_pca = False
    min_reps = 128
    exact_risk: float | None = None
    detail = ""

    def __init__(self, loss: Loss, settings: Settings) -> None:
        self.loss, self.model = loss, loss.model
        side = self.model.p if self.model.observation.symmetric else min(self.model.n, self.model.p)
        gram = costs.product(side, self.model.p, side)
        self.seconds = 10 * costs.NUMPY_CALL + gram + costs.decomposition(self.model.p, side)

    def check(self) -> None:
        """Raise `Unsupported` if it cannot run on its model."""
        if self.model.observation.symmetric and not self.takes_symmetric:
            raise Unsupported("it works on a sample's rows, and denoising has none; use model=pca")
        if not self.robust:
            require_light_tails(self.model)

    @abstractmethod
    def estimate(self, data: Data) -> Estimates:
        """A block's estimates, in the coordinates of its data."""


class SubspaceMethod(Estimator):
    """An estimator that returns an orthonormal basis.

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

    def estimate(self, data: Data) -> Estimates:
        return Basis(self.basis(data))

    def check(self) -> None:
        super().check()
        if not self.model.observation.symmetric and self.model.n < self.model.depth:
            raise Unsupported(
                f"n = {self.model.n} rows do not determine direction {self.model.depth}; raise n"
            )
        require_precision(self.model, squares=self.squares)


def has_ample_rows(model: EigenspaceModel, n: int) -> bool:
    """Whether n rows are so rarely near singular that PCA's loss on them has a fourth moment."""
    return bool(n >= model.boundaries[-1] + _AMPLE_SPARE_ROWS)


def require_leading(model: EigenspaceModel, reason: str) -> None:
    """Refuse a target that is not the first d directions."""
    if model.depth > model.d:
        raise Unsupported(f"the target is not the leading d directions, and {reason}")
