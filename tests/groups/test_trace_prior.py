import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from simlab.base.errors import BadInput
from simlab.groups import angle_sampler
from simlab.groups.eigenangles import Eigenangles
from simlab.groups.haar import haar
from simlab.groups.trace_prior import TracePrior
from tests.support import assert_close, assert_mean, mean_and_se

# p, h, log Z, E tr U/p, A and J, from Bessel determinants at 400 digits.
REFERENCE = [
    (2, 1, 2.4249727955, 0.86352261102, 0.56823869449, 3.4540904441),
    (3, 1, 4.7736752983, 0.82335826172, 0.56467165234, 4.9401495703),
    (4, 0.5, 2.2846454069, 0.57685830891, 0.26526825582, 2.3074332356),
    (5, 0.1, 0.12525123369, 0.10049520306, 0.0089991644386, 0.10049520306),
    (10, 1, 46.610888848, 0.77111356589, 0.56255626101, 15.422271318),
    (11, 4, 380.79975532, 0.94300942587, 0.8789080786, 82.984829477),
    (20, 0.5, 50.226367663, 0.50836996564, 0.24661127236, 10.167399313),
    (31, 30, 27515.022898, 0.9919343908, 0.98340277835, 1844.9979669),
    (50, 1, 1135.1718496, 0.75415849679, 0.56247286645, 75.415849679),
]


def constants(prior):
    return prior.log_normalizer, prior.mean_trace / prior.p, prior.prefactor, prior.information


def bessel_log_normalizer(p, kappa):
    m, sign, shift = p // 2, (-1) ** p, p % 2
    b = [mp.besseli(j, 2 * kappa) for j in range(p + 1)]
    rows = [[b[abs(i - j)] + sign * b[i + j + shift] for j in range(m)] for i in range(m)]
    return mp.log(mp.det(mp.matrix(rows))) + (kappa if shift else -mp.log(2))


@pytest.mark.parametrize("row", REFERENCE)
def test_reference_constants(row):
    assert constants(TracePrior(*row[:2])) == pytest.approx(row[2:], rel=1e-9)


@pytest.mark.parametrize("p", [2, 3, 6, 13])
@pytest.mark.parametrize("h", [1e-3, 0.45, 2.9, 3.5, 17, 1e3, 1e6])
def test_constants_are_derivatives_of_the_bessel_determinant(p, h):
    with mp.workdps(200):
        kappa, step = mp.mpf(h) * p, mp.mpf(10) ** -20
        below, at, above = (bessel_log_normalizer(p, kappa + k * step) for k in (-1, 0, 1))
        mean, variance = (above - below) / (2 * step), (above - 2 * at + below) / step**2
        prefactor = (variance + mean**2 + p - 2 - (p - 1) * mean / kappa) / ((p - 1) * (p + 2))
        expected = [float(x) for x in (at, mean / p, prefactor, 2 * h * mean)]
    prior = TracePrior(p, h)
    assert constants(prior) == pytest.approx(expected, rel=1e-8)
    assert p - prior.mean_trace == pytest.approx(float(p - mean), rel=1e-8)


@pytest.mark.parametrize("p", [701, 2000])
@pytest.mark.parametrize("h", [0.2, 0.5, 0.7, 1, 1.02, 2, 1e6])
def test_large_dimensions(p, h):
    prior, angles = TracePrior(p, h), Eigenangles.of(p, h)
    if h >= 1:
        assert 4 * h * (1 - prior.mean_trace / p) == pytest.approx(1, abs=2 / p)
    # Integration by parts gives p − E tr U² = (p − 1)·E tr U/(hp).
    deficit = 8 * angles.mean_sum - 4 * angles.mean_sum_of_squares
    assert deficit == pytest.approx((p - 1) * prior.mean_trace / (h * p), rel=1e-10)


def test_no_concentration_is_the_haar_measure():
    assert constants(TracePrior(7, 0)) == (0, 0, 0, 0)
    assert_mean(np.einsum("bii->b", TracePrior(4, 0).sample(40_000, 0)) ** 2, 1)


