"""Quoting what Hydra's grammar refuses or misreads, so that any text may be a value.

It refuses accents, `~`, `^` and brackets, and takes the backslashes of Windows paths for escapes.
"""

import re
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

# These name files, so that `out=2027_01_02` is not the number 20270102.
PATH_KEYS = ("out", "path", "data", "cells", "dir")

_ASSIGNMENT = re.compile(r"(\+{0,2})([A-Za-z_][\w.]*)=(.*)", re.DOTALL | re.ASCII)
_DIGITS = r"[0-9](?:_?[0-9])*"
_WHOLE = r"(?:0|[1-9](?:_?[0-9])*)"
_INTEGER = re.compile(rf"[-+]?{_WHOLE}")
_FLOAT = re.compile(
    rf"[-+]?(?:(?:{_WHOLE}\.?|{_WHOLE}?\.{_DIGITS})(?:e[-+]?{_DIGITS})?|inf|nan)", re.IGNORECASE
)
_WORDS = {"true": True, "false": False, "null": None}
_QUOTED = re.compile(r"""\s*(?:'([^']*)'|"([^"]*)")\s*""")
_KEY = re.compile(r"\s*([A-Za-z_]\w*)\s*:", re.ASCII)
_INTERPOLATION = re.compile(r"\$\{[^{}]*\}")
_QUOTED_OR_BACKSLASH = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|\\""")
_BACKSLASHES_BEFORE_INTERPOLATION = re.compile(r"\\+(?=\$\{)")
# Left to Hydra: its own functions, such as range(3), and any call with keyword arguments.
_FOR_HYDRA = re.compile(
    r"(?:choice|range|interval|glob|sort|shuffle|tag|extend_list|int|float|bool|str|json_str)\(.*\)"
    r"|\w+\(.*=.*\)"
)


class _NotPlain(Exception):
    """The text needs Hydra's own grammar, or is malformed."""


def split_assignment(argument: str) -> tuple[str, str, str] | None:
    """The prefix `+` or `++` if there is one, the key, and the text of its value."""
    match = _ASSIGNMENT.fullmatch(argument)
    return (match[1], match[2], match[3]) if match else None


def quoted_values(key: str, text: str) -> str:
    r"""The text of a value, or of several between commas, in Hydra's grammar.

    >>> print(quoted_values("out", r"C:\Users\José,\\server\share"))
    'C:\Users\José','\\server\share'
    """
    values = read_values(key, text)
    if values is None:
        return _QUOTED_OR_BACKSLASH.sub(lambda found: found[1] or "\\\\", text)
    return ",".join(map(hydra_text, values))


def read_values(key: str, text: str) -> list[Any] | None:
    """The values between top-level commas, or None if Hydra must read them.

    >>> read_values("estimators", "[pca,{use:~/méthode.py:f,k:[1,1e3]}]")
    [['pca', {'use': '~/méthode.py:f', 'k': [1, 1000.0]}]]
    >>> read_values("n", "10,min(p,20)"), read_values("out", "2027_01_02")
    ([10, 'min(p,20)'], ['2027_01_02'])
    """
    reader = _Reader(text, names_file=key.rpartition(".")[2] in PATH_KEYS)
    try:
        return reader.items(closer="")
    except _NotPlain:
        return None


def hydra_text(value: Any) -> str:
    """The value in Hydra's grammar."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{hydra_text(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(hydra_text, value)) + "]"
    if isinstance(value, str):
        return QuotedString(value, Quote.single).with_quotes()
    return "null" if value is None else repr(value)


class _Reader:
    def __init__(self, text: str, names_file: bool) -> None:
        self._text, self._at, self._names_file = text, 0, names_file

    def items(self, closer: str) -> list[Any]:
        """Values, or pairs of a key and a value, up to the closing bracket or the end."""
        if closer and self._take(closer):
            return []
        items = []
        while True:
            if closer != "}":
                items.append(self._value(top=not closer))
            elif key := self._match(_KEY):
                items.append((key[1], self._value(top=False)))
            else:
                raise _NotPlain
            if not self._take(","):
                break
        if not (self._take(closer) if closer else self._at == len(self._text)):
            raise _NotPlain
        return items

    def _value(self, top: bool) -> Any:
        if self._take("["):
            return self.items("]")
        if self._take("{"):
            return dict(self.items("}"))
        if quoted := self._match(_QUOTED):
            return quoted[1] or quoted[2] or ""
        word = self._word(",") if top else self._word(",[]{}")
        if not word or word[0] in "'\"" or _FOR_HYDRA.fullmatch(word):
            raise _NotPlain
        # In C:\res\${seed} the backslash parts two folders. OmegaConf would take it for an escape.
        word = _BACKSLASHES_BEFORE_INTERPOLATION.sub(r"\g<0>\g<0>", word)
        if top and self._names_file and word != "null":
            return word
        if _INTEGER.fullmatch(word):
            return int(word)
        return float(word) if _FLOAT.fullmatch(word) else _WORDS.get(word.lower(), word)

    def _word(self, enders: str) -> str:
        """Text up to one of the enders that is outside parentheses and interpolations."""
        start, depth = self._at, 0
        while self._at < len(self._text):
            character = self._text[self._at]
            if character == "$" and self._match(_INTERPOLATION):
                continue
            if character in enders and depth <= 0:
                break
            depth += (character == "(") - (character == ")")
            self._at += 1
        return self._text[start : self._at].strip()

    def _take(self, character: str) -> bool:
        while self._text.startswith(" ", self._at):
            self._at += 1
        found = self._text.startswith(character, self._at)
        self._at += found
        return found

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match
