"""Statements of Wahl, *Lower bounds for invariant statistical models*, as claims to judge.

The paper leaves its constants open. These have the ones that docs/bounds.md derives.
"""

from simlab.base.arrays import Floats, Integers
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace import bounds
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.model.priors.trace import Trace
from simlab.problems.eigenspace.spectra.spectrum import Spectrum


def theorem1_sum(eigenvalues: Floats, indices: Integers, n: int) -> float:
    """Theorem 1 with c = 1."""
    return bounds.theorem1_sum(
        EigenspaceModel(Spectrum.of(eigenvalues), indices - 1, GaussianSample(n))
    )


def corollary2(eigenvalues: Floats, n: int, p: int, d: int) -> float:
    """Corollary 2 with c = 1/3."""
    return bounds.corollary2(n=n, p=p, spikes=eigenvalues[:d], noise=eigenvalues[d]).bound


def theorem2(
    eigenvalues: Floats, indices: Integers, n: int, sigma: float | None, h: float
) -> Bound:
    """Theorem 2 or, for denoising, its like in §4.4, with c = 2h²/(h² + 2h + 2)."""
    observation = NoisyMatrix(sigma) if sigma else GaussianSample(n)
    model = EigenspaceModel(Spectrum.of(eigenvalues), indices - 1, observation, Trace(h))
    return Bound("theorem2", bounds.theorem2(model).bound, "bayes", covers=("trace",))
