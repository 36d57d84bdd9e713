"""From Hydra's jobs to studies, their results and one exit status."""

import shlex
import traceback
import uuid
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simlab.base.errors import BadInput
from simlab.base.settings import Settings
from simlab.cli.hydra_jobs import HydraJob, launch, read_jobs
from simlab.cli.terminal import FAILED, VIOLATED, progress_bar, say
from simlab.study.request.cells import KeyUse
from simlab.study.request.grid import flatten
from simlab.study.request.options import DRY_RUN, REPLAY, RUN_KEYS
from simlab.study.study import Study, require_runnable

if TYPE_CHECKING:
    from simlab.study.results import Results

Keys = dict[str, Any]

# These are about the command, and no part of a study's settings.
COMMAND_KEYS = (DRY_RUN.key, REPLAY.key, "title", "claim", "check")


def sweep(arguments: list[str]) -> int:
    """Run a command's studies, show their results, and return its exit status."""
    jobs = read_jobs(arguments)
    if not jobs:
        return 0  # Hydra was only asked to print something.
    launched = any(job.has_launcher for job in jobs)
    if not launched and not {"-m", "--multirun"} & {*arguments} and _names_launcher(arguments):
        raise BadInput("Hydra uses a launcher only in a multirun. Add -m.")
    use = KeyUse()
    studies = _studies(jobs, use)
    require_runnable([study for study, _ in studies], use)

    first, about = studies[0]
    if REPLAY.key in about:
        return _replay(first, about[REPLAY.key])
    if Settings(about)[DRY_RUN]:
        from simlab.cli.show import show_estimate

        for study, _ in studies:
            show_estimate(study.estimate())
        return 0

    for study, about in studies:
        if "experiment" in about and study.options.out:
            from simlab.report.folder import require_replaceable

            require_replaceable(study.options.out)
    command = shlex.join(["simlab", *arguments])
    if launched:
        _launch_elsewhere(jobs, arguments, command)
    statuses = []
    for study, about in studies:
        results = study.collect() if launched else _run(study, about, command)
        statuses.append(_conclude(results, about, whole=study.options.shards == 1))
        if launched and results.status.pending and study.options.shards == 1:
            say(_MISSING, "red", error=True)
    return max(statuses)


_MISSING = (
    "The launched jobs left rows unfinished. If their logs show no error, check that the nodes see "
    "the same `out`, and have the same simlab and the same versions of your files."
)


def _names_launcher(arguments: list[str]) -> bool:
    return any(
        text.lstrip("+").startswith(("hydra/launcher", "hydra.launcher")) for text in arguments
    )


def _studies(jobs: list[HydraJob], use: KeyUse) -> list[tuple[Study, Keys]]:
    """Make one study of the jobs that share run options, and pair it with its `COMMAND_KEYS`."""
    grouped: dict[str, tuple[list[Keys], Keys]] = {}
    for job in jobs:
        settings, about = _split(job)
        shared = repr([[settings.get(key) for key in RUN_KEYS], about])
        grouped.setdefault(shared, ([], about))[0].append(settings)
    return [(Study(sweeps, use), about) for sweeps, about in grouped.values()]


def _split(job: HydraJob) -> tuple[Keys, Keys]:
    """A job's settings for the study, and those about the command."""
    settings = flatten(job.settings, job.overridden)
    settings["out"] = _out(job)
    about = {key: settings.pop(key) for key in COMMAND_KEYS if key in settings}
    if job.experiment:
        from simlab.experiments.checks import read_checks

        read_checks(about.get("check"))
        about["experiment"] = job.experiment
        _prefer_arguments(settings, job.overridden)
    return settings, about


def _out(job: HydraJob) -> Any:
    out = job.settings.get("out")
    return f"results/{job.experiment or 'default'}" if out is None else out


def _prefer_arguments(settings: dict[str, Any], overridden: list[str]) -> None:
    """Drop an experiment's `reps` if the user typed `rtol`, and typed keys from its `cells`."""
    typed = flatten(dict.fromkeys(overridden, True))
    if "rtol" in typed and "reps" not in typed:
        settings.pop("reps", None)
    parts = settings.get("cells")
    if "cells" not in typed and isinstance(parts, list) and all(isinstance(p, dict) for p in parts):
        settings["cells"] = [
            {key: value for key, value in flatten(part).items() if key not in typed}
            for part in parts
        ]


def _run(study: Study, about: Keys, command: str) -> "Results":
    with progress_bar() as progress:
        return study.run(progress, about=about | {"command": command})


def _launch_elsewhere(jobs: list[HydraJob], arguments: list[str], command: str) -> None:
    # A node would resolve `out=${now:%H-%M}` anew, so each job is told its folder.
    folders = [Path(str(_out(job))).expanduser().absolute() for job in jobs]
    logs = folders[0] / "launcher" / uuid.uuid4().hex[:8]
    say(f"Submitting the jobs. Their logs go to {logs}, unless hydra.sweep.dir is set.")
    try:
        launch(partial(_run_launched, folders, command), arguments, logs)
    except BadInput:
        raise
    except Exception as error:
        # The other jobs' work is in the store, and what is missing is reported from there.
        say(f"A job ended early: {type(error).__name__}: {error}", "red", error=True)


def _run_launched(folders: list[Path], command: str, number: int, job: HydraJob) -> None:
    job.settings["out"] = folders[number]
    settings, about = _split(job)
    _run(Study([settings], KeyUse()), about, command)


def _conclude(results: "Results", about: Keys, whole: bool) -> int:
    from simlab.cli.show import show_results  # Late, so that pandas can load beside the workers.

    show_results(results)
    out = results.out
    say(f"Tables: {out.relative_to(Path.cwd()) if out.is_relative_to(Path.cwd()) else out}")
    passed = True
    if "experiment" in about and whole:
        from simlab.cli.report import conclude_experiment

        passed = conclude_experiment(results, about)
    if len(results.violations):
        return VIOLATED
    unfinished = whole and results.status.pending
    return FAILED if results.troubles() or unfinished or not passed else 0


def _replay(study: Study, replicate: int | str) -> int:
    try:
        say(f"Replicate {replicate} has loss {study.replay(replicate)!r}.")
    except BadInput:
        raise
    except Exception:
        traceback.print_exc()
        return FAILED
    return 0
