"""What a check's formulas may name in one cell, and their values with errors."""

import ast
import functools
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import simpleeval

from simlab.report import points
from simlab.report.labels import short_names
from simlab.report.layout import cell_table
from simlab.report.words import is_blank
from simlab.study.results import Results

_FUNCTIONS = {"log": math.log, "exp": math.exp, "sqrt": math.sqrt, "min": min, "max": max}
_CONSTANTS = {"pi": math.pi, "inf": math.inf}


@dataclass(frozen=True)
class Quantity:
    """A value, its standard error, and a `bias` that is at most so large in either direction."""

    value: Any
    se: float = 0.0
    bias: float = 0.0
    flag: str = ""


class Unavailable(Exception):
    """A formula has no value in this cell."""


class UnknownName(Unavailable):
    def __init__(self, name: str) -> None:
        super().__init__(f"there is no {name}")
        self.name = name


def quantities(results: Results) -> dict[str, dict[str, Quantity]]:
    """For each cell: its parameters, bounds, claims, risks, `optimal` and `bound`."""
    seeds: defaultdict[tuple[str, str], list[Quantity]] = defaultdict(list)
    for cell, name, quantity in (*_risks(results), *_bounds(results)):
        if not is_blank(quantity.value):
            seeds[cell, name].append(quantity)
    parameters = cell_table(results).to_dict("index")
    found = {
        str(cell): {
            str(name): Quantity(value) for name, value in row.items() if not is_blank(value)
        }
        for cell, row in parameters.items()
    }
    for (cell, name), each in seeds.items():
        found[cell].setdefault(name, _pooled(each))
    return found


def evaluate(formula: str, known: Mapping[str, Quantity], let: Mapping[str, str]) -> Quantity:
    """Errors are carried through as if independent, which overstates them for paired risks.

    >>> ratio = evaluate("a / b", {"a": Quantity(2.0, se=0.02), "b": Quantity(4.0)}, {})
    >>> ratio.value, round(ratio.se, 6)
    (0.5, 0.005)
    """
    used: dict[str, Quantity] = {}

    def compute(moved: str = "", by: float = 0.0) -> Any:
        def look_up(node: ast.AST) -> Any:
            name = node.id if isinstance(node, ast.Name) else ast.unparse(node)
            if name in let:
                return evaluator.eval(let[name], _parsed(let[name]))
            if name in known:
                used[name] = known[name]
                return known[name].value + by if name == moved else known[name].value
            if name not in _CONSTANTS:
                raise UnknownName(name)
            return _CONSTANTS[name]

        def call(node: ast.Call) -> Any:
            if ast.unparse(node.func) == "has":
                return all(ast.unparse(name) in known for name in node.args)
            return usual_call(node)

        evaluator = simpleeval.SimpleEval(functions=dict(_FUNCTIONS))
        usual_call = evaluator.nodes[ast.Call]
        evaluator.nodes |= {ast.Name: look_up, ast.Attribute: look_up, ast.Call: call}
        try:
            return evaluator.eval(formula, _parsed(formula))
        except (ArithmeticError, ValueError, TypeError, RecursionError) as error:
            raise Unavailable(f"{formula} fails ({error})") from None
        except simpleeval.InvalidExpression as error:
            raise Unavailable(str(error).rstrip(".")) from None

    value = compute()
    inputs = list(used.items())
    se = math.hypot(*(compute(name, each.se) - value for name, each in inputs if each.se))
    bias = sum(
        max(abs(compute(name, step) - value) for step in (-each.bias, each.bias))
        for name, each in inputs
        if each.bias
    )
    return Quantity(value, se, bias, max((each.flag for _, each in inputs), default=""))


@functools.cache
def _parsed(formula: str) -> ast.AST:
    return ast.parse(formula, mode="eval").body


def _risks(results: Results) -> list[tuple[str, str, Quantity]]:
    found, slack = [], {}
    optimal = results.optimal
    for row, flag in zip(optimal.to_dict("records"), points.optimal_flags(optimal), strict=True):
        bias = 0.0 if row["converged"] else row["risk"] - row["lower"]
        slack[row["cell"], row["seed"]] = (bias and bias / row["risk"], flag)
        found.append((row["cell"], "optimal", Quantity(row["risk"], row["se"], bias, flag)))
    rows = points.winners(results.risks[results.risks["reason"] == ""])
    # A swept estimator has one risk only once its winner is measured.
    rows = rows.drop_duplicates(["cell", "estimator", "seed"], keep=False)
    names = rows["name"]
    for row, name in zip(
        rows.to_dict("records"), names.map(short_names(names.unique())), strict=True
    ):
        share, flag = slack.get((row["cell"], row["seed"]), (0.0, ""))
        ratio = row["efficiency"]
        found += [
            (row["cell"], name, Quantity(row["risk"], row["se"])),
            (row["cell"], f"{name}.diff", Quantity(row["diff"], row["diff_se"])),
            (
                row["cell"],
                f"{name}.efficiency",
                Quantity(ratio, row["efficiency_se"], share * ratio, flag),
            ),
        ]
    return found


def _bounds(results: Results) -> list[tuple[str, str, Quantity]]:
    bounds, verdicts = results.bounds, results.verdicts
    violated = verdicts[verdicts["verdict"].isin(points.REFUTED)]
    refuted = set(zip(violated["cell"], violated["bound"], strict=True))
    names = short_names(bounds["bound"].unique())
    stated = bounds[bounds["reason"] == ""]
    values = dict(
        zip(zip(stated["cell"], stated["bound"], strict=True), stated["value"], strict=True)
    )
    found = []
    for (cell, bound), value in values.items():
        found.append((cell, names[bound], Quantity(value)))
        found.append((cell, f"{names[bound]}.refuted", Quantity(int((cell, bound) in refuted))))
    # With no risk to cover, any proven or certified bound will do.
    established = bounds["proven"] | bounds["certified"].notna()
    alone = bounds[established & ~bounds["cell"].isin(verdicts["cell"])]
    for best in (points.best_bounds(results), alone.sort_values("value", ascending=False)):
        for row in best.drop_duplicates("cell").to_dict("records"):
            found.append((row["cell"], "bound", Quantity(values[row["cell"], row["bound"]])))
    return found


def _pooled(seeds: list[Quantity]) -> Quantity:
    count = len(seeds)
    return Quantity(
        sum(each.value for each in seeds) / count,
        math.hypot(*(each.se for each in seeds)) / count,
        sum(each.bias for each in seeds) / count,
        max(each.flag for each in seeds),
    )
