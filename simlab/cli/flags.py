"""Hydra's command-line flags.

`hydra.main` would read them, but Python 3.14's argparse refuses the parser that Hydra 1.3 builds.
"""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from simlab.base.errors import BadInput

_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}. Write settings as key=value. --hydra-help lists the flags.")


def flag_parser() -> argparse.ArgumentParser:
    parser = _Parser(description="Hydra's flags. See https://hydra.cc.", add_help=False)
    add = parser.add_argument
    add("overrides", nargs="*", help="Settings, as key=value")
    add("--config-name", "-cn", help="The config file to start from")
    add("--config-dir", "-cd", help="A further folder of config files")
    add("--config-path", "-cp", help="A folder of config files, in place of simlab's own")
    add("--resolve", action="store_true", help="With --cfg, resolve interpolations")
    add("--package", "-p", help="With --cfg, the part to show")
    add("--version", action="store_true", help="Show Hydra's version")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--run", "-r", action="store_true", help="Run one job")
    add("--multirun", "-m", action="store_true", help="Run a job for each value between commas")
    add("--cfg", "-c", choices=("job", "hydra", "all"), help="Show the config, and run nothing")
    add("--info", "-i", nargs="?", const="all", choices=_INFO, help="Show how it is composed")
    add("--shell-completion", "-sc", action="store_true", help="As in -sc install=bash")
    add("--hydra-help", action="store_true", help="Show this help")
    return parser


def read_flags(arguments: Sequence[str], config_name: str) -> argparse.Namespace:
    parser = flag_parser()
    parser.set_defaults(config_name=config_name)
    return parser.parse_intermixed_args(arguments)
