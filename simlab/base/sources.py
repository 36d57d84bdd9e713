"""Users' source files: which ones a module depends on, and importing them as they now are.

The code's version is a digest of those files. Rerunning a few stored replicates is not enough to
detect an edit, which may affect only a rare branch.
"""

import ast
import importlib
import importlib.util
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from simlab.base import data_files
from simlab.base.constants import modules_of, note_constants
from simlab.base.digest import digest
from simlab.base.folders import is_installed, own_folders, private_name

_imported: dict[tuple[str, str, bool], tuple[ModuleType, str]] = {}
_files: dict[tuple[str, str, bool], list[Path]] = {}
_importing = threading.RLock()


def import_current(module: str, directory: str, private: bool) -> tuple[ModuleType, str]:
    """Import a module afresh if its source or its data has changed, and give the source's version.

    With `private`, the directory's modules are kept apart from others of the same name.
    """

    def imported_as(name: str) -> str:
        return private_name(name, directory) if private else name

    key = (module, directory, private)
    with _importing:
        importlib.invalidate_caches()
        if not private:
            # Plain names belong to one working directory at a time.
            for other in [each for each in _imported if not each[2] and each[1] != directory]:
                del _imported[other]
            sys.path[:] = [directory, *(entry for entry in sys.path if entry != directory)]
        elif directory not in sys.path:
            sys.path.append(directory)  # Some libraries import users' files by their plain names.
        sources = local_sources(module, directory)
        if not sources:
            library = importlib.import_module(module.partition(".")[0])
            version = digest(module, str(getattr(library, "__version__", None)))
            _imported[key] = importlib.import_module(module), version
        elif _is_outdated(key, sources):
            earlier = modules_of(sources.values())
            # Drop cached modules, and bytecode too: Python misses edits made within one second.
            for name, path in sources.items():
                sys.modules.pop(imported_as(name), None)
                Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)
            data_files.forget_reads(sources.values())
            path_before, version = list(sys.path), version_of(sources)
            found = importlib.import_module(imported_as(module))
            if private:  # Folders that it added must not hide the working directory's modules.
                sys.path[:] = dict.fromkeys([*path_before, *sys.path])
            if version_of(sources) != version:  # A file was saved during a slow import.
                _imported.pop(key, None)
                return import_current(module, directory, private)
            # Those folders may have brought more files within reach.
            sources = local_sources(module, directory)
            fresh = {m: f for m, f in modules_of(sources.values()).items() if m not in earlier}
            note_constants(fresh, earlier)
            _imported[key], _files[key] = (found, version_of(sources)), list(sources.values())
        return _imported[key]


def _is_outdated(key: tuple[str, str, bool], sources: dict[str, Path]) -> bool:
    if key not in _imported or _imported[key][1] != version_of(sources):
        return True
    return data_files.any_edited(data_files.read_by(sources.values()))


def imported_sources(module: str, directory: str, private: bool) -> list[Path]:
    """The source files of a module that this process has imported."""
    return _files.get((module, directory, private), [])


def import_version(module: str, directory: str, private: bool, version: str) -> ModuleType | None:
    """The module at that version, or None if its files have changed and it is not in memory."""
    found = _imported.get((module, directory, private))
    if found is None or found[1] != version:
        found = import_current(module, directory, private)
    return found[0] if found[1] == version else None


def forget_users_modules() -> None:
    """Have users' files imported again, and so drop whatever data their modules hold."""
    with _importing:
        _imported.clear()
        data_files.forget_all_reads()
        importlib.invalidate_caches()
        # Asking a lazy module for an attribute would import it.
        files = {
            name: str(vars(module).get("__file__"))
            for name, module in list(sys.modules.items())
            if type(module) is ModuleType
        }
        # Wherever it lies, a compiled package cannot be imported twice, and joblib is running this.
        compiled = (name for name, file in files.items() if file.endswith((".so", ".pyd")))
        kept = {"__main__", "joblib", *(name.partition(".")[0] for name in compiled)}
        for name, file in files.items():
            if name.partition(".")[0] in kept or not file.endswith(".py"):
                continue
            if not is_installed(Path(file)):
                del sys.modules[name]


def version_of(sources: dict[str, Path]) -> str:
    return digest({name: path.read_bytes() for name, path in sources.items()})


def local_sources(module: str, directory: str) -> dict[str, Path]:
    """The files of a module and of all that it imports, leaving out installed libraries."""
    data_files.watch_data_files()  # All users' code is looked up here before it runs.
    folders = [*own_folders(directory), *(Path(entry).absolute() for entry in sys.path)]
    folders = [folder for folder in dict.fromkeys(folders) if not is_installed(folder)]
    sources: dict[str, Path] = {}
    waiting, seen = {module}, {"", *sys.stdlib_module_names - {module}}
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        waiting.add(name.rpartition(".")[0])
        stem = name.replace(".", "/")
        paths = (folder / f"{stem}{end}" for folder in folders for end in ("/__init__.py", ".py"))
        if (path := next(filter(Path.is_file, paths), None)) and not is_installed(path):
            sources[name] = path
            waiting.update(_imports(name, path))
    return sources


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
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            yield from (str(name.value) for name in node.args[:1] if isinstance(name, ast.Constant))
