"""From Hydra's jobs to studies, their results and one exit status."""

import shlex
import traceback
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from simlab.base.errors import BadInput
from simlab.base.settings import Settings
from simlab.cli.configs import HydraJob, is_launcher_option, launch, read_jobs
from simlab.cli.show import show_estimate, show_results
from simlab.cli.terminal import FAILED, VIOLATED, progress_bar, say
from simlab.experiments.checks import read_checks
from simlab.study.cells import KeyUse
from simlab.study.grid import flatten
from simlab.study.options import RUN_KEYS
from simlab.study.results import Results
from simlab.study.study import Study, require_runnable

EXPERIMENT_KEYS = ("title", "claim", "check")
COMMAND_KEYS = ("dry_run", "replay", *EXPERIMENT_KEYS)


@dataclass
class _Batch:
    """Jobs that run together, since they differ only in their cells and estimators."""

    sweeps: list[dict[str, Any]] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)


def sweep(arguments: list[str]) -> int:
    batches = _batches(read_jobs(arguments))
    if not batches:
        return 0  # Hydra was only asked to print something.
    use = KeyUse()
    studies = [Study(batch.sweeps, use) for batch in batches]
    require_runnable(studies, use)

    extras = batches[0].extras
    if "replay" in extras:
        return _replay(studies[0], extras["replay"])
    if Settings(extras).flag("dry_run"):
        for study in studies:
            show_estimate(study.estimate())
        return 0

    command = shlex.join(["simlab", *arguments])
    launched = any(map(is_launcher_option, arguments))
    if launched:
        _launch_elsewhere(arguments, command, studies[0])
    statuses = []
    for batch, study in zip(batches, studies, strict=True):
        results = study.collect() if launched else _run(study, batch, command)
        statuses.append(_conclude(results, batch, whole=study.options.shards == 1))
    return max(statuses)


def _batches(jobs: list[HydraJob]) -> list[_Batch]:
    batches: defaultdict[str, _Batch] = defaultdict(_Batch)
    for job in jobs:
        settings = flatten(job.settings, job.overridden)
        settings.setdefault("out", f"results/{job.experiment or 'default'}")
        extras = {key: settings.pop(key) for key in COMMAND_KEYS if key in settings}
        if job.experiment:
            read_checks(extras.get("check"))
            extras["experiment"] = job.experiment
            _prefer_arguments(settings, job.overridden)
        batch = batches[repr([[settings.get(key) for key in RUN_KEYS], extras])]
        batch.sweeps.append(settings)
        batch.extras = extras
    return list(batches.values())


def _prefer_arguments(settings: dict[str, Any], overridden: list[str]) -> None:
    """What the user types also wins over an experiment's `reps`, and the parts of its `cells`."""
    typed = flatten(dict.fromkeys(overridden, True))
    if "rtol" in typed and "reps" not in typed:
        settings.pop("reps", None)
    parts = settings.get("cells")
    if "cells" not in typed and isinstance(parts, list) and all(isinstance(p, dict) for p in parts):
        settings["cells"] = [
            {key: value for key, value in flatten(part).items() if key not in typed}
            for part in parts
        ]


def _run(study: Study, batch: _Batch, command: str) -> Results:
    with progress_bar() as progress:
        return study.run(progress, about=batch.extras | {"command": command})


def _launch_elsewhere(arguments: list[str], command: str, first: Study) -> None:
    assert first.options.out is not None
    if not {"-m", "--multirun"}.intersection(arguments):
        raise BadInput("Hydra uses a launcher only in a multirun. Add -m.")
    logs = first.options.out / "launcher" / uuid.uuid4().hex[:8]
    say(f"Submitting the jobs; their logs go to {logs}")
    try:
        launch(partial(_run_launched, command=command), arguments, logs)
    except BadInput:
        raise
    except Exception as error:
        # The other jobs' work is in the store, and what is missing is reported from there.
        say(f"A job ended early: {type(error).__name__}: {error}", "red", error=True)


def _run_launched(job: HydraJob, command: str) -> None:
    (batch,) = _batches([job])
    _run(Study(batch.sweeps, KeyUse()), batch, command)


def _conclude(results: Results, batch: _Batch, whole: bool) -> int:
    show_results(results)
    out = results.out
    say(f"Tables: {out.relative_to(Path.cwd()) if out.is_relative_to(Path.cwd()) else out}")
    passed = True
    if "experiment" in batch.extras and whole:
        from simlab.cli.report import conclude_experiment

        passed = conclude_experiment(results, batch.extras)
    if len(results.violations):
        return VIOLATED
    unfinished = whole and results.status.pending
    return FAILED if len(results.failures) or unfinished or not passed else 0


def _replay(study: Study, replicate: int | str) -> int:
    try:
        say(f"Replicate {replicate} has loss {study.replay(replicate)!r}.")
    except BadInput:
        raise
    except Exception:
        traceback.print_exc()
        return FAILED
    return 0
