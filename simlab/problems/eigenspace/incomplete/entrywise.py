"""What the channels that act entry by entry, `observed` and `variances`, do when taken together."""

from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.eigenspace.incomplete.observations.lossless import Lossless
from simlab.problems.eigenspace.incomplete.observations.missing import MissingEntries
from simlab.problems.eigenspace.incomplete.observations.unequal_noise import UnequalNoise
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import (
    GaussianSample,
    SingularGaussian,
    StudentSample,
)
from simlab.problems.eigenspace.model.parts import Observation, stages
from simlab.problems.eigenspace.model.targets import INVERSE, MATRIX

CHANNELS = (MissingEntries, UnequalNoise)
TARGETS = (SUBSPACE, MATRIX, INVERSE)


@dataclass(frozen=True, eq=False)
class Entrywise:
    """Clean data with further noise of these `variances`, each entry seen with this probability.

    Without further noise, `variances` is the single value 0.
    """

    clean: Observation
    observed: float
    variances: Floats

    @classmethod
    def of(cls, model: EigenspaceModel) -> "Entrywise | None":
        """Describe the model's observation, or return None if it is not of this form.

        It is also None for t rows with further noise, whose likelihood has no closed form, and
        where some coordinate has no noise at all.
        """
        clean, *channels = stages(model.observation)
        observed, variances = 1.0, np.zeros(1)
        for channel in channels:
            if type(channel) is MissingEntries:
                observed = channel.observed
            elif type(channel) is UnequalNoise:
                variances = channel.variances
            elif type(channel) is not Lossless:
                return None
        heavy = type(clean) is StudentSample and not variances.any()
        filled = type(clean) is SingularGaussian and variances.all()
        known = heavy or filled or type(clean) in (GaussianSample, NoisyMatrix)
        return cls(clean, observed, variances) if known else None

    def noises(self, model: EigenspaceModel) -> Floats:
        """Each coordinate's whole noise variance, (p,): λ_p + v_j in rows, or σ² + v_j."""
        own = self.clean.bulk_variance(model.spectrum)
        return np.broadcast_to(own + self.variances, model.p).copy()
