"""Hydra, used for what it is good at: turning arguments and YAML files into plain settings."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from simlab.base.catalogue import CONFIGS, experiment_files, read_experiment
from simlab.base.errors import BadInput, unknown

_ASSIGNMENT = re.compile(r"(?P<key>[A-Za-z_][\w.]*)=(?P<value>.*)", re.DOTALL)
_LONG_LIST = re.compile(
    r"(?P<key>\w+)=\[(?P<value>(?:-?\d+(?:\.\d*)?(?:e[-+]?\d+)?(?:, ?|(?=]))){100,})]"
)
_GROUPS = ("model", "spectrum", "prior")


@dataclass
class HydraJob:
    """One job's settings, its experiment's name, and the keys that the arguments set."""

    settings: dict[str, Any]
    experiment: str | None
    overridden: list[str]


def read_jobs(arguments: Sequence[str], config_name: str = "config") -> list[HydraJob]:
    """Every job of a command, with none run yet: a command is validated and judged as a whole."""
    jobs: list[HydraJob] = []
    here = [argument for argument in arguments if not is_launcher_option(argument)]
    with tempfile.TemporaryDirectory() as scratch:
        launch(jobs.append, here, Path(scratch), config_name)
    return jobs


def is_launcher_option(argument: str) -> bool:
    return argument.lstrip("+").startswith(("hydra/launcher", "hydra.launcher"))


def launch(
    perform: Callable[[HydraJob], object],
    arguments: Sequence[str],
    sweep_folder: Path,
    config_name: str = "config",
) -> None:
    """Have Hydra's launcher call `perform` for each job."""

    def task(config: DictConfig) -> None:
        settings: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        keys = [text.lstrip("+").partition("=")[0] for text in HydraConfig.get().overrides.task]
        experiment = HydraConfig.get().runtime.choices.get("experiment")
        perform(HydraJob(settings | long_lists, experiment, keys))

    experiments = _register_experiments(arguments)
    # Hydra would spend 2 ms on each number of a long list, so those go around it.
    long_lists, overrides = {}, []
    for argument in arguments:
        if match := _LONG_LIST.fullmatch(argument):
            long_lists[match["key"]] = [_number(text) for text in match["value"].split(",")]
        overrides.append(_widen(f"{match['key']}=null" if match else argument, experiments))
    program, given = sys.argv[:1], sys.argv
    sys.argv = [*program, *_flags_first(overrides), f"hydra.sweep.dir='{sweep_folder}'"]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Or else Hydra prints the error and exits with 1.
    try:
        hydra.main(str(CONFIGS), config_name, version_base="1.3")(task)()
    except BadInput:
        raise
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise BadInput(_explain(error)) from None
    finally:
        sys.argv = given


def _register_experiments(arguments: Sequence[str]) -> bool:
    """Only those that are named, so that one broken file stops no other run."""
    typed = dict(argument.lstrip("+").partition("=")[::2] for argument in arguments)
    files = experiment_files()
    for name in typed["experiment"].split(",") if "experiment" in typed else ():
        if name not in files:
            raise unknown("experiment", name, files)
        # Hydra cannot put an axis in place of a list, so what is typed anew is left out.
        settings = read_experiment(files[name]).items()
        node = {key: value for key, value in settings if key not in typed or key in _GROUPS}
        ConfigStore.instance().store(name, node, group="experiment", package="_global_")
    return "experiment" in typed


def _widen(argument: str, in_experiment: bool) -> str:
    """Let Hydra pass on any key, since only the problems know which ones they read."""
    match = _ASSIGNMENT.fullmatch(argument)
    if not match or match["key"].partition(".")[0] in ("hydra", "experiment"):
        return argument
    key, value = match["key"], match["value"]
    if key not in _GROUPS:
        return f"++{argument}"
    # Hydra would keep only the last name of a list, and let an experiment's own name win.
    if in_experiment or not re.fullmatch(r"[A-Za-z][\w,*()-]*", value) or value == "null":
        return f"++{key}.name={value}"
    return argument


def _number(text: str) -> float:
    return float(text) if "." in text or "e" in text else int(text)


def _flags_first(arguments: Sequence[str]) -> list[str]:
    """Hydra wants its overrides in one unbroken run."""
    return sorted(arguments, key=lambda argument: "=" in argument and argument[0] != "-")


def _explain(error: Exception) -> str:
    message = re.split(r"\n+(?:Config search path|See https|    full_key)", str(error))[0]
    message = " ".join(message.split()).replace("++", "")
    if isinstance(error, OverrideParseException):
        message += ". Write key=value, with lists as [1,2] and parameters as {use:NAME,k:3}."
    return message
