"""Chandak's Examples 1 to 4: the bounds for Lipschitz regression, and the notes' errata."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import simlab
from simlab.base.errors import BadInput
from simlab.inequalities import fano, le_cam_kl
from simlab.montecarlo.streams import stream
from simlab.problems.curves.regression.bounds import BUILDERS, affine_minimax_risk, sign_variance
from simlab.problems.curves.regression.families import Cones, hard_for_smoothers
from simlab.problems.curves.regression.model import cone_integral, lattice
from tests.support import assert_mean


def regression(**settings):
    return simlab.problem(model="regression", **settings)


def values(**settings):
    return {bound.name: bound.value for bound in regression(**settings).bounds()}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        pytest.param({}, {"le_cam_kl": 8.09e-4, "le_cam_tv": 2.10e-3}, id="Example 1"),
        pytest.param(
            {"design": "fixed"},
            {"le_cam_kl": 8.14e-4, "le_cam_tv": 2.11e-3, "donoho": 1.107e-2 / 1.25},
            id="Example 2",
        ),
        pytest.param(
            {"design": "fixed", "loss": "sup"},
            {"le_cam_sine": 3.17e-9, "fano": 9.06e-4, "signs": 6.87e-3},
            id="Example 3",
        ),
        pytest.param({"loss": "l2"}, {"fano": 3.89e-6, "assouad": 1.38e-3}, id="Example 4"),
        pytest.param(
            {"loss": "l2", "design": "fixed"},
            {"fano": 3.89e-6, "assouad": 1.38e-3},
            id="Example 4, fixed design",
        ),
    ],
)
def test_reference_bounds(settings, expected):
    found = values(n=1000, **settings)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=2.5e-3)


@pytest.mark.parametrize(("point", "constant"), [("corner", 1.1006), ("centre", 0.6934)])
def test_reference_donohos_bracket(point, constant):
    n, lipschitz, sigma = 10**6, 3, 2
    problem = regression(n=n, design="fixed", point=point, lipschitz=lipschitz, sigma=sigma)
    optimal = problem.optimal()
    assert optimal.upper == pytest.approx(constant * (lipschitz * sigma**2 / n) ** (2 / 3), 2e-4)
    assert optimal.upper / 1.25 <= optimal.lower < optimal.upper
    assert optimal.truths == ("worst", "searched")


@pytest.mark.parametrize("settings", [{"n": 5}, {"n": 49, "d": 2, "sigma": 0.1}, {"sigma": 99}])
def test_donohos_radius_maximises_the_affine_risk(settings):
    model = regression(design="fixed", **settings).model
    distances = np.linalg.norm(lattice(model.axis, model.d), axis=1)
    radii = np.geomspace(0.01, 100, 3000)
    energies = np.sum(np.maximum(radii[:, None] - distances, 0) ** 2, axis=1) / model.sigma**2
    assert affine_minimax_risk(model) == pytest.approx(np.max(radii**2 / (1 + energies)), rel=1e-4)


def test_a6_example_3_needs_n_squared():
    for n in (10, 1000):
        value, sine = BUILDERS["sup"]["le_cam_sine"](
            regression(n=n, design="fixed", loss="sup").model
        )
        assert n**2 * value == pytest.approx(1 / (32 * math.pi**2))
        design = np.arange(1, n + 1).reshape(1, n, 1) / n
        assert np.abs(sine.values(np.ones((1, 1)), design)).max() < 1e-15


def test_a7_example_4s_printed_rule_breaks_corollary_2():
    c = cone_integral(1, 2) / 2**6

    def factor(n, denominator):
        r = math.ceil((4 * c * denominator * n / math.log(2)) ** (1 / 3))
        return r, 1 - (4 * c * n / r**2 + math.log(2)) / (r * math.log(2) / 8)

    assert factor(10_000, 16) == (22, pytest.approx(0.18, abs=0.005))
    assert factor(1000, 16) == (10, pytest.approx(-0.28, abs=0.005))
    assert factor(10_000, 32)[1] >= 1 / 4
    assert factor(1000, 32)[0] < 16
    corollary_2 = c / 16**2 / 16
    assert corollary_2 == pytest.approx(2.54e-6, rel=2e-3)
    at_16 = fano(separation=c / 16**2, information=4000 * c / 16**2, log_count=2 * math.log(2))
    assert corollary_2 < at_16 == pytest.approx(values(n=1000, loss="l2")["fano"])


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a13_example_1_overstates_kl_at_a_corner(d):
    ball = math.pi ** (d / 2) / math.gamma(d / 2 + 1)
    assert cone_integral(d, 2) == pytest.approx(2 * ball / ((d + 1) * (d + 2)))
    printed = 1000 * 0.3 ** (d + 2) * cone_integral(d, 2)
    assert regression(d=d).model.energy(np.array(0.3)) == pytest.approx(printed / 2**d)
    assert regression(d=d, point="centre").model.energy(np.array(0.3)) == pytest.approx(printed)


def test_a13_example_1s_printed_bound_and_example_2s_missing_square():
    h = (2 * math.log(2) / (1000 * cone_integral(1, 2))) ** (1 / 3)
    assert le_cam_kl(separation=h**2, kl=math.log(2)) == pytest.approx(5.09e-4, rel=1e-3)
    model = regression(design="fixed").model
    assert model.energy(np.array(0.1)) / 0.1**2 == pytest.approx(32.8, abs=0.05)
    assert np.maximum(1 - model.axis / 0.1, 0).sum() == pytest.approx(49.5)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("point", ["corner", "centre"])
def test_energies_of_cones_that_leave_the_cube(d, point):
    model = regression(n=1, d=d, point=point).model
    distances = np.linalg.norm(stream("cube").random((200_000, d)) - model.point, axis=1)
    for radius in (0.7, 1.2, 5):
        squares = np.maximum(radius - distances, 0) ** 2
        assert_mean(squares, model.energy(np.array(radius)), detects=0.04)


@pytest.mark.parametrize(("d", "side", "per_axis"), [(1, 50, 7), (2, 12, 8), (3, 7, 3), (2, 3, 5)])
def test_grid_energies_are_sums_over_the_lattice(d, side, per_axis):
    model = regression(n=side**d, d=d, design="fixed", loss="l2", lipschitz=3, sigma=2).model
    cones = Cones.grid(model, "signs", per_axis)
    distances = np.linalg.norm(lattice(model.axis, d) - cones.peaks[:, None], axis=-1)
    plain = np.sum((3 * np.maximum(cones.radius - distances, 0) / 2) ** 2, axis=1)
    energies, repeats = model.grid_energies(per_axis)
    np.testing.assert_allclose(np.sort(np.repeat(energies, repeats)), np.sort(plain), atol=1e-14)


@pytest.mark.parametrize("energy", [0, 0.01, 1, 7, 40])
def test_sign_variance(energy):
    def doubt(z):
        return stats.norm.pdf(z) / np.cosh(energy + energy**0.5 * z) ** 2

    exact = integrate.quad(doubt, -15, 10, epsabs=0, points=[-(energy**0.5)])[0]
    assert sign_variance(np.array(float(energy))) == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize("loss", ["pointwise", "l2", "sup"])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_every_family_is_lipschitz(loss, d):
    model = regression(n=64, d=d, design="fixed", loss=loss, lipschitz=3).model
    families = [build(model)[1] for build in BUILDERS[loss].values()]
    rng = stream("lipschitz")
    for family in families + hard_for_smoothers(model):
        coefficients, first = family.draw(rng, 16), rng.random((16, 1000, d))
        second = np.clip(first + rng.normal(0, 0.01, first.shape), 0, 1)
        rises = family.values(coefficients, first) - family.values(coefficients, second)
        slopes = np.abs(rises) / np.linalg.norm(first - second, axis=-1)
        assert 2.5 < slopes.max() <= 3 * (1 + 1e-9), family


@pytest.mark.parametrize("design", ["random", "fixed"])
@pytest.mark.parametrize(("d", "n", "sigma"), [(1, 40, 1), (1, 900, 0.05), (2, 400, 0.3)])
def test_the_number_of_cones_is_optimised(design, d, n, sigma):
    settings = {"n": n, "d": d, "sigma": sigma, "design": design, "loss": "l2"}
    model = regression(**settings).model

    def assouad(per_axis):
        norm = (2 * per_axis) ** -(d + 2.0) * cone_integral(d, 2)
        mean = n * norm / sigma**2, per_axis**d
        energies, repeats = model.grid_energies(per_axis) if model.side else mean
        return 2 * norm * repeats * stats.norm.cdf(-np.sqrt(energies)).sum()

    assert values(**settings)["assouad"] == pytest.approx(max(map(assouad, range(1, 100))))


def test_a_lattice_leaves_a_floor_however_small_the_noise():
    found = values(n=20, design="fixed", loss="sup", sigma=1e-5)
    assert found["signs"] == pytest.approx(40**-2.0, rel=1e-5)
    assert found["two_point"] == pytest.approx(20**-2.0, rel=1e-3)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("loss", ["pointwise", "l2", "empirical"])
def test_definition_1_slopes_of_the_bounds(d, loss):
    """Whole numbers of cones wobble, and Fano's log 2 fades slowly, hence the large n."""
    sizes = np.geomspace(1e8, 1e14, 5).round()
    bounds = [values(n=n, d=d, loss=loss) for n in sizes]
    for name in [name for name, value in bounds[0].items() if not math.isnan(value)]:
        slope = np.polyfit(np.log(sizes), np.log([each[name] for each in bounds]), 1)[0]
        rate = -1 if name == "constants" else -2 / (2 + d)
        assert slope == pytest.approx(rate, abs=0.003), name


