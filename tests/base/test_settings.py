import pytest

from simlab.base.errors import BadInput, InvalidCell
from simlab.base.settings import Settings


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
