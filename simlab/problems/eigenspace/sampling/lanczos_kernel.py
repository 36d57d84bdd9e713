"""The leading eigenpairs of a dense observed matrix, by the Lanczos method."""

from typing import cast

import numpy as np

from simlab.base.arrays import Booleans, Floats
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.sampling.banded_kernel import leading_pairs

# numba compiles a callee again for each plain integer constant that is passed to it.
_ZERO, _ONE = cast(int, np.int64(0)), cast(int, np.int64(1))


@vector_kernel
def leading_vectors(
    draws: Floats,
    scales: Floats,
    is_factor: bool,
    unseen: int,
    rng: np.random.Generator | None,
    tolerance: float,
    values: Floats,
    vectors: Floats,
) -> Booleans:
    """Fill `values`, (size, count), and `vectors`, (size, count, p). Return which can be trusted.

    With D = diag(scales), a draw is an upper-triangular R that stands for D RᵀR D if `is_factor`,
    and else a symmetric W that stands for D + W. R may lack the rows of `unseen` observations,
    which are then drawn as needed; with no `rng`, that part is not even compiled. Residuals end
    below `tolerance`, which for a factor is relative to the last value.
    """
    size, count, p = vectors.shape
    most = min(p, 20 * count + 1000 if unseen else 2 * draws.shape[1] + 2)
    missing = min(unseen, most, p - draws.shape[1])
    krylov, band, scratch = np.empty((most + 1, p)), np.empty((most + 1, 2)), np.empty((2, p))
    directions, revealed = np.empty((missing, p)), np.empty((missing, p))
    angle = tolerance if is_factor else tolerance / max(scales[0], 1)
    trusted, planned = np.zeros(size, np.bool_), 2.0 * count + 3
    for at in range(size):
        draw, scaled = draws[at], scratch[0]
        for j in range(p):
            krylov[0, j] = 1 / max(j - count + 1.0, 1.0)
        _normalise(krylov[0])
        band[0, 1], steps, exhausted = 0, _ZERO, False

        while not exhausted:
            while steps < planned and not exhausted:
                vector, image = krylov[steps], krylov[steps + 1]
                if is_factor:
                    for j in range(p):
                        scaled[j], image[j] = scales[j] * vector[j], 0
                    if rng is not None and steps < missing:
                        _reveal(rng, scratch, len(draw), unseen, steps, directions, revealed)
                    _add_projection(draw, len(draw), _ONE, scaled, image)
                    _add_projection(revealed, min(steps + 1, missing), _ZERO, scaled, image)
                    for j in range(p):
                        image[j] *= scales[j]
                else:
                    _multiply(draw, scales, vector, image)
                _orthogonalise(krylov, band, steps, scratch[1])
                steps += 1
                exhausted = steps == most or not band[steps, 1] > 1e-15 * abs(band[0, 0])
            if steps < count:
                break
            ritz = np.empty((count, steps))
            leading_pairs(band[:steps], values[at], ritz, min(angle, 1e-9))
            allowed = tolerance * values[at, count - 1] if is_factor else tolerance
            residual = 0.0
            for k in range(count):
                residual = max(residual, band[steps, 1] * abs(ritz[k, steps - 1]))
            # A test costs more than a step, so plan for the steps that most replicates need.
            if residual <= allowed and _none_missed(draw, scales, is_factor, values[at]):
                planned = max(planned - 0.1, count + 1)
                trusted[at] = unseen > 0 or 2e-16 * abs(values[at, 0]) <= allowed
                _combine(ritz, krylov, vectors[at])
                break
            # Few residuals shrink by more than e³ a step, so an earlier test would be wasted.
            far = min(np.log(max(residual / allowed, 1.0)) / 3, steps / 2)
            planned = steps + 1 + max(steps // 12, int(far))
    return trusted


@vector_kernel
def _reveal(
    rng: np.random.Generator,
    scratch: Floats,
    axes: int,
    unseen: int,
    step: int,
    directions: Floats,
    revealed: Floats,
) -> None:
    """Add the direction of `scratch[0]` to the first `axes` and those so far, and draw its row."""
    direction, row = directions[step], revealed[step]
    for j in range(len(row)):
        direction[j] = scratch[0, j] if j >= axes else 0
        row[j] = rng.standard_normal() if j >= axes else 0
    for _ in range(2):
        _remove_projection(directions, step, direction, scratch[1])
        _normalise(direction)
    _remove_projection(directions, step + 1, row, scratch[1])
    pivot = np.sqrt(2 * rng.standard_gamma((unseen - step) / 2))
    for j in range(len(row)):
        row[j] += pivot * direction[j]


@vector_kernel
def _multiply(noise: Floats, diagonal: Floats, vector: Floats, image: Floats) -> None:
    """image = (diag(diagonal) + noise)·vector, from the lower half of `noise`, which is quicker."""
    p = len(vector)
    for i in range(p):
        image[i] = (diagonal[i] + noise[i, i]) * vector[i]
    # Two rows at a time share their loads of `vector` and `image`.
    for i in range(p % 2, p, 2):
        first, second = vector[i], vector[i + 1]
        a, b = noise[i + 1, i] * second, noise[i + 1, i] * first
        for j in range(np.uint64(i)):
            a += noise[i, j] * vector[j]
            b += noise[i + 1, j] * vector[j]
            image[j] += noise[i, j] * first + noise[i + 1, j] * second
        image[i] += a
        image[i + 1] += b


@vector_kernel
def _normalise(vector: Floats) -> float:
    square = 0.0
    for j in range(len(vector)):
        square += vector[j] ** 2
    scale = 1 / np.sqrt(square) if square > 0 else 0.0
    for j in range(len(vector)):
        vector[j] *= scale
    return float(np.sqrt(square))


@vector_kernel
def _remove_projection(rows: Floats, count: int, vector: Floats, known: Floats) -> None:
    for j in range(len(vector)):
        known[j] = 0
    _add_projection(rows, count, _ZERO, vector, known)
    for j in range(len(vector)):
        vector[j] -= known[j]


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
    diagonal, coupling = 0.0, band[step, 1]
    for j in range(p):
        diagonal += new[j] * krylov[step, j]
    for j in range(p):
        new[j] -= diagonal * krylov[step, j] + coupling * krylov[before, j]
    _remove_projection(krylov, step + 1, new, known)
    band[step, 0], band[step + 1, 1] = diagonal, _normalise(new)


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
    return bool(surplus >= -1e-13 * len(values) * abs(values[0]))