@pytest.mark.slow
@pytest.mark.parametrize(("p", "h"), [(2, 1), (3, 1), (4, 0.5), (5, 0.4), (11, 4), (12, 1e6)])
def test_draws_have_the_exact_moments(p, h):
    prior = TracePrior(p, h)
    draws = prior.sample(130_000, np.random.default_rng(p))
    assert np.allclose(draws[:99] @ draws[:99].swapaxes(1, 2), np.eye(p), atol=1e-13)
    assert np.allclose(np.linalg.det(draws[:99]), 1)

    traces = np.einsum("bii->b", draws)
    assert_mean(p - traces, p - prior.mean_trace)
    variance = 4 * Eigenangles.of(p, h).variance_of_sum
    assert_mean((traces - prior.mean_trace) ** 2, variance)
    # Lemma 7: any pair of different indices has the same moments.
    for i, j in [(0, 1), (p - 1, 0)]:
        products = draws[:, i, i] * draws[:, j, j] + draws[:, i, j] * draws[:, j, i]
        assert_mean(1 - products, 1 - prior.prefactor)
        assert_mean((h * p * (draws[:, i, j] - draws[:, j, i])) ** 2, prior.information)


def test_plane_rotations_are_von_mises():
    draws = TracePrior(2, 0.6).sample(50_000, 1)
    angles = np.arctan2(draws[:, 1, 0], draws[:, 0, 0])
    assert stats.kstest(angles, stats.vonmises(2.4).cdf).pvalue > 1e-6
    assert TracePrior(2, 0.6).log_normalizer == pytest.approx(np.log(special.i0(2.4)))


@pytest.mark.parametrize("p", [4, 5])
def test_draws_have_the_law_of_plain_rejection_from_haar(p):
    rng, h = np.random.default_rng(2), 0.15
    proposals = haar(p, 100_000, rng)
    kept = proposals[rng.random(100_000) < np.exp(h * p * (np.einsum("bii->b", proposals) - p))]
    draws = TracePrior(p, h).sample(20_000, rng)

    def statistics(u):
        pfaffian = u[:, 0, 1] * u[:, 2, 3] - u[:, 0, 2] * u[:, 1, 3] + u[:, 0, 3] * u[:, 1, 2]
        return np.column_stack([np.einsum("bii->b", u), pfaffian, u.reshape(len(u), -1)])

    assert stats.ks_2samp(statistics(kept), statistics(draws), method="asymp").pvalue.min() > 1e-7


@pytest.mark.parametrize(("p", "h", "size"), [(101, 0.3, 400), (1500, 1, 2), (1501, 1e6, 2)])
def test_large_draws_of_angles(p, h, size):
    law = Eigenangles.of(p, h)
    angles = angle_sampler.AngleSampler(law).draw(size, np.random.default_rng(3))
    sums = (2 * np.sin(angles / 2) ** 2).sum(axis=1)
    assert_close(mean_and_se(sums)[0], np.sqrt(law.variance_of_sum / size), law.mean_sum)


@pytest.mark.parametrize("p", [2, 3, 4, 5, 9, 30, 61, 200])
def test_the_envelope_dominates_between_its_steps(p):
    for h in [0, 0.1, 0.5, 0.6, 1, 1.3, 3, 12, 1e6]:
        sampler = angle_sampler.AngleSampler(Eigenangles.of(p, h))
        angles = sampler._width * (np.arange(5 * len(sampler._envelope)) + 0.5) / 5
        density = angle_sampler._densities(angles, sampler._recurrence, sampler._weight)
        assert (density < np.repeat(sampler._envelope, 5) / 1.03).all()
        assert density.sum() * sampler._width / 5 / np.pi == pytest.approx(p // 2)


def test_an_envelope_that_fails_is_reported(monkeypatch):
    monkeypatch.setattr(angle_sampler, "_HEADROOM", 0.9)
    with pytest.raises(ArithmeticError, match="envelope"):
        angle_sampler.AngleSampler(Eigenangles.of(6, 1)).draw(10, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("p", "h"), [(1, 1), (2001, 1), (2.5, 1), ("3", 1), (3, -1), (3, 2e6), (3, np.nan), (3, None)]
)
def test_bad_parameters_are_refused(p, h):
    with pytest.raises(BadInput, match="The trace prior needs"):
        TracePrior(p, h)
