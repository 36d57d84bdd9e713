"""Principal component analysis, as it runs on any data."""

from simlab.problems.eigenspace.data import Data
from simlab.problems.eigenspace.estimates import Basis, Estimate
from simlab.problems.eigenspace.estimators.estimator import Estimator


class PCA(Estimator):
    """The projector on the observed matrix's eigenvectors with the target's indices."""

    name = "pca"
    takes_symmetric = True
    equivariant = True
    traits = ("projection",)

    def estimate(self, data: Data) -> Estimate:
        return Basis(data.leading(self.model.depth)[:, :, self.model.indices])
