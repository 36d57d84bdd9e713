"""Where the configs and the experiments are: in the package, or beside it in a checkout."""

from pathlib import Path
from typing import Any

import yaml

from simlab.base.errors import BadInput

_PACKAGE = Path(__file__).parents[1]
_DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

CONFIGS = _DATA / "configs"


def experiment_files() -> dict[str, Path]:
    """The packaged experiments and those in ./experiments, which win."""
    folders = (_DATA / "experiments", Path("experiments"))
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def read_experiment(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise BadInput(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise BadInput(f"{path} holds no settings. Write one `key: value` on each line.")
    return settings
