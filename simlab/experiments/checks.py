"""The `check` of an experiment's file: formulas in a cell's results, and where they must lie."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from simlab.base.errors import BadInput, unknown
from simlab.base.formulas import parse_formula

TAKES = ("each", "least", "greatest", "slope")
_KEYS = ("says", "value", "between", "take", "where", "once", "let", "x", "by", "label", "draw")
_EXAMPLE = "{says: PCA is efficient, value: pca / optimal, between: [0.95, 1.05]}"


@dataclass(frozen=True)
class Check:
    """One statement about the cells. docs/experiments.md describes the keys.

    Attributes
    ----------
    values
        Formulas, by the names under which they are drawn.
    between
        The two ends, as formulas.
    take
        What must lie between them: each value, the least, the greatest, or the slope of
        log(value) against log(x) on each curve.
    where, once
        Conditions: for a cell to be drawn, and for it to be judged too.
    by
        The parameters that tell curves apart.
    """

    says: str
    values: Mapping[str, str]
    between: tuple[str, str]
    take: str
    where: str
    once: str
    let: Mapping[str, str]
    x: str | None
    by: tuple[str, ...]
    label: str | None
    draw: bool


def read_checks(given: Any) -> list[Check]:
    """One check or a list of them, or none."""
    entries = [] if given is None else given if isinstance(given, list) else [given]
    return [_read(entry) for entry in entries]


def _read(entry: Any) -> Check:
    if not isinstance(entry, Mapping) or not {"value", "between"} <= set(entry):
        raise BadInput(f"A check needs `value` and `between`, as in {_EXAMPLE}; got {entry!r}.")
    for key in entry:
        if key not in _KEYS:
            raise unknown("key of a check", key, _KEYS)
    ends = entry["between"]
    if not isinstance(ends, list) or len(ends) != 2:
        raise BadInput(f"between={ends!r} is no range. Give both ends, as in [0.95, 1.05].")
    take = entry.get("take", "each")
    if take not in TAKES:
        raise unknown("take", take, TAKES)
    if take == "slope" and "x" not in entry:
        raise BadInput("take: slope needs something to take it against. Add x, as in `x: n`.")
    if not isinstance(let := entry.get("let", {}), Mapping):
        raise BadInput(f"let={let!r} names nothing. Write it as in `let: {{rate: d / n}}`.")
    values = entry["value"]
    if not isinstance(values, Mapping):
        values = {formula: formula for formula in map(_formula, _listed(values))}
    if not values:
        raise BadInput(f"A check's `value` is empty. Give a formula, as in {_EXAMPLE}.")
    return Check(
        says=str(entry.get("says", ", ".join(map(str, values)))),
        values={str(name): _formula(formula) for name, formula in values.items()},
        between=(_formula(ends[0]), _formula(ends[1])),
        take=take,
        where=_formula(entry.get("where", True)),
        once=_formula(entry.get("once", True)),
        let={str(name): _formula(formula) for name, formula in let.items()},
        x=_formula(entry["x"]) if "x" in entry else None,
        by=tuple(map(str, _listed(entry.get("by", [])))),
        label=entry.get("label") and str(entry["label"]),
        draw="x" in entry and bool(entry.get("draw", True)),
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _formula(given: Any) -> str:
    text = " ".join(str(given).split())
    try:
        parse_formula(text)
    except SyntaxError as error:
        raise BadInput(
            f"{text!r} in a check is no formula: {error.msg}. Write it as in Python, in quotes if "
            "it has a comma and stands in a list."
        ) from None
    return text
