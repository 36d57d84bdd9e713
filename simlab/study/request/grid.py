"""From settings with lists in them to the settings of single cells."""

import decimal
import difflib
import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simlab.base.catalogue import GROUPS
from simlab.base.errors import BadInput
from simlab.base.limits import MAX_CELLS
from simlab.base.settings import AxisPoint, Setting, Settings


def flatten(settings: Mapping[str, Any], typed: Collection[str] = ()) -> dict[str, Any]:
    """`spectrum.alpha`, dotted or nested, becomes `alpha`, and `spectrum.name` becomes `spectrum`.

    Keys set to None are left out. Two spellings of one key are refused, unless exactly one was
    `typed` on the command line, in which case it wins.
    """
    flat: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    for spelling, value in _dotted(settings):
        group, _, inner = spelling.partition(".")
        key = spelling if group not in GROUPS else group if inner in ("", "name") else inner
        rival = spellings.get(key)
        if rival and (rival in typed) == (spelling in typed):
            raise BadInput(f"{rival} and {spelling} are one setting. Give only one of them.")
        if rival not in typed:
            flat[key], spellings[key] = value, spelling
    return flat


def _dotted(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if key in GROUPS and isinstance(value, Mapping):
            yield from _dotted({f"{key}.{name}": entry for name, entry in value.items()})
        elif value is not None:
            yield key, value


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def listed(value: Any) -> list[Any]:
    """A list as it is, and anything else as a list of one."""
    return list(value) if is_list(value) else [value]


def axis(key: str, value: Any, *, holds_list: bool = False) -> Sequence[Any]:
    """The values that a setting takes: those of a list, of a log-spaced axis, or just the one."""
    if isinstance(value, Mapping):
        return _log_spaced(key, value)
    if not is_list(value):
        return [value]
    if not len(value):
        raise BadInput(f"{key}=[] has no values, so there would be no cells. Give at least one.")
    if holds_list and _depth(value[0]) == 0:
        return [value]
    values: Sequence[Any] = value.tolist() if isinstance(value, np.ndarray) else value
    return values


def _is_one_value(setting: Setting[Any], settings: Mapping[str, Any]) -> bool:
    """Whether a matrix or a list is the setting's value, and not an axis of values."""
    value = settings.get(setting.key)
    if setting.one_for_each:
        sizes = listed(settings.get(setting.one_for_each))
        is_matrix = isinstance(value, np.ndarray) and value.ndim > 1
        return is_matrix or (_depth(value) == 1 and sizes == [len(listed(value))])
    if setting.holds_words:
        return is_list(value) and not any(map(is_list, listed(value)))
    return setting.holds_matrix and _depth(value) in (1, 2)


def _depth(value: Any) -> int | None:
    """How deeply its numbers are nested. It is None for a file, a function or a ragged list."""
    try:
        return np.array(value, dtype=complex).ndim
    except (TypeError, ValueError):
        return None


def expand(
    settings: Mapping[str, Any],
    vector_keys: Collection[str],
    declared: Collection[Setting[Any]] = (),
) -> Iterator[dict[str, Any]]:
    """Every combination of the settings' axes."""
    lists = {*vector_keys, *(setting.key for setting in declared if setting.holds_list)}
    latest = {setting.key: setting for setting in declared}
    whole = {key for key, setting in latest.items() if _is_one_value(setting, settings)}
    axes = [
        [value] if key in whole else axis(key, value, holds_list=key in lists)
        for key, value in settings.items()
    ]
    require_few_cells(math.prod(map(len, axes)))
    return (dict(zip(settings, point, strict=True)) for point in itertools.product(*axes))


def doubtful_lists(
    settings: Mapping[str, Any], declared: Collection[Setting[Any]], columns: Mapping[str, Any]
) -> Iterator[str]:
    """Notes on how lists as long as a size, such as p, were read. An implied size is refused."""
    for setting in declared:
        key, size, value = setting.key, setting.one_for_each, settings.get(setting.key, ())
        if not size or _depth(value) != 1 or not 1 < len(value) == columns.get(size):
            continue
        first, second, count = value[0], value[1], len(value)
        as_one, as_sweep = f"{key}=[[{first},{second},…]]", f"{key}=[[{first}],[{second}],…]"
        if _is_one_value(setting, settings):
            if len(set(value)) == count:  # Nobody repeats a value in a sweep.
                yield (
                    f"{key} has {size}={count} values, so it gives one to each coordinate and is "
                    f"not swept. To sweep, write {as_sweep}."
                )
        elif len(axis(size, settings.get(size))) > 1:
            yield (
                f"{key} is swept, at {size}={count} too. To give its {count} values to the "
                f"coordinates there, write {as_one}."
            )
        else:
            raise BadInput(
                f"{key} has {count} values and {size} is {count}, so it could be a sweep or one "
                f"value for each coordinate. For the latter set {size}={count}, or write {as_one}. "
                f"To sweep, write {as_sweep}."
            )


def require_used(
    given: Mapping[str, Any], used: Collection[str], known: Mapping[str, str] | None = None
) -> None:
    """Refuse a key that the user set and nothing read, since it is most likely a mistake.

    `known` maps other valid keys to a phrase that says when they have no effect, or to "".
    """
    known = known or {}
    for key, value in given.items():
        if key in used:
            continue
        if known.get(key):
            raise BadInput(f"{key}={value} has no effect {known[key]}. Remove it.")
        nearest = difflib.get_close_matches(key, sorted({*used, *known} - {key}), n=1)
        advice = f"Did you mean {nearest[0]!r}?" if nearest else "Remove it."
        raise BadInput(
            f"{key}={value} would have no effect: the key is unknown, or nothing here uses it. "
            f"{advice} These keys were read: {', '.join(sorted(used))}."
        )


def require_few_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise BadInput(
            f"This sweep has {count:,} cells or more, and the limit is {MAX_CELLS:,}. Shorten an "
            "axis, or run it in parts."
        )


def design(cells: Any) -> tuple[list[dict[str, Any]], list[str]]:
    """The rows of `cells`, each a grid, from a file, a DataFrame or a list; and notes on a file."""
    rows: Any = cells
    notes: Any = []
    if isinstance(cells, str | Path):
        from simlab.files.design_files import read_design

        rows, notes = read_design(cells)
    elif hasattr(cells, "to_dict"):
        rows = cells.astype(object).where(cells.notna(), None).to_dict("records")
    if not (is_list(rows) and rows and all(isinstance(row, Mapping) for row in rows)):
        raise BadInput(
            f"cells={cells!r} is no design. Give a CSV file with a header of keys and a cell on "
            "each row, or a list such as [{n:10,p:5},{n:20,p:8}]."
        )
    return [flatten(row) for row in rows], list(notes)


def _log_spaced(key: str, ends: Mapping[str, Any]) -> list[AxisPoint]:
    if set(ends) != {"from", "to", "points"}:
        raise BadInput(
            f"{key}={dict(ends)} is no axis. Write {key}={{from:100,to:1e6,points:9}}, or a list."
        )
    named = Settings({f"{key}.{name}": value for name, value in ends.items()})
    start, stop = (named.number(f"{key}.{end}", positive=True) for end in ("from", "to"))
    points = named.integer(f"{key}.points", minimum=2, maximum=MAX_CELLS)
    # Decimal arithmetic is the same on every processor. Twelve digits turn 999.99… into 1000.
    with decimal.localcontext(decimal.Context(prec=30)):
        first, last = decimal.Decimal(start), decimal.Decimal(stop)
        ratio = (last / first) ** (1 / decimal.Decimal(points - 1))
        return [AxisPoint(f"{first * ratio**step:.12g}") for step in range(points)]
