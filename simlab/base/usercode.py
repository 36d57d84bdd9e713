"""Users' own functions and classes: loading them, calling them and noticing edits."""

import ast
import importlib
import importlib.util
import inspect
import math
import pickle
import pickletools
import pkgutil
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from simlab.base.digest import digest
from simlab.base.errors import BadInput, BadOutput

_LIBRARIES = (
    Path(sysconfig.get_path("stdlib")),
    Path(sysconfig.get_path("purelib")),
    Path(__file__).parents[1],
)
_imported_versions: dict[str, str] = {}


def is_user_code(value: object) -> bool:
    """Whether a setting names users' code, as `module:callable`, or is such code itself."""
    return isinstance(value, UserCode) or _is_runnable(value) or _is_reference(value)


def _is_reference(value: object) -> bool:
    return isinstance(value, str) and ":" in value


def _is_runnable(value: object) -> bool:
    """A function, a class, or an instance in scikit-learn's style."""
    return callable(value) or hasattr(value, "fit")


@dataclass(frozen=True)
class UserCode:
    """A user's function or class, which can be sent to any worker.

    `version` changes with its source and that of the local modules that it imports. Put it in
    the identity of whatever depends on the code, and never in the law of the data.
    """

    name: str
    version: str
    directory: str | None = None
    pickled: bytes = field(default=b"", compare=False, repr=False)

    @classmethod
    def load(cls, source: "str | Callable[..., Any] | UserCode") -> "UserCode":
        """From `module:callable`, looked up in the working directory first, or from a callable."""
        if isinstance(source, UserCode):
            return source
        if not isinstance(source, str):
            name = getattr(source, "__name__", type(source).__name__)
            pickled, sources = _pickle_by_value(source)
            code = cls(name, digest(pickled, sources), pickled=pickled)
            vars(code)["target"] = source
            return code
        file, _, attribute = source.rpartition(":")
        path = Path(file.removesuffix(".py")).expanduser()
        directory = str(path.absolute().parent)
        try:
            code = cls(f"{path}:{attribute}", _import(path.name, directory), directory)
            target = code.target
        except (Exception, SystemExit) as error:
            raise BadInput(
                f"Cannot load {source!r}: {type(error).__name__}: {error}. Write module:callable, "
                f"with the module's file in the working directory ({directory})."
            ) from None
        if not _is_runnable(target):
            raise BadInput(f"{source!r} is {target!r}, not a function or a class. Name one.")
        return code

    @cached_property
    def target(self) -> Any:
        """The function or class itself."""
        if self.directory is None:
            return pickle.loads(self.pickled)
        file, _, attribute = self.name.rpartition(":")
        module = Path(file).name
        loaded = _imported_versions.get(module) == self.version
        if not loaded and _import(module, self.directory) != self.version:
            raise BadInput(f"{self.name} was edited while the study ran. Run the command again.")
        return pkgutil.resolve_name(f"{module}:{attribute}")

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.target)

    @cached_property
    def names(self) -> list[str]:
        """Its parameters in order, without `*args` and `**kwargs`."""
        parameters = self.signature.parameters.values()
        return [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]

    @cached_property
    def required(self) -> list[str]:
        """Those of its parameters that have no default."""
        parameters = self.signature.parameters
        return [name for name in self.names if parameters[name].default is inspect.Parameter.empty]

    @property
    def is_object(self) -> bool:
        """Whether it is a class or an instance in scikit-learn's style, and not a function."""
        return inspect.isclass(self.target) or hasattr(self.target, "fit")

    def call(self, *arguments: Any, offered: Mapping[str, Any], **keywords: Any) -> Any:
        """Call with the arguments and keywords, and those of `offered` that the code names."""
        wanted = {name: offered[name] for name in self.names[len(arguments) :] if name in offered}
        return self.target(*arguments, **(wanted | keywords))

    def __getstate__(self) -> dict[str, Any]:
        return {key: vars(self)[key] for key in ("name", "version", "directory", "pickled")}


