"""PCA with no shortcut but sufficiency: a full decomposition of every replicate."""

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Columns
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.methods import Estimator
from simlab.problems.eigenspace.model import Model


class PlainPCA(Estimator):
    """The projector on the observed matrix's eigenvectors with the target's indices."""

    equivariant = True
    traits = ("projection",)

    def __init__(self, model: Model) -> None:
        self.model = model
        self.seconds = draws.dense_seconds(model) + 1e-7 * model.p**2 + 2e-10 * model.p**3

    def check(self) -> None:
        """PCA suits every model."""

    def columns(self, chunk: Chunk, loss: Loss, frames: Floats | None) -> Columns:
        vectors = draws.decomposition(self.model, chunk).vectors
        return {"loss": loss.of_basis(vectors[:, :, self.model.indices], chunk, frames)}
