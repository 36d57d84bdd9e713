"""Arithmetic as a statistician types it, as in `n=10^3` or `p=4*d`."""

import ast
import decimal
import math
import operator
import re
from collections.abc import Callable
from typing import Any

import simpleeval

# The C library's logarithms and powers differ in their last bit between processors, and a cell's
# identity must not. Decimal arithmetic is the same everywhere.
_DECIMAL = decimal.Context(prec=40)
_QUOTED_OR_CARET = re.compile(r"""('[^']*'|"[^"]*")|\^""")


def _log(value: float, base: float | None = None) -> float:
    natural = _DECIMAL.ln(decimal.Decimal(value))
    return float(
        natural if base is None else _DECIMAL.divide(natural, _DECIMAL.ln(decimal.Decimal(base)))
    )


def _power(base: float, exponent: float) -> float:
    return float(_DECIMAL.power(decimal.Decimal(base), decimal.Decimal(exponent)))


_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: _power,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_FUNCTIONS = {"log": _log, "sqrt": math.sqrt, "round": round, "min": min, "max": max}
_SYNTAX = (ast.BinOp, ast.UnaryOp, ast.Call, ast.Name, ast.Load, *_OPERATORS)


def parse_formula(formula: str) -> ast.expr:
    """The formula's tree, in which `^` is a power and binds as one.

    >>> ast.unparse(parse_formula("2*d^2"))
    '2 * d ** 2'
    """
    python = _QUOTED_OR_CARET.sub(lambda found: found[1] or "**", formula)
    return ast.parse(python.strip(), mode="eval").body


def arithmetic(formula: str, value_of: Callable[[str], float]) -> Any:
    """The value of a formula in numbers and names. Comparisons, bits and text are refused."""
    tree = parse_formula(formula)
    for node in ast.walk(tree):
        is_number = isinstance(node, ast.Constant) and type(node.value) in (int, float)
        if not is_number and not isinstance(node, _SYNTAX):
            raise ValueError(f"{formula} is not arithmetic")
    evaluator = simpleeval.SimpleEval(_OPERATORS, _FUNCTIONS, lambda name: value_of(name.id))
    return evaluator.eval(formula, tree)
