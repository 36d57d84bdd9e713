"""Whether a pilot's rows depend on their neighbours, as in a time series, and what that costs.

PCA's error is driven by the means of products of two components' scores. Dependence multiplies
the variance of such a mean by the sum of the products' autocorrelations over all lags.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from simlab.base.arrays import Floats

_SIGMAS = 4.0
_WINDOWS = (1, 4, 16, 64, 256)
_FEWEST_STRETCHES = 8
# Dickey and Fuller's n(1 − ρ) is below this for over 90% of random walks.
_UNIT_ROOT = 12


class NotStationary(Exception):
    """The series does not return to one law within the pilot, so that no plan holds."""

    def in_place_of(self, what: str) -> str:
        return (
            f"No {what} can be promised: {self}, so the series is not stationary, or is too short "
            "to show that it is. Use changes in place of levels (returns, not prices), remove "
            "trends, or give a longer pilot. If the rows are independent and were only sorted, as "
            "by a group, set independent=true."
        )


class LongRun(NamedTuple):
    """A series' long-run variance over its variance, and how many lags that counts."""

    factor: float = 1.0
    lags: int = 0


class Dependence(NamedTuple):
    """The defaults describe independent rows.

    Attributes
    ----------
    products, gaps
        How many rows are worth one independent row, for the eigenvectors and for the gap.
    block, correlations
        The length of the blocks of rows to resample, and the products' autocorrelations in one.
    """

    products: LongRun = LongRun()
    gaps: LongRun = LongRun()
    block: int = 1
    correlations: Floats = np.ones(1)

    @property
    def has_own_spells(self) -> bool:
        """Whether components have their own spells of volatility, in which they can swap places.

        The gap then has a far longer memory than the products. Linear dependence, or one volatility
        for all, gives the two alike.
        """
        return self.gaps.factor > 2.5 * self.products.factor

    def lost_by_blocks(self, n: float) -> float:
        """The variance of the products' mean over n rows, relative to that in a resample."""
        lags = np.arange(min(self.block, math.ceil(n)))
        resampled = 2 * self.correlations[lags] @ (1 - lags / len(lags)) - 1
        counted = lags[: self.products.lags + 1]
        ends = 2 * self.correlations[counted] @ counted / n
        return max(self.products.factor - float(ends), 1) / max(float(resampled), 0.1)


def find_dependence(scores: Floats, products: Floats, gaps: Floats) -> Dependence | None:
    """Measure the rows' serial dependence, or return None if their order could be random.

    Each argument has a row for each observation. `scores` are the leading components', `products`
    drive the eigenvectors' error, and `gaps`, which are differences of squares, drive the gap's.
    """
    lengths = (scores**2).sum(axis=1, keepdims=True)
    ranks = [pd.DataFrame(each).rank().to_numpy() for each in (scores, products, gaps, lengths)]
    if not any(map(_is_serial, ranks)):
        return None
    rows = len(scores)
    for at, series in enumerate(scores.T):
        correlations = _autocorrelations(series[:, None])
        memory = 2 * correlations[: np.argmax(correlations < 0)].sum()
        if memory * _FEWEST_STRETCHES > rows or rows * (1 - correlations[1]) < _UNIT_ROOT:
            raise NotStationary(f"component {at + 1} drifts or shifts along the rows")
    found, of_gaps = _long_run(products), _long_run(gaps)
    if 2 * found.factor * _FEWEST_STRETCHES > rows or found.lags > rows / 3:
        raise NotStationary("the covariances change along the rows")
    block = min(2 * max(found.lags, of_gaps.lags, _long_run(ranks[-1]).lags, 1), max(rows // 8, 2))
    return Dependence(found, of_gaps, block, _autocorrelations(products)[:block])


def block_variances(series: Floats, long_run: LongRun, block: int) -> Floats:
    """Nearly independent estimates of a series' long-run variance, one from each stretch."""

    def means(values: Floats, size: int) -> Floats:
        size = max(min(size, len(values) // _FEWEST_STRETCHES), 1)
        blocks = values[: len(values) // size * size].reshape(-1, size, *values.shape[1:])
        return np.asarray(blocks.mean(axis=1))

    size = 2 * long_run.lags + 1
    squares = (means(series - series.mean(axis=0), size) ** 2).sum(axis=1)
    return means(squares, block // size) + 1e-100


def _autocorrelations(series: Floats) -> Floats:
    """At each lag from 0, pooled over the columns."""
    from scipy import fft

    size = fft.next_fast_len(2 * len(series), real=True)
    power = (np.abs(fft.rfft(series - series.mean(axis=0), size, axis=0)) ** 2).sum(axis=1)
    sums: Floats = fft.irfft(power, size)[: len(series)]
    return sums / (float(sums[0]) or 1.0)


def _noise(series: Floats) -> float:
    """The variance of one pooled autocorrelation if the rows are shuffled."""
    centred = series - series.mean(axis=0)
    lengths = (centred**2).sum(axis=1)
    pairs = ((centred.T @ centred) ** 2).sum() - (lengths**2).sum()
    return float(max(pairs, 0) / (len(series) * lengths.sum() ** 2 or 1))


def _is_serial(ranks: Floats) -> bool:
    """Whether the first few autocorrelations sum to more than shuffling would give."""
    rows = len(ranks)
    windows = np.array([lags for lags in _WINDOWS if lags <= max(rows // 20, 1)])
    sums = np.cumsum(_autocorrelations(ranks)[1:] + 1 / rows)[windows - 1]
    noise = _noise(ranks)
    return bool(noise and (np.abs(sums) > _SIGMAS * np.sqrt(windows * noise)).any())


def _long_run(series: Floats) -> LongRun:
    """The sum of the autocorrelations at all lags, at least 1, and the last lag that was counted.

    That is twice the first lag beyond which no longer window adds more than its noise, so a weak
    but lasting dependence is counted too.
    """
    rows, noise = len(series), _noise(series)
    lags = np.arange(rows // 4 + 1)
    # Centring takes the same share from every autocorrelation.
    sums = (2 * np.cumsum(_autocorrelations(series)[: len(lags)]) - 1) / (1 - 2 * lags / rows)
    tried = np.unique(np.r_[0, np.geomspace(1, lags[-1], 24).round().astype(int)])
    for first in tried:
        longer, base = tried[tried >= first], max(float(sums[first]), 1)
        errors = 2 * base * np.sqrt((longer - first) * noise) / (1 - 2 * longer / rows)
        # Far windows are many and their noise is skewed, so they need stronger evidence.
        sigmas = np.where(longer <= 4 * first + 4, 2, _SIGMAS)
        if (sums[longer] <= base + sigmas * errors + 1e-9).all():
            break
    return LongRun(float(max(sums[min(2 * first, lags[-1])], 1)), int(2 * first))