def checked_array(output: Any, *shapes: tuple[int, ...]) -> np.ndarray[Any, np.dtype[np.float64]]:
    """Users' output as finite real numbers in one of the shapes, or else `BadOutput`.

    An output of the same size as the first shape is given that shape.
    """
    array = np.asarray(output)
    if array.dtype.kind not in "fiub":
        found = "complex numbers" if array.dtype.kind == "c" else type(output).__name__
        raise BadOutput(f"it returned {found}, not real numbers")
    if array.shape not in shapes:
        expected = " or ".join(map(str, shapes))
        raise BadOutput(f"it returned shape {array.shape}, expected {expected}")
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise BadOutput("it returned NaN or infinity")
    if array.shape != shapes[0] and array.size == math.prod(shapes[0]):
        array = array.reshape(shapes[0])
    return array.astype(float)


def explained(error: Exception) -> str:
    """What went wrong in users' code, in a few words."""
    return str(error) if isinstance(error, BadOutput) else f"{type(error).__name__}: {error}"


def _import(module: str, directory: str) -> str:
    """Import a module as its files now are, and return their version."""
    if _imported_versions.get(module) != _source_version(module, directory):
        # Notebooks outlive edits, and bytecode misses those made within a second.
        for name, path in _local_sources(module, directory).items():
            sys.modules.pop(name, None)
            Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)
        if directory in sys.path:
            sys.path.remove(directory)
        sys.path.insert(0, directory)
        importlib.invalidate_caches()
        before = _contents(_local_sources(module, directory))
        importlib.import_module(module)
        # The import may have put more folders on the path, and so more files within reach.
        if not before.items() <= _contents(_local_sources(module, directory)).items():
            return _import(module, directory)
        _imported_versions[module] = _source_version(module, directory)
    return _imported_versions[module]


def _contents(sources: dict[str, Path]) -> dict[str, bytes]:
    return {name: path.read_bytes() for name, path in sources.items()}


def _source_version(module: str, directory: str) -> str:
    sources = _local_sources(module, directory)
    if sources:
        return digest(_contents(sources))
    # An installed library is known by its version and the one file.
    found = importlib.import_module(module)
    version = getattr(sys.modules[module.partition(".")[0]], "__version__", None)
    return digest(str(version), Path(found.__file__).read_bytes() if found.__file__ else None)


def _pickle_by_value(function: Callable[..., Any]) -> tuple[bytes, dict[str, bytes]]:
    """The code as it is in memory, which may differ from its files, and those files."""
    sources: dict[str, Path] = {}
    try:
        # A pickle spells out each module that it leaves to be imported, or that its code imports.
        for _, word, _ in pickletools.genops(cloudpickle.dumps(function)):
            if isinstance(word, str) and re.fullmatch(r"(?!__)\w+(\.\w+)*", word):
                sources |= _local_sources(word, str(Path.cwd()))
        with ExitStack() as registered:
            for name in sources.keys() & sys.modules.keys():
                cloudpickle.register_pickle_by_value(sys.modules[name])
                registered.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            pickled: bytes = cloudpickle.dumps(function)
    except (TypeError, pickle.PicklingError) as error:
        raise BadInput(
            f"{function!r} cannot be sent to workers: {error}. Put it in a file, and name it as "
            "module:callable."
        ) from None
    return pickled, _contents(sources)


def _local_sources(module: str, directory: str) -> dict[str, Path]:
    """The files of a module and of all that it imports, leaving out installed libraries."""
    sources: dict[str, Path] = {}
    waiting = [module]
    while waiting:
        for name, path in _locate(waiting.pop(), directory):
            if name not in sources:
                sources[name] = path
                waiting.extend(_imports(name, path))
    return sources


def _locate(module: str, directory: str) -> Iterator[tuple[str, Path]]:
    """The local files that importing `module` runs: its packages' and its own."""
    PathFinder.invalidate_caches()
    search = [directory, *sys.path]
    parts = module.split(".")
    for depth, part in enumerate(parts, start=1):
        spec = PathFinder.find_spec(part, search)
        if spec is None:
            return
        if spec.origin:
            path = Path(spec.origin)
            installed = "site-packages" in path.parts or any(map(path.is_relative_to, _LIBRARIES))
            if installed or path.suffix != ".py":
                return
            yield ".".join(parts[:depth]), path
        search = list(spec.submodule_search_locations or [])


def _imports(module: str, path: Path) -> Iterator[str]:
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:
        return  # It may never be imported. If it is, the import reports this.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
