"""Completing a pilot that has missing entries, so that every row counts.

Each gap is drawn at random from its law given the rest of its row, under probabilistic PCA. Its
expected value would leave out the noise, and so make the pilot's components look too clear.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Booleans, Floats
from simlab.base.errors import BadInput
from simlab.files.tabular import Table, some
from simlab.montecarlo.streams import stream

_ROUNDS = 4
_STEPS, _TOLERANCE = 50, 1e-3
# These keep the fit to seconds: the multiplications in one step limit the number of factors.
_WORK_A_STEP, _FACTOR_LIMITS = 1e9, (6, 40)


class _Factors(NamedTuple):
    """Rows are `mean` + zᵀ`loadings` + errors of variance `noise`, for a standard normal z."""

    mean: Floats
    loadings: Floats
    noise: float

    def complete(self, rows: Floats, rng: np.random.Generator) -> Floats:
        """The rows, with a draw in place of each NaN."""
        completed, has_gaps = rows.copy(), np.isnan(rows).any(axis=1)
        rows = rows[has_gaps]
        seen, (rank, p) = ~np.isnan(rows), self.loadings.shape
        products = (self.loadings[:, None] * self.loadings).reshape(rank**2, p)
        grams = (seen @ products.T).reshape(len(rows), rank, rank)
        roots = np.linalg.cholesky(grams / self.noise + np.eye(rank))
        evidence = np.where(seen, rows - self.mean, 0) @ self.loadings.T / self.noise
        whitened = np.linalg.solve(roots, evidence[:, :, None])
        scores = np.linalg.solve(roots.mT, whitened + rng.standard_normal(whitened.shape))
        drawn = self.mean + scores[:, :, 0] @ self.loadings
        drawn[~seen] += np.sqrt(self.noise) * rng.standard_normal((~seen).sum())
        completed[has_gaps] = np.where(seen, rows, drawn)
        return completed


def completions(table: Table, count: int) -> Iterator[Floats]:
    """`count` copies of the table's values, each with its own draws in the gaps."""
    values, rng = table.values, stream("pilot gaps", 0)
    seen = ~np.isnan(values)
    _require_values(table, seen, 3)
    highest, lowest = np.nanmax(values, axis=0), np.nanmin(values, axis=0)
    varies = highest - lowest > 1e-14 * np.maximum(highest, -lowest)
    # The fit has one level of noise, so it is made in units that all the columns share.
    centre, scale = np.nanmean(values[:, varies], axis=0), np.nanstd(values[:, varies], axis=0)
    rows = (values[:, varies] - centre) / scale
    factors = _fit(rows, rng)
    _require_values(table, seen | ~varies, 2 * len(factors.loadings))
    for _ in range(count):
        completed = np.where(seen, values, highest)
        completed[:, varies] = centre + scale * factors.complete(rows, rng)
        yield completed


def affordable_factors(n: int, p: int) -> int:
    """The most factors that are fitted. The draws blur any components after those."""
    by_work = np.sqrt(_WORK_A_STEP / (max(n, 100) * max(p, 100)))
    return int(np.clip(by_work, *_FACTOR_LIMITS))


def _require_values(table: Table, seen: Booleans, fewest: int) -> None:
    sparse = [table.names[at] for at in np.flatnonzero(seen.sum(axis=0) < fewest)]
    if sparse:
        raise BadInput(
            f"{table.source} has fewer than {fewest} values under {some(sparse)}, too few to show "
            f"what belongs in the gaps. Leave such columns out: 'drop=[{','.join(sparse[:8])}]'."
        )


def _fit(rows: Floats, rng: np.random.Generator) -> _Factors:
    """Start from no factors. Each round's completion shows more clearly how many there are."""
    from simlab.problems.eigenspace.incomplete.estimators.low_rank_kernel import fit_probabilistic

    (n, p), seen = rows.shape, ~np.isnan(rows)
    factors = _Factors(np.zeros(p), np.empty((0, p)), 1.0)
    if p < 2:
        return factors
    most = int(min(affordable_factors(n, p), p - 1, np.median(seen.sum(axis=0)) / 4))
    for _ in range(_ROUNDS):
        factors = _above_noise(factors.complete(rows, rng), most)
        if len(factors.loadings):
            centred = np.ascontiguousarray(np.where(seen, rows - factors.mean, 0))
            weights, noise = np.ascontiguousarray(seen, float), np.array([factors.noise])
            loadings = np.ascontiguousarray(factors.loadings)
            fit_probabilistic(
                centred[None], weights[None], loadings[None], noise, _STEPS, _TOLERANCE
            )
            factors = _Factors(factors.mean, loadings, max(noise[0], 1e-10))
        if len(factors.loadings) == most and seen.mean() >= 0.99:
            break  # No more factors can be added, and so few draws hardly move these.
    return factors


def _above_noise(rows: Floats, most: int) -> _Factors:
    """The components of complete rows that pass Marchenko and Pastur's edge for the later ones."""
    (n, p), mean = rows.shape, rows.mean(axis=0)
    centred = (rows - mean) / np.sqrt(n)
    gram = centred.T @ centred if n > p else centred @ centred.T
    values, vectors = (part[..., ::-1][..., : most + 1] for part in np.linalg.eigh(gram))
    remaining = p - np.arange(len(values))
    levels = ((np.trace(gram) - values.cumsum() + values) / remaining).clip(1e-10)
    clear = np.flatnonzero((values > levels * (1 + np.sqrt(remaining / n)) ** 2)[:most])
    rank = clear[-1] + 1 if len(clear) else 0
    leading = vectors[:, :rank].T
    loadings = leading * np.sqrt(values[:rank, None]) if n > p else leading @ centred
    return _Factors(mean, loadings, levels[rank])
