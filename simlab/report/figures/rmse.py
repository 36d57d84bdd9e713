"""The points of the figure `rmse`: the root of the risk, or each coordinate's, with its bounds."""

import numpy as np
import pandas as pd

from simlab.report.view.frames import pooled
from simlab.report.view.labels import IF_UNBIASED, loss_label
from simlab.report.view.points import Z, as_points
from simlab.report.view.view import View


def is_squared(cells: pd.DataFrame) -> bool:
    """Whether the root of these cells' risks is an RMSE."""
    return loss_label(cells).startswith("squared")


def roots(points: pd.DataFrame) -> pd.DataFrame:
    ends = {end: np.sqrt(points[end].clip(lower=0)) for end in ("value", "low", "high")}
    return points.assign(**ends)


def coordinate_points(view: View) -> pd.DataFrame:
    """Each estimator's RMSE in each `coordinate`, and the bounds on its standard deviation."""
    rows = pooled(view.coordinates.dropna(subset="rmse"), "name", "coordinate")
    margin = Z * rows["rmse_se"].fillna(0)
    found = [as_points(rows, rows["rmse"], margin, coordinate=rows["coordinate"])]
    for bound in ("cramer_rao", "barankin"):
        own = rows[np.isfinite(rows[f"{bound}_sd"])].drop_duplicates(["cell", "coordinate"])
        curve = {"kind": "bound", "name": bound + IF_UNBIASED, "flag": "", "won": ""}
        found.append(as_points(own, own[f"{bound}_sd"], coordinate=own["coordinate"], **curve))
    return pd.concat(found, ignore_index=True)
