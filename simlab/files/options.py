"""The keys with which a user says outright how to read a file."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from simlab.base.errors import BadInput
from simlab.base.settings import Setting, Settings

MISSING = Setting.value(
    "missing", None, "Codes in the file that mean no value, as in `[-99,9]`.", holds_words=True
)
SHEET = Setting.value("sheet", None, "The workbook's sheet, by name or by number from 1.")
ROWS = Setting.value(
    "rows",
    None,
    "The lines of the file that hold the table and its header, as in `3:40`, `3:` or `[1:9,12:]`.",
    holds_words=True,
)
HEADER = Setting.flag(
    "header",
    None,
    "Whether a first row of numbers names the columns.",
    unset="refused if in doubt",
)
DECIMAL = Setting.choice(
    "decimal",
    None,
    "The file's decimal mark.",
    options=("point", "comma"),
    unset="refused if in doubt",
)
OF_FILE: tuple[Setting[Any], ...] = (MISSING, SHEET, ROWS, HEADER, DECIMAL)


@dataclass(frozen=True)
class FileOptions:
    """The values of the keys in `OF_FILE`. Messages advise a key only if it is `settable`."""

    missing: tuple[str, ...] = ()
    sheet: str | None = None
    rows: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None
    settable: bool = True

    @classmethod
    def of(cls, settings: Settings) -> "FileOptions":
        sheet = settings.optional(SHEET)
        return cls(
            missing=_texts(settings.optional(MISSING)),
            sheet=None if sheet is None else str(sheet),
            rows=_texts(settings.optional(ROWS)),
            header=settings.optional(HEADER),
            decimal=settings.optional(DECIMAL),
        )

    @property
    def given(self) -> dict[str, Any]:
        """The keys that are set, as columns of a table."""
        values = {"missing": " ".join(self.missing), "rows": " ".join(self.rows)}
        others = {"sheet": self.sheet, "header": self.header, "decimal": self.decimal}
        return {key: value for key, value in (values | others).items() if value not in ("", None)}

    def spans(self) -> list[tuple[int, float]]:
        """The first and last line of each range in `rows`."""
        spans: list[tuple[int, float]] = []
        for text in self.rows:
            found = re.fullmatch(r"(\d*):(\d*)", text)
            if not found or (found[2] and int(found[1] or 1) > int(found[2])):
                raise BadInput(
                    f"rows={text} is no range of lines. Give the first and the last, as in "
                    "rows=3:40. A YAML file needs quotation marks around it."
                )
            spans.append((int(found[1] or 1), int(found[2]) if found[2] else math.inf))
        return spans or [(1, math.inf)]

    def chooses(self, lines: Any) -> Any:
        """Which of these lines `rows` includes."""
        return np.any([(first <= lines) & (lines <= last) for first, last in self.spans()], axis=0)

    def rows_without(self, first: int, last: float = math.inf) -> str:
        """The key `rows` as it should be typed to leave out these lines too."""
        spans = [(start, min(end, first - 1)) for start, end in self.spans() if start < first]
        spans += [(max(start, int(last) + 1), end) for start, end in self.spans() if end > last]
        texts = [f"{start}:{'' if end == math.inf else end}" for start, end in spans]
        return f"rows={texts[0]}" if len(texts) == 1 else f"'rows=[{','.join(texts)}]'"

    def advice(self, edit: str, key: str) -> str:
        """A refusal's remedy: to change the file or, where it can be set, a key."""
        return f"{edit}, or set {key}." if self.settable else f"{edit}."


NO_KEYS = FileOptions(settable=False)


def _texts(value: Any) -> tuple[str, ...]:
    return () if value is None else tuple(map(str, np.array(value, dtype=object, ndmin=1)))
