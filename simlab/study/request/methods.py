"""The `estimators` setting: names, users' code, and parameters that sweep or are formulas."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from simlab.base.digest import digest
from simlab.base.errors import BadInput
from simlab.base.settings import Settings
from simlab.base.usercode import UserCode, is_user_code
from simlab.montecarlo.protocol import Method, Scalar
from simlab.study.request.grid import expand, listed

Metrics = tuple[UserCode, ...]


def parse_methods(entries: Any, metrics: Metrics = (), what: str = "estimator") -> list[Method]:
    """One method for each entry and each combination of its parameters."""
    methods: dict[str, Method] = {}
    for entry in listed(entries):
        for method in parse_method(entry, metrics, what):
            first = methods.setdefault(digest(method.shown, dict(method.parameters)), method)
            if first != method:
                raise BadInput(
                    f"Two different {what}s are both called {method.shown!r}. Give each one name "
                    "of its own, as in {use: f, name: mine}."
                )
    return list(methods.values())


def parse_method(entry: Any, metrics: Metrics = (), what: str = "estimator") -> list[Method]:
    """From a name, users' code, or `{use: …, name: …, tune: […], fallback: …, KEY: values}`."""
    parameters = dict(entry) if isinstance(entry, Mapping) else {"use": entry}
    source, name, tune = (parameters.pop(key, None) for key in ("use", "name", "tune"))
    fallback = parameters.pop("fallback", None) if what == "estimator" else None
    if not isinstance(source, str) and not is_user_code(source):
        raise BadInput(
            f"{entry!r} is no {what}. Give a name, module:callable, or {{use:NAME,k:[5,10]}}."
        )
    code = UserCode.load(source) if is_user_code(source) else None
    own_name = code.name if code else source
    shown = str(own_name if name is None else name)
    if shown == "optimal":
        raise BadInput("'optimal' names the optimal risk in the tables. Ask for it with 'bayes'.")
    if tune is not None:
        tune = tuple(sorted(map(str, listed(tune))))
        if refused := set(tune) - set(parameters):
            key = min(refused)
            raise BadInput(f"{shown} is to tune {key!r}, but has no values for it. Add {key}:[…].")
    method = Method(shown if code else own_name, code=code, metrics=metrics, alias=shown, tune=tune)
    if fallback is not None:
        method = replace(method, fallback=_fallback(fallback, method))
    return [
        replace(method, parameters={key: _scalar(key, value) for key, value in point.items()})
        for point in expand(parameters, vector_keys=())
    ]


def _fallback(entry: Any, of: Method) -> Method:
    if not of.code:
        raise BadInput(f"{of.shown} is built in, and needs no fallback. Give one to your own code.")
    if "fallback" in of.code.names:
        raise BadInput(
            f"{of.shown} has a parameter fallback, and that key names the estimator to score "
            "where it fails. Rename the parameter."
        )
    methods = parse_methods(entry)
    if len(methods) != 1:
        raise BadInput(f"{of.shown} has {len(methods)} fallbacks. Give one, with one value each.")
    return methods[0]


def with_values(method: Method, cell: Mapping[str, Scalar]) -> Method:
    """Evaluate the parameters that are formulas in the cell's numbers, or powers such as `10^3`.

    Other text stays text, since `2024-01` or `007` may be a label.
    """
    values: dict[str, Scalar] = {}
    for key, text in method.parameters.items():
        if isinstance(text, str):
            numbers = {name: value for name, value in cell.items() if type(value) in (int, float)}
            settings = Settings(numbers | {"": text})
            with suppress(BadInput):
                value = settings.number("")
                if len(settings.used) > 1 or "^" in text or "**" in text:
                    values[key] = int(value) if value.is_integer() else value
    if method.fallback:
        method = replace(method, fallback=with_values(method.fallback, cell))
    if not values:
        return method
    formulas = {key: str(method.parameters[key]) for key in values}
    return replace(method, parameters={**method.parameters, **values}, formulas=formulas)


def label(name: str, parameters: Mapping[str, Scalar]) -> str:
    """
    >>> label("oja", {"passes": 2})
    'oja(passes=2)'
    """
    shown = ", ".join(f"{key}={value}" for key, value in sorted(parameters.items()))
    return f"{name}({shown})" if shown else name


def identity(method: Method) -> Any:
    """What a method computes, whatever it is called. It changes when users' code is edited."""
    code = method.code and [method.code.name, method.code.version]
    fallback = [identity(method.fallback)] if method.fallback else []
    return [code or method.name, dict(method.parameters), *fallback]


def design(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row's parameters that are not tuned. Rows that share them compete for one winner."""
    if row["tune"] is None:
        return {}
    written = row["parameters"] | row["formulas"]
    return {key: value for key, value in written.items() if key not in row["tune"]}


def row_name(row: Mapping[str, Any]) -> str:
    """A row's place in the tables. A name that the user chose never takes a built-in's."""
    parameters = design(row) if row["best"] else row["parameters"] | row["formulas"]
    who = digest(row["estimator"], row["own_name"], row["best"], parameters)
    return f"{row['cell']}/{row['seed']}/{who[:16]}"


def _scalar(key: str, value: Any) -> Scalar:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise BadInput(f"A parameter is a number, a name, a formula or true/false; {key}={value!r}.")
