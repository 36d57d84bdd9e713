"""The rates in Wahl, *Lower bounds for invariant statistical models*, with explicit constants.

The paper leaves its constants unspecified. These follow from Theorem 1 with c = 2/3, by the steps
in docs/bounds.md. Every function but Theorem 2's is about the minimax risk of the PCA model.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.errors import BadInput
from simlab.problems.eigenspace.bounds.classical.windows import THEOREM1_CONSTANT
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.priors.trace import Trace

LEMMA8_CONSTANT = 1 / 8


class Rate(NamedTuple):
    """The rate as printed, and a constant with which it is a lower bound."""

    rate: float
    constant: float

    @property
    def bound(self) -> float:
        return self.constant * self.rate


def corollary1(*, n: int, p: int, d: int, height: float, noise: float = 1) -> Rate:
    """d equal spikes: min(d(p − d)/I, d, p − d), where I = n(height − noise)²/(height·noise).

    >>> corollary1(n=100, p=30, d=1, height=2).rate
    0.58
    """
    _require(0 < noise < height and 0 < d < p, "Corollary 1 needs 0 < noise < height, 0 < d < p")
    ratio = height * noise / (height - noise) ** 2
    return Rate(min(d * (p - d) * ratio / n, d, p - d), THEOREM1_CONSTANT / 2)


def corollary2(*, n: int, p: int, spikes: ArrayLike, noise: float = 1) -> Rate:
    """Unequal spikes, at most p/2 of them: Σ min(p/I_i, 1)."""
    heights = np.atleast_1d(np.asarray(spikes, dtype=float))
    _require(
        0 < noise < heights.min() and 2 * len(heights) <= p,
        "Corollary 2 needs at most p/2 spikes, all above a positive noise level",
    )
    terms = np.minimum(p * heights * noise / (n * (heights - noise) ** 2), 1)
    return Rate(float(terms.sum()), THEOREM1_CONSTANT / 2)


def corollary3_polynomial(
    *, n: int, d: int, alpha: float, target: Literal["leading", "single"] = "leading"
) -> Rate:
    """λ_j = j^(−α−1), p ≥ 2d: the rates d²/n for {d} and d²·log(d)/n for {1..d}, as in (1.4)."""
    _require(alpha > 0, f"Corollary 3 needs alpha > 0, got {alpha}")

    def constant(ratio: float) -> float:
        """For a window whose last index is at most `ratio` times its first."""
        slope = 2 * math.sinh((alpha + 1) * math.log(ratio) / 2) / math.log(ratio)
        return THEOREM1_CONSTANT * min(1 / slope**2, 1 / 2)

    if target == "single":
        return Rate(min(1, d**2 / n), constant(2))
    halving = 4 * (1 + math.log(2))  # What Lemma 8 loses at m = ⌈d/2⌉ in place of d.
    return Rate(lemma8(d, d**2 / n).rate, constant(3) * LEMMA8_CONSTANT / halving)


def corollary3_exponential(*, n: int, alpha: float) -> Rate:
    """λ_j = e^(−αj): the rate 1/n, for both {d} and {1..d}."""
    _require(alpha > 0, f"Corollary 3 needs alpha > 0, got {alpha}")
    return Rate(1 / n, THEOREM1_CONSTANT * min(1 / (2 * math.sinh(alpha / 2)) ** 2, 1 / 2))


def lemma8(m: int, x: float) -> Rate:
    """A lower bound on Σ min(x/k, k/m) over k ≤ m: min(m, x + x·log₊ min(m, √(m/x)))."""
    spread = max(math.log(min(m, math.sqrt(m / x))), 0) if x else 0
    return Rate(min(m, x + x * spread), LEMMA8_CONSTANT)


def theorem2(model: EigenspaceModel) -> Rate:
    """The Bayes risk under the trace prior: Σ min(1/I_ij, 1/(h²p)) over i ∈ I and j ∉ I.

    The constant 2h²/(h² + 2h + 2) serves for every h > 0, in both models, and tends to 2.
    """
    h, counts = model.prior.h if isinstance(model.prior, Trace) else 0.0, model.spectrum.counts
    _require(h > 0, "Theorem 2 needs a trace prior with h > 0")
    first, second = np.flatnonzero(model.in_target), np.flatnonzero(~model.in_target)
    terms = 1 / np.maximum(model.information(first[:, None], second), h**2 * model.p)
    return Rate(float(counts[first] @ terms @ counts[second]), 2 * h**2 / (h**2 + 2 * h + 2))


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise BadInput(f"{message}.")
