"""The Weiss–Weinstein bound, for any prior and any target, at the best single shift.

Let f be the joint density of θ and the data, and s = (√f(θ + δ) − √f(θ − δ))/√f(θ). Then s has mean
zero given the data, so Cauchy–Schwarz bounds the Bayes risk by (E ψ·s)²/E s². That still holds if
each root takes the sign of the target's change over its step. Then E ψ·s is a mean of nonnegative
terms and E s² one of bounded terms, so that both can be certified.
"""

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.montecarlo.bounding import Inapplicable
from simlab.montecarlo.certify import FALSE_CERTIFICATE, lower_limit, upper_limit
from simlab.problems.parametric.bounds.pairs import Pairs, Trial, Walk
from simlab.problems.parametric.estimation import rng_for


def weiss_weinstein(pairs: Pairs) -> float:
    """A lower limit for the squared error, summed over the target's coordinates."""
    plans = [_best_shift(pairs, trial, index) for index, trial in enumerate(pairs.trials)]
    risks, shifts = map(np.array, zip(*plans, strict=True))
    if not risks.sum() > 0:
        raise Inapplicable("no shift that was tried changes the target and leaves the laws alike")
    if not pairs.integrated:
        return certified(pairs, risks, shifts, 2 * pairs.size)
    return sum(_integrated(pairs, shift, at) for at, shift in enumerate(shifts) if risks[at])


def certified(pairs: Pairs, risks: Floats, shifts: Floats, size: int) -> float:
    """From fresh draws, given each coordinate's shift and a guess at its bound."""
    rng = rng_for("Weiss–Weinstein")
    # Each draw serves one coordinate of the target, chosen by its share of the risk.
    which = rng.choice(len(risks), size, p=risks / risks.sum())
    signs = rng.choice([-1.0, 1.0], (size, 1))
    gains, costs = _terms(pairs.walk(signs * shifts[which], 2, rng.random(size), rng), which)
    gain = lower_limit(gains / np.sqrt(risks[which]), FALSE_CERTIFICATE / 2)
    return float(risks.sum() * gain**2 / (2 * upper_limit(costs, 2, FALSE_CERTIFICATE / 2)))


def _integrated(pairs: Pairs, shift: Floats, coordinate: int) -> float:
    def terms(places: Floats) -> Floats:
        signs = np.where(places[0] < 0.5, 1.0, -1.0)[:, None]
        return _terms(pairs.walk(signs * shift, 2, places[1], rng_for("unused")), coordinate)

    (gain, cost), errors = pairs.integral(
        terms, min(256 if len(pairs.trials) < 4 else 64, pairs.size // 4)
    )
    return float(max(gain - errors[0], 0) ** 2 / (2 * (cost + errors[1]) + 1e-12))


def _terms(walk: Walk, coordinates: Integers | int) -> Floats:
    """The terms of E ψ·s and of E s²/2, for shifts that have either sign equally often."""
    first, second = walk.changes[:, np.arange(len(walk.weights)), coordinates]
    near, far = walk.affinities()
    turns = np.where(first * second < 0, -1, 1) * (first != 0) * (second != 0)
    costs = (first != 0) * (walk.ratios[0] > -np.inf) * (1 - turns * far)
    return np.asarray(walk.weights * np.array([abs(first) * near, costs]))


def _best_shift(pairs: Pairs, trial: Trial, coordinate: int) -> tuple[float, Floats]:
    """A guess at the largest bound, and its shift."""
    sides = zip(trial.forward, trial.backward, strict=True)
    gains, costs = np.transpose(
        [np.hstack([_terms(walk, coordinate) for walk in both]).mean(axis=1) for both in sides]
    )
    # A short shift has a small cost, beside which a certificate's margin is large.
    guesses = gains**2 / (2 * costs + (1e-9 if pairs.integrated else 0.04))
    return float(guesses.max()), trial.shifts[guesses.argmax()]
