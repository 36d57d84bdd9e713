"""From a command's arguments to the settings of its jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from simlab.base.catalogue import configs_are_generated
from simlab.cli.arguments import read_values, split_assignment

# The only keys that the generated config.yaml and plan.yaml set. The others only show defaults.
SET_BY_CONFIG: dict[str, dict[str, Any]] = {"config": {}, "plan": {"out": "results/plan"}}


@dataclass
class HydraJob:
    """One job of a command.

    Attributes
    ----------
    settings
        What the user set, in arguments or in files. The defaults that configs/ shows are left out.
    overridden
        The keys that the arguments set.
    experiment
        The name of its experiment, if it has one.
    has_launcher
        Whether Hydra is to send it elsewhere, as with `hydra/launcher=submitit_slurm`.
    """

    settings: dict[str, Any]
    overridden: list[str]
    experiment: str | None = None
    has_launcher: bool = False


def read_jobs(arguments: Sequence[str], config_name: str = "config") -> list[HydraJob]:
    """List a command's jobs without running any, so that all can be validated first."""
    settings = _plain_settings(arguments)
    if settings is not None and configs_are_generated():
        return [HydraJob(SET_BY_CONFIG[config_name] | settings, list(settings))]
    from simlab.cli.hydra_jobs import compose_jobs

    return compose_jobs(arguments, config_name)


def _plain_settings(arguments: Sequence[str]) -> dict[str, Any] | None:
    """The settings of a command that only sets keys, or None if Hydra must read the arguments."""
    settings = {}
    for argument in arguments:
        key, text = split_assignment(argument) or ("hydra", "")
        if key.partition(".")[0] in ("hydra", "experiment") or "${" in text:
            return None
        values = read_values(key, text)
        if values is None or len(values) > 1:
            return None
        settings[key] = values[0]
    return settings
