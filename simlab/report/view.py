"""A study as a reader sees it, where an estimator's untuned parameters are axes like any other.

Sweeping `eps` over three values turns each cell into three. The bounds, the optimal risk and the
estimators without an `eps` are repeated in each, so figures and tables need no special case.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import pandas as pd

from simlab.base.errors import BadInput, unknown
from simlab.report.labels import in_words, records, short_names
from simlab.report.layout import cell_table, chosen_parameters, telling_parameters
from simlab.study.grid import is_list
from simlab.study.results import Results
from simlab.study.tables import COLUMNS

BEST = " (best)"
_THETA = re.compile(r"theta_\d+")


class View:
    """The tables of a study, without the parameters' columns, which are in `cells`.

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
        The risks. `origin` is the cell in the study's own tables, `name` the curve, `won` a
        winner's tuned values, and `title` names the row in full.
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
        cells = cell_table(results)
        rows = _named(self._own("summary"), estimators)
        rows, settings = _with_axes(rows, {along, *(where or ())}, set(cells.columns), flat)
        self.axes = list(settings.columns)
        self.chosen = chosen_parameters(results, cells) | set(self.axes)

        places = _places(cells.index, rows, settings)
        cells = cells.loc[places["origin"]].set_axis(places.index).join(places[self.axes])
        self.cells = _select(cells, where or {})
        self.origins = places["origin"][self.cells.index]
        self._is_whole = not self.axes and not where
        rows = rows.assign(row=rows.index).rename(columns={"cell": "origin"})
        rows = self.origins.reset_index().merge(rows, on="origin")
        for axis in self.axes:
            own = rows["row"].map(settings[axis])
            rows = rows[own.isna() | (own == rows["cell"].map(self.cells[axis]))]
        self.summary = rows.reset_index(drop=True)

    @cached_property
    def keys(self) -> pd.DataFrame:
        """The parameters by which to name a cell, sorted for a table: the longest sweep last."""
        names = telling_parameters(self.cells, self.chosen)
        names.sort(key=lambda name: (name in self.axes, self.cells[name].nunique(dropna=False)))
        return self.cells[names].sort_values(names) if names else self.cells[names]

    @cached_property
    def bounds(self) -> pd.DataFrame:
        """Those that apply. `kind` is "bound" if proven or certified, "claim" or "limit"."""
        bounds = self._own("bounds")
        bounds = bounds[bounds["reason"] == ""]
        kinds = bounds["claim"].map({True: "claim", False: "limit"}).mask(is_bound(bounds), "bound")
        bounds = self._spread(bounds.assign(kind=kinds))
        if (upper := bounds["above"] != "").any():
            # An upper claim may name the estimator's parameters, and has a value for each of them.
            keys = ["cell", "bound", "value"]
            judged = pd.MultiIndex.from_frame(self.verdicts[keys])
            bounds = bounds[~upper | pd.MultiIndex.from_frame(bounds[keys]).isin(judged)]
        return bounds

    @cached_property
    def optimal(self) -> pd.DataFrame:
        return self._spread(self._own("optimal"))

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        names = {"label": "optimal", "name": "optimal risk", "title": "the optimal rule", "won": ""}
        optima = self.optimal.assign(**names)
        return self._beside(self._own("verdicts"), pd.concat([optima, self.summary]))

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self._beside(self._own("metrics"), self.summary)

    @cached_property
    def priors(self) -> pd.DataFrame:
        return self._spread(self._own("priors"))

    @cached_property
    def risk_functions(self) -> pd.DataFrame:
        return self._beside(self._own("risk_functions"), self.summary)

    @cached_property
    def tuned(self) -> list[tuple[str, str]]:
        """Each estimator that has a winner, with the tuned parameter that takes most values."""
        rows = self._own("summary")
        rows = rows[(rows["role"] == "candidate") & rows["cell"].isin(self.origins)]
        found = []
        for name, own in _named(rows, None).groupby("name", sort=False):
            values = pd.DataFrame(map(json.loads, own["parameters"].unique()))
            counts = values.filter(own["tuned"].iloc[0].split(",")).nunique()
            shown = self.summary["estimator"].str.removesuffix(BEST).isin(own["estimator"]).any()
            if shown and counts.max() > 1:
                found.append((str(name), _column(str(counts.idxmax()), self.results.parameters)))
        return found

    @cached_property
    def competitors(self) -> pd.DataFrame:
        """The risks but for a winner's rivals, and the Bayes rule if the optimum speaks for it."""
        rows = self.summary
        rows = rows[rows["role"] != "candidate"] if self.flat else rows
        bayes = rows["label"] == "bayes"
        spoken_for = (rows["optimal"].notna() & rows["converged"])[bayes].all()
        return rows[~bayes] if spoken_for and not bayes.all() and not self.estimators else rows

    def _own(self, table: str) -> pd.DataFrame:
        rows = self.results.tables[table]
        return rows[[k for k in rows if k in ("cell", *COLUMNS[table]) or _THETA.fullmatch(str(k))]]

    def _spread(self, table: pd.DataFrame) -> pd.DataFrame:
        if self._is_whole:
            return table.assign(origin=table["cell"])
        return self.origins.reset_index().merge(
            table.rename(columns={"cell": "origin"}), on="origin"
        )

    @staticmethod
    def _beside(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        """A table about risks, in the cells of those rows and with their names."""
        names = rows[["cell", "origin", "label", "seed", "name", "won", "title"]]
        table = table.drop(columns=["name", "won", "title", "origin"], errors="ignore")
        return names.merge(table.rename(columns={"cell": "origin"}), on=["origin", "label", "seed"])


def is_bound(rows: pd.DataFrame) -> "pd.Series[bool]":
    """For rows of `bounds` or `verdicts`: whether the bound is proven or certified."""
    return rows["proven"] | (rows["certified"].notna() & ~rows["claim"])


def with_winners(name: str, won: "pd.Series[str]") -> str:
    """
    >>> with_winners("mine (best)", pd.Series(["clip=3", "clip=6", "clip=3"]))
    'mine (best: clip=3 or clip=6)'
    """
    return name.replace(BEST, f" (best: {in_words(list(won.unique()), 4, 'or')})")


def tuned_names(won: "pd.Series[str]") -> str:
    return ", ".join(dict.fromkeys(re.findall(r"(\w+)=", " ".join(won.unique()))))


def tuned_values(won: "pd.Series[str]") -> "pd.Series[str]":
    return won.str.replace(r"\w+=", "", regex=True)


def _named(rows: pd.DataFrame, estimators: Sequence[str] | None) -> pd.DataFrame:
    """The standard estimator comes first, and so has the same colour in every study."""
    brief = rows["name"].map(short_names(rows["name"].unique()))
    place = (rows["label"] != rows["reference"]).astype(float)
    if estimators is not None:
        place[:] = float("nan")
        names = rows[["name", "label", "estimator"]].assign(brief=brief)
        for position, given in enumerate(estimators if is_list(estimators) else [estimators]):
            wanted = str(getattr(given, "__name__", given))
            matching = names.eq(wanted).any(axis="columns")
            if not matching.any():
                raise unknown("estimator", wanted, brief.unique())
            place[matching] = position
    rows = rows.assign(name=brief, place=place).dropna(subset="place")
    return rows.sort_values("place", kind="stable")


def _with_axes(
    rows: pd.DataFrame, asked: set[str | None], taken: set[str], flat: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to show, with their names, and each one's value on each of the estimators' axes."""
    column = partial(_column, taken=taken)
    # Many rows share one description, so each is read once.
    described = rows.groupby(["name", "role", "tuned", "parameters"], sort=False).ngroup()
    decided = set(rows["name"][rows["role"] == "best"])
    kinds = []
    for row in records(rows[~described.duplicated()]):
        values = json.loads(row["parameters"] or "{}")
        values = {key: "None" if value is None else value for key, value in values.items()}
        tuned = [key for key in row["tuned"].split(",") if key]
        opened = row["name"] not in decided or asked.intersection(map(column, tuned))
        won = {key: values.pop(key) for key in tuned if row["role"] == "best" and key in values}
        shown = flat or row["role"] != ("best" if opened else "candidate")
        kinds.append({"name": row["name"], "values": values, "won": won, "shown": shown})

    swept: dict[str, dict[str, set[Any]]] = {}
    for kind in (kind for kind in kinds if kind["shown"]):
        for key, value in kind["values"].items():
            swept.setdefault(kind["name"], {}).setdefault(key, set()).add(value)
    own_axes = [[key for key in keys if len(keys[key]) > 1] for keys in swept.values()]
    # Unrelated estimators' parameters are not crossed: the others' stay in their names.
    own_axes.sort(key=lambda keys: asked.isdisjoint(map(column, keys)))
    axes = [] if flat else next(filter(None, own_axes), [])
    for kind in kinds:
        if any(key in swept.get(kind["name"], ()) and key not in kind["values"] for key in axes):
            kind["name"] += " (default)"

    names = pd.DataFrame(
        [_names(kind, axes) for kind in kinds], columns=["name", "won", "title", "shown"]
    )
    settings = pd.DataFrame([kind["values"] for kind in kinds]).reindex(columns=axes)
    for key in settings.select_dtypes(exclude="number"):
        settings[key] = settings[key].map(_text, na_action="ignore")
    rows = rows.assign(**{key: described.map(names[key]) for key in names.columns})
    rows = rows[rows["shown"].astype(bool)]
    return rows, settings.rename(columns=column).loc[described[rows.index]].set_axis(rows.index)


def _column(key: str, taken: Collection[str]) -> str:
    return f"estimator_{key}" if key in (*taken, "cell", "origin") else key


def _text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _names(kind: dict[str, Any], axes: list[str]) -> list[Any]:
    def listed(values: Mapping[str, Any]) -> str:
        return ", ".join(f"{key}={_text(values[key])}" for key in sorted(values))

    def called(values: Mapping[str, Any]) -> str:
        return f"{kind['name']}({listed(values)})" if values else str(kind["name"])

    won = listed(kind["won"])
    fixed = {key: value for key, value in kind["values"].items() if key not in axes}
    title = called(kind["values"]) + (won and f" (best: {won})")
    return [called(fixed) + (won and BEST), won, title, kind["shown"]]


def _places(cells: pd.Index, rows: pd.DataFrame, settings: pd.DataFrame) -> pd.DataFrame:
    """A new cell for each of the study's own and each point of the axes that ran in it."""
    places = pd.DataFrame({"origin": cells})
    if not len(settings.columns):
        return places.set_axis(cells)
    points = settings.dropna(how="all").assign(origin=rows["cell"]).drop_duplicates()
    # An estimator with only some of the axes is repeated along the others.
    given = points.count(axis="columns")
    points = points[given == given.groupby(points["origin"]).transform("max")]
    places = places.merge(points.sort_values(list(settings.columns)), on="origin", how="left")
    return places.set_axis(pd.Index(places.index.astype(str), name="cell"))


def _select(cells: pd.DataFrame, where: Mapping[str, Any]) -> pd.DataFrame:
    for name, wanted in where.items():
        if name not in cells:
            raise unknown("parameter", name, cells.columns)
        values = list(wanted) if is_list(wanted) else [wanted]
        values += short_names(value for value in values if isinstance(value, str)).values()
        matching = cells[name].isin(values) | (cells[name].isna() & (None in values))
        if not matching.any():
            present = in_words([str(value) for value in cells[name].dropna().unique()], most=12)
            raise BadInput(f"No cell has {name}={wanted!r}. Its values are: {present}.")
        cells = cells[matching]
    return cells
