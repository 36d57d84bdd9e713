"""Files for a paper: CSV, LaTeX, PDF and PNG. Users' text stays text in each."""

import io
import re
import unicodedata

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from simlab.report.sheets import Sheet
from simlab.report.style import house_style

ROWS_ON_A_PAGE = 45

_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"
_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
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
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "∞": r"$\infty$",
    "→": r"$\to$",
    "√": r"$\surd$",
}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_CAPITALS_IN_LATEX = "ΓΔΘΛΞΠΣΥΦΨΩ"


def csv_text(table: pd.DataFrame) -> str:
    """Full precision. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for name in safe.columns:
        if safe[name].dtype.kind == "O":
            safe[name] = safe[name].astype("string").str.replace(_FORMULA, "'", regex=True)
    safe.columns = pd.Index([re.sub(_FORMULA, "'", str(name)) for name in safe.columns])
    return safe.to_csv(index=False, lineterminator="\n")


def latex_text(text: str) -> str:
    r"""
    >>> print(latex_text("my_file:f(50%) at α"))
    my\_file:f(50\%) at $\alpha$
    """
    return "".join(_LATEX.get(letter) or _greek(letter) for letter in " ".join(text.split()))


def latex_number(entry: str) -> str:
    r"""
    >>> print(latex_number("3.3e-09 ± 2.1e-11†"))
    $3.3 \times 10^{-9} \pm 2.1 \times 10^{-11}$\textsuperscript{†}
    """
    value = entry.rstrip("†‡§")
    mark = entry.removeprefix(value)
    value = re.sub(r"e([+-]\d+)", lambda power: rf" \times 10^{{{int(power[1])}}}", value)
    value = value.replace("±", r"\pm").replace("inf", r"\infty").replace("≤", r"\le")
    return (value and f"${value}$") + (mark and rf"\textsuperscript{{{mark}}}")


def latex_table(sheet: Sheet) -> str:
    r"""For `\input`. It needs the package booktabs, and longtable if it is longer than a page."""
    rows, width = sheet.rows, len(sheet.columns)
    environment = "longtable" if len(rows) > ROWS_ON_A_PAGE else "tabular"
    alignment = "".join("r" if column.numeric else "l" for column in sheet.columns)
    formats = [latex_number if column.numeric else latex_text for column in sheet.columns]
    notes = sheet.footnotes
    if sheet.total > len(rows):
        notes.append(f"The first {len(rows):,} of {sheet.total:,} rows.")
    lines = [
        f"% {sheet.title}. Needs booktabs{' and longtable' if environment == 'longtable' else ''}.",
        rf"\begin{{{environment}}}{{{alignment}}}",
        r"\toprule",
        " & ".join(latex_text(column.header) for column in sheet.columns) + r" \\",
        r"\midrule" + (r"\endhead" if environment == "longtable" else ""),
        *(
            " & ".join(f(entry) for f, entry in zip(formats, row, strict=True)) + r" \\"
            for row in rows
        ),
        r"\bottomrule",
        *(
            rf"\multicolumn{{{width}}}{{l}}{{\footnotesize {latex_text(note)}}} \\"
            for note in notes
        ),
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def figure_files(figure: Figure) -> dict[str, bytes]:
    """By extension. The same figure gives the same bytes."""
    pdf, pixels, png = io.BytesIO(), io.BytesIO(), io.BytesIO()
    with house_style():
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        figure.savefig(pixels, format="tiff")
    _with_palette(Image.open(pixels).convert("RGB")).save(
        png, format="png", dpi=(figure.dpi, figure.dpi)
    )
    return {"pdf": pdf.getvalue(), "png": png.getvalue()}


def _with_palette(image: Image.Image) -> Image.Image:
    """A third of the size. The commonest colours stay exact, so only smoothed edges change."""
    counted = image.getcolors(image.width * image.height)
    assert counted is not None
    colours = np.array([colour for _, colour in sorted(counted, reverse=True)])
    palette = colours[:256]
    nearest = ((palette**2).sum(axis=1) - 2 * colours @ palette.T).argmin(axis=1)
    entries = np.zeros((256, 256, 256), np.uint8)
    entries[*colours.T] = nearest
    indexed = Image.fromarray(entries[*np.moveaxis(np.asarray(image), 2, 0)])
    indexed.putpalette(palette.astype(np.uint8).tobytes())
    return indexed


def _greek(letter: str) -> str:
    match = _GREEK.fullmatch(unicodedata.name(letter, ""))
    if not match or letter == "ο" or (match[1] == "CAPITAL" and letter not in _CAPITALS_IN_LATEX):
        return letter
    name = match[2].lower().replace("lamda", "lambda")
    return f"$\\{name.title() if match[1] == 'CAPITAL' else name}$"
