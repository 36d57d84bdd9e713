import pytest

from simlab.base.errors import BadInput, InvalidCell
from simlab.base.settings import Setting, Settings


@pytest.mark.parametrize(("given", "read"), [(1e6, 10**6), ("1e3", 1000), ("2.4*d", 7), (5, 5)])
def test_whole_numbers(given, read):
    assert Settings({"n": given, "d": 3}).integer("n") == read


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (0, "at least 1, got 0"),
        (2.5, "whole number, got 2.5"),
        ("2.5", "whole number, got 2.5"),
        (float("nan"), "finite number, got nan"),
        (True, "must be a number"),
        ("many", "formula"),
        ("n+1", "depends on itself"),
        ("__import__('os')", "formula"),
        (1e30, "at most 1e\\+18"),
        (None, "missing"),
    ],
)
def test_bad_whole_numbers(given, said):
    with pytest.raises(BadInput, match=said):
        Settings({"n": given}).integer("n")


def test_a_formula_out_of_range_is_only_a_corner_of_the_grid():
    with pytest.raises(InvalidCell):
        Settings({"n": "d-3", "d": 3}).integer("n")


def test_a_declared_setting_is_validated_and_noted_as_used():
    size = Setting.integer("n", 100, "The size.", maximum=1000)
    settings = Settings({"n": "2*d", "d": 4})
    assert (Settings({})[size], settings[size], settings.used) == (100, 8, {"n", "d"})
    assert Settings({}).read(size, default=7) == 7
    assert Settings({}).optional(size) is None
    with pytest.raises(BadInput, match="at most 1000"):
        Settings({"n": 1001})[size]
    assert Settings({"n": 1001})[size.but(maximum=2000)] == 1001


def test_declared_lists_choices_and_code():
    weights = Setting.numbers("w", None, "Weights.", minimum=0)
    loss = Setting.code("loss", "hs", "The loss.", options=["hs"])
    assert (weights.holds_list, loss.holds_list) == (True, False)
    assert Settings({})[loss] == "hs"
    assert Settings({"loss": "math:hypot"})[loss].target(3, 4) == 5
    with pytest.raises(BadInput, match="entry 2 is -1"):
        Settings({"w": [1, -1]})[weights]
    with pytest.raises(BadInput, match="Did you mean 'hs'"):
        Settings({"loss": "hss"})[loss]


@pytest.mark.parametrize(
    ("formula", "value"),
    [("log(x)", 2.0794415416798357), ("log(x,2)", 3), ("x**2", 64), ("x**-0.5", 0.125**0.5)],
)
def test_logarithms_and_powers_are_rounded_correctly(formula, value):
    assert Settings({"x": 8, "y": formula}).number("y") == pytest.approx(value, rel=3e-16, abs=0)


@pytest.mark.parametrize("formula", ["log(0)", "log(-1)", "9**9**9", "(-8)**0.5"])
def test_a_formula_without_a_finite_value_is_refused(formula):
    with pytest.raises(BadInput):
        Settings({"y": formula}).number("y")
