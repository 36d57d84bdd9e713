"""Hydra, for what plain arguments cannot say: files, experiments, multiruns and launchers."""

import argparse
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra._internal.core_plugins.basic_launcher import BasicLauncher
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from simlab.base.catalogue import CONFIGS, GROUPS, experiment_files, read_experiment
from simlab.base.errors import BadInput, unknown
from simlab.cli.arguments import hydra_text, read_values, split_assignment
from simlab.cli.configs import HydraJob

# configs/ reads Hydra's sweep folder from this variable, so that a user's own setting wins.
SWEEP_FOLDER = "SIMLAB_SWEEP_DIR"
_LONG_LIST = 100


def _default(value: Any, *, _node_: Any, _root_: DictConfig) -> Any:
    """Resolve `${default:100}`: to a top-level key of the same name if there is one, else 100."""
    key = _node_._key()
    set_elsewhere = _node_._get_parent() is not _root_ and key in _root_
    return _root_[key] if set_elsewhere else value


OmegaConf.register_new_resolver("default", _default, replace=True)


def compose_jobs(arguments: Sequence[str], config_name: str) -> list[HydraJob]:
    """The jobs that Hydra makes of the arguments. No launcher is used."""

    def local_launcher(**setup: Any) -> BasicLauncher:
        launcher = BasicLauncher()
        launcher.setup(**setup)
        return launcher

    jobs: list[HydraJob] = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        _replaced(Plugins, "instantiate_launcher", staticmethod(local_launcher)),
    ):
        launch(lambda _, job: jobs.append(job), arguments, Path(scratch), config_name)
    # The scratch folder is gone, so an `out` inside it moves to Hydra's usual multirun folder.
    lasting = time.strftime("multirun/%Y-%m-%d/%H-%M-%S")
    for job in jobs:
        if isinstance(out := job.settings.get("out"), str):
            job.settings["out"] = out.replace(scratch, lasting)
    return jobs


def launch(
    perform: Callable[[int, HydraJob], object],
    arguments: Sequence[str],
    sweep_folder: Path,
    config_name: str = "config",
) -> None:
    """Have Hydra's launcher call `perform` with each job's number and the job."""

    def task(config: DictConfig) -> None:
        perform(*_current_job(config, long_lists))

    long_lists: dict[str, Any] = {}
    if not {"-sc", "--shell-completion"}.intersection(arguments):
        in_experiment = _register_experiments(arguments)
        arguments = [_override(argument, in_experiment, long_lists) for argument in arguments]
    # Hydra wants its overrides in one unbroken run.
    arguments = sorted(arguments, key=lambda argument: "=" in argument and argument[0] != "-")
    os.environ[SWEEP_FOLDER] = str(sweep_folder)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Or else Hydra prints the error and exits with 1.
    try:
        with (
            _replaced(sys, "argv", [*sys.argv[:1], *arguments]),
            # From Python 3.14 this check refuses one of Hydra 1.3's help texts, which is lazy.
            _replaced(argparse.ArgumentParser, "_check_help", lambda *_: None),
        ):
            hydra.main(str(CONFIGS), config_name, version_base="1.3")(task)()
    except BadInput:
        raise
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise BadInput(_explain(error)) from None
    except SystemExit as stop:
        if stop.code:  # Otherwise Hydra has printed what it was asked for.
            raise


def _current_job(config: DictConfig, long_lists: dict[str, Any]) -> tuple[int, HydraJob]:
    own = HydraConfig.get()
    written: Any = OmegaConf.to_container(config)
    resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    multirun = own.mode == RunMode.MULTIRUN
    job = HydraJob(
        _without_defaults(written, resolved) | long_lists,
        [text.lstrip("+").partition("=")[0] for text in own.overrides.task],
        own.runtime.choices.get("experiment"),
        multirun and not own.launcher._target_.endswith(".BasicLauncher"),
    )
    return (own.job.num if multirun else 0), job


def _without_defaults(written: dict[str, Any], resolved: dict[str, Any]) -> dict[str, Any]:
    """configs/ writes a default as `${default:100}`, which does not count as setting its key."""
    return {
        key: _without_defaults(text, resolved[key]) if isinstance(text, dict) else resolved[key]
        for key, text in written.items()
        if not (isinstance(text, str) and text.startswith("${default:"))
    }


def _register_experiments(arguments: Sequence[str]) -> bool:
    """Give Hydra the experiments that the arguments name, and return whether they name any.

    The other files are not read, so a broken one stops no other run.
    """
    typed = dict(argument.lstrip("+").partition("=")[::2] for argument in arguments)
    files = experiment_files()
    for name in typed["experiment"].split(",") if "experiment" in typed else ():
        if name not in files:
            raise unknown("experiment", name, files)
        # Hydra cannot replace a list with an axis, so keys that the arguments set are left out.
        settings = read_experiment(files[name]).items()
        node = {key: value for key, value in settings if key not in typed or key in GROUPS}
        ConfigStore.instance().store(name, node, group="experiment", package="_global_")
    return "experiment" in typed


def _override(argument: str, in_experiment: bool, long_lists: dict[str, Any]) -> str:
    """Rewrite an argument in Hydra's grammar. Any key is allowed: the problems check them later.

    A long list is put in `long_lists` instead, because Hydra would parse it slowly.
    """
    key, text = split_assignment(argument) or ("", "")
    if key in ("hydra.sweep.dir", "hydra.run.dir") and (folders := read_values("out", text)):
        return f"{key}={','.join(map(hydra_text, folders))}"
    if key.partition(".")[0] in ("", "hydra", "experiment"):
        return argument
    names_files = re.fullmatch(r"[A-Za-z][\w,*()-]*", text, re.ASCII) and text != "null"
    if key in GROUPS and names_files and not in_experiment:
        return argument
    if key in GROUPS:
        # Hydra would keep only the last name of a list, and let an experiment's own name win.
        key += ".name"
    if (values := read_values(key, text)) is None:
        return f"++{key}={text}"
    is_long = len(values) == 1 and isinstance(values[0], list) and len(values[0]) >= _LONG_LIST
    if is_long and "${" not in text:
        long_lists[key], values = values[0], [None]
    return f"++{key}={','.join(map(hydra_text, values))}"


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Give an attribute another value for a while, if there is such an attribute."""
    if not hasattr(owner, name):
        yield
        return
    previous = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, previous)


def _explain(error: Exception) -> str:
    message = re.split(r"\n+(?:Config search path|See https|    full_key)", str(error))[0]
    message = " ".join(message.split()).replace("++", "")
    if isinstance(error, OverrideParseException):
        message += ". Write key=value, with lists as [1,2] and parameters as {use:NAME,k:3}."
    return message
