"""What a check's formulas may name in one cell, and their values with errors."""

import ast
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import simpleeval

from simlab.base.formulas import parse_formula
from simlab.report.view.flags import VIOLATED
from simlab.report.view.frames import records
from simlab.report.view.view import View
from simlab.report.view.words import is_blank

_FUNCTIONS = {"log": math.log, "exp": math.exp, "sqrt": math.sqrt, "min": min, "max": max}
_ON_BITS = (ast.BitAnd, ast.BitOr, ast.LShift, ast.RShift, ast.Invert)
_OPERATORS = {kind: do for kind, do in simpleeval.DEFAULT_OPERATORS.items() if kind not in _ON_BITS}
_CONSTANTS = {"pi": math.pi, "inf": math.inf}


class Quantity(NamedTuple):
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


def quantities(view: View) -> dict[str, dict[str, Quantity]]:
    """For each cell of a flat view: its parameters, bounds, risks, `optimal` and `bound`."""
    found: dict[str, dict[str, Quantity]] = {cell: {} for cell in view.cells.index}
    for cell, name, quantity in _entries(view):
        if not is_blank(quantity.value):
            found[cell].setdefault(name, quantity)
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

        evaluator = simpleeval.SimpleEval(_OPERATORS, dict(_FUNCTIONS))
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
    return parse_formula(formula)


def _entries(view: View) -> Iterator[tuple[str, str, Quantity]]:
    """A name with several values in a cell, as an estimator's along an untuned axis, has none."""
    for cell, parameters in zip(view.cells.index, records(view.cells), strict=True):
        yield from ((cell, name, Quantity(value)) for name, value in parameters.items())
    for row in records(view.mean_optimal):
        bias = row["slack"] * row["risk"]
        yield row["cell"], "optimal", Quantity(row["risk"], row["se"], bias, row["flag"])
    risks = view.summary.query("role != 'candidate'")
    risks = risks.drop_duplicates(["cell", "estimator", "seed"], keep=False)
    for row in records(view.mean_risks(risks)):
        cell, name, ratio = row["cell"], row["method"], row["efficiency"]
        error, bias = row["efficiency_se"], row["slack"] * ratio
        yield cell, name, Quantity(row["risk"], row["se"])
        yield cell, f"{name}.diff", Quantity(row["diff"], row["diff_se"])
        yield cell, f"{name}.efficiency", Quantity(ratio, error, bias, row["optimal_flag"])
    for row in records(view.bounds):
        yield row["cell"], f"{row['name']}.refuted", Quantity(int(row["flag"] == VIOLATED))
    bounds = view.bounds.drop_duplicates(["cell", "name", "value"])
    for row in records(bounds.drop_duplicates(["cell", "name"], keep=False)):
        yield row["cell"], row["name"], Quantity(row["value"])
    for row in records(view.floors):
        yield row["cell"], "bound", Quantity(row["value"])
