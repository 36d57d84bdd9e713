"""The lines that one stored cell gives to each table."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from simlab.montecarlo.protocol import METRIC, Bound, Optimal
from simlab.montecarlo.risk import Mean
from simlab.montecarlo.verdicts import TIGHT, Risk, comparable, judge, judged_value
from simlab.study.claims import Claim
from simlab.study.gather import OLDER_CODE, YOURS, StoredCell
from simlab.study.means import efficiency, judged_risk, mean
from simlab.study.methods import label
from simlab.study.store import Record
from simlab.study.stored import StoredRow

Line = tuple[str, Record]
"""A table's name and a line of it. Under the key `free` are columns that the user named."""

# A bracket this narrow, relative to the risk, has converged even if the error is smaller still.
NEGLIGIBLE = 1e-3
_encode = json.JSONEncoder(sort_keys=True).encode


@dataclass(frozen=True)
class _Optimum:
    """The optimal risk for one seed, and the row that simulated it unless it is exact."""

    values: Record
    risk: Risk
    row: StoredRow | None = None
    built_from: tuple[str, ...] = ()


def lines(cell: StoredCell) -> Iterator[Line]:
    """Every line about this cell, in an order that depends on its contents alone."""
    record = cell.record
    yield "cells", {"notes": "\n".join(record["notes"])}
    if cell.failure:
        yield "failures", {"reason": f"its bounds failed: {cell.failure['reason']}"}
    elif not cell.facts:
        yield "pending", {"label": "bounds"}
    for atom in cell.facts["atoms"] if cell.facts else ():
        yield "priors", {"weight": atom["weight"], "free": _without(atom, "weight")}
    claims = sorted(cell.claims.values(), key=lambda claim: (claim.name, str(claim.where)))
    bounds = [(bound, _kind(bound)) for bound in (*cell.bounds, *claims)]
    for bound, kind in bounds:
        # Beside a truncation's risks stands the bound for the whole, as they stand for it too.
        quoted = bound.value if record["truncated"] else judged_value(bound)
        sets = {"covers": ",".join(bound.covers), "needs": ",".join(bound.needs), "quoted": quoted}
        own = {key: getattr(bound, key) for key in ("value", "applies_to", "detail", "reason")}
        yield "bounds", kind | sets | own | {"free": getattr(bound, "where", {})}

    optima = _optima(cell)
    for seed, optimum in optima.items():
        yield from _optimal_lines(cell, seed, optimum, bounds)
    for row in sorted(cell.rows, key=_order):
        # Such a row saw the data of an easier problem, so it is no estimator of this one.
        if not (_only_bounds_below(cell) and row.result and "optimal" in row.result["means"]):
            yield from _row_lines(row, optima.get(row.record["seed"]), bounds)


def _order(row: StoredRow) -> tuple[str, str]:
    record = row.record
    name = row.estimator if record["best"] else label(record["estimator"], record["parameters"])
    return f"{record['seed']}/{name}", row.label


def _only_bounds_below(cell: StoredCell) -> bool:
    """Whether the optimal risk is that of an easier problem than the one that is simulated."""
    return bool(cell.record["lower_end"]) and not cell.record["truncated"]


def _optima(cell: StoredCell) -> dict[int, _Optimum]:
    """For each seed the narrowest bracket, if there is any."""
    computed = cell.facts and cell.facts["optimal"]
    optima = {}
    for seed in sorted({row.record["seed"] for row in cell.rows} or cell.record["seeds"]):
        found = [
            _simulated(row)
            for row in sorted(cell.rows, key=_order)
            if row.record["seed"] == seed and row.result and "optimal" in row.result["means"]
            if cell.older or row.mark in ("", YOURS)
        ]
        if found := found + ([_computed(Optimal(**computed))] if computed else []):
            optima[seed] = min(found, key=lambda one: one.risk.high - one.risk.low)
    return optima


