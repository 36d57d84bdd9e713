"""Running one replicate again, alone, with its traceback."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from simlab.base.threads import one_blas_thread
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.study.request.grid import is_list
from simlab.study.run.rows import Row


def replay_row(row: Row, replicate: int) -> float:
    """The replicate's loss. Whatever the estimator raises comes through."""
    index = row.schedule.count(replicate + 1) - 1
    position = replicate - row.schedule.start(index)
    with one_blas_thread():
        return float(row.simulate(index, row.tune(), {}, position)["loss"][position])


def replay_command(row: Row, replicate: int) -> str:
    """The shell command that replays a replicate, or a Python call if some code has no file."""
    method, precision = row.method, row.precision
    name = method.code.name if method.code else method.name
    settings = {
        "model": row.cell.parameters["model"],
        **row.cell.settings,
        "estimators": [_entry(method)],
        **({"metrics": [code.name for code in method.metrics]} if method.metrics else {}),
        "seed": row.seed,
        **({"reps": precision.reps} if precision.reps else {"rtol": precision.rtol}),
        "replay": f"fresh:{replicate}" if row.fresh else replicate,
    }
    codes = (
        *(each.code for each in method.chain),
        row.cell.model,
        *method.metrics,
        *row.cell.settings.values(),
    )
    if any(not c.directory if isinstance(c, UserCode) else callable(c) for c in codes):
        arguments = ", ".join(f"{key}={_python(value)}" for key, value in settings.items())
        return f"simlab.replay({arguments.replace(repr(name), name) if method.code else arguments})"
    return shlex.join(["simlab", *(f"{key}={_override(value)}" for key, value in settings.items())])


def _entry(method: Method) -> Any:
    """The estimator as `estimators` would list it."""
    name = method.code.name if method.code else method.name
    more: dict[str, Any] = {**method.parameters, **method.formulas}
    if method.fallback:
        more["fallback"] = _entry(method.fallback)
    return {"use": name, **more} if more else name


def _python(value: Any) -> str:
    if callable(value):
        return getattr(value, "__name__", "...")
    return repr(value.tolist() if hasattr(value, "tolist") else value)


def _override(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_override(entry)}" for key, entry in value.items()) + "}"
    if is_list(value):
        return "[" + ",".join(map(_override, value)) + "]"
    text = "null" if value is None else str(value)
    if re.fullmatch(r"[\w./:+*-]+", text, re.ASCII):
        return text
    return '"' + text.replace('"', '\\"').replace("${", "\\${") + '"'
