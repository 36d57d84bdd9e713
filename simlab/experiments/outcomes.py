"""Running a check: its values in the cells, and whether they lie where they should."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from simlab.experiments.checks import Check
from simlab.experiments.quantities import Quantity, Unavailable, UnknownName, evaluate
from simlab.report.view.labels import assignments
from simlab.report.view.words import counted, in_words, rounded, typeset, with_error

Cells = Mapping[str, Mapping[str, Quantity]]
Result = Literal["passed", "failed", "inconclusive", "not checked"]

# A value outside its range by fewer standard errors than this may be there by chance.
SIGMAS = 4
ROUNDING = 1e-9
_COLUMNS = ["cell", "name", "curve", "x", "value", "se", "bias", "flag", "from", "to", "judged"]


@dataclass(frozen=True)
class Outcome:
    """What a check found.

    Attributes
    ----------
    values
        A row for each formula and each cell that is drawn.
    taken
        The rows that must lie in the range: those judged, or their extremes, or their slopes.
    """

    check: Check
    result: Result
    finding: str
    values: pd.DataFrame
    taken: pd.DataFrame


def run_check(check: Check, cells: Cells, places: Mapping[str, str]) -> Outcome:
    """`places` says in words which cell each identifier stands for."""
    values, troubles = _values(check, cells, places)
    taken = _take(check, values[values["judged"]])
    if troubles:
        finding = f"It cannot be computed: {in_words(troubles, most=3)}."
        return Outcome(check, "inconclusive", finding, values, taken)
    if taken.empty:
        conditions = " and ".join(text for text in (check.where, check.once) if text != "True")
        need = "No curve has two cells" if check.take == "slope" else "There is no cell"
        finding = f"{need}{conditions and f' with {conditions}'}."
        return Outcome(check, "not checked", finding, values, taken)

    beyond = np.maximum(taken["from"] - taken["value"], taken["value"] - taken["to"])
    beyond -= ROUNDING * taken["value"].abs().replace(math.inf, 0)
    surely = beyond - taken["bias"] > SIGMAS * taken["se"]
    perhaps = beyond + taken["bias"] > 0
    result: Result = "failed" if surely.any() else "inconclusive" if perhaps.any() else "passed"
    finding = _found(check, taken)
    if perhaps.any():
        worst = taken.loc[beyond[surely if surely.any() else perhaps].idxmax()]
        place = ", ".join(filter(None, [worst["name"], places.get(worst["cell"], worst["curve"])]))
        finding += f" Furthest out: {with_error(worst['value'], worst['se'])}, for {place}."
        finding += "" if surely.any() else " That is within its error: lower rtol."
    return Outcome(check, result, finding, values, taken)


def _values(
    check: Check, cells: Cells, places: Mapping[str, str]
) -> tuple[pd.DataFrame, list[str]]:
    """A cell that should have a value and lacks one is never left out silently."""
    rows: list[dict[str, Any]] = []
    troubles: dict[str, str] = {}
    somewhere = {name for known in cells.values() for name in known}
    for cell, known in cells.items():
        try:
            rows += [row | {"cell": cell} for row in _in_cell(check, known, somewhere)]
        except Unavailable as error:
            where = places[cell] and f" at {places[cell]}"
            if isinstance(error, UnknownName) and error.name not in somewhere:
                plain = ", ".join(sorted(name for name in somewhere if "." not in name))
                where = f" (the cells have {plain})"
            troubles.setdefault(str(error), f"{error}{where}")
    rows.sort(key=lambda row: [(isinstance(value, str), value) for value in row["by"]])
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"judged": bool}), list(troubles.values())


def _in_cell(
    check: Check, known: Mapping[str, Quantity], somewhere: set[str]
) -> Iterator[dict[str, Any]]:
    """A row for each formula. `somewhere` holds the names that any cell has."""

    def holds(condition: str) -> bool:
        try:
            return bool(evaluate(condition, known, check.let).value)
        except UnknownName as error:
            if error.name not in somewhere:
                raise
            return False  # The condition is on a parameter that only other cells have.

    def number(formula: str) -> Quantity:
        found = evaluate(formula, known, check.let)
        value = float(found.value) if isinstance(found.value, Real) else math.nan
        if math.isnan(value + found.se + found.bias):
            raise Unavailable(f"{formula} is {found.value!r}, not a number")
        return found._replace(value=value)

    if not holds(check.where):
        return
    judged, (low, high) = holds(check.once), (number(end).value for end in check.between)
    x = number(check.x).value if check.x else math.nan
    by = {key: evaluate(key, known, check.let).value for key in check.by}
    curve = ", ".join(v if isinstance(v, str) else assignments(by, [k]) for k, v in by.items())
    shared = {"curve": curve, "by": by.values(), "x": x, "from": low, "to": high, "judged": judged}
    for name, formula in check.values.items():
        found = number(formula)
        if judged and check.take == "slope" and min(found.value, x) <= 0:
            raise Unavailable(f"{formula} and {check.x} are not both positive")
        yield shared | found._asdict() | {"name": name}


def _take(check: Check, judged: pd.DataFrame) -> pd.DataFrame:
    if check.take == "each" or judged.empty:
        return judged
    if check.take == "slope":
        curves = (own for _, own in judged.groupby(["name", "curve"], sort=False))
        return pd.DataFrame(
            [_slope(own) for own in curves if own["x"].nunique() > 1], columns=_COLUMNS
        )
    values = judged.groupby("name", sort=False)["value"]
    return judged.loc[values.idxmin() if check.take == "least" else values.idxmax()]


def _slope(curve: pd.DataFrame) -> dict[object, object]:
    """Least squares on logarithms, unweighted so that exact and simulated curves compare."""
    centred = np.log(curve["x"]) - np.log(curve["x"]).mean()
    weights = centred / (centred**2).sum()
    return {
        **curve.iloc[0].to_dict(),
        "cell": "",
        "value": (weights * np.log(curve["value"])).sum(),
        "se": math.hypot(*(weights * curve["se"] / curve["value"])),
        "bias": (weights.abs() * curve["bias"] / curve["value"]).sum(),
        "flag": curve["flag"].max(),
    }


def _found(check: Check, taken: pd.DataFrame) -> str:
    sentences = []
    for _, rows in taken.groupby(["from", "to"]):
        low, high = rows["from"].iloc[0], rows["to"].iloc[0]
        brief = typeset if high - low < 0.1 * abs(high) else rounded
        least, greatest = brief(rows["value"].min()), brief(rows["value"].max())
        span = least if least == greatest else f"{least} to {greatest}"
        if len(rows) == 1:
            span = with_error(rows["value"].iloc[0], rows["se"].iloc[0]).replace("-", "−")
        what = f"{check.take.title()}:"
        if check.take == "each":
            what = f"In {counted(rows['cell'].nunique(), 'cell')}:"
        allowed = typeset(low) if low == high else f"{typeset(low)} to {typeset(high)}"
        sentences.append(f"{what} {span} (allowed: {allowed}).")
    if len(sentences) > 3:
        inside = taken["value"].between(taken["from"], taken["to"]).sum()
        sentences = [f"{inside:,} of {counted(len(taken), 'value')} lie in their ranges."]
    flags = taken["flag"][taken["flag"] != ""].value_counts()
    return " ".join([*sentences, *(f"For {n} of them: {flag}." for flag, n in flags.items())])
