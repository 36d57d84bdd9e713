"""Users' own functions and classes: loading them, sending them to workers, checking outputs."""

import inspect
import operator
import pickle
import pickletools
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cloudpickle

from simlab.base.constants import require_unchanged
from simlab.base.digest import digest
from simlab.base.errors import BadInput, BadOutput
from simlab.base.sources import (
    import_current,
    import_version,
    imported_sources,
    local_sources,
    version_of,
)


def is_user_code(value: object) -> bool:
    """Whether a setting names users' code, as `module:callable`, or is such code itself."""
    if isinstance(value, str):
        return ":" in value
    return isinstance(value, UserCode) or _is_runnable(value)


def _is_runnable(value: object) -> bool:
    """A function, a class, or an instance in scikit-learn's style."""
    return callable(value) or hasattr(value, "fit")


def _undecorated(function: Any) -> Any:
    """The function or the partial under any decorators, with `functools.wraps` or without."""
    if not inspect.isfunction(function) or hasattr(function, "__signature__"):
        return function
    if hasattr(function, "__wrapped__"):
        return _undecorated(function.__wrapped__)
    code = function.__code__
    if code.co_argcount or code.co_kwonlyargcount or not code.co_flags & inspect.CO_VARKEYWORDS:
        return function
    # A bare wrapper(*args, **kwargs) passes them on to the one function that it encloses.
    enclosed = inspect.getclosurevars(function).nonlocals.values()
    inner = [each for each in enclosed if callable(each) and each is not function]
    return _undecorated(inner[0]) if len(inner) == 1 else function


@dataclass(frozen=True)
class UserCode:
    """A user's function or class, which can be sent to any worker.

    `version` changes with its source and that of the local modules that it imports. Put it in
    the identity of whatever depends on the code, and never in the law of the data. It is
    `private` if its file is outside the working directory (see `simlab.base.folders`).
    """

    name: str
    version: str
    directory: str | None = None
    private: bool = False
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
        directory = str(path.parent.resolve())
        private = directory != str(Path.cwd())
        try:
            module, version = import_current(path.name, directory, private)
            target = operator.attrgetter(attribute)(module)
        except (Exception, SystemExit) as error:
            raise BadInput(
                f"Cannot load {source!r}: {type(error).__name__}: {error}. Write module:callable, "
                f"with the module's file in the working directory ({directory})."
            ) from None
        if not _is_runnable(target):
            raise BadInput(f"{source!r} is {target!r}, not a function or a class. Name one.")
        require_unchanged(source, imported_sources(path.name, directory, private))
        code = cls(f"{path}:{attribute}", version, directory, private)
        vars(code)["target"] = target
        return code

    @cached_property
    def target(self) -> Any:
        """The function or class itself."""
        if self.directory is None:
            return pickle.loads(self.pickled)
        file, _, attribute = self.name.rpartition(":")
        module = import_version(Path(file).name, self.directory, self.private, self.version)
        if module is None:
            raise BadInput(f"{self.name} was edited while the study ran. Run the command again.")
        return operator.attrgetter(attribute)(module)

    @cached_property
    def signature(self) -> inspect.Signature:
        inner = _undecorated(self.target)
        if isinstance(inner, partial):
            inner = partial(_undecorated(inner.func), *inner.args, **inner.keywords)
        return inspect.signature(inner)

    @cached_property
    def fixed(self) -> set[str]:
        """The keywords that a `functools.partial` has fixed, also under decorators."""
        keywords: set[str] = set()
        inner = self.target
        while isinstance(inner := _undecorated(inner), partial):
            keywords.update(inner.keywords)
            inner = inner.func
        return keywords

    @cached_property
    def names(self) -> list[str]:
        """Its parameters in order, without `*args`, `**kwargs` and those that are `fixed`."""
        parameters = self.signature.parameters.values()
        named = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        return [name for name in named if name not in self.fixed]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        parameters = [self.signature.parameters[name] for name in self.names]
        return {p.name: p.default for p in parameters if p.default is not p.empty}

    @cached_property
    def required(self) -> list[str]:
        """Those of its parameters that have no default."""
        return [name for name in self.names if name not in self.defaults]

    @property
    def is_object(self) -> bool:
        """Whether it is a class or an instance in scikit-learn's style, and not a function."""
        return inspect.isclass(self.target) or hasattr(self.target, "fit")

    def call(self, *arguments: Any, offered: Mapping[str, Any], **keywords: Any) -> Any:
        """Call with the arguments and keywords, and those of `offered` that the code names."""
        wanted = {name: offered[name] for name in self.names[len(arguments) :] if name in offered}
        return self.target(*arguments, **(wanted | keywords))

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


def explained(error: Exception) -> str:
    """What went wrong in users' code, in a few words."""
    return str(error) if isinstance(error, BadOutput) else f"{type(error).__name__}: {error}"


def _pickle_by_value(function: Callable[..., Any]) -> tuple[bytes, str]:
    """Pickle the code as it is in memory, and also return the version of its source files."""
    sources: dict[str, Path] = {}
    try:
        # A pickle spells out each module that it leaves to be imported, or that its code imports.
        for _, word, _ in pickletools.genops(cloudpickle.dumps(function)):
            if isinstance(word, str) and re.fullmatch(r"(?!__)\w+(\.\w+)*", word):
                sources |= local_sources(word, str(Path.cwd()))
        by_value = sources.keys() & sys.modules.keys()
        # A process that multiprocessing spawned knows its script by a name that workers lack.
        if getattr(sys.modules.get("__mp_main__"), "__name__", "") == "__mp_main__":
            by_value.add("__mp_main__")
        with ExitStack() as registered:
            for name in by_value:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                registered.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            pickled: bytes = cloudpickle.dumps(function)
    except (TypeError, pickle.PicklingError) as error:
        raise BadInput(
            f"{function!r} cannot be sent to workers: {error}. Put it in a file, and name it as "
            "module:callable."
        ) from None
    return pickled, version_of(sources)
