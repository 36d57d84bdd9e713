"""Where the configs and the experiments are: in the package, or beside it in a checkout."""

from pathlib import Path
from typing import Any

from simlab.base.errors import BadInput

_PACKAGE = Path(__file__).parents[1]
_DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

CONFIGS = _DATA / "configs"
KEYS_HELP = CONFIGS / "help.txt"
PLAN_HELP = CONFIGS / "plan_help.txt"
GROUPS = ("model", "spectrum", "prior")


def experiment_files() -> dict[str, Path]:
    """The packaged experiments and those in ./experiments, which win."""
    folders = (_DATA / "experiments", Path("experiments"))
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def read_experiment(path: Path) -> dict[str, Any]:
    import yaml

    try:
        settings = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise BadInput(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise BadInput(f"{path} holds no settings. Write one `key: value` on each line.")
    return settings
