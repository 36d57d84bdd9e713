"""Settings that libraries keep in memory, which a worker must share with its caller."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

import numpy as np

LibrarySettings = dict[tuple[str, str], dict[str, Any]]
"""For a library and its context manager, the keywords that bring back its settings."""

MPMATH_DEFAULT_BITS = 53


def library_settings() -> LibrarySettings:
    """This thread's settings. A library left as it came is omitted, as its import may be slow."""
    settings: LibrarySettings = {("numpy", "errstate"): dict(np.geterr())}
    if sklearn := sys.modules.get("sklearn"):
        with ThreadPoolExecutor(1) as new_thread:  # It starts with the defaults.
            defaults = new_thread.submit(sklearn.get_config).result()
        if sklearn.get_config() != defaults:
            settings["sklearn", "config_context"] = sklearn.get_config()
    if (mpmath := sys.modules.get("mpmath")) and mpmath.mp.prec != MPMATH_DEFAULT_BITS:
        settings["mpmath", "workprec"] = {"n": mpmath.mp.prec}
    return settings


@contextmanager
def applied(settings: LibrarySettings) -> Iterator[None]:
    """Use these settings for a while, so that none is left for the worker's next study."""
    with ExitStack() as contexts:
        for (library, manager), keywords in settings.items():
            contexts.enter_context(getattr(import_module(library), manager)(**keywords))
        yield


def call_with(settings: LibrarySettings, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call the function under these settings."""
    with applied(settings):
        return function(*arguments)