def _simulated(row: StoredRow) -> _Optimum:
    middle, lower, upper = (mean(row, name) for name in ("optimal", "lower", "upper"))
    values = {"risk": middle.value, "se": middle.se, "reps": row.result["reps"]}
    values |= {"lower": lower.value, "lower_se": lower.se, "ci_low": max(lower.low, 0.0)}
    values |= {"upper": upper.value, "upper_se": upper.se, "ci_high": upper.high}
    # Only an honest estimator's losses can refute a bound, so the evidence is the row's own.
    ends = {"low": values["ci_low"], "high": upper.high, "traits": row.plan["traits"]}
    values |= {"converged": _has_converged(row), "exact": False}
    return _Optimum(values, replace(judged_risk(row), **ends), row)


def _has_converged(row: StoredRow) -> bool:
    """Whether the row's bracket, if it has one, is narrow beside its error or its `rtol`."""
    means = row.result["means"]
    if "optimal" not in means:
        return True
    value, se, *_ = means["optimal"]
    allowed = max(se, (row.record["precision"]["rtol"] or NEGLIGIBLE) * value)
    return bool((means["upper"][0] - means["lower"][0]) / 2 <= allowed)


def _computed(optimal: Optimal) -> _Optimum:
    lower, upper, se = optimal.lower, optimal.upper, optimal.se
    low, high = lower - 2 * se, upper + 2 * se
    values = {"risk": (lower + upper) / 2, "lower": lower, "upper": upper, "reps": optimal.reps}
    values |= dict.fromkeys(("se", "lower_se", "upper_se"), se) | {"ci_low": low, "ci_high": high}
    converged = math.isclose(lower, upper, rel_tol=TIGHT if se else NEGLIGIBLE)
    values |= {"converged": converged, "exact": not se}
    measured = Mean(upper, se, upper - 2 * se, high)
    risk = Risk(low, high, optimal.truths, optimal.traits, None, not se, measured, optimal.reps)
    return _Optimum(values, risk, built_from=optimal.built_from)


def _optimal_lines(
    cell: StoredCell, seed: int, optimum: _Optimum, bounds: list[tuple[Bound, Record]]
) -> Iterator[Line]:
    values, risk, lower_end = optimum.values, optimum.risk, cell.record["lower_end"]
    minimax = cell.record["least_favourable"] in risk.truths and not lower_end
    about = {"seed": seed, "truth": _truth(risk), "minimax": minimax, "lower_end": lower_end}
    yield (
        "optimal",
        values | about | dict.fromkeys(("upper", "upper_se") * bool(lower_end), math.nan),
    )

    settled = values["converged"]
    # A wide bracket's midpoint means nothing. Only its upper end can tell against a bound.
    line = {"estimator": "optimal", "label": "optimal", "seed": seed, "se": values["se"]}
    line |= {"risk": values["risk" if settled else "upper"], "converged": settled}
    easier = _only_bounds_below(cell)
    if easier:
        risk = Risk(risk.low, math.inf, risk.truths, risk.traits)
    for bound, kind in bounds:
        # A bound that shares its formula with the optimal risk would check nothing.
        silent = easier if kind["claim"] else bound.name in optimum.built_from
        if not kind["above"]:
            yield _verdict(line, Risk(0, 0, ()) if silent else risk, bound, kind)


