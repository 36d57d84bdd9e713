"""Which curves a figure of risks draws, and whether their ratio tells more than they do."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from simlab.base.errors import unknown
from simlab.report.figures.style import LOWER_END_CURVE
from simlab.report.view.flags import LOWER_END, UNBIASED_ONLY, VIOLATED
from simlab.report.view.view import bound_kind
from simlab.report.view.words import in_words

FEW_BOUNDS = 3
FEW_ESTIMATORS = 4
_GROUPS = {"bounds": "bound", "claims": "claim", "limits": "limit"}


def chosen(points: pd.DataFrame, curves: Sequence[str]) -> pd.DataFrame:
    """The estimators, and the curves that a user names."""
    known = ["optimal", "bound", *_GROUPS, *points["key"].dropna().unique()]
    for name in curves:
        if name not in known:
            raise unknown("curve", name, dict.fromkeys(known))
    kinds = ["estimator", *(_GROUPS.get(name) for name in curves)]
    kept = points[points["kind"].isin(kinds) | points["key"].isin(curves)]
    best = _best(points[(points["kind"] == "bound") & ~points["misleads"]])
    return pd.concat([kept, best]) if "bound" in curves else kept


def informative(points: pd.DataFrame, along_axis: bool) -> tuple[pd.DataFrame, str]:
    """The points worth drawing, each with its `panel`, and what to say of the others."""
    # A line would bridge a gap, so a curve that misleads anywhere leaves its whole panel.
    misleads = points.groupby(["panel", "name"])["misleads"].transform("any")
    remark = ""
    if (misleads & (points["kind"] == "optimal")).any():
        remark = " The optimal risk is left out where it does not bound these risks."
    points = points[~misleads | (points["flag"] == VIOLATED)]

    bounds, said = _telling_bounds(points, along_axis)
    others = points[~points["kind"].isin(["bound", "limit"])]
    optimal = others["kind"] == "optimal"
    if (others["flag"][optimal] == LOWER_END).all():
        renamed = others["name"].mask(optimal, LOWER_END_CURVE)
        others = others.assign(name=renamed, flag=others["flag"].mask(optimal, ""))
    return pd.concat([others, bounds, _telling_limits(points)]), remark + said


def coincide(points: pd.DataFrame) -> bool:
    """Whether the curves fall over decades, so that neighbours can hardly be told apart."""
    main = points[points["kind"].isin(["estimator", "optimal", "bound"]) & (points["value"] > 0)]
    main = main.assign(height=np.log10(main["value"])).sort_values("height")
    falls = main.groupby(["panel", "name"])["height"].agg(np.ptp).groupby("panel").median()
    gaps = main.groupby("cell")["height"].diff().groupby(main["panel"]).median()
    has_risks = (main["kind"] != "bound").any()
    return bool(has_risks and ((falls >= 1) & (gaps < 0.04 * falls)).mean() >= 0.5)


def relative(points: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Over the first curve that spans all cells: the optimum, the best bound or an estimator."""
    for kind in ("optimal", "bound", "estimator"):
        own = points[(points["kind"] == kind) & (points["value"] > 0)]
        for name, curve in own.groupby("name", sort=False):
            if curve["cell"].nunique() == points["cell"].nunique():
                unit = points["cell"].map(curve.set_index("cell")["value"])
                scaled = {end: points[end] / unit for end in ("value", "low", "high")}
                return points.assign(**scaled), str(name)
    return points[:0], ""


def _best(bounds: pd.DataFrame) -> pd.DataFrame:
    best = bounds.sort_values("value", ascending=False, kind="stable").drop_duplicates("cell")
    name = f"best {bound_kind(best)} bound"
    return best.assign(name=best["name"].where(best["flag"] == UNBIASED_ONLY, name))


def _telling_bounds(points: pd.DataFrame, along_axis: bool) -> tuple[pd.DataFrame, str]:
    """Beside risks, many bounds or very weak ones give way to the best. A violated one stays."""
    bounds = points[points["kind"] == "bound"]
    by_cell = bounds.groupby("cell")["value"]
    weak = (bounds["value"] / by_cell.transform("max")).groupby(bounds["name"]).max() < 0.05
    has_risks = points["kind"].isin(["estimator", "optimal"]).any()
    at_a_point = (bounds["flag"] == UNBIASED_ONLY).any()
    if at_a_point or not has_risks or (len(weak) <= FEW_BOUNDS and not weak.any()):
        return bounds, ""
    violated = bounds["name"].isin(bounds["name"][bounds["flag"] == VIOLATED])
    if not along_axis:
        return bounds[(by_cell.rank("first", ascending=False) <= FEW_BOUNDS) | violated], ""
    best = _best(bounds[~violated])
    said = f" The best bound is {in_words(list(best['key'].unique()), last='or')}."
    return pd.concat([best, bounds[violated]]), said


def _telling_limits(points: pd.DataFrame) -> pd.DataFrame:
    """The limit nearest to the optimum, and that nearest to the first estimator, in the panels
    where most cells have come within 10% of them. A crowded figure gets none."""
    limits, risks = points[points["kind"] == "limit"], points[points["kind"] == "estimator"]
    crowded = risks["name"].nunique() > FEW_ESTIMATORS or (points["kind"] == "claim").any()
    if crowded or limits.empty:
        return limits[:0]
    targets = [points[points["kind"] == "optimal"], risks.drop_duplicates("cell")]
    kept = [limits[:0]]
    of_an_estimator = limits["key"] == "large_p_pca"
    for target in list(filter(len, targets)) or [_best(points[points["kind"] == "bound"])]:
        distance = (
            limits["value"] / limits["cell"].map(target.set_index("cell")["value"]) - 1
        ).abs()
        # PCA's limit says nothing about the optimum, however near the two happen to be.
        distance = distance.mask(of_an_estimator & (target is not targets[1]))
        close = (distance < 0.1).groupby([limits["panel"], limits["name"]]).transform("sum")
        near = 2 * close > points.groupby("panel")["cell"].transform("nunique")[limits.index]
        if near.any():
            nearest = distance.groupby(limits["name"][near]).mean().idxmin()
            kept.append(limits[near & (distance < 0.5) & (limits["name"] == nearest)])
    return pd.concat(kept).drop_duplicates(["cell", "name"])
