"""Data sets whose likelihood ratios agree at every θ in use, so that one can stand for all."""

import numpy as np
from scipy import special

from simlab.base.arrays import Floats, Integers
from simlab.problems.parametric.laws.likelihood import Likelihood
from simlab.problems.parametric.numerics.batches import groups


def condensed(pieces: list[Floats]) -> list[Floats]:
    """Fewer rows of each piece's log-probabilities (points, values), which give the same classes.

    The first row must be finite, and stays. The other finite rows become two mixtures with
    unrelated weights, in which a difference at any one point shows.
    """
    logs = np.hstack(pieces)
    finite = np.isfinite(logs).all(axis=1)
    ratios = logs[finite] - logs[0]
    ratios /= np.maximum(abs(ratios).max(axis=1, keepdims=True), 1)
    mixtures = logs[0] + _mixing(len(ratios)) @ ratios
    rows = np.vstack([logs[0], mixtures, np.unique(logs[~finite], axis=0)])
    return np.split(rows, np.cumsum([piece.shape[1] for piece in pieces])[:-1], axis=1)


def same_ratios(logs: Floats) -> tuple[Integers, Integers]:
    """The classes of columns that differ by a constant: a member of each, and each one's class.

    The first row must be finite.
    """
    ratios = logs[1:] - logs[0]
    possible = ratios > -np.inf
    ratios[~possible] = 0
    ratios /= np.maximum(abs(ratios).max(axis=1, keepdims=True), 1)
    ratios[~possible] = np.pi
    first, second = _mixing(len(ratios)) @ ratios
    signatures = first + 1j * second
    _, kept, which = np.unique(signatures.round(11), return_index=True, return_inverse=True)
    return kept, which


def merge_draws(
    likelihood: Likelihood, points: Floats, picks: Integers, probes: Floats | None, data: Floats
) -> tuple[Floats, Floats]:
    """One data set for each class of draws from `points[picks]`, and how many it stands for."""
    unmerged = data, np.ones(len(data))
    if probes is None:
        return unmerged
    few = probes[:4]
    logs = likelihood.crossed(few, data[:: max(len(data) // 4096, 1)])
    if not np.isfinite(logs).all() or len(same_ratios(logs)[0]) > 0.9 * logs.shape[1]:
        return unmerged
    if not np.isfinite(logs := likelihood.crossed(few, data)).all():
        return unmerged
    kept, which = same_ratios(logs)
    # Ratios that agree at a few parameters need not agree at all. So some draws are tried at
    # every point, and every draw at the point that it came from.
    tried = np.arange(0, len(data), max(len(data) // 1024, 1))
    own, merged = (
        special.softmax(likelihood.crossed(points, data[rows]), axis=0)
        for rows in (tried, kept[which[tried]])
    )
    if not np.allclose(own, merged, rtol=1e-6, atol=1e-12):
        return unmerged
    for pick, rows in groups(picks):
        both = np.concatenate([rows, kept[which[rows]]])
        ratios = likelihood.crossed(points[[pick]], data[both])[0] - logs[0, both]
        if not (abs(ratios[: len(rows)] - ratios[len(rows) :]) < 1e-6).all():
            return unmerged
    return data[kept], np.bincount(which).astype(float)


def _mixing(count: int) -> Floats:
    """Two rows of weights, among which there is no simple relation."""
    angles = np.arange(1, count + 1) ** 2
    return np.array([np.cos(angles), np.sin(angles)])
