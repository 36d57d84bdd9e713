"""Tables as CSV, and figures as PDF and PNG."""

import io
import re

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from simlab.report.style import house_style

_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


def csv_text(table: pd.DataFrame) -> str:
    """Full precision. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for name in safe.columns:
        if safe[name].dtype.kind == "O":
            safe[name] = safe[name].astype("string").str.replace(_FORMULA, "'", regex=True)
    safe.columns = pd.Index([re.sub(_FORMULA, "'", str(name)) for name in safe.columns])
    return safe.to_csv(index=False, lineterminator="\n")


def figure_files(figure: Figure) -> dict[str, bytes]:
    """By extension. The same figure gives the same bytes."""
    pdf, pixels, png = io.BytesIO(), io.BytesIO(), io.BytesIO()
    with house_style():
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        figure.savefig(pixels, format="tiff")
    # A palette makes the file a third of the size.
    indexed = Image.open(pixels).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    indexed.save(png, format="png", dpi=(figure.dpi, figure.dpi))
    return {"pdf": pdf.getvalue(), "png": png.getvalue()}
