"""From a pilot's eigenvalues, which overstate gaps, to spectra that could have produced them.

First the whole spectrum is fitted so that simulated pilots match the observed one on average.
Then a test is inverted along the path that changes the needed n fastest.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.sampling.draws import bartlett

_FITTING_STEPS = 24
_STRIDES_AN_ERROR = 8
_MAX_STRIDES = 400
_TIE = 1e-9


class SpectrumRange(NamedTuple):
    """Eigenvalues that need few, a median number of, and many rows. The last two may be tied."""

    easy: Floats
    central: Floats
    hard: Floats


def plausible_spectra(
    sample: Floats, p: int, rows: int, indices: Integers, confidence: float, seed: int
) -> SpectrumRange:
    """The easy, central and hard spectra that could have produced a pilot's eigenvalues.

    `sample` holds the min(rows, p) positive eigenvalues of a Wishart matrix, divided by `rows`.
    """
    # With fewer rows than columns, only the lower half's sum is informative, so it gets one level.
    rank = len(sample)
    free = p if rank == p else rank // 2
    count = int(np.clip(2e8 / (min(p, free + rank) * rank**2), 40, 400))
    rng = Chunk(["simulated pilots", seed], count).rng("factor")
    factors = (
        bartlett(rng, count, rows, p, p).mT if free == p else _wide_factors(rng, count, p, rank)
    )

    def simulate(logs: Floats, size: int = count) -> Floats:
        scaled: Floats = np.exp(logs[: factors.shape[1], None] / 2) * factors[:size]
        values: Floats = np.linalg.eigvalsh(scaled.mT @ scaled)[:, ::-1] / rows
        return values.clip(1e-16 * values[:, :1])

    unit = sample / sample[0]
    fitted = _fit(unit, p, free, lambda logs: simulate(logs, count // 10))
    observed = _ease(unit, indices)
    levels = [(1 + confidence) / 2, 0.5, (1 - confidence) / 2]
    roots = _invert(
        lambda logs: np.quantile(_ease(simulate(logs), indices), levels) - observed,
        fitted,
        indices,
        stride=np.sqrt(2 / rows) / _STRIDES_AN_ERROR,
    )
    hard, central, easy = (sample[0] * np.exp(logs) for logs in roots)
    if is_tied(easy, indices):
        # Even a tie would usually show a wider gap. The pilot's own is then the hopeful end.
        easy = untied(sample[0] * np.exp(_padded(unit, p)), indices)
    return SpectrumRange(easy, central, hard)


def boundary_gap(values: Floats, indices: Integers) -> float:
    """The least log ratio of two neighbouring eigenvalues, of which one is in the target."""
    before = _boundaries(len(values), indices)
    return float(np.log(values[before] / values[before + 1]).min())


def is_tied(values: Floats, indices: Integers) -> bool:
    return boundary_gap(values, indices) < _TIE


def untied(values: Floats, indices: Integers) -> Floats:
    """The spectrum with any tie at the target's boundary opened a little, to define the target."""
    crossed = np.searchsorted(_boundaries(len(values), indices), np.arange(len(values)))
    return values * (1 - 1e-7 * crossed) if is_tied(values, indices) else values


def _boundaries(p: int, indices: Integers) -> Integers:
    """The indices after which the target begins or ends."""
    before = np.setxor1d(indices, indices - 1)
    return before[(before >= 0) & (before < p - 1)]


def _wide_factors(rng: np.random.Generator, count: int, p: int, rows: int) -> Floats:
    """Transposed pilots of white noise, with the directions of one level as a Bartlett factor."""
    free = rows // 2
    shared = bartlett(rng, count, p - free, rows, min(rows, p - free))
    return np.concatenate([rng.standard_normal((count, free, rows)), shared], axis=1)


def _fit(sample: Floats, p: int, free: int, simulate: Callable[[Floats], Floats]) -> Floats:
    """Log eigenvalues whose simulated pilots have, on average, the sample's."""
    logs = previous = _padded(sample, p)
    for _ in range(_FITTING_STEPS):
        ahead = _decreasing(logs + 0.7 * (logs - previous))
        simulated = simulate(ahead)
        misfit = np.empty(p)
        misfit[:free] = (np.log(sample) - np.log(simulated).mean(axis=0))[:free]
        if free < p:
            misfit[free:] = np.log(sample[free:].sum() / simulated[:, free:].sum(axis=1).mean())
        logs, previous = _decreasing(ahead + misfit), logs
    return logs


def _padded(sample: Floats, p: int) -> Floats:
    """The sample's logs, with the variance of its lower half spread out if it has under p."""
    if len(sample) == p:
        return np.log(sample)
    half = len(sample) // 2
    rest = np.full(p - half, sample[half:].sum() / (p - half))
    padded: Floats = np.concatenate([sample[:half], rest])
    return np.log(padded)


def _decreasing(logs: Floats) -> Floats:
    from scipy.optimize import isotonic_regression

    return np.asarray(isotonic_regression(logs, increasing=False).x)


def pair_difficulties(values: Floats, indices: Integers) -> Floats:
    """λ_i λ_j/(λ_i − λ_j)² for i in the target and j outside: n/2 times PCA's limiting risk."""
    inside = values[..., indices, None]
    outside = np.delete(values, indices, axis=-1)[..., None, :]
    return np.asarray(1 / np.maximum((inside - outside) ** 2 / (inside * outside), _TIE**2))


def _ease(values: Floats, indices: Integers) -> Floats:
    """The test statistic, which is proportional to the gap where that is small."""
    return np.asarray(pair_difficulties(values, indices).sum(axis=(-1, -2)) ** -0.5)


def _easing_direction(logs: Floats, indices: Integers) -> Floats:
    """The unit vector of log eigenvalues along which `_ease` grows fastest."""
    others = np.delete(np.arange(len(logs)), indices)
    difficulties = pair_difficulties(np.exp(logs), indices)
    slopes = difficulties * np.sqrt(1 + 4 * difficulties) * np.sign(others - indices[:, None])
    gradient = np.empty(len(logs))
    gradient[indices], gradient[others] = slopes.sum(axis=1), -slopes.sum(axis=0)
    return gradient / float(np.linalg.norm(gradient))


def _invert(
    excess: Callable[[Floats], Floats], start: Floats, indices: Integers, stride: float
) -> list[Floats]:
    """Where on the steepest path through `start` each rising curve is zero, or a tie is met."""
    path, curves = {0: start}, {0: excess(start)}
    for sign in (1, -1):
        at = 0
        while (sign * curves[at]).min() < 0 and abs(at) < _MAX_STRIDES:
            if sign < 0 and is_tied(np.exp(path[at]), indices):
                break
            for _ in range(max(3 * _STRIDES_AN_ERROR // 2, abs(at) // 3)):
                move = sign * stride * _easing_direction(path[at], indices)
                path[at + sign] = _decreasing(path[at] + move)
                at += sign
                if sign < 0 and is_tied(np.exp(path[at]), indices):
                    break
            curves[at] = excess(path[at])

    places = sorted(curves)
    roots = []
    for curve in np.maximum.accumulate([curves[at] for at in places]).T:
        root = float(np.interp(0, curve, places))
        before, after = path[math.floor(root)], path[math.ceil(root)]
        roots.append(before + root % 1 * (after - before))
    return roots
