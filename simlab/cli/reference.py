"""The declared settings in words: as lines of `--help`, a table of the manual, or a config file."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from simlab.base.settings import Setting, Settings

Declared = Sequence[Setting[Any]]

_WIDTH = 100


def summary(problem: type) -> str:
    """The first paragraph of a problem's docstring."""
    return " ".join((problem.__doc__ or "").partition("\n\n")[0].split())


def help_lines(declared: Declared) -> str:
    """Each key with its default and the first sentence of its meaning."""
    rows = []
    for setting in declared:
        default = "" if setting.default is None else f"={_literal(setting.default)}"
        options = ", ".join(setting.limits.get("options", ()))
        parts = (_brief(setting), options and f"[{options}]")
        rows.append((setting.key + default, " ".join(filter(None, parts))))
    return columns(rows)


def columns(rows: Iterable[tuple[str, str]]) -> str:
    """Names beside their wrapped descriptions."""
    return "\n".join(
        textwrap.fill(
            _plain(text), _WIDTH, initial_indent=f"  {name:<21} ", subsequent_indent=" " * 24
        )
        for name, text in rows
    )


def markdown_table(declared: Declared) -> str:
    rows = [("Key", "Default", "Values", "Meaning"), ("---",) * 4]
    for setting in declared:
        default = setting.unset
        if setting.default is not None:
            default = f"`{_literal(setting.default)}`"
        when = f"With `{setting.when}`. " if setting.when else ""
        rows.append((f"`{setting.key}`", default, _values(setting), when + setting.meaning))
    lines = (" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) for row in rows)
    return "\n".join(f"| {line} |" for line in lines)


def yaml_lines(
    declared: Declared, chosen: Mapping[str, str] | None = None, in_group: bool = False
) -> str:
    """Each key at its `chosen` value, or at its default, which `${default:…}` marks as unset.

    A group's key may be set without the group's name, so `${spectrum.alpha}` looks for `alpha`.
    """
    lines: dict[str, str] = {}
    for setting in declared:
        value = "null"
        if setting.default is not None:
            default = _literal(setting.default)
            if in_group:
                default = f"${{oc.select:{setting.key},{default}}}"
            value = f"${{default:{default}}}"
        comment = textwrap.fill(
            _plain(_brief(setting)), _WIDTH, initial_indent="# ", subsequent_indent="# "
        )
        if setting.key in lines:  # Its default depends on the choice under which it is read.
            value = "null"
            comment = lines[setting.key].rpartition("\n")[0] + "\n" + comment
        lines[setting.key] = f"{comment}\n{setting.key}: {(chosen or {}).get(setting.key, value)}"
    return "\n".join(lines.values())


def _brief(setting: Setting[Any]) -> str:
    first = re.split(r"(?<=[^A-Z]\.)\s+(?=[A-Z`\[])", " ".join(setting.meaning.split()))[0]
    when = f"With {setting.when}: " if setting.when else ""
    return when + first + (f" Unset: {setting.unset}." if setting.unset else "")


def _values(setting: Setting[Any]) -> str:
    limits = setting.limits
    names = [f"`{name}`" for name in limits.get("options", ())]
    if setting.getter is Settings.code:
        return ", ".join([*names, "`module:callable`"])
    if setting.getter is Settings.flag:
        return "`true`, `false`"
    kinds: dict[Any, str] = {
        Settings.integer: "Whole number",
        Settings.number: "Number",
        Settings.numbers: "List of numbers",
    }
    if setting.getter not in kinds:
        return ", ".join(names)
    least = limits.get("minimum", 1 if setting.getter is Settings.integer else None)
    ends = []
    if limits.get("positive") and not least:
        ends.append("> 0")
    elif least is not None:
        ends.append(f"≥ {_literal(least)}")
    if "maximum" in limits:
        ends.append(f"≤ {_literal(limits['maximum'])}")
    return f"{kinds[setting.getter]} {', '.join(ends)}".strip()


def _literal(value: Any) -> str:
    """A value as a user would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return re.sub(
            r"e\+?(-?)0*", r"e\1", f"{value:g}" if float(f"{value:g}") == value else str(value)
        )
    return value if isinstance(value, str) else f"[{','.join(map(_literal, value))}]"


def _plain(markdown: str) -> str:
    return re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", markdown).replace("`", "")
