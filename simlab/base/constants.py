"""Noticing that a constant of a user's file was changed in memory.

`module:callable` runs the file as it is saved, so such a change would be lost without a word.
"""

import ast
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

import psutil

from simlab.base.errors import BadInput

_CHANGING = {*dir(list), *dir(dict), *dir(set)} - {*dir(tuple), *dir(frozenset)}
_CHANGING -= {"fromkeys", "get", "items", "keys", "values"}

# A file that is imported again has several modules, and the user may hold any of them.
_expected: WeakKeyDictionary[ModuleType, dict[str, str]] = WeakKeyDictionary()
_saved: dict[str, dict[str, str]] = {}


def modules_of(files: Iterable[Path]) -> dict[ModuleType, Path]:
    """The modules that Python has imported from these files."""
    by_name = {str(file): file for file in files}
    modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    return {m: by_name[name] for m in modules if (name := vars(m).get("__file__")) in by_name}


def note_constants(fresh: dict[ModuleType, Path], earlier: dict[ModuleType, Path]) -> None:
    """Remember the constants of modules just imported, and of `earlier` ones from those files."""
    started = psutil.Process().create_time()
    trees = {file: ast.parse(file.read_bytes()) for file in fresh.values()}
    variables = {name for tree in trees.values() for name in _changed_names(tree)}
    for module, file in fresh.items():
        names = _literal_names(trees[file]) - variables
        _expected[module] = _saved[str(file)] = _values(module, names)
        for old in (each for each in earlier if earlier[each] == file and each not in _expected):
            # If the file was saved since Python started, a difference may be an edit.
            may_be_edited = file.stat().st_mtime > started
            _expected[old] = _values(old if may_be_edited else module, names)


def require_unchanged(source: str, files: Iterable[Path]) -> None:
    """Refuse to run `source` from these files while their constants are different in memory."""
    wanted = set(map(str, files))
    for module, expected in list(_expected.items()):
        if module.__file__ not in wanted:
            continue
        # After an edit, `importlib.reload` gives an earlier module the values that are saved.
        saved = _saved[module.__file__]
        for name, value in _values(module, expected).items():
            if value not in (expected[name], saved.get(name)):
                raise BadInput(
                    f"{Path(module.__file__).stem}.{name} was changed to {value[:60]} in memory, "
                    f"but {source!r} runs the file as it is saved. Pass the function or class "
                    "itself, or make the change in the file."
                )


def _values(module: ModuleType, names: Iterable[str]) -> dict[str, str]:
    return {name: repr(vars(module).get(name)) for name in names}


def _literal_names(tree: ast.Module) -> set[str]:
    """The names that a file assigns once, at its top level, to a literal."""
    assigned: list[ast.expr] = []
    for statement in tree.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and _is_literal(statement.value):
            assigned += (
                statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            )
    stores = Counter(
        node.id
        for statement in tree.body
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef)
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )
    return {name.id for name in assigned if isinstance(name, ast.Name) and stores[name.id] == 1}


def _changed_names(tree: ast.Module) -> Iterator[str]:
    """The names whose values a file's code may change, in its own module or in another."""
    for node in ast.walk(tree):
        match node:
            case ast.Global(names=declared):
                yield from declared
            case ast.Attribute(value=ast.Name(id=owner), attr=name, ctx=ast.Store()):
                yield from [name] if owner != "self" else []
            case ast.Subscript(value=container, ctx=ast.Store() | ast.Del()):
                yield from _name_of(container)
            case ast.Attribute(value=container, attr=method) if method in _CHANGING:
                yield from _name_of(container)


def _name_of(container: ast.expr) -> Iterator[str]:
    """`STATE`, in `STATE["calls"]` or in `config.STATE`."""
    match container:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            yield name
        case ast.Subscript(value=outer):
            yield from _name_of(outer)


def _is_literal(node: ast.expr | None) -> bool:
    """Whether it is written out in numbers and text. An empty container is there to be filled."""
    if node is None or ast.unparse(node) in ("[]", "{}"):
        return False
    return not any(isinstance(part, ast.Name | ast.Lambda) for part in ast.walk(node))
