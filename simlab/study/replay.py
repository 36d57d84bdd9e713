"""Running one replicate again, alone, with its traceback."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from simlab.base.usercode import UserCode
from simlab.study.grid import is_list
from simlab.study.jobs import Job
from simlab.study.work import Simulate, Tune
from simlab.study.workers import one_blas_thread


def replay(job: Job, replicate: int) -> float:
    """The replicate's loss. Whatever the estimator raises comes through."""
    request = job.request
    index = request.schedule.count(replicate + 1) - 1
    position = replicate - request.schedule.start(index)
    with one_blas_thread():
        tuning = Tune(job.recipe, request.draws, job.pilot_precision)({})
        work = Simulate(job.recipe, request.draws, request.schedule, index, tuning, position)
        return float(work({})["loss"][position])


def replay_command(job: Job, replicate: int) -> str:
    """What to type, in a shell or in Python if the estimator has no file of its own."""
    method, request, precision = job.recipe.method, job.request, job.pilot_precision
    name = method.code.name if method.code else method.name
    settings = {
        "model": job.cell.model_name,
        **job.cell.settings,
        "estimators": [{"use": name, **method.parameters} if method.parameters else name],
        "seed": request.seed,
        **({"reps": precision.reps} if precision.reps else {"rtol": precision.rtol}),
        "replay": f"fresh:{replicate}" if request.draws.endswith("fresh") else replicate,
    }
    codes = (method.code, job.cell.model, *job.cell.settings.values())
    if any(not c.directory if isinstance(c, UserCode) else callable(c) for c in codes):
        arguments = ", ".join(f"{key}={_python(value)}" for key, value in settings.items())
        return f"simlab.replay({arguments.replace(repr(name), name) if method.code else arguments})"
    return shlex.join(["simlab", *(f"{key}={_override(value)}" for key, value in settings.items())])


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
