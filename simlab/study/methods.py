"""The `estimators` setting: names, users' code, and parameters that sweep."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simlab.base.errors import BadInput
from simlab.base.usercode import UserCode, is_user_code
from simlab.montecarlo.protocol import Method, Scalar
from simlab.study.grid import expand, is_list


def listed(value: Any) -> list[Any]:
    """A list as it is, and anything else as a list of one."""
    return list(value) if is_list(value) else [value]


def parse_estimators(entries: Any) -> list[Method]:
    """One method for each entry and each combination of its parameters."""
    methods: dict[str, Method] = {}
    for entry in listed(entries):
        for method in parse_estimator(entry):
            name = label(method.name, method.parameters)
            if methods.setdefault(name, method) != method:
                raise BadInput(
                    f"Two different estimators are both called {name!r}. Tell them apart, as in "
                    "{use: f, name: mine}."
                )
    return list(methods.values())


def parse_estimator(entry: Any) -> list[Method]:
    parameters = dict(entry) if isinstance(entry, Mapping) else {"use": entry}
    source, name = parameters.pop("use", None), parameters.pop("name", None)
    if not isinstance(source, str) and not is_user_code(source):
        raise BadInput(
            f"{entry!r} is no estimator. Give a name, module:callable, or {{use:NAME,k:[5,10]}}."
        )
    code = UserCode.load(source) if is_user_code(source) else None
    if name is not None and code is None:
        raise BadInput(f"{source} is built in and keeps its name. Remove name:{name}.")
    name = str(name or (code.name if code else source))
    if name == "optimal":
        raise BadInput("'optimal' names the optimal risk in the tables. Ask for it with 'bayes'.")
    return [
        Method(name, {key: _scalar(key, value) for key, value in point.items()}, code)
        for point in expand(parameters, vector_keys=())
    ]


def label(name: str, parameters: Mapping[str, Scalar]) -> str:
    """
    >>> label("oja", {"passes": 2})
    'oja(passes=2)'
    """
    shown = ", ".join(f"{key}={value}" for key, value in sorted(parameters.items()))
    return f"{name}({shown})" if shown else name


def method_identity(method: Method | None) -> Any:
    """What a method computes: it changes when users' code is edited."""
    if method is None:
        return None
    code = method.code and [method.code.name, method.code.version]
    return [code or method.name, dict(method.parameters)]


def _scalar(key: str, value: Any) -> Scalar:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise BadInput(f"An estimator's parameter is a number, a name or true/false; {key}={value!r}.")
