"""Bounds for rows that lie in a subspace."""

from dataclasses import replace

from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace.bounds.family import BoundFamily, bounds_for
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.sample import (
    GaussianSample,
    SingularGaussian,
    SingularStudent,
)
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.spectra.spectrum import Spectrum


class KnownSpan(BoundFamily):
    """The bounds for Gaussian rows within the subspace, as if it were known."""

    valid = Valid((SingularGaussian, SingularStudent), (Haar,), ("hs",))

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        model, whole = loss.model, loss.model.spectrum
        if model.in_target[-1] or model.in_target[:-1].all():
            return []
        within = Spectrum(whole.values[:-1], whole.logs[:-1], whole.counts[:-1])
        easier = replace(
            loss, model=EigenspaceModel(within, model.indices, GaussianSample(model.n))
        )
        found = [bound for bound in bounds_for(easier) if bound.established]
        return [replace(bound, detail="span known") for bound in found]
