"""A formula means what a statistician means by it."""

import pytest

import simlab
from simlab.base.errors import BadInput
from simlab.base.settings import Settings
from simlab.experiments.quantities import Quantity, Unavailable, evaluate

POWERS = {
    "10^3": 1000,
    "2*d^2": 18,
    "1+2^d": 9,
    "-d^2": -9,
    "2^3^2": 512,
    "2^-1": 0.5,
    "d^2/2": 4.5,
}


@pytest.mark.parametrize(("formula", "expected"), POWERS.items())
def test_a_caret_is_a_power_and_binds_as_one(formula, expected):
    assert Settings({"d": 3, "x": formula}).number("x") == expected
    assert evaluate(formula, {"d": Quantity(3)}, {}).value == expected


@pytest.mark.parametrize(
    "formula",
    ["6&3", "6|3", "1<<4", "64>>1", "~5", "50%d", "5 or 6", "2*(d>1)", "True+1", "d.real", "1,000"],
)
def test_what_is_not_arithmetic_is_refused(formula):
    with pytest.raises(BadInput, match="formula"):
        Settings({"d": 3, "x": formula}).number("x")


@pytest.mark.parametrize("formula", ["6&3", "6|3", "1<<4", "64>>1", "~5"])
def test_checks_have_no_operators_on_bits(formula):
    with pytest.raises(Unavailable):
        evaluate(formula, {}, {})


def test_powers_in_a_command_a_design_and_python(command, workdir):
    (workdir / "design.csv").write_text("n,p\n10^3,2^3\n")
    assert command("n=10^3", "p=2^3", "estimators=[]", "out=typed")[0] == 0
    assert command("cells=design.csv", "estimators=[]", "out=design")[0] == 0
    simlab.run(n="10^3", p="2^3", estimators=[], out="python")
    for out in ("typed", "design", "python"):
        assert simlab.load(out).cells[["n", "p"]].to_numpy().tolist() == [[1000, 8]]
