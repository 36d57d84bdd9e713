"""The posterior of the angle by quadrature, and the exact Bayes risk where only a plane matters."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.problems.eigenspace.functional.model import FunctionalModel
from simlab.problems.univariate import quadrature

_NEGLIGIBLE = 25.0  # In the log likelihood.
_NODES = 32


@dataclass(frozen=True)
class AngleLikelihood:
    """Each replicate's log likelihood of t, as a sum of terms that all vanish at its `centre`.

    With s = sin(t − centre) and c = cos(t − centre) − 1 it is (s, c, s·c, s²)·`coefficients`.
    The centre only keeps rounding small: the posterior is the same from any other.
    """

    centre: Floats
    coefficients: Floats

    @classmethod
    def of(cls, model: FunctionalModel, angles: Floats, factor: Floats) -> "AngleLikelihood":
        """From the true angles, and F with XᵀX = U·F·Fᵀ·Uᵀ."""
        eigenvalues = model.rows.spectrum.eigenvalues
        scaled_axis = model.axis / eigenvalues
        own, across, scaled = factor[:, model.index], model.axis @ factor, scaled_axis @ factor
        precision = scaled_axis @ model.axis
        gap = 1 / eigenvalues[model.index] - precision
        # What is left of Λ⁻¹x beside x. It is 0 if x is an eigenvector.
        rest = scaled - precision * across
        mixed = gap * np.vecdot(own, across)
        contrast = gap * (np.vecdot(own, own) - np.vecdot(across, across)) / 2
        terms = [mixed - np.vecdot(rest, own), -np.vecdot(rest, across), mixed, contrast]
        return cls(angles, np.array(terms))

    def at(self, angles: Floats) -> tuple[Floats, Floats, Floats]:
        """The log likelihood, s and c, at angles of shape (replicates, count)."""
        offsets = angles - self.centre[:, None]
        sine, dip = np.sin(offsets), -2 * np.sin(offsets / 2) ** 2
        first, second, third, fourth = self.coefficients[..., None]
        return sine * (first + third * dip + fourth * sine) + second * dip, sine, dip


@dataclass(frozen=True)
class Posterior:
    """The mean of ψ(t) − ψ(centre), the variance of ψ, and the log evidence up to a constant."""

    shift: Floats
    variance: Floats
    log_evidence: Floats


def posterior(model: FunctionalModel, likelihood: AngleLikelihood) -> Posterior:
    # The likelihood may have two peaks, about π apart. Half of the prior's support holds one.
    halves = [(-model.half_width, 0.0), (0.0, model.half_width)]
    rules = [quadrature(_zoom(likelihood, *half), _NODES) for half in halves]
    angles, weights = np.concatenate(rules, axis=-1)
    logs, sine, dip = likelihood.at(angles)
    top = logs.max(axis=1)
    weights *= np.exp(logs - top[:, None]) * np.cos(model.concentration * angles) ** 2
    total = weights.sum(axis=1)
    centre = likelihood.centre[:, None]
    moves = model.target(centre) * dip + model.target(centre + np.pi / 2) * sine
    shift = np.vecdot(weights, moves) / total
    variance = np.vecdot(weights, (moves - shift[:, None]) ** 2) / total
    return Posterior(shift, variance, top + np.log(total))


def _zoom(likelihood: AngleLikelihood, low: float, high: float) -> Floats:
    """For each replicate, the part of [low, high] where the likelihood is not negligible."""
    ends = np.tile([low, high], (len(likelihood.centre), 1))
    steps = np.linspace(0, 1, 17)
    active = np.arange(len(ends))
    while len(active):
        part = AngleLikelihood(likelihood.centre[active], likelihood.coefficients[:, active])
        start, width = ends[active, :1], np.diff(ends[active])
        logs = part.at(start + width * steps)[0]
        kept = logs >= logs.max(axis=1, keepdims=True) - _NEGLIGIBLE
        first = np.maximum(kept.argmax(axis=1) - 1, 0)
        last = np.minimum(len(steps) - kept[:, ::-1].argmax(axis=1), len(steps) - 1)
        ends[active] = start + width * steps[np.stack([first, last], axis=1)]
        active = active[last - first < len(steps) // 2]
    return ends


def plane_bayes_risk(model: FunctionalModel, information: float) -> float:
    """The Bayes risk when x is an eigenvector, to about six digits.

    As in `eigenspace.plane`, the likelihood is then exp(κ·cos(2t − φ)), where κ = B·R for a
    Rice-distributed R with offset B, and 4B² is the information times χ²ₙ/n.
    """
    shape = model.rows.n / 2
    logits = np.arange(-36, 20, 0.25)
    levels = special.expit(logits)
    signal = np.sqrt(information / 4 * special.gammaincinv(shape, levels) / shape)[:, None]
    below = np.minimum(signal, 7)
    offsets, weights = quadrature(np.hstack([-below, np.full_like(below, 7)]), 40)
    kappa = signal * (signal + offsets)
    weights *= (signal + offsets) * np.exp(-(offsets**2) / 2) * special.i0e(kappa)
    weights *= (levels * (1 - levels) / weights.sum(axis=1))[:, None]

    # The risk given κ is flat for small κ and smooth in log κ, so a few values give all.
    logs = np.log(np.maximum(kappa, 1e-4))
    low, high = logs.min(), logs.max() + 1e-3
    curve = np.polynomial.Chebyshev.interpolate(
        lambda log_kappa: np.log(_risk_given(model, np.exp(log_kappa))),
        math.ceil(3 * (high - low)) + 4,
        domain=[low, high],
    )
    return float(np.sum(weights * np.exp(curve(logs))) / weights.sum())


def _risk_given(model: FunctionalModel, kappa: Floats) -> Floats:
    """The posterior variance, averaged over φ/2, which falls in or near the prior's support."""
    edge, blur = model.half_width, 4 / np.sqrt(kappa)
    inner, outer = np.maximum(edge - blur, 0), np.minimum(edge + blur, np.pi / 2)
    ends = np.stack(
        [-outer, np.full_like(blur, -edge), -inner, inner, np.full_like(blur, edge), outer]
    )
    centres, weights = quadrature(ends.T, 14)
    coefficients = np.zeros((4, centres.size))
    coefficients[3] = -2 * np.repeat(kappa, centres.shape[1])
    found = posterior(model, AngleLikelihood(centres.ravel(), coefficients))
    logs = found.log_evidence.reshape(centres.shape)
    weights *= np.exp(logs - logs.max(axis=1, keepdims=True))
    risks: Floats = np.vecdot(weights, found.variance.reshape(centres.shape)) / weights.sum(axis=1)
    return risks
