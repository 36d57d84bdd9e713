"""Principal component analysis, as it runs on any data."""

from simlab.problems.eigenspace.estimators.estimator import Estimator
from simlab.problems.eigenspace.model.estimates import Basis, Estimates
from simlab.problems.eigenspace.sampling.data import Data


class PCA(Estimator):
    """The projector on the observed matrix's eigenvectors with the target's indices."""

    name = "pca"
    takes_symmetric = True
    equivariant = True
    traits = ("projection",)

    def estimate(self, data: Data) -> Estimates:
        return Basis(data.leading(self.model.depth)[:, :, self.model.indices])
