"""Lower bounds from the bump families, each at the best of the parameters that are left free.

The signs are independent under the prior and under the likelihood, so each bound is the loss of
flipping every sign, times a function of what one observation says about one sign.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab import inequalities
from simlab.base.arrays import Floats
from simlab.inequalities.checks import Numbers
from simlab.inequalities.optimiser import Between, optimise
from simlab.montecarlo.bounding import Inapplicable
from simlab.problems.curves.density.model import BumpFamily, DensityModel
from simlab.problems.univariate import quadrature

BOUNDS = {
    "pointwise": ("chapman_robbins", "le_cam_kl", "le_cam_tv", "two_point"),
    "l2": ("chapman_robbins", "fano", "assouad", "hypercube"),
}
"""For each loss. The last is the exact Bayes risk at equal weights, and the largest."""


@dataclass(frozen=True)
class Flip:
    """Flipping the sign of one bump, for an array of widths.

    `kl`, `tv` and `information` are the whole sample's, and other divergences one observation's.
    """

    model: DensityModel
    width: Floats

    @classmethod
    def of(cls, family: BumpFamily) -> "Flip":
        return cls(family.model, np.array(family.width))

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
    def separation(self) -> Floats:
        """The loss between the two densities."""
        if self.model.loss == "l2":
            return 2 * self._mean(self._tilt**2)
        return (2 * self.model.bump(self.width, np.zeros(()))) ** 2

    @property
    def signs(self) -> Floats:
        """The number of bumps. Under the L² loss they fill the interval."""
        return 1 / self.width if self.model.loss == "l2" else np.ones_like(self.width)

    @property
    def chi2(self) -> Floats:
        return self._mean(4 * self._tilt**2 / (1 - self._tilt**2))

    @property
    def kl(self) -> Floats:
        return self.model.n * self._mean(2 * self._tilt * np.arctanh(self._tilt))

    @property
    def information(self) -> Floats:
        """The KL divergence of any member from the uniform density."""
        return self.signs * (self.kl + self.model.n * self._mean(np.log1p(-(self._tilt**2)))) / 2

    @property
    def hellinger(self) -> Floats:
        """1 − ∫√(f·f′)."""
        return self._mean(self._tilt**2 / (1 + np.sqrt(1 - self._tilt**2)))

    @property
    def sample_chi2(self) -> Floats:
        return np.asarray(inequalities.product_chi2(self.chi2, self.model.n))

    @property
    def tv(self) -> Floats:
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
        variance: Floats = math.sqrt(weight * (1 - weight)) * step * terms.sum(axis=0)
        return self.separation * self.signs * variance

    @property
    def best_weight(self) -> Floats:
        """The prior probability of +1 at which `chapman_robbins` is largest."""
        share = np.sqrt(-np.expm1(-self.model.n * np.log1p(self.chi2)))
        return np.asarray((1 + np.sqrt(share / (share + 2))) / 2)

    def bound(self, name: str, weight: float | None) -> Numbers:
        """One of `BOUNDS`. Only `chapman_robbins` has unequal weights, by default the best."""
        if name == "le_cam_kl":
            return inequalities.le_cam_kl(separation=self.separation, kl=self.kl)
        if name == "le_cam_tv":
            return inequalities.le_cam_tv(separation=self.separation, tv=self.tv)
        if name == "assouad":
            return inequalities.assouad(separation=self.separation, tv=self.tv, signs=self.signs)
        if name == "fano":
            # Any shift of a Varshamov–Gilbert code is one, so the whole cube is covered.
            return inequalities.fano(
                separation=self.separation * self.signs / 8,
                information=self.information,
                log_count=math.log(2) * self.signs / 8,
            )
        if name == "chapman_robbins":
            # Proposition 1 with the exact χ², of which (3.8) is an upper bound.
            mean = np.asarray(2 * (weight or self.best_weight) - 1)[..., None]
            return inequalities.bayesian_chapman_robbins(
                shifts=np.sqrt(self.separation * self.signs)[..., None] * mean,
                chi2=self.sample_chi2[..., None],
                prior_chi2=4 * mean**2 / (1 - mean**2),
            )
        return self.bayes_risk(0.5)


def build(
    name: str, model: DensityModel, width: float | None, weight: float | None
) -> tuple[float, BumpFamily]:
    """A bound with its hypotheses. A width or weight that is None gets optimised."""
    fewest = 9 if name == "fano" else 1
    if width and round(1 / width) < fewest:
        raise Inapplicable(f"it needs at least {fewest} bumps; raise bumps, or leave it unset")
    free = Between(fewest, max(10 * model.n, 1000), whole=model.loss == "l2")
    value, (bumps,) = optimise(
        lambda bumps: Flip(model, 1 / bumps).bound(name, weight), [1 / width] if width else free
    )
    width = width or 1 / bumps
    if name != "chapman_robbins":
        return value, BumpFamily.of(model, width, 0.5)
    return value, BumpFamily.of(
        model, width, weight or float(Flip(model, np.array(width)).best_weight)
    )
