"""The compiled eigensolvers against LAPACK."""

import numpy as np
import pytest

import simlab
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.routes.shortcuts.shortcut import quickest
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling import lanczos_kernel as lanczos
from simlab.problems.eigenspace.sampling.banded_kernel import leading_pairs


@pytest.mark.parametrize("width", [1, 2, 5])
def test_band_eigenpairs(width):
    rng = np.random.default_rng(width)
    for _ in range(100):
        size = rng.integers(width + 1, 40)
        count = rng.integers(1, size + 1)
        band = rng.standard_normal((size, width + 1)) * np.tri(size, width + 1)
        lower = sum(np.diag(band[k:, k], -k) for k in range(width + 1))
        exact, columns = np.linalg.eigh(lower)
        values, vectors = np.empty(count), np.empty((count, size))
        leading_pairs(band, values, vectors, 1e-10)
        np.testing.assert_allclose(values, exact[::-1][:count], atol=1e-7)
        np.testing.assert_allclose(
            np.abs(vectors @ columns[:, ::-1]), np.eye(count, size), atol=1e-6
        )


def test_equal_eigenvalues_get_orthogonal_vectors():
    band = np.column_stack([[3.0, 3, 3, 1, 0], np.zeros(5)])
    values, vectors = np.empty(3), np.empty((3, 5))
    leading_pairs(band, values, vectors, 1e-10)
    np.testing.assert_allclose(vectors.T @ vectors, np.diag([1, 1, 1, 0, 0]), atol=1e-12)


@pytest.mark.slow
def test_lanczos_losses_equal_plain_ones_on_random_problems():
    rng, partial = np.random.default_rng(0), 0
    for trial in range(120):
        p = int(rng.integers(6, 30))
        d = int(rng.integers(1, p // 2 + 1))
        values = np.exp(-np.cumsum(rng.exponential(10 ** rng.uniform(-2, 0.3), p)))
        values[: rng.integers(d) + 1] = values[0]
        settings = {"spectrum": "explicit", "values": values, "d": d}
        settings["loss"] = ["hs", "excess", "operator"][trial % 3]
        if trial % 4:
            settings["n"] = d - 1 + round(10 ** rng.uniform(0, rng.choice([2, 16])))
        else:
            settings |= {"model": "denoising", "sigma": 10 ** rng.uniform(-10, 0)}
        problem, chunk = simlab.problem(**settings), Chunk(trial, 20)
        fast = quickest(problem.loss)
        vectors = draws.decomposition(fast.loss.model, chunk).vectors
        plain = fast.loss.of_basis(vectors[:, :, fast.loss.model.indices])
        # Near n = 1e16, rounding rather than stopping limits the accuracy.
        share = max(1e-4, 10 * fast.is_partial * fast.rounding / fast.sampling_error)
        np.testing.assert_allclose(fast.losses(chunk), plain, atol=share * plain.mean())
        partial += fast.is_partial
    assert partial > 80


def test_an_untrusted_replicate_is_decomposed_in_full(monkeypatch):
    def spoiled(*arguments):
        trusted = solve(*arguments)
        trusted[::2], arguments[-1][::2] = False, np.nan
        return trusted

    solve, problem, chunk = lanczos.leading_vectors, simlab.problem(), Chunk("spoiled", 10)
    monkeypatch.setattr(lanczos, "leading_vectors", spoiled)
    overlaps = draws.decomposition(problem.model, chunk).vectors[:, 0, 0] ** 2
    np.testing.assert_allclose(quickest(problem.loss).losses(chunk), 2 - 2 * overlaps, rtol=1e-5)
