"""Lower bounds from the bump families, each at the best of the parameters that are left free.

The signs are independent under the prior and under the likelihood, so each bound is the loss of
flipping every sign, times a function of what one observation says about one sign.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats
from simlab.inequalities import assouad, bayesian_chapman_robbins, fano, le_cam_kl, le_cam_tv
from simlab.problems.density.model import Family, Model
from simlab.problems.hypotheses import Construction
from simlab.problems.univariate import maximise, quadrature


@dataclass(frozen=True)
class Flip:
    """Flipping the sign of one bump, for an array of widths. Divergences are one observation's."""

    model: Model
    width: Floats

    @cached_property
    def _rule(self) -> tuple[Floats, Floats]:
        return quadrature([0, 0.5], 12 + 2 * self.model.order)

    @cached_property
    def _tilt(self) -> Floats:
        """The mean of the sign of X, given |X| at the nodes."""
        return 2 * self.model.bump(self.width[..., None], self._rule[0])

    def _mean(self, values: Floats) -> Floats:
        mean: Floats = 2 * self.width * (values @ self._rule[1])
        return mean

    @property
    def cost(self) -> Floats:
        """The loss between the two densities."""
        if self.model.loss == "l2":
            return 2 * self._mean(self._tilt**2)
        return (2 * self.model.bump(self.width, np.zeros(()))) ** 2

    @property
    def total_cost(self) -> Floats:
        """The loss of flipping every sign. Under the L² loss the bumps fill the interval."""
        return self.cost / self.width if self.model.loss == "l2" else self.cost

    @property
    def chi2(self) -> Floats:
        return self._mean(4 * self._tilt**2 / (1 - self._tilt**2))

    @property
    def kl(self) -> Floats:
        return self._mean(2 * self._tilt * np.arctanh(self._tilt))

    @property
    def kl_to_uniform(self) -> Floats:
        return (self.kl + self._mean(np.log1p(-(self._tilt**2)))) / 2

    @property
    def hellinger(self) -> Floats:
        """1 − ∫√(f·f′)."""
        return self._mean(self._tilt**2 / (1 + np.sqrt(1 - self._tilt**2)))

    @property
    def sample_chi2(self) -> Floats:
        with np.errstate(over="ignore"):
            chi2: Floats = np.expm1(self.model.n * np.log1p(self.chi2))
        return chi2

    @property
    def sample_tv(self) -> Floats:
        """Le Cam's upper bound on the whole sample's total variation, from the affinity."""
        tv: Floats = np.sqrt(-np.expm1(2 * self.model.n * np.log1p(-self.hellinger)))
        return tv

    def bayes_risk(self, weight: float) -> Floats:
        """The exact Bayes risk, by Fourier inversion of the log likelihood ratio's law.

        With M(ω) = ∫√(f·f′)·cos(ω·log(f/f′)), the mean posterior variance of a bit with prior
        mean q is √(q(1 − q)) × ∫₀^∞ M(ω)ⁿ·cos(ω·logit q) / cosh(πω) dω.
        """
        n, half_logs = self.model.n, np.arctanh(self._tilt)
        step = 0.1 / np.sqrt(1 + n * self._mean(half_logs**2) / 5)
        omega = np.multiply.outer(np.arange(110) + 0.5, step)
        waves = 2 * np.sqrt(1 - self._tilt**2) * np.sin(omega[..., None] * half_logs) ** 2
        lack = self.hellinger + self._mean(waves)
        power = np.exp(n * np.log1p(-np.where(lack < 1, lack, 0)))
        power[lack >= 1] = (1 - lack[lack >= 1]) ** n
        terms = power * np.cos(omega * math.log(weight / (1 - weight))) / np.cosh(np.pi * omega)
        risk: Floats = self.total_cost * math.sqrt(weight * (1 - weight)) * step * terms.sum(axis=0)
        return risk


@dataclass(frozen=True)
class Pinned:
    """The parameters of the family that the user set. Those that are None get optimised."""

    width: float | None
    weight: float | None


def _best(
    model: Model, pinned: Pinned, bound: Callable[[Flip], ArrayLike], fewest: int = 1
) -> tuple[float, float]:
    """The largest bound, and the width that gives it."""

    def at(width: Floats | float) -> Floats:
        return np.asarray(bound(Flip(model, np.asarray(width))))

    width = pinned.width
    if width is None:
        width = maximise(at, 1 / max(10 * model.n, 1000), 1 / fewest)
        if model.loss == "l2":
            counts = {max(math.floor(1 / width), fewest), math.ceil(1 / width)}
            width = max((1 / count for count in sorted(counts)), key=lambda w: float(at(w)))
    return float(at(width)), width


Builder = Callable[[Model, Pinned], Construction[Family] | str]
"""Gives the optimised bound, or the reason why it does not apply."""


def _at_equal_weights(bound: Callable[[Flip], ArrayLike], fewest: int = 1) -> Builder:
    def build(model: Model, pinned: Pinned) -> Construction[Family] | str:
        if pinned.width is not None and round(1 / pinned.width) < fewest:
            return f"it needs at least {fewest} bumps; raise bumps, or leave it unset"
        value, width = _best(model, pinned, bound, fewest)
        return Construction(value, Family.of(model, width, 0.5))

    return build


def _chapman_robbins(model: Model, pinned: Pinned) -> Construction[Family]:
    """Proposition 1 with the exact χ², of which (3.8) is an upper bound."""

    def mean_sign(flip: Flip) -> Floats:
        if pinned.weight is not None:
            return np.full_like(flip.width, 2 * pinned.weight - 1)
        share = np.sqrt(-np.expm1(-model.n * np.log1p(flip.chi2)))
        best: Floats = np.sqrt(share / (share + 2))
        return best

    def bound(flip: Flip) -> ArrayLike:
        mean = mean_sign(flip)[..., None]
        value: ArrayLike = bayesian_chapman_robbins(
            shifts=np.sqrt(flip.total_cost)[..., None] * mean,
            chi2=flip.sample_chi2[..., None],
            prior_chi2=4 * mean**2 / (1 - mean**2),
        )
        return value

    value, width = _best(model, pinned, bound)
    weight = pinned.weight or (1 + float(mean_sign(Flip(model, np.array(width))))) / 2
    return Construction(value, Family.of(model, width, weight))


def _fano(flip: Flip) -> ArrayLike:
    """Any shift of a Varshamov–Gilbert code is one, so the whole cube is covered."""
    bound: ArrayLike = fano(
        separation=flip.total_cost / 8,
        information=flip.model.n * flip.kl_to_uniform / flip.width,
        log_count=math.log(2) / (8 * flip.width),
    )
    return bound


BUILDERS: dict[str, dict[str, Builder]] = {
    "pointwise": {
        "chapman_robbins": _chapman_robbins,
        "le_cam_kl": _at_equal_weights(
            lambda flip: le_cam_kl(separation=flip.cost, kl=flip.kl, n=flip.model.n)
        ),
        "le_cam_tv": _at_equal_weights(
            lambda flip: le_cam_tv(separation=flip.cost, tv=flip.sample_tv)
        ),
        "two_point": _at_equal_weights(lambda flip: flip.bayes_risk(0.5)),
    },
    "l2": {
        "chapman_robbins": _chapman_robbins,
        "fano": _at_equal_weights(_fano, fewest=9),
        "assouad": _at_equal_weights(
            lambda flip: assouad(separation=flip.cost, tv=flip.sample_tv, signs=1 / flip.width)
        ),
        "hypercube": _at_equal_weights(lambda flip: flip.bayes_risk(0.5)),
    },
}
