"""What the store knows about each cell: its bounds, its rows and its optimal risks."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from simlab.montecarlo.protocol import Bound, Scalar
from simlab.montecarlo.verdicts import TIGHT, Evidence, Risk, comparable, judged_value
from simlab.study.methods import label
from simlab.study.series import Request, Series, stored_result
from simlab.study.store import Store

# A bracket this narrow beats any simulation.
EXACT = 1e-3
# Marks rows of users' code that has since been edited, so that no pivot mixes the two.
OLDER = " (older code)"


@dataclass
class Row:
    """A request and what became of it: a result, a failure, or neither yet.

    `longer` is the result of a run for evidence. `progress` is an unfinished row's replicates so
    far and now wanted.
    """

    request: Request
    result: dict[str, Any] | None
    failure: dict[str, Any] | None
    longer: dict[str, Any] | None = None
    progress: tuple[int, int] = (0, 0)

    @property
    def label(self) -> str:
        return label(self.request.estimator, self.request.parameters)

    @property
    def reason(self) -> str:
        """Why the estimator cannot run on this cell, if so."""
        refused = self.failure and self.failure["unsupported"] and self.failure["reason"]
        return self.request.reason or refused or ""

    @cached_property
    def risk(self) -> Risk:
        assert self.result is not None
        evidence = (self.longer or self.result).get("evidence")
        return Risk(
            self.result["ci_low"],
            self.result["ci_high"],
            self.request.truths,
            (*self.request.traits, *(self.longer or self.result)["traits"]),
            evidence and Evidence(*evidence),
        )


@dataclass
class Optimum:
    """The optimal risk for one seed, and the row that simulated it unless it is exact."""

    values: dict[str, Any]
    risk: Risk
    row: Row | None = None


@dataclass
class Findings:
    id: str
    parameters: dict[str, Scalar]
    notes: list[str]
    truncated: bool
    seeds: list[int]
    facts: dict[str, Any] | None
    failure: dict[str, Any] | None
    claims: list[Bound] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    @cached_property
    def bounds(self) -> list[Bound]:
        return [Bound(**bound) for bound in self.facts["bounds"]] if self.facts else []

    def quoted(self, bound: Bound) -> float:
        """The value to set beside this cell's risks. Those of a truncation stand for the whole."""
        return bound.value if self.truncated else judged_value(bound)

    def floor(self, name: str) -> tuple[Bound, str]:
        """The bound to quote for a cell whose headline risk has the best bound `name`, and the
        words that say where it holds, if that is not plain.

        An equivariant estimator's best bound is a minimax bound, which the optimal risk under an
        easier prior may well beat.
        """
        proven = [bound for bound in self.bounds if bound.established]
        best = next(bound for bound in proven if bound.name == name)
        for optimum in self.optima.values():
            under_it = [b for b in proven if comparable(optimum.risk, b.covers, b.needs)]
            if under_it and best not in under_it:
                best = max(under_it, key=self.quoted)
        highest = max((b.value for b in proven if b.applies_to == "minimax"), default=0)
        local = best.applies_to == "bayes" or (bool(self.optima) and not self.truncated)
        if local and self.quoted(best) < (1 - TIGHT) * highest:
            return best, "under this prior, "
        drawn = {row.request.truths[0] for row in self.rows if row.result}
        return best, "" if drawn <= set(best.covers) else "in the worst case, "

    @cached_property
    def optima(self) -> dict[int, Optimum]:
        """For each seed the narrowest bracket, if there is any."""
        optima: dict[int, Optimum] = {}
        for seed in sorted({row.request.seed for row in self.rows} or self.seeds):
            candidates = [
                _simulated(row, row.result["optimal"])
                for row in self.rows
                if row.request.seed == seed and row.result and "optimal" in row.result
            ]
            if self.facts and self.facts["optimal"]:
                candidates.append(_computed(**self.facts["optimal"]))
            if candidates:
                optima[seed] = min(candidates, key=lambda one: one.risk.high - one.risk.low)
        return optima


def gather(store: Store, only: Collection[str] | None = None) -> list[Findings]:
    """The findings of every cell, or those named in `only`: cells, their rows and their claims.

    Rows whose chunks are all there, from several shards perhaps, are finished on the way.
    """

    def chosen(kind: str) -> list[tuple[str, Any]]:
        return sorted(store.items(kind, only), key=lambda item: item[0])

    holders, versions = dict(store.items("slot")), dict(store.items("code"))
    cells = {
        key: _findings(store, key, value)
        for key, value in chosen("cell")
        if only is not None or all(holders.get(slot) == key for slot in value["slots"])
    }
    for key, claim in chosen("claim"):
        if cell := cells.get(key.partition("/")[0]):
            if claim.pop("code") != versions.get(claim["name"]):
                claim["name"] += OLDER
            cell.claims.append(Bound(**claim))
    for _, value in chosen("request"):
        if (cell := cells.get(value["cell"])) and value["role"] != "evidence":
            if value["code"] and value["code"][1] != versions.get(value["code"][0]):
                value["estimator"] += OLDER
            cell.rows.append(read_row(store, Request.from_json(value)))
    for cell in cells.values():
        cell.rows = [row for row in cell.rows if row.request.role == "plain" or _wins(row, cell)]
    return list(cells.values())


def read_row(store: Store, request: Request) -> Row:
    result, progress = stored_result(store, request), (0, 0)
    if result is None and not request.reason and Series.is_tuned(request, store):
        series = Series(request, store)
        series.advance()
        result, progress = (
            stored_result(store, request),
            (series.tally.count, series.tally.wanted()),
        )
    failure = None if result else store.get("failure", request.key)
    evidence = store.get("request", f"{request.key}/evidence")
    longer = evidence and read_row(store, Request.from_json(evidence)).result
    return Row(request, result, failure, longer, progress)


def _wins(best: Row, cell: Findings) -> bool:
    """Whether a winner still is one, after later commands have edited it or added rivals."""
    name, seed = best.request.estimator.replace(" (best)", ""), best.request.seed
    rivals = [
        (row.result["risk"], row.request.row, row.request.origin)
        for row in cell.rows
        if row.result and row.request.parameters
        if (row.request.estimator, row.request.seed) == (name, seed)
    ]
    return bool(rivals) and min(rivals)[2] == best.request.origin


def _findings(store: Store, key: str, cell: dict[str, Any]) -> Findings:
    facts = store.get("facts", cell["facts"])
    failure = None if facts else store.get("failure", cell["facts"])
    parameters = cell["parameters"] | (facts["details"] if facts else {})
    return Findings(
        key, parameters, cell["notes"], cell["truncated"], cell["seeds"], facts, failure
    )


def _simulated(row: Row, values: dict[str, Any]) -> Optimum:
    # Only an honest estimator's loss can refute a bound, so the evidence is the row's.
    risk = Risk(
        values["ci_low"], values["ci_high"], row.risk.truths, row.request.traits, row.risk.evidence
    )
    assert row.result is not None
    return Optimum(values | {"reps": row.result["reps"], "exact": False}, risk, row)


def _computed(
    lower: float, upper: float, truths: list[str], traits: list[str], **_: float
) -> Optimum:
    values = {
        "risk": (lower + upper) / 2,
        "se": 0.0,
        "lower": lower,
        "upper": upper,
        "ci_low": lower,
        "ci_high": upper,
        "converged": math.isclose(lower, upper, rel_tol=EXACT),
        "reps": 0,
        "exact": True,
    }
    return Optimum(values, Risk(lower, upper, truths, traits, certain=True))
