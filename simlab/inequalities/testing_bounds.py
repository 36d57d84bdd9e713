"""Bounds by reduction to a test between finitely many hypotheses.

Each bounds the risk averaged over its hypotheses, and so the minimax risk of any class that holds
them. None bounds the risk at one of them. Arguments broadcast, so that a free parameter can be
optimised over a grid in one call.

`separation` is the smallest loss between the targets of two hypotheses: a squared distance under
squared loss. `triangle` is the C in loss(a, b) ≤ C·(loss(a, c) + loss(b, c)): 2 for a squared
distance, and 1 for a distance. The source is Chandak, *Minimax theory*.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from simlab.base.errors import BadInput
from simlab.inequalities.checks import Numbers, finite, numbers, within


def reduction_to_testing(
    *, separation: ArrayLike, error: ArrayLike, triangle: float = 2
) -> Numbers:
    """Lemma 1: the risk is at least separation / (2C) × `error`, the best test's average error.

    >>> reduction_to_testing(separation=1.0, error=0.5)
    0.125
    """
    radius = finite("separation", separation, 0) / (2 * finite("triangle", triangle, 1))
    return numbers(radius * within("error", error, 0, 1))


def le_cam_tv(*, separation: ArrayLike, tv: ArrayLike, triangle: float = 2) -> Numbers:
    """Theorem 1: the risk is at least separation / (4C) × (1 − TV).

    `tv` is the total variation distance between the two laws of the whole sample. `assouad` with
    one sign gives twice this.

    >>> le_cam_tv(separation=1.0, tv=0.5)
    0.0625
    """
    error = (1 - within("tv", tv, 0, 1)) / 2
    return reduction_to_testing(separation=separation, error=error, triangle=triangle)


def le_cam_kl(
    *, separation: ArrayLike, kl: ArrayLike, n: ArrayLike = 1, triangle: float = 2
) -> Numbers:
    """Theorem 1: the risk is at least separation / (8C) × exp(−n·KL).

    `kl` is the divergence, in either order, of one of `n` independent observations. Corollary 1,
    separation / (16C), is the case n·KL = log 2.

    >>> le_cam_kl(separation=1.0, kl=math.log(2) / 10, n=10)
    0.03125
    """
    error = np.exp(-finite("n", n, 1) * within("kl", kl)) / 4
    return reduction_to_testing(separation=separation, error=error, triangle=triangle)


def fano(
    *, separation: ArrayLike, information: ArrayLike, log_count: ArrayLike, triangle: float = 2
) -> Numbers:
    """Theorem 2: the risk is at least separation / (2C) × (1 − (I + log 2) / log N), or else 0.

    Parameters
    ----------
    information
        I, the mutual information between the *whole sample* and a uniform hypothesis, or any
        upper bound on it: `mutual_information`, `averaged_information` or `maximal_information`.
    log_count
        log N, for N hypotheses.

    Examples
    --------
    Corollary 2, separation / (8C), is the case N = 4 and I = log(N) / 4:

    >>> fano(separation=1.0, information=math.log(4) / 4, log_count=math.log(4))
    0.0625
    """
    logs = finite("log_count", log_count, 0)
    if (logs < math.log(2) - 1e-12).any():
        raise BadInput(
            f"log_count must be at least log 2, got {logs.min():g}: a test needs two hypotheses."
        )
    error = np.maximum(1 - (within("information", information) + math.log(2)) / logs, 0)
    return reduction_to_testing(separation=separation, error=error, triangle=triangle)


def fano_error(*, entropy: ArrayLike, count: ArrayLike) -> Numbers:
    """Fano's inequality in full: a test errs with a chance e for which h(e) + e·log(N − 1) ≥ H.

    This gives the least such e, where h is the entropy of a coin. It holds under any prior, and is
    sharper than `fano` where the hypotheses are few.

    Parameters
    ----------
    entropy
        H, the entropy of the hypothesis given the data, or any lower bound on it. Under a uniform
        prior it is log N less the mutual information.
    count
        N, the number of hypotheses.

    Examples
    --------
    >>> round(fano_error(entropy=math.log(8), count=8), 6)
    0.875
    """
    doubt, counts = np.broadcast_arrays(finite("entropy", entropy, 0), finite("count", count, 2))
    if (doubt > np.log(counts) * (1 + 1e-6)).any():
        raise BadInput("entropy must be at most log(count). Give it in nats, not in bits.")
    low, high = np.zeros(doubt.shape), 1 - 1 / counts
    # Bisection keeps an end that is surely below the root, as a bound needs.
    for _ in range(64):
        middle = (low + high) / 2
        below = (
            special.entr(middle) + special.entr(1 - middle) + middle * np.log(counts - 1) < doubt
        )
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return numbers(low)


def assouad(
    *, separation: ArrayLike, tv: ArrayLike, signs: ArrayLike = 1, triangle: float = 2
) -> Numbers:
    """Assouad's lemma: the risk is at least m × separation / (2C) × (1 − TV).

    The hypotheses are the corners of a cube of m `signs`, and the loss is at least a sum of m
    parts, one for each sign. If the signs differ in separation or TV, pass arrays with an entry
    for each, and add up the result.

    Parameters
    ----------
    separation
        The part of the loss that flipping one sign costs.
    tv
        The total variation distance between the laws of the whole sample at two corners that
        differ in that sign: its largest value, or its average over the other signs.

    Examples
    --------
    >>> assouad(separation=1.0, tv=0.5, signs=8)
    1.0
    """
    # Adding the two risks directly, rather than through a test, gains a factor 2 on Le Cam.
    one_sign = 2 * le_cam_tv(separation=separation, tv=tv, triangle=triangle)
    return numbers(finite("signs", signs, 1) * one_sign)
