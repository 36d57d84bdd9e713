"""Checks of the inequalities' arguments. A bound computed from impossible input is no bound."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput

Numbers: TypeAlias = Any
"""A float if every argument is a number, and otherwise an array of their broadcast shape."""


def within(name: str, given: ArrayLike, low: float = 0, high: float = math.inf) -> Floats:
    """Real numbers in [low, high], whose ends may be infinite."""
    values = np.asarray(given)
    if values.dtype.kind not in "fiu":
        raise BadInput(f"{name} must hold real numbers, got {given!r}.")
    inside = (values >= low) & (values <= high)
    if not inside.all():
        raise BadInput(
            f"{name} must lie between {low:g} and {high:g}, got {values[~inside].flat[0]:g}. "
            "Check how it was computed."
        )
    return values.astype(float, copy=False)


def finite(name: str, given: ArrayLike, low: float = -math.inf) -> Floats:
    """Finite numbers, none below `low`."""
    values = within(name, given, low)
    if np.isinf(values).any():
        raise BadInput(f"{name} must be finite, got infinity. Check how it was computed.")
    return values


def numbers(values: Any) -> Numbers:
    """A result as a plain float, unless it is an array."""
    return values if np.ndim(values) else float(values)


def quotient(numerator: Any, denominator: Any) -> Numbers:
    """A Cauchy–Schwarz bound. It is 0 where the numerator is, even without information."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return numbers(np.where(numerator == 0, 0.0, np.divide(numerator, denominator)))


def summed_quotient(gains: Floats, costs: Floats) -> Numbers:
    """(Σ gains)² / Σ costs over the last axis: Cauchy–Schwarz again, across coordinates."""
    gains, costs = np.broadcast_arrays(np.atleast_1d(gains), costs)
    return quotient(gains.sum(axis=-1) ** 2, costs.sum(axis=-1))


def shaped(name: str, given: ArrayLike, *shape: int | None) -> Floats:
    """A finite array of the shape, in which None is any length."""
    values = finite(name, given)
    if values.ndim != len(shape) or any(
        length == 0 or wanted not in (None, length)
        for length, wanted in zip(values.shape, shape, strict=True)
    ):
        expected = ", ".join("any" if length is None else str(length) for length in shape)
        raise BadInput(f"{name} must have shape ({expected}), got {values.shape}.")
    return values


def probabilities(name: str, given: ArrayLike) -> Floats:
    """Distributions along the last axis."""
    values = np.atleast_1d(within(name, given, 0, 1))
    totals = values.sum(axis=-1, keepdims=True)
    if (wrong := np.abs(totals - 1) > 1e-6).any():
        raise BadInput(f"{name} must add up to 1, got {totals[wrong][0]:g}. Normalise it.")
    normalised: Floats = values / totals
    return normalised


def symmetric(name: str, given: ArrayLike, size: int | None = None) -> Floats:
    """A positive semidefinite matrix, or a number for a 1×1 one. Its diagonal may be infinite."""
    matrix = np.atleast_2d(within(name, given, -math.inf))
    size = size or len(matrix)
    if matrix.shape != (size, size):
        raise BadInput(f"{name} must be a {size}×{size} matrix, got shape {matrix.shape}.")
    kept = np.diagonal(matrix) != math.inf
    block, _ = equilibrated(finite(name, matrix[np.ix_(kept, kept)]))
    if not np.allclose(block, block.T, rtol=0, atol=1e-9):
        raise BadInput(f"{name} must be symmetric. Check how it was computed.")
    if (np.diagonal(matrix) < 0).any() or (np.linalg.eigvalsh(block) < -1e-9).any():
        raise BadInput(f"{name} has a negative eigenvalue. Check how it was computed.")
    return matrix


def cholesky(name: str, matrix: Floats) -> Floats:
    """The lower factor of a symmetric matrix that is safely positive definite, in any units."""
    block, scales = equilibrated(finite(name, matrix))
    if (np.linalg.eigvalsh(block) < 1e-12).any():
        raise BadInput(
            f"{name} is singular, or too nearly so to invert. Drop the redundant coordinates."
        )
    return scales[:, None] * np.linalg.cholesky(block)


def equilibrated(matrix: Floats) -> tuple[Floats, Floats]:
    """The matrix rescaled to a unit diagonal, so that tolerances are relative, and the scales."""
    scales = np.sqrt(np.abs(np.diagonal(matrix)))
    scales[scales == 0] = 1
    return matrix / scales / scales[:, None], scales


def rotations(name: str, given: ArrayLike, *shape: int | None) -> Floats:
    """Orthogonal matrices on the last two axes."""
    values = shaped(name, given, *shape)
    rows, columns = values.shape[-2:]
    if rows != columns or np.abs(values @ values.mT - np.eye(rows)).max() > 1e-8:
        raise BadInput(f"{name} must hold orthogonal matrices, with U·Uᵀ = Id to 8 digits.")
    return values


def generators(name: str, given: ArrayLike, p: int) -> Floats:
    """A stack of skew-symmetric p×p matrices."""
    values = shaped(name, given, None, p, p)
    if np.abs(values + values.mT).max() > 1e-9 * np.abs(values).max():
        raise BadInput(f"{name} must hold skew-symmetric matrices, with ξ + ξᵀ = 0.")
    return values
