"""A study as a reader sees it, from which every sentence, table and figure is made.

An estimator's untuned parameters are axes like any other: sweeping `eps` over three values turns
each cell into three. The bounds, the optimal risk and the estimators without an `eps` are repeated
in each, so figures and tables need no special case.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simlab.montecarlo.protocol import UNBIASED
from simlab.montecarlo.verdicts import LAST_RESORT, REFUTED
from simlab.report.view import flags, variants
from simlab.report.view.cells import cell_table, chosen_parameters, select, telling_parameters
from simlab.report.view.frames import among, beside, pooled
from simlab.report.view.labels import short_names, shortened
from simlab.study.results import Results
from simlab.study.tables.schema import COLUMNS

# Beyond this multiple of the risk, `unseen` would alarm as much for a sound estimator as for any.
MOST_UNSEEN_SHOWN = 10


class View:
    """The tables of a study, with a `flag` on each row that needs one.

    The parameters are in `cells` alone, since users may give theirs any name. The other tables
    name the `cell`, and its `origin` among the study's own.

    Parameters
    ----------
    estimators
        The names to keep.
    along
        A parameter to make an axis even if it is tuned. The candidates then replace their winner.
    where
        The values to keep, of any parameters.
    flat
        Keep the study's own cells, and every row, with all its parameters in its name.

    Attributes
    ----------
    summary
        The risks. `method` is the estimator, `name` its curve, `won` a winner's tuned values, and
        `title` names the row in full. `optimal_flag` and `slack` are those of the cell's optimum.
        `unseen` is kept only where it informs.
    axes
        The estimators' parameters that are among the cells'.
    """

    def __init__(
        self,
        results: Results,
        estimators: Sequence[str] | None = None,
        along: str | None = None,
        where: Mapping[str, Any] | None = None,
        flat: bool = False,
    ) -> None:
        self.results, self.estimators, self.flat = results, estimators, flat

        def is_asked(key: str) -> bool:
            return self._column(key) in (along, *(where or ()))

        rows = self._all_rows = variants.chosen_methods(self._own("summary"), estimators)
        rows = rows if flat else variants.without_rivals(rows, is_asked)
        rows, points = variants.with_names(rows, None if flat else is_asked)
        points = points.rename(columns=self._column)
        self.axes = list(points.columns)

        cells = cell_table(results)
        self.chosen = chosen_parameters(results, cells) | set(self.axes)
        places = _places(cells.index, points.assign(origin=rows["origin"]))
        cells = cells.loc[places["origin"]].set_axis(places.index).join(places[self.axes])
        self.cells = select(cells, where or {})
        self.origins = places["origin"][self.cells.index]
        self._is_whole = not self.axes and not where

        rows = self.origins.reset_index().merge(rows.assign(row=rows.index), on="origin")
        for axis in self.axes:
            own = rows["row"].map(points[axis])
            rows = rows[own.isna() | (own == rows["cell"].map(cells[axis]))]
        rows = _without_untrusted(rows, "risk", "label")
        optima, unseen = beside(rows, self.optimal, "seed"), rows["unseen"]
        informs = (unseen > 2 * rows["se"]) & (unseen / rows["risk"]).between(
            0.1, MOST_UNSEEN_SHOWN
        )
        reasons = [rows["flag"] != "", rows["other_problem"] != "", rows["searched"], informs]
        marks: list[Any] = [rows["flag"], flags.OTHER_PROBLEM, flags.SEARCHED, flags.UNSEEN]
        self.summary = rows.assign(
            unseen=unseen.where(informs),
            flag=np.select(reasons, marks, ""),
            optimal_flag=optima["flag"].fillna(""),
            slack=optima["slack"],
        )

    @cached_property
    def telling(self) -> list[str]:
        """The parameters by which to name a cell."""
        return telling_parameters(self.cells, self.chosen)

    @cached_property
    def keys(self) -> pd.DataFrame:
        """The cells by those parameters, sorted for a table: the longest sweep last."""
        sizes = self.cells[self.telling].nunique(dropna=False)
        names = sorted(self.telling, key=lambda name: (name in self.axes, sizes[name]))
        return self.cells[names].sort_values(names) if names else self.cells[names]

    @property
    def seeds(self) -> int:
        return self.summary["seed"].nunique()

    @cached_property
    def competitors(self) -> pd.DataFrame:
        """The risks but for a winner's rivals, and the Bayes rule if the optimum speaks for it."""
        rows = self.summary[self.summary["role"] != "candidate"] if self.flat else self.summary
        bayes = rows["label"] == "bayes"
        spoken_for = (rows["optimal"].notna() & rows["converged"])[bayes].all()
        return rows[~bayes] if spoken_for and not bayes.all() and not self.estimators else rows

    @cached_property
    def optimal(self) -> pd.DataFrame:
        """An unconverged optimal risk may be off by the share `slack`, beyond its error."""
        rows = self._spread(self._own("optimal"))
        unsettled = ~rows["converged"]
        computed = rows["exact"] | ((rows["found_by"] != "") & (rows["se"] == 0))
        computed |= rows["upper_from"] != ""
        reasons = [rows["upper"].isna(), unsettled & ~computed, unsettled]
        return rows.assign(
            flag=np.select(reasons, [flags.LOWER_END, flags.UNCONVERGED, flags.BRACKETED], ""),
            slack=(1 - rows["lower"] / rows["risk"]).where(unsettled, 0),
        )

    @cached_property
    def mean_optimal(self) -> pd.DataFrame:
        """Pooled over seeds, unless the problem measured it once and each seed only repeats it."""
        return pooled(self.optimal.drop_duplicates(["cell", "risk", "se"]))

    def mean_risks(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows of `summary`, pooled over seeds. An error that they all share does not shrink."""
        means = pooled(rows, "name")
        optima = beside(means, self.mean_optimal)
        shared = (means["efficiency"] * optima["se"] / optima["risk"]).where(
            optima["seeds"] == 1, 0
        )
        lost = shared * np.sqrt(1 - 1 / means["seeds"])
        return means.assign(efficiency_se=np.hypot(means["efficiency_se"], lost))

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """`covered` says whether the bound is one for the row's risk."""
        names = {"label": "optimal", "name": "optimal risk", "title": "the optimal rule", "won": ""}
        rows = self._of_risks("verdicts", self.optimal.assign(**names, searched=False))
        # A bound that shares its formula with the optimal risk gets no verdict, but does bound it.
        bounds = self._spread(self._own("bounds")).merge(self.optimal[["cell", "truth"]], on="cell")
        pairs = zip(bounds["truth"].tolist(), bounds["covers"].tolist(), strict=True)
        under = np.array([truth in covers.split(",") for truth, covers in pairs], bool)
        under_optimum = among(rows, bounds[under & (bounds["needs"] == "")], "bound")
        shared = under_optimum & (rows["label"] == "optimal")
        return rows.assign(
            covered=shared | (rows["verdict"] != "not_comparable"),
            flag=rows["flag"].mask(rows["verdict"].isin(REFUTED), flags.VIOLATED),
            kind=_kinds(rows),
        )

    @cached_property
    def refuted(self) -> pd.DataFrame:
        """The verdicts against a bound or a claim."""
        return self.verdicts[self.verdicts["flag"] == flags.VIOLATED]

    @cached_property
    def judged(self) -> pd.DataFrame:
        """The verdicts on an established bound and a risk that it bounds."""
        return self.verdicts[(self.verdicts["kind"] == "bound") & self.verdicts["covered"]]

    @cached_property
    def against_best(self) -> pd.DataFrame:
        """For each risk, the optimal one too, its verdict on the best bound that covers it."""
        ordered = _best_first(self.judged, "value")
        return ordered.drop_duplicates(["cell", "label", "seed"]).sort_index()

    @cached_property
    def bounds(self) -> pd.DataFrame:
        """Those that apply. `kind` is "bound" if it is established, "claim" or "limit".

        `other_prior` names the prior of one that is no minimax bound, if that is not the cell's.
        """
        rows = self._own("bounds")
        rows = self._spread(rows[rows["reason"] == ""])
        if (upper := rows["above"] != "").any():
            # An upper claim may name the estimator's parameters, and has a value for each of them.
            rows = rows[~upper | among(rows, self.verdicts, "bound", "value")]
        reasons = {
            flags.VIOLATED: among(rows, self.refuted, "bound"),
            flags.UNBIASED_ONLY: rows["applies_to"] == UNBIASED,
            flags.CERTIFIED: rows["certified"].notna(),
            flags.NUMERICAL: rows["numerical"],
        }
        flag = np.select(list(reasons.values()), list(reasons), "")
        rows = rows.assign(name=shortened(rows["bound"]), kind=_kinds(rows), flag=flag)
        is_minimax = (rows["applies_to"] == "minimax") & (rows["kind"] != "limit")
        rows["is_own"] = self._covers_own_truth(rows)
        first = [covers.partition(",")[0] for covers in rows["covers"]]
        prior = pd.Series(first, rows.index, dtype=str)
        return rows.assign(other_prior=prior.mask(rows["is_own"] | is_minimax, ""))

    @cached_property
    def unbiased_bounds(self) -> pd.DataFrame:
        """Those that hold at the cell's θ, for unbiased estimators only."""
        return self.bounds[self.bounds["flag"] == flags.UNBIASED_ONLY]

    @cached_property
    def quotable(self) -> pd.DataFrame:
        """The bounds that may stand for their cell: established, and above zero.

        In a cell without risks, one that covers its prior puts aside those that do not.
        """
        bounds = self.bounds[(self.bounds["kind"] == "bound") & (self.bounds["quoted"] > 0)]
        put_aside = ~bounds["is_own"] & among(bounds, bounds[bounds["is_own"]])
        return bounds[~put_aside | among(bounds, self.verdicts)]

    @cached_property
    def floors(self) -> pd.DataFrame:
        """A bound for each cell: the best below all its risks or, with none, the largest."""
        bounds = self.quotable
        least = self.against_best.sort_values("value", kind="stable").drop_duplicates("cell")
        bounds = bounds[among(bounds, least, "bound") | ~among(bounds, self.verdicts)]
        return _best_first(bounds, "quoted").drop_duplicates("cell")

    @cached_property
    def metrics(self) -> dict[str, pd.DataFrame]:
        """The rows of each metric, by its short name."""
        names = short_names(self.results.metrics["metric"].unique())
        if not names:
            return {}
        rows = _without_untrusted(self._of_risks("metrics"), "value", "label", "metric")
        rows["flag"] = rows["flag"].mask(rows["reason"] != "", flags.FAILED)
        return {brief: rows[rows["metric"] == name] for name, brief in names.items()}

    @cached_property
    def coordinates(self) -> pd.DataFrame:
        rows = self._of_risks("coordinates")
        return rows[among(rows, self.competitors, "label", "seed")]

    @cached_property
    def priors(self) -> pd.DataFrame:
        return self._spread(self._own("priors"))

    @cached_property
    def risk_functions(self) -> pd.DataFrame:
        return self._of_risks("risk_functions")

    def metric_name(self, given: str) -> str:
        """A metric's short name, from that or the one in the study's tables."""
        return short_names(self.results.metrics["metric"].unique()).get(given, given)

    def tuned(self) -> list[tuple[str, str]]:
        """Each tuned estimator, with the tuned parameter that takes most values."""
        rows = self._spread(self._all_rows[self._all_rows["role"] == "candidate"])
        keys = {name: variants.most_tuned(own) for name, own in rows.groupby("method", sort=False)}
        return [(str(name), self._column(key)) for name, key in keys.items() if key]

    def _covers_own_truth(self, bounds: pd.DataFrame) -> "pd.Series[bool]":
        """Whether each covers its cell's prior, or a truth of the cell's risks."""
        tables = self.results.risks, self.results.optimal
        drawn = pd.concat([table[["cell", "truth"]] for table in tables]).drop_duplicates()
        truths: defaultdict[str, set[str]] = defaultdict(set)
        for origin, truth in drawn[drawn["truth"] != ""].to_numpy():
            truths[origin].add(truth)
        if "prior" in self.results.cells:
            for origin, prior in self.results.cells[["cell", "prior"]].dropna().to_numpy():
                truths[origin].add(prior)
        own = (
            origin not in truths or not truths[origin].isdisjoint(covers.split(","))
            for origin, covers in zip(bounds["origin"], bounds["covers"], strict=True)
        )
        return pd.Series(own, bounds.index, bool)

    def _column(self, key: str) -> str:
        """An estimator's parameter, as a column of `cells`."""
        return f"estimator_{key}" if key in (*self.results.parameters, "cell", "origin") else key

    def _own(self, table: str) -> pd.DataFrame:
        rows = self.results.tables[table]
        own = [k for k in rows.columns if k in COLUMNS[table] or re.fullmatch(r"theta_\d+", k)]
        return rows[own].assign(origin=rows["cell"])

    def _spread(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, in each cell that is made from their own."""
        if self._is_whole:
            return rows.assign(cell=rows["origin"]).reset_index(drop=True)
        return self.origins.reset_index().merge(rows, on="origin")

    def _of_risks(self, table: str, *more: pd.DataFrame) -> pd.DataFrame:
        """A table about risks, with their cells and names."""
        on, names = ["origin", "label", "seed"], ["cell", "name", "won", "title", "flag"]
        names.append("searched")
        risks = pd.concat([rows[on + names] for rows in (*more, self.summary.assign(flag=""))])
        return risks.merge(self._own(table).drop(columns=names, errors="ignore"), on=on)


def standing(bounds: pd.DataFrame) -> "pd.Series[str]":
    """What each established bound is, in rows of `bounds` or `verdicts`."""
    kinds = np.where(
        bounds["proven"], "proven", np.where(bounds["numerical"], "numerical", "certified")
    )
    return pd.Series(kinds, bounds.index).astype(str)


def bound_kind(bounds: pd.DataFrame) -> str:
    """What these bounds are, such as "proven" or "proven or certified"."""
    return " or ".join(sorted(set(standing(bounds)), reverse=True)) or "proven"


def _without_untrusted(rows: pd.DataFrame, value: str, *keys: str) -> pd.DataFrame:
    """The rows, flagged for heavy tails. Seeds share one law, so the worst speaks for them all."""
    if not any(rows["untrusted"]):
        return rows.assign(flag="")
    untrusted = rows.groupby(["cell", *keys])["untrusted"].transform("max")
    rows = rows.assign(untrusted=untrusted, flag=untrusted.map(flags.OF_UNTRUSTED))
    derived = ["se", "ci_low", "ci_high", "ratio", "efficiency", "efficiency_se", "diff", "diff_se"]
    rows.loc[untrusted != "", rows.columns.intersection(derived)] = np.nan
    rows.loc[untrusted == "mean", value] = np.nan
    return rows


def _best_first(bounds: pd.DataFrame, height: str) -> pd.DataFrame:
    ordered = bounds.sort_values(height, ascending=False, kind="stable")
    return ordered.sort_values("bound", key=lambda names: names == LAST_RESORT, kind="stable")


def _kinds(rows: pd.DataFrame) -> Any:
    established = rows["proven"] | rows["numerical"] | rows["certified"].notna()
    return np.select([rows["claim"], established], ["claim", "bound"], "limit")


def _places(origins: pd.Index, points: pd.DataFrame) -> pd.DataFrame:
    """A cell for each of the study's own and each point of the estimators' axes that ran in it."""
    places, axes = pd.DataFrame({"origin": origins}), list(points.columns.drop("origin"))
    if not axes:
        return places.set_axis(origins)
    # An estimator with only some of the axes is repeated along the others.
    given = points.count(axis="columns")
    points = points[given == given.groupby(points["origin"]).transform("max")].drop_duplicates()
    places = places.merge(points.sort_values(axes), "left", on="origin")
    return places.set_axis(pd.Index(places.index.astype(str), name="cell"))
