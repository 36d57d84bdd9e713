"""Importing users' files from other folders, each folder as a package of its own.

`v1/est.py` and `v2/est.py` may each import a `helper.py` beside them, but Python keeps one module
to a name. So these files get an `import` statement that looks in their own folder first. The
package's name spells out the folder, which lets any process unpickle its classes.
"""

import builtins
import functools
import importlib
import importlib.util
import os
import sys
import sysconfig
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

__path__: list[str] = []  # The folders' packages live under this module.

_LIBRARIES = (
    Path(sysconfig.get_path("stdlib")),
    Path(sysconfig.get_path("purelib")),
    Path(__file__).parents[1],
)


def is_installed(path: Path) -> bool:
    """Whether a file or folder belongs to Python or to a library, and so not to the user."""
    return "site-packages" in path.parts or any(map(path.is_relative_to, _LIBRARIES))


def own_folders(directory: str) -> list[Path]:
    """The directory, and the folders inside it that users' code has put on `sys.path`."""
    folders = [Path(entry).absolute() for entry in (directory, *sys.path)]
    return [each for each in folders if each.is_relative_to(directory) and not is_installed(each)]


def private_name(module: str, directory: str) -> str:
    """The name under which a module is imported for the files of this directory."""
    folders = [str(folder) for folder in own_folders(directory)]
    top = module.partition(".")[0]
    spec = None if top in sys.stdlib_module_names else PathFinder.find_spec(top, folders)
    # As in Python's own search, a folder without `__init__.py` gives way to any real module.
    if spec is None or (spec.origin is None and _is_real_module(top)):
        return module
    package = importlib.import_module(f"{__name__}.x{os.fsencode(directory).hex()}")
    package.__path__ = folders
    return f"{package.__name__}.{module}"


def _is_real_module(name: str) -> bool:
    spec = importlib.util.find_spec(name)
    return bool(spec and spec.origin)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        directory = os.fsdecode(bytes.fromhex(self.name[len(__name__) + 2 :].partition(".")[0]))
        # Imports may be in a hot loop, so names are cached until the length of `sys.path` changes.
        resolve = functools.cache(lambda name, _: private_name(name, directory))

        def import_module(name: str, package: str | None = None) -> ModuleType:
            own = name if name.startswith(".") else resolve(name, len(sys.path))
            return importlib.import_module(own, package)

        def statement(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            own = name if level else resolve(name, len(sys.path))
            found = builtins.__import__(own, globals, locals, fromlist, level)
            if found is importlib:
                return SimpleNamespace(**vars(importlib) | {"import_module": import_module})
            return found if fromlist or own == name else import_module(name.partition(".")[0])

        vars(module)["__builtins__"] = vars(builtins) | {"__import__": statement}
        super().exec_module(module)


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(f"{__name__}."):
            return None
        if (encoded := name.removeprefix(f"{__name__}.x")).isalnum():
            package = ModuleSpec(name, None, is_package=True)
            package.submodule_search_locations = [os.fsdecode(bytes.fromhex(encoded))]
            return package
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


sys.meta_path.insert(0, _Finder())
