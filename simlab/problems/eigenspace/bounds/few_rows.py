"""Bounds for samples too small to span the space, where part of U stays uniformly random."""

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.montecarlo.bounding import Inapplicable
from simlab.problems.eigenspace.model.model import EigenspaceModel


def rank(model: EigenspaceModel) -> float:
    """The minimax risk when each row's part in the target is revealed."""
    n, p, d = model.n, model.p, model.d
    _require_rows(model, min(d, p - d), "min(d, p − d)")
    return (d - n) * (p - d - n) / (p - 2 * n)


def coordinates(model: EigenspaceModel) -> float:
    """A bound on the minimax risk when each row's coordinates in the eigenbasis are revealed.

    U is then uniform on the q = p − n directions that the rows miss. If the target has weight s in
    them, that costs s(q − s)/q, which is concave and so lies above its chord.
    """
    n, p, d = model.n, model.p, model.d
    _require_rows(model, max(d, p - d), "max(d, p − d)")
    logs, counts = model.spectrum.logs, model.spectrum.counts
    inside, missed = model.in_target, p - n
    # The missed directions are the span of p − n rows with the inverse covariance.
    most = counts * _missed_share(logs, counts, n)
    least = counts * (1 - _missed_share(-logs[::-1], counts[::-1], missed)[::-1])
    lowest = max(least[inside].sum(), missed - most[~inside].sum())
    highest = min(most[inside].sum(), missed - least[~inside].sum())

    ends = np.array([max(d - n, 0), min(d, missed)], dtype=float)
    return float(np.interp([lowest, highest], ends, ends * (missed - ends) / missed).min())


def _missed_share(logs: Floats, counts: Integers, rows: int) -> Floats:
    """For each level, an upper bound on an eigenvector's mean squared distance from the rows' span.

    Some combination of the rows cancels the r largest other directions. Its remaining noise is the
    sum of the eigenvalues past r, divided by the number of spare rows.
    """
    ends = np.cumsum(counts)
    tails = np.logaddexp.accumulate((logs + np.log(counts))[::-1])[::-1]
    spare = rows - (ends - counts)
    with np.errstate(divide="ignore"):
        # An eigenvector beyond the r largest takes up one more row.
        if_among = np.append((tails - np.log(np.maximum(spare - 1, 0)))[1:], np.inf)
        if_beyond = tails - np.log(np.maximum(spare - 2, 0))
    noise = np.minimum(np.minimum.accumulate(if_among[::-1])[::-1], if_beyond.min())
    shares: Floats = np.exp(-np.logaddexp(0, logs - noise))
    return shares


def _require_rows(model: EigenspaceModel, limit: int, formula: str) -> None:
    if model.observation.symmetric:
        raise Inapplicable("It needs a sample of rows, and denoising has none.")
    if model.n >= limit:
        raise Inapplicable(f"It needs n < {formula} = {limit}.")
