"""Hydra composes a command's jobs from configs/, users' files and the arguments."""

import itertools
import os
import re
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, OverrideParseException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from simlab.base.catalogue import CONFIGS
from simlab.base.errors import BadInput
from simlab.cli.arguments import hydra_text
from simlab.cli.completion import completions
from simlab.cli.flags import flag_parser, read_flags
from simlab.cli.overrides import LONG_LISTS, hydra_overrides

# configs/ writes a default as `${default:100}`, which does not count as setting its key.
OmegaConf.register_new_resolver("default", lambda value: value, replace=True)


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
    """List a command's jobs without running any, so that all can be validated first.

    There are none if the command only asks Hydra to print something.
    """
    flags = read_flags(arguments, config_name)
    with _initialized(flags):
        if _print_if_asked(flags):
            return []
        overrides = hydra_overrides(flags.overrides, _files_of)
        sweep = _sweep(overrides)
        first = _compose(flags, sweep[0])
        if not flags.multirun and first.hydra.mode != RunMode.MULTIRUN:
            if len(sweep) > 1:
                raise BadInput(
                    "Values between commas make a multirun. Add --multirun (-m), write a list as "
                    "[1,2], or put quotation marks around a value that holds a comma."
                )
            return [_job(_as_current(first))]
        in_files = first.hydra.sweeper.get("params") or {}
        sweep = _sweep([*(f"{key}={values}" for key, values in in_files.items()), *overrides])
        jobs, previous = [], first
        for number, own in enumerate(sweep):
            config = _compose(flags, own)
            OmegaConf.copy_cache(previous, config)  # So that ${now:…} is one time in all the jobs.
            jobs.append(_job(_as_current(config, number)))
            previous = config
        return jobs


def launch(
    perform: Callable[[int, HydraJob], object], arguments: Sequence[str], logs: Path
) -> None:
    """Have Hydra's launcher call `perform` with each job's number and the job.

    Its logs go to `logs`, unless the user has set `hydra.sweep.dir`.
    """

    def task(config: DictConfig) -> None:
        perform(HydraConfig.get().job.num, _job(config))

    flags = read_flags(arguments, "config")
    with _initialized(flags) as application:
        overrides = [*hydra_overrides(flags.overrides, _files_of), "hydra.mode=MULTIRUN"]
        folders: Any = OmegaConf.to_container(_compose(flags, _sweep(overrides)[0]).hydra.sweep)
        if _is_default(folders["dir"]):
            overrides.append(f"hydra.sweep.dir={hydra_text(str(logs))}")
        application.multirun(flags.config_name, task, overrides)


class _UsersConfigs(SearchPathPlugin):
    """Adds the folder that `--config-dir` names. Hydra makes the instance, without arguments."""

    folder: ClassVar[Path | None] = None

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if self.folder:
            search_path.append("command-line", f"file://{self.folder}")


@contextmanager
def _initialized(flags: Namespace) -> Iterator[Any]:
    """Hydra's application, on the folders that the flags name. Its errors become `BadInput`."""
    for folder in (flags.config_path, flags.config_dir):
        if folder and not Path(folder).is_dir():
            raise BadInput(f"There is no folder {folder} of config files. Check its name.")
    _UsersConfigs.folder = Path(flags.config_dir).absolute() if flags.config_dir else None
    Plugins.instance().register(_UsersConfigs)
    main_folder = Path(flags.config_path or CONFIGS).absolute()
    try:
        with hydra.initialize_config_dir(str(main_folder), "simlab", version_base="1.3"):
            yield GlobalHydra.instance().hydra
    except BadInput:
        raise
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise BadInput(_explain(error)) from None


def _files_of(group: str) -> list[str]:
    return GlobalHydra.instance().config_loader().get_group_options(group)


def _compose(flags: Namespace, overrides: Sequence[str]) -> DictConfig:
    return hydra.compose(flags.config_name, list(overrides), return_hydra_config=True)


def _print_if_asked(flags: Namespace) -> bool:
    application: Any = GlobalHydra.instance().hydra
    name = flags.config_name
    if flags.version:
        print(f"Hydra {hydra.__version__}")
    elif flags.hydra_help:
        flag_parser().print_help()
    elif flags.cfg:
        overrides = hydra_overrides(flags.overrides, _files_of)
        application.show_cfg(name, overrides, flags.cfg, flags.package, flags.resolve)
    elif flags.info:
        application.show_info(flags.info, name, hydra_overrides(flags.overrides, _files_of))
    elif flags.shell_completion and any(text.startswith("query=") for text in flags.overrides):
        word = os.environ.get("COMP_LINE", "").rpartition(" ")[2]
        print(*completions(word, list(map(str, hydra.compose(name))), _files_of), sep="\n")
    elif flags.shell_completion:
        application.shell_completion(name, flags.overrides)
    else:
        return False
    return True


def _sweep(overrides: Sequence[str]) -> list[tuple[str, ...]]:
    """Each job's overrides, in the order in which Hydra's sweeper numbers the jobs."""
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    axes = {}
    for text, override in zip(overrides, parser.parse_overrides(list(overrides)), strict=True):
        key = override.get_key_element()
        axes[key] = [text]
        if override.is_sweep_override():
            axes[key] = [f"{key}={value}" for value in override.sweep_string_iterator()]
        if not axes[key]:
            raise BadInput(f"{text.lstrip('+')} has no values, so it makes no jobs. Give some.")
    return list(itertools.product(*axes.values()))


def _as_current(config: DictConfig, number: int | None = None) -> DictConfig:
    """Let `${hydra:…}` see this job as a launcher would. Only a multirun's jobs have numbers."""
    own = config.hydra
    if number is None:
        own.mode, folder = RunMode.RUN, Path(own.run.dir)
    else:
        own.mode, own.job.num, own.job.id = RunMode.MULTIRUN, number, number
        folder = Path(own.sweep.dir, str(own.sweep.subdir))
    own.runtime.output_dir = str(folder.absolute())
    HydraConfig.instance().set_config(config)
    return config


def _job(config: DictConfig) -> HydraJob:
    own = HydraConfig.get()
    overridden = [text.lstrip("+").partition("=")[0] for text in own.overrides.task]
    is_local = own.mode == RunMode.RUN or own.launcher["_target_"].endswith(".BasicLauncher")
    settings = _set_by_user(config, leave_out=("hydra", LONG_LISTS))
    return HydraJob(settings, overridden, own.runtime.choices.get("experiment"), not is_local)


def _set_by_user(config: DictConfig, leave_out: Sequence[str] = ()) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, written in config.items_ex(resolve=False):
        if key in leave_out or _is_default(written):
            continue
        value = config[key]
        if isinstance(value, DictConfig):
            value = _set_by_user(value)
        elif OmegaConf.is_list(value):
            value = OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
        settings[str(key)] = value
    return settings


def _is_default(written: object) -> bool:
    return isinstance(written, str) and written.startswith("${default:")


def _explain(error: Exception) -> str:
    message = re.split(r"\n+(?:Config search path|See https|    full_key)", str(error))[0]
    message = " ".join(message.split()).replace("++", "")
    if isinstance(error, OverrideParseException):
        message += ". Write key=value, with lists as [1,2] and parameters as {use:NAME,k:3}."
    return message
