"""Tab completion. Hydra's own answer needs the parser that Python 3.14 refuses (see `flags`)."""

from collections.abc import Callable, Collection

from simlab.base.catalogue import GROUPS, experiment_files


def completions(
    word: str, keys: Collection[str], files_of: Callable[[str], Collection[str]]
) -> list[str]:
    """The keys, or the choices of a group, that begin with the word.

    >>> completions("prior=t", ["n"], lambda group: ["haar", "trace"])
    ['prior=trace']
    """
    key, has_value, _ = word.partition("=")
    if has_value:
        names = experiment_files() if key == "experiment" else files_of(key)
        options = [f"{key}={name}" for name in names]
    else:
        options = [f"{name}=" for name in {*keys, *GROUPS, "experiment", "hydra/launcher"}]
    return sorted(option for option in options if option.startswith(word))
