"""Sweeps for the trace prior and for t rows, where the posterior mean is a full matrix."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.optimal.samplers.circle_kernel import (
    draw_angle,
    length,
    mode,
    rotate,
    step_tilted,
)


@vector_kernel
def _reweigh(
    state: Floats, rows: Floats, betas: Floats, df: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draw the t rows' latent precisions τ given U, and return the images under S = Σ τ·xxᵀ.

    The second result is VᵀSV less its mean given U: the noise that this draw adds.
    """
    n, p = rows.shape
    scores, weighted, surprises = np.dot(rows, state.T), np.empty((n, p)), np.empty((n, p))
    shape = (df + p) / 2
    for row in range(n):
        rate = df / 2
        for i in range(p):
            rate -= betas[i] * scores[row, i] * scores[row, i]
        precision = rng.standard_gamma(shape) / rate
        for i in range(p):
            weighted[row, i] = precision * scores[row, i]
            surprises[row, i] = (precision - shape / rate) * scores[row, i]
    return np.dot(weighted.T, rows), np.dot(surprises.T, scores)


@vector_kernel
def _sweep(
    state: Floats,
    images: Floats,
    pull: Floats,
    betas: Floats,
    rng: np.random.Generator,
) -> None:
    """Rotate every pair once, keeping `images[i]` equal to S·`state[i]`."""
    (count, p), tilted = state.shape, len(pull) > 0
    for i in range(count):
        for j in range(i + 1, count):
            gap = betas[i] - betas[j]
            a = b = along = across = 0.0
            if gap != 0:
                for k in range(p):
                    a += state[i, k] * images[i, k] - state[j, k] * images[j, k]
                    b += state[i, k] * images[j, k]
            if tilted:
                for k in range(p):
                    along += pull[i, k] * state[i, k] + pull[j, k] * state[j, k]
                    across += pull[i, k] * state[j, k] - pull[j, k] * state[i, k]
                c, s = step_tilted(gap * a / 2, gap * b, along, across, rng)
            elif gap != 0:
                kappa, c0, s0 = mode(gap * a / 2, gap * b)
                c, s = draw_angle(kappa, c0, s0, rng)
            else:
                continue
            rotate(state, i, j, c, s)
            rotate(images, i, j, c, s)


@vector_kernel
def _sweep_null_space(state: Floats, pull: Floats, rank: int, rng: np.random.Generator) -> None:
    """Rotate the sample's null space, which only the prior sees.

    Sharp data can forbid every rotation of two true eigenvectors that this move combines.
    """
    p = len(state)
    rows, pulled = np.empty((p - rank, p)), np.empty((p - rank, p))
    for k in range(rank, p):
        for i in range(p):
            rows[k - rank, i], pulled[k - rank, i] = state[i, k], pull[i, k]
    _sweep(rows, np.zeros((p - rank, p)), pulled, np.zeros(p), rng)
    for k in range(rank, p):
        for i in range(p):
            state[i, k] = rows[k - rank, i]


@vector_kernel
def _stein_terms(
    state: Floats, images: Floats, noise: Floats, pull: Floats, betas: Floats, weights: Floats
) -> Floats:
    """C such that V C Vᵀ has posterior mean zero and cancels most of the noise in V diag(ω) Vᵀ.

    On the circle of a pair (x, y), any f has E[f′ + fg] = 0, where g is the score. Take
    f = w(xyᵀ + yxᵀ) + w²g(yyᵀ − xxᵀ), with 1/w a curvature that is constant on the circle. Then
    f′ + fg is a Newton step to the mode, to second order, and the spread about that mode. The
    `noise` from `_reweigh` is taken out of that step, with factors that depend on U alone.
    """
    p = len(betas)
    scatter = np.dot(state, images.T)
    pulled = np.dot(pull, state.T) if len(pull) else np.zeros((p, p))
    terms = np.zeros((p, p))
    for i in range(p):
        for j in range(i + 1, p):
            if weights[i] != weights[j]:
                gap = betas[i] - betas[j]
                a, b = gap * (scatter[i, i] - scatter[j, j]) / 2, gap * scatter[i, j]
                along, across = pulled[i, i] + pulled[j, j], pulled[i, j] - pulled[j, i]
                width = 1 / (2 + 4 * length(a, b) + length(along, across))
                step, curvature = width * (2 * b + across), width * (4 * a + along)
                swap = step * step + width * (2 - curvature)
                shift, difference = step * (1 - 2 * width), weights[i] - weights[j]
                if len(noise):
                    a, b = a - gap * (noise[i, i] - noise[j, j]) / 2, b - gap * noise[i, j]
                    width = 1 / (2 + 4 * length(a, b) + length(along, across))
                    stray = 2 * width * gap * noise[i, j]
                    shift -= stray * (1 - 2 * width)
                    swap -= 2 * stray * width * (2 * b + across)
                terms[i, j] = terms[j, i] = difference * shift
                terms[i, i] -= difference * swap
                terms[j, j] += difference * swap
    return terms


@vector_kernel
def sweep_matrices(
    states: Floats,
    values: Floats,
    plain: Floats,
    control: Floats,
    pulls: Floats,
    rows: Floats,
    betas: Floats,
    weights: Floats,
    df: float,
    rank: int,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Advance a batch of chains in place: `states[chain, i, k]` is V_ki.

    It adds the mean of V diag(ω) Vᵀ − diag(ω) to `plain`, and a term of mean zero to `control`.
    `pulls` holds hp·Û, and is empty under Haar. `rows` holds XÛ for t rows, and `df` is 0 for
    others.
    """
    p = len(betas)
    images, offsets, noise = np.empty((p, p)), np.empty((p, p)), np.empty((0, 0))
    for chain in range(len(states)):
        state, pull = states[chain], pulls[chain]
        if df:
            images = _reweigh(state, rows[chain], betas, df, rng)[0]
        for _ in range(sweeps):
            if len(pull) and rank < p:
                _sweep_null_space(state, pull, rank, rng)
            if not df:
                for i in range(p):
                    for k in range(p):
                        images[i, k] = values[chain, k] * state[i, k]
            _sweep(state, images, pull, betas, rng)
            if df:
                images, noise = _reweigh(state, rows[chain], betas, df, rng)

            for i in range(p):
                for k in range(p):
                    offsets[i, k] = (weights[i] - weights[k]) * state[i, k]
            target = np.dot(offsets.T, state)
            terms = _stein_terms(state, images, noise, pull, betas, weights)
            stein = np.dot(state.T, np.dot(terms, state))
            for i in range(p):
                for k in range(p):
                    plain[chain, i, k] += target[i, k] / sweeps
                    control[chain, i, k] += stein[i, k] / sweeps