def _row_lines(
    row: StoredRow, optimum: _Optimum | None, bounds: list[tuple[Bound, Record]]
) -> Iterator[Line]:
    record, result = row.record, row.result
    who: Record = {"estimator": row.estimator, "label": row.label, "seed": record["seed"]}
    who |= {"name": record["estimator"] + row.mark, "tuned": ",".join(row.tuned)}
    who["role"] = "best" if record["best"] else "candidate" if row.tuned else "plain"
    who["parameters"] = _encode(record["parameters"] | record["formulas"])
    who["free"] = record["parameters"]
    if not result:
        failure = row.store.get("failure", record["key"])
        if "reason" in row.plan or (failure and failure["unsupported"]):
            yield "risks", who | {"reason": row.plan.get("reason") or failure["reason"]}
        elif failure:
            yield "failures", who | {key: failure[key] for key in ("reason", "replay")}
        else:
            wanted = 0 if row.tuning is None else row.tally.wanted
            yield "pending", who | {"reps": row.tally.count, "reps_wanted": wanted}
        return

    risk, found, converged = judged_risk(row), mean(row, "risk"), _has_converged(row)
    line = who | {"risk": found.value, "se": found.se, "reps": result["reps"]}
    line |= {
        "ci_low": max(found.low, 0.0) if found.value >= 0 else found.low,
        "ci_high": found.high,
    }
    diff = result["means"].get("diff", [0.0 if record["is_reference"] else math.nan] * 2)
    line |= {"diff": diff[0], "diff_se": diff[1], "reference": record["reference"]}
    line |= {"unseen": result["unseen"], "converged": True}
    if optimum and comparable(risk, optimum.risk.truths, optimum.risk.traits):
        best = optimum.values
        line |= {"optimal": best["risk"], "optimal_se": best["se"], "converged": best["converged"]}
        if found.value > 0:
            line["efficiency"], line["efficiency_se"] = efficiency(best, optimum.row, row)
    how = {key: result[key] for key in ("precise", "detail", "seconds")} | result["quantiles"]
    how |= {"route": row.plan["route"], "truth": _truth(risk)}
    yield "risks", line | how | {"converged": converged and line["converged"]}

    judged = {key: line[key] for key in ("estimator", "label", "seed", "free", "risk", "se")}
    judged["converged"] = converged
    own = [(b, kind) for b, kind in bounds if not isinstance(b, Claim) or _concerns(b, row)]
    verdicts = [_verdict(judged, risk, bound, kind) for bound, kind in own]
    yield from verdicts
    beside: Record = {"verdict": "not_comparable"}
    if compared := [
        v for _, v in verdicts if v["established"] and v["verdict"] != "not_comparable"
    ]:
        largest = max(compared, key=lambda verdict: verdict["value"])
        beside = {key: largest[key] for key in ("bound", "ratio", "verdict")}
        beside["bound_value"] = largest["value"]
    yield "summary", line | beside
    yield from _further_lines(row, who)


def _further_lines(row: StoredRow, who: Record) -> Iterator[Line]:
    """A row's metrics, and the risk function that its pilot found."""
    record, result = row.record, row.result
    for name, (value, se, *_) in result["means"].items():
        if name.startswith(METRIC):
            older = record["versions"].get(name) != row.store.get("code", name)
            metric = name.removeprefix(METRIC) + OLDER_CODE * older
            yield (
                "metrics",
                who | {"metric": metric, "value": value, "se": se, "reps": result["reps"]},
            )
    for point in row.chosen.get("risk_function", ()):
        yield "risk_functions", who | point | {"free": who["free"] | _without(point, "risk", "se")}


def _concerns(claim: Claim, row: StoredRow) -> bool:
    """An upper bound that names no tuned parameter is about the winner, not the candidates."""
    if claim.above and row.tuned and not row.record["best"] and not claim.where.keys() & row.tuned:
        return False
    return claim.concerns(row.record["estimator"], row.record["parameters"])


def _kind(bound: Bound) -> Record:
    """What all of a bound's verdicts have in common."""
    return {
        "bound": bound.name,
        "proven": bound.proven and not bound.reason,
        "certified": bound.certified if bound.established else None,
        "claim": isinstance(bound, Claim),
        "above": getattr(bound, "above", ""),
        "value": judged_value(bound),
        "established": bound.established,
    }


def _verdict(line: Record, risk: Risk, bound: Bound, kind: Record) -> Line:
    ratio = line["risk"] / kind["value"] if kind["value"] > 0 else math.nan
    verdict = "not_comparable"
    if kind["established"] or kind["claim"]:
        verdict = judge(risk, bound, claimed=True, above=bool(kind["above"]))
    return "verdicts", {**line, **kind, "ratio": ratio, "verdict": verdict}


def _truth(risk: Risk) -> str:
    return next(iter(risk.truths), "")


def _without(record: Record, *keys: str) -> Record:
    return {key: value for key, value in record.items() if key not in keys}
