"""simlab uses no private name of another library, and patches none."""

import ast
from pathlib import Path

import pytest

import simlab

TREES = {path: ast.parse(path.read_bytes()) for path in Path(simlab.__file__).parent.rglob("*.py")}
# These begin with an underscore, and are documented.
PUBLIC = {"_replace", "_asdict", "_fields", "_make", "_exit"}
# Documented settings: numba's only while one of our kernels is declared, and a worker's own flag.
SETTINGS = {"numba.config.CACHE_DIR", "multiprocessing.current_process().daemon"}
# These two are what `warnings.catch_warnings` lets its body change, and then puts back.
SETTINGS |= {"warnings.filters", "warnings.showwarning"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in PUBLIC


def defined_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield ast.unparse(node).removeprefix("self.")


def foreign_imports(tree):
    """The full name of all that is imported from other libraries, by its name in this file."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                full = ".".join(filter(None, [getattr(node, "module", None), alias.name]))
                if not full.startswith("simlab"):
                    yield (alias.asname or alias.name).partition(".")[0], full


def offences(tree, ours):
    imports = list(foreign_imports(tree))
    yield from (full for _, full in imports if any(map(is_private, full.split("."))))
    foreign = {name for name, _ in imports}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            owner, name, assigns = node.value, node.attr, not isinstance(node.ctx, ast.Load)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr"):
            owner, name = node.args[0], ast.unparse(node.args[1]).strip("'")
            assigns = node.func.id == "setattr"
        else:
            continue
        if not assigns and not is_private(name):
            continue
        is_foreign = ast.unparse(owner).partition(".")[0] in foreign
        patches = assigns and is_foreign and ast.unparse(node) not in SETTINGS
        if patches or (is_private(name) and (is_foreign or name not in ours)):
            yield ast.unparse(node)


@pytest.mark.slow
def test_no_private_name_is_used_and_nothing_is_patched():
    ours = {name for tree in TREES.values() for name in defined_names(tree)}
    found = [
        f"{path.name}: {text}" for path, tree in TREES.items() for text in offences(tree, ours)
    ]
    assert not found


@pytest.mark.parametrize(
    "source",
    [
        "from hydra._internal import utils",
        "from numba.np.random import _constants",
        "compiled._cache = None",
        "getattr(model, '_validate_params')",
        "import os; os.getpid = print",
        "from scipy import stats; setattr(stats.rv_continuous, 'freeze', print)",
    ],
)
def test_the_check_notices(source):
    tree = ast.parse(source)
    assert list(offences(tree, set(defined_names(tree))))
