"""From typed arguments to Hydra's overrides. Any key is allowed: the problems check them later."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from simlab.base.catalogue import GROUPS, experiment_files, read_experiment
from simlab.base.errors import unknown
from simlab.cli.arguments import hydra_text, quoted_values, read_values, split_assignment

# Hydra's grammar takes 2 ms for each entry of a list, so a longer text is given as a config.
_LONG_LIST_CHARACTERS = 120
LONG_LISTS = "long_lists"


def hydra_overrides(
    arguments: Sequence[str], files_of: Callable[[str], Collection[str]]
) -> list[str]:
    """The arguments in Hydra's grammar. `files_of` gives the names of a group's config files."""
    in_experiment = _store_experiments(arguments)
    overrides: list[str] = []
    long_lists = OmegaConf.create()
    for argument in _last_of_each_key(arguments):
        if (assignment := split_assignment(argument)) is None:
            overrides.append(argument)
            continue
        prefix, key, text = assignment
        # In an experiment, Hydra would let the experiment's own choice win over a file's.
        names_files = key in GROUPS and not in_experiment and _names_files(text, files_of(key))
        if names_files or key == "experiment":
            overrides.append(argument)
        elif key.startswith("hydra."):
            overrides.append(f"{prefix}{key}={quoted_values(key, text)}")
        else:
            if key in GROUPS and not text.startswith("{"):
                key += ".name"
            if values := _long_list(key, text):
                OmegaConf.update(long_lists, key, values)
                overrides.append(f"++{key}={hydra_text(f'${{{LONG_LISTS}.{key}}}')}")
            else:
                overrides.append(f"++{key}={quoted_values(key, text)}")
    if long_lists:
        ConfigStore.instance().store("typed", long_lists, group=LONG_LISTS)
        overrides.append(f"+{LONG_LISTS}=typed")
    return overrides


def _names_files(text: str, files: Collection[str]) -> bool:
    """Whether it chooses among the files, by their names or by a sweep such as `glob(*)`."""
    is_sweep = re.fullmatch(r"(glob|choice)\([\w,*=\[\] -]*\)", text, re.ASCII)
    return bool(is_sweep) or all(name in files for name in text.split(","))


def _long_list(key: str, text: str) -> list[Any] | None:
    values = read_values(key, text) if len(text) > _LONG_LIST_CHARACTERS else None
    return values[0] if values and len(values) == 1 and isinstance(values[0], list) else None


def _store_experiments(arguments: Sequence[str]) -> bool:
    """Give Hydra the experiments that the arguments name, and return whether they name any.

    The other files are not read, so a broken one stops no other run.
    """
    typed = dict(argument.lstrip("+").partition("=")[::2] for argument in arguments)
    if "experiment" not in typed:
        return False
    files = experiment_files()
    for name in typed["experiment"].split(","):
        if name not in files:
            raise unknown("experiment", name, files)
        # Hydra cannot replace a list with an axis, so keys that the arguments set are left out.
        settings = read_experiment(files[name]).items()
        node = {key: value for key, value in settings if key not in typed or key in GROUPS}
        ConfigStore.instance().store(name, node, group="experiment", package="_global_")
    return True


def _last_of_each_key(arguments: Sequence[str]) -> list[str]:
    """A key that is typed again takes the later value, which Hydra would merge with the earlier."""
    return list({text.lstrip("+").partition("=")[0]: text for text in arguments}.values())
