"""The posterior's building blocks, each against a plain statement of the same thing."""

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

from simlab.montecarlo.streams import stream
from simlab.problems.eigenspace.optimal.samplers import circle_kernel as circle

FALSE_ALARM = 1e-6


@pytest.mark.parametrize("kappa", [0, 0.3, 2, 24, 26, 1e4, 1e30, 1e250])
def test_the_double_angle_is_von_mises(kappa):
    rng, centre = stream("angle", kappa), -2.5 if kappa < 1e5 else 0
    mode = circle.mode(kappa * np.cos(centre), kappa * np.sin(centre))
    c, s = np.array([circle.draw_angle(*mode, rng) for _ in range(8000)]).T
    doubled = np.angle((c + 1j * s) ** 2 * np.exp(-1j * centre))
    law = stats.vonmises(max(kappa, 1e-12)) if kappa < 1e5 else stats.norm(0, kappa**-0.5)
    assert stats.kstest(doubled, law.cdf).pvalue > FALSE_ALARM
    np.testing.assert_allclose(c**2 + s**2, 1, rtol=1e-14)


def test_the_mean_turn_matches_bessel_functions():
    for kappa in np.geomspace(1e-6, 1e20, 150):
        with mpmath.workdps(60):
            ratio = mpmath.besseli(1, kappa) / mpmath.besseli(0, kappa)
            at_zero, tilted = (1 - ratio) / 2, (1 - 0.6 * ratio) / 2
        assert circle.mean_turn(kappa, 1.0, 0.0)[0] == pytest.approx(float(at_zero), 1e-8, 0)
        means = circle.mean_turn(*circle.mode(0.6 * kappa, 0.8 * kappa))
        assert means == pytest.approx((float(tilted), float(0.8 * ratio)), abs=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("double", "single"), [(0, 0.5), (0, 300j), (1 + 1j, 2), (-3, 6 + 1j), (40j, 90), (50, 0.4)]
)
def test_the_tilted_step_reaches_its_law_from_a_fixed_start(double, single):
    """The log-density is Re(double·e^(−2it) + single·e^(−it)), with one mode or two."""
    rng, angles = stream("tilted", str(double), str(single)), np.zeros(2500)
    for _ in range(8):
        seconds, firsts = double * np.exp(-2j * angles), single * np.exp(-1j * angles)
        terms = np.column_stack([seconds.real, seconds.imag, firsts.real, firsts.imag])
        c, s = np.array([circle.step_tilted(*row, rng) for row in terms.tolist()]).T
        angles = np.angle(np.exp(1j * angles) * (c + 1j * s))
    grid = np.linspace(-np.pi, np.pi, 20001)
    logs = (double * np.exp(-2j * grid) + single * np.exp(-1j * grid)).real
    cdf = integrate.cumulative_trapezoid(np.exp(logs - logs.max()), grid, initial=0)
    assert stats.kstest(np.interp(angles, grid, cdf / cdf[-1]), "uniform").pvalue > FALSE_ALARM
