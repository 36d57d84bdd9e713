"""Estimators that ignore the data, as baselines."""

from typing import ClassVar

import numpy as np

from simlab.problems.eigenspace.estimators.estimator import Estimator
from simlab.problems.eigenspace.model.estimates import Basis, Estimates, Weighted
from simlab.problems.eigenspace.sampling.data import Data


class Constant(Estimator):
    """P(Id), the projector on the target's coordinate axes."""

    name = "constant"
    takes_symmetric = True
    equivariant = False
    robust = True
    traits: ClassVar[tuple[str, ...]] = ("projection",)

    def estimate(self, data: Data) -> Estimates:
        axes = np.zeros((data.chunk.size, self.model.p, self.model.d))
        axes[:, self.model.indices, np.arange(self.model.d)] = 1
        return Basis(axes)


class PriorMean(Constant):
    """The prior's mean of the projector, which ignores the data.

    It is A·P(Id) + (1 − A)(d/p)·Id, where A is the prior's pull towards the identity.
    """

    name = "prior_mean"
    traits = ()

    def estimate(self, data: Data) -> Estimates:
        model, axes = self.model, super().estimate(data)
        assert isinstance(axes, Basis)
        pull = model.prior.pull(model.p)
        rest = (1 - pull) * model.d / model.p
        return Weighted(axes.vectors, np.full((data.chunk.size, model.d), pull + rest), rest)
