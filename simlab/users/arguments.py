"""Which of a cell's settings a user's function is given, and when it keeps its own default."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from simlab.base.errors import BadInput
from simlab.base.usercode import UserCode

_NAMES_OF_D = re.compile(r"[kmqr]|.*(dim|rank|comp|factors|pcs|vectors).*", re.IGNORECASE)


def named_settings(
    code: UserCode, names: Sequence[str], offered: Mapping[str, Any]
) -> dict[str, Any]:
    """The offered settings that are among `names`. One that is None leaves a default alone.

    >>> code = UserCode.load(lambda X, n, p=None, sigma=1: 0)
    >>> named_settings(code, code.names[1:], {"n": 9, "p": 4, "d": 2, "sigma": None})
    {'n': 9, 'p': 4}
    """
    given = {}
    for name in names:
        if name in offered and (offered[name] is not None or name in code.required):
            require_no_clash(code, name, offered[name])
            given[name] = offered[name]
    return given


def require_no_clash(code: UserCode, name: str, value: Any) -> None:
    """Refuse to replace a parameter's default by a setting, which may only share its name."""
    default = code.defaults.get(name)
    if default is None or name == "d" or np.array_equal(default, value):
        return
    shown = f", with the value {value}" if np.ndim(value) == 0 else ""
    raise BadInput(
        f"{code.name} has its own default {name}={default!r}, but {name} is also a setting of this "
        f"problem{shown}. To keep your value, rename the parameter or fix it with "
        f"functools.partial. To be given the setting, remove the default or write {name}=None."
    )


def takes_d_second(code: UserCode, spoken_for: Collection[str]) -> bool:
    """Whether a function of the data wants the dimension d as its second argument.

    Its second parameter may instead be one of those `spoken_for`, or a constant of its own.

    >>> forms = [lambda X, k: 0, lambda X, rank=1: 0, lambda X, rng: 0, lambda X, share=0.9: 0]
    >>> [takes_d_second(UserCode.load(form), ["rng"]) for form in forms]
    [True, True, False, False]
    """
    parameters = list(code.signature.parameters.values())
    if any(each.kind is each.VAR_POSITIONAL for each in parameters[:2]):
        return "d" not in code.names and "d" not in code.fixed
    if len(parameters) < 2 or parameters[1].kind > parameters[1].POSITIONAL_OR_KEYWORD:
        return False
    name = parameters[1].name
    if "d" in code.signature.parameters:
        return name == "d"
    return name not in spoken_for and (name in code.required or bool(_NAMES_OF_D.fullmatch(name)))
