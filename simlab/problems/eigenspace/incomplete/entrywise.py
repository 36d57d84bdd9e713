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
    """Clean data with further noise of these `variances`, some of whose entries are missing.

    Attributes
    ----------
    variances
        Without further noise, the single value 0.
    chances
        At least each coordinate's chance of being seen, or one value for all. Showing more entries
        cannot make estimation harder, so bounds may rest on these. A user's function may return
        anything, so it has the value 1.
    is_even
        Whether `chances` is one value, and exact.
    share_seen
        Roughly the share of the entries that is seen, for tuning chains.
    """

    clean: Observation
    variances: Floats
    chances: Floats
    is_even: bool = True
    share_seen: float = 1.0

    @classmethod
    def of(cls, model: EigenspaceModel) -> "Entrywise | None":
        """Describe the model's observation, or return None if it is not of this form.

        It is also None for t rows with further noise, whose likelihood has no closed form, and
        where some coordinate has no noise at all.
        """
        clean, *channels = stages(model.observation)
        missing, variances = None, np.zeros(1)
        for channel in channels:
            if type(channel) is MissingEntries:
                missing = channel
            elif type(channel) is UnequalNoise:
                variances = channel.variances
            elif type(channel) is not Lossless:
                return None
        heavy = type(clean) is StudentSample and not variances.any()
        filled = type(clean) is SingularGaussian and variances.all()
        known = heavy or filled or type(clean) in (GaussianSample, NoisyMatrix)
        if not known:
            return None
        if missing is None:
            return cls(clean, variances, np.ones(1))
        chances = np.ones(1) if missing.function else missing.chances
        return cls(clean, variances, chances, missing.is_even, float(missing.chances.mean()))

    def noises(self, model: EigenspaceModel) -> Floats:
        """Each coordinate's whole noise variance, (p,): λ_p + v_j in rows, or σ² + v_j."""
        own = self.clean.bulk_variance(model.spectrum)
        return np.broadcast_to(own + self.variances, model.p).copy()