def test_example_3_the_signs_bound_has_korostelevs_logarithm():
    ratios = {
        n: values(n=n, loss="sup")["signs"] / (math.log(n) / n) ** (2 / 3)
        for n in (1e5, 1e10, 1e15)
    }
    assert ratios[1e10] == pytest.approx(0.53, abs=0.01)
    assert ratios[1e5] < ratios[1e10] < ratios[1e15] < 1


def test_bounds_that_do_not_apply_say_why():
    def reason(name, **settings):
        return {bound.name: bound.reason for bound in regression(**settings).bounds()}[name]

    assert "fixed design" in reason("donoho")
    assert "lattice" in reason("le_cam_sine", loss="sup")
    assert "no fixed separation" in reason("fano", loss="empirical")


def test_a_fixed_design_reports_its_true_size():
    problem = regression(n=1000, d=2, design="fixed")
    assert problem.parameters["n"] == 1024
    assert "32^2" in problem.notes[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"d": 4}, "at most 3"),
        ({"n": 1e8, "design": "fixed"}, "design=random"),
        ({"sigma": 1e-9}, "lipschitz/sigma"),
        ({"loss": "sup", "at": "assouad"}, "not a bound for loss=sup"),
        ({"at": "asouad"}, "Did you mean"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(BadInput, match=words):
        regression(**settings)
