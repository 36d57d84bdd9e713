"""The leading eigenpairs of a dense observed matrix, by the Lanczos method."""

import numpy as np

from simlab.base.arrays import Booleans, Floats
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.pca.banded import leading_pairs


@vector_kernel
def leading_vectors(
    draws: Floats,
    scales: Floats,
    is_factor: bool,
    tolerance: float,
    values: Floats,
    vectors: Floats,
    trusted: Booleans,
) -> None:
    """Fill `values`, (size, count), and `vectors`, (size, count, p), for a batch of matrices.

    With D = diag(scales), a draw is an upper-triangular R that stands for D RᵀR D if `is_factor`,
    and else a symmetric W that stands for D + W. Residuals end below `tolerance`, which for a
    factor is relative to the last value. A replicate is not `trusted` if rounding prevents that.
    """
    count, p = vectors.shape[1], vectors.shape[2]
    krylov, band, scratch = np.empty((p + 1, p)), np.empty((p + 1, 2)), np.empty((2, p))
    planned = 2.0 * count + 3
    for at in range(len(draws)):
        norm = 0.0
        for j in range(p):
            krylov[0, j] = 1 / max(j - count + 1.0, 1.0)
            norm += krylov[0, j] ** 2
        for j in range(p):
            krylov[0, j] /= np.sqrt(norm)
        band[0, 1], steps, exhausted, trusted[at] = 0, 0, False, False

        while not (trusted[at] or exhausted):
            while steps < planned and not exhausted:
                _apply(draws[at], scales, is_factor, krylov[steps], krylov[steps + 1], scratch)
                _orthogonalise(krylov, band, steps, scratch[0])
                steps += 1
                exhausted = steps == p or not band[steps, 1] > 1e-14 * abs(band[0, 0])
            if steps < count:
                break
            ritz = np.empty((count, steps))
            leading_pairs(band[:steps], values[at], ritz, min(tolerance, 1e-9))
            allowed = tolerance * values[at, count - 1] if is_factor else tolerance
            residual = 0.0
            for k in range(count):
                residual = max(residual, band[steps, 1] * abs(ritz[k, steps - 1]))
            trusted[at] = max(residual, 1e-16 * abs(values[at, 0])) <= allowed
            # A test costs more than a step, so plan for the steps that most replicates need.
            if residual <= allowed:
                planned = max(planned - 0.1, count + 1)
                _combine(ritz, krylov, vectors[at])
                break
            planned = steps + 1 + steps // 12
        trusted[at] &= _none_missed(draws[at], scales, is_factor, values[at])


@vector_kernel
def _apply(
    draw: Floats, scales: Floats, is_factor: bool, vector: Floats, image: Floats, scratch: Floats
) -> None:
    p, scaled = len(vector), scratch[0]
    if not is_factor:
        for i in range(p):
            total = scales[i] * vector[i]
            for j in range(p):
                total += draw[i, j] * vector[j]
            image[i] = total
        return
    for j in range(p):
        scaled[j], image[j] = scales[j] * vector[j], 0
    _add_projection(draw, len(draw), 1, scaled, image)
    for j in range(p):
        image[j] *= scales[j]


@vector_kernel
def _add_projection(rows: Floats, count: int, slope: int, vector: Floats, total: Floats) -> None:
    """Add Σ (r·vector) r over the first rows r, where row i is zero before entry slope·i."""
    p, whole = np.uint64(len(vector)), count - count % 4
    # Four rows at a time share their loads of `vector` and `total`.
    for i in range(0, whole, 4):
        first, a, b, c, d = np.uint64(slope * i), 0.0, 0.0, 0.0, 0.0
        for j in range(first, p):
            a += rows[i, j] * vector[j]
            b += rows[i + 1, j] * vector[j]
            c += rows[i + 2, j] * vector[j]
            d += rows[i + 3, j] * vector[j]
        for j in range(first, p):
            total[j] += (
                a * rows[i, j] + b * rows[i + 1, j] + c * rows[i + 2, j] + d * rows[i + 3, j]
            )
    for i in range(whole, count):
        first, a = np.uint64(slope * i), 0.0
        for j in range(first, p):
            a += rows[i, j] * vector[j]
        for j in range(first, p):
            total[j] += a * rows[i, j]


@vector_kernel
def _orthogonalise(krylov: Floats, band: Floats, step: int, known: Floats) -> None:
    """Turn row step + 1, the image of row `step`, into the next Lanczos vector."""
    p, new, before = krylov.shape[1], krylov[step + 1], max(step - 1, 0)
    diagonal, square, coupling = 0.0, 0.0, band[step, 1]
    for j in range(p):
        diagonal += new[j] * krylov[step, j]
    for j in range(p):
        new[j] -= diagonal * krylov[step, j] + coupling * krylov[before, j]
        known[j] = 0
    _add_projection(krylov, step + 1, 0, new, known)
    for j in range(p):
        new[j] -= known[j]
        square += new[j] ** 2
    band[step, 0], band[step + 1, 1] = diagonal, np.sqrt(square)
    scale = 1 / np.sqrt(square)
    for j in range(p):
        new[j] *= scale


@vector_kernel
def _combine(ritz: Floats, krylov: Floats, vectors: Floats) -> None:
    for k in range(len(ritz)):
        for j in range(vectors.shape[1]):
            vectors[k, j] = 0
        for step in range(ritz.shape[1]):
            weight = ritz[k, step]
            for j in range(vectors.shape[1]):
                vectors[k, j] += weight * krylov[step, j]


@vector_kernel
def _none_missed(draw: Floats, scales: Floats, is_factor: bool, values: Floats) -> bool:
    """Ky Fan's inequality: the leading values add up to at least as many diagonal entries.

    A small residual cannot show that one of two nearly equal eigenvalues was passed over. That
    needs a matrix close to diagonal, where this test is sharp.
    """
    surplus = 0.0
    for k in range(len(values)):
        surplus += values[k]
        if is_factor:
            for row in range(k + 1):
                surplus -= (scales[k] * draw[row, k]) ** 2
        else:
            surplus -= scales[k] + draw[k, k]
    return surplus >= -1e-13 * len(values) * abs(values[0])
