"""Which of simlab's own code computes a row, and a digest of it that ignores how it is written."""

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from simlab.base.digest import digest

_PACKAGE = Path(__file__).parents[1]
# Every row runs through these, whatever its problem.
_ENGINE = ("montecarlo", "users")
# `files` is left out: what a reader returns is in the cell's identity.
_NUMERICAL_LAYERS = (*_ENGINE, "base", "groups", "inequalities", "problems")
# These choose a row's problem and call it. They count, but not all else that they import.
_CALLERS = ("problems/__init__.py", "study/run/rows.py")
# A file that imports by name, and the folder in which it may find anything.
_SEARCHES = {"problems/eigenspace/features.py": "problems.eigenspace"}
# No simulation calls on these. Other problems' bounds choose the priors that their rows draw from.
_BOUNDS = re.compile(r"problems/eigenspace/(\w+/)?bounds\b")

_COMMENT_OR_STRING = re.compile(
    r"#.*"
    r'|"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*"""|"[^"\\]*(?:\\[\s\S][^"\\]*)*"'
    r"|'''[^'\\]*(?:(?:\\[\s\S]|'(?!''))[^'\\]*)*'''|'[^'\\]*(?:\\[\s\S][^'\\]*)*'"
)
_DOCSTRING = re.compile(r' *r?"\w*"')
_IMPORT = re.compile(r"from simlab\.?([\w.]*) import (.*)|import simlab\.([\w.]+)")


@functools.cache
def problem_version(kind: type | None, bounds: bool = True) -> str:
    """A digest of the code that can compute a built-in problem's rows and, if asked, its `bounds`.

    A user's problem, given as None, may import anything, so it gets the digest of all the layers.
    """
    return digest([_code(file).encode() for file in files_behind(kind, bounds)])[:16]


@functools.cache
def source_version(*further_layers: str) -> str:
    """A quick digest of the bytes of all the numerical source, and of any further layers."""
    files = _files(_NUMERICAL_LAYERS + further_layers)
    return digest([(_PACKAGE / file).read_bytes() for file in files])


def files_behind(kind: type | None, bounds: bool = True) -> list[str]:
    """The problem's folder, the engine, and all that they import, within functions too."""
    if kind is None:
        return sorted({*_CALLERS, *_files(_NUMERICAL_LAYERS)})
    folder = kind.__module__.removeprefix("simlab.").rpartition(".")[0]
    found, waiting = set(_CALLERS), _files([*_ENGINE, folder])
    while waiting:
        file = waiting.pop()
        counts = file.partition("/")[0] in _NUMERICAL_LAYERS and (bounds or not _BOUNDS.match(file))
        if counts and file not in found:
            found.add(file)
            waiting += _files(_imports(file))
            waiting += (f"{package.as_posix()}/__init__.py" for package in Path(file).parents[:-1])
    return sorted(found)


def bare_code(source: str) -> str:
    """The source with a statement on each line, and no comments, docstrings or blank lines.

    Strings are given in hexadecimal, so that their brackets do not count. Python's own parser
    would be much slower, and its trees differ between versions.

    >>> bare_code("f(  # Why.\\n    a,\\n    b,\\n)\\n\\n")
    'f(a, b)'
    """
    text = _COMMENT_OR_STRING.sub(_hidden, source)
    statements, statement, depth = [], "", 0
    for line in filter(None, map(str.rstrip, text.split("\n"))):
        statement = _joined(statement, line.lstrip()) if depth else line
        depth += line.count("(") + line.count("[") + line.count("{")
        depth -= line.count(")") + line.count("]") + line.count("}")
        if not depth and not _DOCSTRING.fullmatch(statement):
            statements.append(statement)
    return "\n".join(statements)


def _hidden(match: re.Match[str]) -> str:
    return "" if match[0][0] == "#" else f'"{match[0].encode().hex()}"'


def _joined(start: str, rest: str) -> str:
    """Two lines of one statement, as the formatter would write them on one."""
    if rest[0] not in ")]}":
        return start + rest if start[-1] in "([{" else f"{start} {rest}"
    return (start[:-1] if start[-1] == "," and _lists_several(start[:-1]) else start) + rest


def _lists_several(text: str) -> bool:
    """Whether the open bracket holds several entries. After one alone, a comma makes a tuple."""
    depth, several = 0, False
    for at in reversed(range(len(text))):
        depth += (text[at] in ")]}") - (text[at] in "([{")
        if depth < 0:
            return several and "lambda" not in text[at:]
        several |= depth == 0 and text[at] == ","
    return False


@functools.cache
def _code(file: str) -> str:
    return bare_code((_PACKAGE / file).read_text(encoding="utf-8"))


def _imports(file: str) -> Iterator[str]:
    """The modules and whole packages that a file can reach, named from within simlab."""
    if file in _SEARCHES:
        yield _SEARCHES[file]
    for origin, names, module in _IMPORT.findall(_code(file)):
        if module or _is_module(origin):
            yield module or origin
            continue
        for name in re.findall(r"(\w+)(?: as \w+)?", names):
            inner = f"{origin}.{name}".lstrip(".")
            yield inner if _files([inner]) else origin


@functools.cache
def _is_module(name: str) -> bool:
    return (_PACKAGE / f"{name.replace('.', '/')}.py").is_file()


def _files(names: Iterable[str]) -> list[str]:
    return [file for name in names for file in _files_of(name)]


@functools.cache
def _files_of(name: str) -> list[str]:
    path = name.replace(".", "/")
    if _is_module(name):
        return [f"{path}.py"]
    return sorted(file.relative_to(_PACKAGE).as_posix() for file in (_PACKAGE / path).rglob("*.py"))
