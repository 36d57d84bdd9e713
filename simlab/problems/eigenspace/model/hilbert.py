"""p=inf: where to cut a decaying spectrum, and what the tail past the cut does to PCA.

In sample space the tail adds Σ λ_j z_j z_jᵀ to XXᵀ. Its many small terms average to a multiple of
the identity, which leaves the eigenvectors of XXᵀ unchanged. Its only effect is that a share of
each principal direction's squared length lies in the tail.
"""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.problems.eigenspace.model.losses.subspace import SubspaceLoss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.spectra.reading import Decay
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

MAX_SIMULATED = 200
"""The directions simulated past the target, unless a slow decay needs more."""
MAX_BOUNDED = 20_000
"""The directions past the target that bounds use, if the tail is not negligible sooner."""
_MAX_NEEDED = 10**6


@dataclass(frozen=True)
class Truncation:
    """The dimensions at which a decaying spectrum is `simulated` and `bounded`."""

    decay: Decay
    simulated: int
    bounded: int

    def shares(self, n: int, log_values: Floats) -> Floats:
        """The squared length in the tail of sample eigenvectors, from log s_k without the tail.

        The tail raises s by T + nT₂/s, where T = Σλ_j and T₂ = Σλ_j² over it. The share is the
        derivative of log s as the tail is scaled up.
        """
        logs = np.maximum(log_values, self._log_sum(1) - 100)
        first = np.exp(self._log_sum(1) - logs)
        second = (n - 1) * np.exp(self._log_sum(2) - 2 * logs)
        shares: Floats = np.minimum((first + 2 * second) / (1 + first + second), 1)
        return shares

    def widened(self, loss: SubspaceLoss) -> SubspaceLoss:
        """The loss with d more directions, which hold the estimated vectors' parts in the tail."""
        spectrum, mean = loss.model.spectrum, self._log_sum(2) - self._log_sum(1)
        wider = Spectrum(
            np.append(spectrum.values, np.exp(mean)),
            np.append(spectrum.logs, mean),
            np.append(spectrum.counts, loss.model.d),
        )
        return dataclasses.replace(loss, model=dataclasses.replace(loss.model, spectrum=wider))

    def first_order_risk(self, model: EigenspaceModel, loss_name: str) -> float | None:
        """PCA's loss through the tail alone, with each s_k at nλ_k. None if some s_k is zero."""
        if model.n <= model.indices[-1]:
            return None
        shares = self.shares(model.n, np.log(model.n) + model.spectrum.logs[model.indices])
        return _loss_of_shares(model, loss_name, shares)

    def limit_beyond(self, model: EigenspaceModel, loss_name: str) -> float:
        """What the directions past `bounded` add to the large-sample risk, such as (1.3)."""
        log_tail = self.decay.log_tail(np.array(float(self.bounded)))
        shares = np.exp(log_tail - model.spectrum.logs[model.indices]) / model.n
        return _loss_of_shares(model, loss_name, shares)

    def _log_sum(self, power: int) -> float:
        return float(self.decay.log_tail(np.array(float(self.simulated)), power))


@functools.lru_cache(maxsize=64)
def truncate(decay: Decay, last: int) -> Truncation:
    """Cut a spectrum for a target that ends at `last`, counted from 1.

    The tail's share of the large-sample risk is at most its share of the variance past the target.
    """
    if decay.alpha == 0:
        raise InvalidCell("With alpha=0 the total variance at p=inf is infinite. Raise alpha.")
    places = np.unique(np.geomspace(1, _MAX_NEEDED, 400).round()) + last
    # Each eigenvalue in the tail must be small beside the target's, for `shares` to hold.
    small = decay.logs(places) <= decay.logs(np.array(float(last))) - np.log(20)
    if not small.any():
        raise InvalidCell(
            f"With alpha={decay.alpha:g} the eigenvalues are still near the target's after "
            f"{_MAX_NEEDED:,} more, so no truncation stands for p=inf. Raise alpha or lower d."
        )
    least = int(places[small][0])
    left = decay.log_tail(places) - decay.log_tail(np.array(float(last)))

    def cut(share: float, cap: int) -> int:
        return max(int(places[left <= np.log(share)].min(initial=last + cap)), least)

    return Truncation(decay, cut(1e-3, MAX_SIMULATED), cut(1e-7, MAX_BOUNDED))


def _loss_of_shares(model: EigenspaceModel, loss_name: str, shares: Floats) -> float:
    if loss_name.endswith("operator"):
        return float(shares.max() ** (1 if loss_name == "operator" else 0.5))
    if loss_name == "sin_theta":
        return float(np.sqrt(shares.sum()))
    costs = model.spectrum.values[model.indices] if loss_name == "excess" else 2
    return float((costs * shares).sum())
