"""Every function, test and experiment that the pages about the papers name is where they say."""

import ast
import re
from pathlib import Path

import pytest

from simlab import inequalities

DOCS = Path(__file__).parents[2] / "docs"
PLACE = re.compile(r"\[`(\w+)`\]\((.+?)\)")


def text(page):
    return (DOCS / page).read_text(encoding="utf-8")


def names_in(path):
    if path.suffix == ".yaml":
        return {path.stem} if path.exists() else set()
    return {getattr(node, "name", None) for node in ast.parse(path.read_bytes()).body}


@pytest.mark.parametrize("page", ["papers.md", "errata.md"])
def test_each_place_exists(page):
    places = PLACE.findall(text(page))
    assert len(places) > 20
    assert [(name, path) for name, path in places if name not in names_in(DOCS / path)] == []


def test_each_result_and_correction_has_a_test():
    results = re.findall(r"^\| (?!Result).*", text("papers.md"), re.MULTILINE)
    corrections = re.findall(r"^\| A\d+ .*", text("errata.md"), re.MULTILINE)
    assert len(results) >= 63
    assert {row.split()[1] for row in corrections} == {f"A{number}" for number in range(1, 14)}
    assert [row for row in results + corrections if "[`test_" not in row] == []


def test_each_public_inequality_is_documented():
    functions = [name for name in inequalities.__all__ if name.islower()]
    assert [name for name in functions if f"`{name}" not in text("inequalities.md")] == []
