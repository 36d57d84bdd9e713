"""The bounds and limits for `model=svd`. A subspace's `laplacian` is the core's."""

import dataclasses

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Inapplicable
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace.bounds.certified import certified_bound, under_haar
from simlab.problems.eigenspace.bounds.family import BoundFamily, SimulatedFamily
from simlab.problems.eigenspace.bounds.scope import for_loss, haar_bound, level_targets, limit
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.model.targets import INVERSE_SIGNAL, SIGNAL
from simlab.problems.eigenspace.spectra import spike_limits
from simlab.problems.eigenspace.svd.losses import SignalError, rectangle_of
from simlab.problems.eigenspace.svd.observations import NoisyRectangle, signal_rank
from simlab.problems.eigenspace.svd.paths import LONGEST, path_energy

_MAX_LEVELS = 512
# The fourth power of a weaker level would underflow. Leaving levels out only lowers a bound.
_WEAKEST = 1e-60


class RectangularBounds(BoundFamily):
    """For a left singular subspace, the signal and its inverse."""

    valid = Valid(observations=(NoisyRectangle,), targets=(SUBSPACE, SIGNAL, INVERSE_SIGNAL))

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        signal, model = _Signal.of(loss), dataclasses.replace(loss.model, prior=Haar())
        paths = haar_bound("paths", model, signal.energy)
        if loss.target == SUBSPACE:
            proven, truncated = for_loss(model, loss.name, [paths]), "large_p_pca"
        else:
            laplacian = haar_bound("laplacian", model, lambda: signal.energy(longest=1))
            proven, truncated = [laplacian, paths], "large_p_truncated"
        return [
            *proven,
            limit("large_p", model, signal.large_p),
            limit(truncated, model, signal.large_p_truncated),
        ]


class CertifiedRectangle(SimulatedFamily):
    """By default only if the target splits the signal, where the proven bounds are loose."""

    valid = Valid((NoisyRectangle,), losses=("hs",), targets=(SUBSPACE, SIGNAL, INVERSE_SIGNAL))

    @classmethod
    def bounds(cls, loss: Loss, proven: list[Bound], forced: bool) -> list[Bound]:
        loose = signal_rank(loss.model.spectrum) > loss.model.d
        return [certified_bound(under_haar(loss), proven, forced, loose)]


@dataclasses.dataclass(frozen=True)
class _Signal:
    """The levels above zero: s/σ, their multiplicities, and the target less its value at zero."""

    loss: Loss
    strengths: Floats
    counts: Floats
    target: Floats

    @classmethod
    def of(cls, loss: Loss) -> "_Signal":
        model, spectrum, target = loss.model, loss.model.spectrum, level_targets(loss)
        strengths, counts = spectrum.values / rectangle_of(loss).sigma, spectrum.counts
        if signal_rank(spectrum) < model.p:
            strengths, counts, target = strengths[:-1], counts[:-1], target[:-1] - target[-1]
        return cls(loss, strengths, counts.astype(float), target)

    def energy(self, longest: int = LONGEST) -> float:
        model, odd = self.loss.model, isinstance(self.loss, SignalError)
        rank = signal_rank(model.spectrum)
        # Of very many levels, keep those around the place where the target changes most.
        centre = int(np.abs(np.diff(self.target, append=self.target[-1])).argmax())
        usable = np.flatnonzero(self.strengths > _WEAKEST)
        kept = np.sort(usable[np.argsort(np.abs(usable - centre), kind="stable")[:_MAX_LEVELS]])
        if not len(kept):
            raise Inapplicable("The signal is too weak for double precision.")
        levels = self.strengths[kept], self.counts[kept], self.target[kept]
        return path_energy(*levels, (model.p - rank, model.n - rank), odd=odd, longest=longest)

    def large_p(self) -> float:
        """The minimax risk: Σ(1 − c⁴) for a subspace, and Σ s²(1 − c²c̃²) for the signal."""
        left, right = self._missed()
        return float(self.counts * self.target**2 @ (left + right - left * right))

    def large_p_truncated(self) -> float:
        """The truncated SVD's risk: Σ 2(1 − c²), or Σ(s² + y² − 2syc·c̃)."""
        left, _ = self._missed()
        if self.loss.target == SUBSPACE:
            return float(2 * self.counts * self.target**2 @ left)
        p, q, squares = self.loss.model.p, self.loss.model.n, self.strengths**2
        above = p + q + 3 * p * q / np.maximum(squares, 1)
        risks = np.where(left < 1, above, squares + (p**0.5 + q**0.5) ** 2)
        return float(rectangle_of(self.loss).sigma ** 2 * self.counts @ risks)

    def _missed(self) -> tuple[Floats, Floats]:
        """1 − c² for each of the target's two factors."""
        p, q = self.loss.model.p, self.loss.model.n
        if 2 * self.counts.sum() >= min(p, q):
            raise Inapplicable("It needs a signal of low rank, with noise=0.")
        if self.loss.name != "hs":
            raise Inapplicable("It needs the Hilbert–Schmidt loss.")
        left = spike_limits.missed(self.strengths, p, q)
        is_subspace = self.loss.target == SUBSPACE
        return left, left if is_subspace else spike_limits.missed(self.strengths, q, p)
