"""The problem `model=svd`."""

from simlab.problems.eigenspace.observations.noisy_rectangle import NoisyRectangle
from simlab.problems.eigenspace.problem import Eigenspace


class SVD(Eigenspace):
    """A left singular subspace of a p×q matrix that is seen with Gaussian noise, or the matrix."""

    observation = NoisyRectangle
