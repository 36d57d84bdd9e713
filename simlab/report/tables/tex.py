"""Tables as LaTeX that fits a page and compiles in pdfLaTeX. Users' text stays text."""

import re
import unicodedata

from simlab.report.tables.sheet import UNRELIABLE, Column, Sheet
from simlab.report.view.flags import FAILED, MARKS

LINES_ON_A_PAGE = 45
# Digits of \small type that fit into 6.3 inches, and the same for the gap between two columns.
LINE, GAP = 98, 1.8
LONG_TEXT = 40
_NARROW, _BROAD = re.compile(r"[. ()]"), re.compile(r"e[+-]|[±≥]")

_COMMANDS = r"- \le \ge \ne \approx \infty \to \surd \pm \times \cdot \| \in \sum \int \partial"
_SIGNS = dict(zip("−≤≥≠≈∞→√±×·‖∈∑∫∂", _COMMANDS.split(), strict=True))
_LATEX = (
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"${command}$" for character, command in _SIGNS.items()}
    | {character: character for character in "–—…‘’“”†‡§¶ßøØæÆłŁ°"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\`{}",
        # After a row's \\ these two would be read as its arguments, and hyphens would merge.
        "[": "{[}",
        "*": "{*}",
        "-": "-{}",
    }
)
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER ([A-Z]+)")
_CAPITALS_IN_LATEX = "ΓΔΘΛΞΠΣΥΦΨΩ"
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0303\u0308\u030a\u030c\u0327]")


def latex_text(text: str) -> str:
    r"""
    >>> print(latex_text("my_file:f(50%) at α⁴"))
    my\_file:f(50\%) at $\alpha$\textsuperscript{4}
    """
    letters = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(_LATEX.get(letter) or _letter(letter) for letter in letters)


def latex_number(entry: str, bold: bool = False) -> str:
    r"""
    >>> print(latex_number("3.30 (0.02)e-09†"))
    $3.30\,{\scriptstyle(0.02)}{\times}10^{-9}$\rlap{\textsuperscript{†}}
    """
    value = entry.rstrip("".join(MARKS.values()))
    marks = unicodedata.normalize("NFKC", entry.removeprefix(value))
    superscript = marks and rf"\rlap{{\textsuperscript{{{marks}}}}}"
    if value in (UNRELIABLE, FAILED):
        return value + superscript
    if bold:
        value = re.sub(r"[\d.]+", r"\\mathbf{\g<0>}", value, count=1)
    value = re.sub(r" ?(\([\d.]+\))", r"\\,{\\scriptstyle\1}", value)
    value = re.sub(r"e([+-]\d+)", lambda power: rf"{{\times}}10^{{{int(power[1])}}}", value)
    value = "".join(_SIGNS.get(sign, sign) for sign in value.replace("inf", "∞"))
    return (value and f"${value}$") + superscript


def latex_table(sheet: Sheet) -> str:
    r"""For `\input`. In a table too wide for the page, errors go under their values. Columns that
    still do not fit continue below."""
    count = len(sheet.rows)
    stacked = len(_blocks(sheet, stacked=False)) > len(_blocks(sheet, stacked=True))
    environment = "longtable" if count * (1 + stacked) > LINES_ON_A_PAGE else "tabular"
    parts = [_tabular(each, stacked, environment) for each in _blocks(sheet, stacked)]
    notes = sheet.footnotes
    if sheet.total > count:
        notes.append(f"The first {count:,} of {sheet.total:,} rows.")
    if notes:
        parts.append(rf"\parbox{{0.9\linewidth}}{{\footnotesize {latex_text(' '.join(notes))}}}")
    needs = "booktabs and longtable" if environment == "longtable" else "booktabs"
    lines = [
        f"% {latex_text(sheet.title)}. Needs {needs}.",
        r"\begingroup\small\setlength{\tabcolsep}{4pt}",
        "\n\\par\\medskip\n".join(parts),
        r"\par\endgroup",
    ]
    return "\n".join(lines) + "\n"


def _blocks(sheet: Sheet, stacked: bool) -> list[list[Column]]:
    """The columns, split into tables that fit the page. Each repeats the keys."""

    def width(column: Column) -> float:
        """Roughly, in digits. Points, spaces and brackets count for less, and signs for more."""
        entries = [line for entry in column.entries for line in _lines(entry, stacked, column)]
        widths = (
            len(text) - 0.55 * len(_NARROW.findall(text)) + len(_BROAD.findall(text))
            for text in [*entries, *_header_lines(column.header, entries)]
        )
        return min(max(widths), LONG_TEXT) + GAP

    blocks, start = [sheet.keys], sum(map(width, sheet.keys))
    used = start
    for column in sheet.columns[len(sheet.keys) :]:
        if used + width(column) > LINE and used > start:
            blocks.append(sheet.keys)
            used = start
        blocks[-1].append(column)
        used += width(column)
    return blocks


def _lines(entry: str, stacked: bool, column: Column) -> list[str]:
    """The entry or, if stacked, its value and then its error."""
    match = stacked and column.numeric and re.fullmatch(r"([^(]+) (\([\d.]+\))(e.\d+|)(.?)", entry)
    return [match[1] + match[3] + match[4], match[2] + match[3]] if match else [entry]


def _header_lines(header: str, entries: list[str]) -> list[str]:
    """A header wider than its entries breaks evenly: before a bracket, or else after a word."""
    if len(header) <= max(map(len, entries), default=0) + 2:
        return [header]
    gaps = re.finditer(r"(?<=\S) ?(?=\()" if "(" in header[1:] else " |(?<=[a-z]{4}_)", header)
    splits = ([header[: gap.start()], header[gap.end() :]] for gap in gaps)
    return min(splits, key=lambda lines: max(map(len, lines)), default=[header])


def _tabular(columns: list[Column], stacked: bool, environment: str) -> str:
    typeset = [_typeset(column, stacked) for column in columns]
    header, *rows = (" & ".join(row) + r" \\" for row in zip(*typeset, strict=True))
    # Space parts the stacked rows, and the groups of rows that share the first of several keys.
    groups = columns[0].entries if sum(column.is_key for column in columns) > 1 else []
    grouped = 0 < 2 * len(set(groups)) <= len(groups)
    for place in range(1, len(rows)):
        if space := 2 * stacked + 4 * (grouped and groups[place] != groups[place - 1]):
            rows[place] = rf"\addlinespace[{space}pt] {rows[place]}"
    opening = rf"\begin{{{environment}}}{{{''.join(map(_alignment, columns))}}}"
    if environment == "longtable":
        head = [opening, r"\toprule", header, r"\midrule\endhead"]
    else:
        head = [rf"\noindent{opening}", r"\toprule", header, r"\midrule"]
    return "\n".join([*head, *rows, r"\bottomrule", rf"\end{{{environment}}}"])


def _typeset(column: Column, stacked: bool) -> list[str]:
    """The header, and then the entries."""

    def stack(lines: list[str], anchor: str) -> str:
        if len(lines) == 1:
            return lines[0]
        side, both = "r" if column.numeric else "l", r"\\[-2pt]".join(lines)
        return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{both}\end{{tabular}}"

    entries = [_lines(entry, stacked, column) for entry in column.entries]
    header = _header_lines(column.header, [lines[0] for lines in entries])
    is_symbol = re.fullmatch("[A-Za-z]", column.header)
    cells = [f"${column.header}$" if is_symbol else stack(list(map(latex_text, header)), "b")]
    for place, lines in enumerate(entries):
        if column.numeric:
            value = latex_number(lines[0], bold=place in column.bold)
            cells.append(stack([value, *map(latex_number, lines[1:])], "t"))
        else:
            cells.append(latex_text(lines[0]))
    return cells


def _alignment(column: Column) -> str:
    if column.numeric:
        return "r"
    return r"p{0.38\linewidth}" if max(map(len, column.entries)) > LONG_TEXT else "l"


def _letter(letter: str) -> str:
    if " " <= letter <= "~" or _ACCENTED.fullmatch(unicodedata.normalize("NFD", letter)):
        return letter
    if position := re.match(r"<(super|sub)>", unicodedata.decomposition(letter)):
        return rf"\text{position[1]}script{{{latex_text(unicodedata.normalize('NFKC', letter))}}}"
    greek = _GREEK.fullmatch(unicodedata.name(letter, ""))
    if greek and letter != "ο" and (greek[1] == "SMALL" or letter in _CAPITALS_IN_LATEX):
        name = greek[2].lower().replace("lamda", "lambda").replace("epsilon", "varepsilon")
        return f"$\\{name.title() if greek[1] == 'CAPITAL' else name}$"
    # XeLaTeX and LuaLaTeX set any other letter. pdfLaTeX would stop, so it gets the code.
    own = letter if letter.isprintable() else ""
    return rf"\ifdefined\Umathchar{{}}{own}\else{{[U+{ord(letter):04X}]}}\fi{{}}"
