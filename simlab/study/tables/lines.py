"""The lines that one stored cell gives to each table."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace

from simlab.montecarlo.protocol import METRIC, SEARCHED, Bound
from simlab.montecarlo.verdicts import LAST_RESORT, Risk, comparable, judge, judged_value
from simlab.study.request.claims import Claim
from simlab.study.store.store import Record
from simlab.study.store.stored import StoredRow
from simlab.study.tables.gather import OLDER_CODE, StoredCell
from simlab.study.tables.means import judged_risk, mean
from simlab.study.tables.optimum import OptimalRisk, brackets, has_converged, is_optimal

Line = tuple[str, Record]
"""A table's name and a line of it. Under the key `free` are columns that the user named."""
Bounds = list[tuple[Bound, Record]]
"""A cell's bounds and claims, each with the columns that all its verdicts share."""

WITH_TAIL = "+tail"
"""In a truncated cell, this ends the name of a route that simulates the whole problem."""

_encode = json.JSONEncoder(sort_keys=True).encode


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
        # A truncation's risks approximate the whole problem's, so the whole bound is quoted.
        quoted = bound.value if record["truncated"] else judged_value(bound)
        own = {"value": bound.value, "quoted": quoted, "free": getattr(bound, "where", {})}
        sets = {"covers": ",".join(bound.covers), "needs": ",".join(bound.needs)}
        yield "bounds", {**vars(bound), **kind, **own, **sets}

    optima = brackets(cell)
    # The optimal risk may be that of an easier problem, with other data than the estimators see.
    easier = bool(record["lower_end"]) and not record["truncated"]
    for seed, optimum in optima.items():
        yield from _optimal_lines(record, seed, optimum, bounds, easier)
    # A risk that covers the whole of a truncated problem meets the whole problem's bounds.
    untruncated = [replace(bound, judged=None) for bound in cell.bounds if record["truncated"]]
    whole = [(bound, _kind(bound)) for bound in (*untruncated, *claims)]
    for row in cell.rows:
        if not row.result:
            yield _unfinished_line(row)
        elif not (easier and is_optimal(row)):
            optimum_of_seed, other = optima.get(row.record["seed"]), _other_problem(row, cell)
            against = whole if record["truncated"] and not other else bounds
            yield from _row_lines(row, optimum_of_seed, against, other)
            yield from _further_lines(row)
            yield from _coordinate_lines(row, (cell.facts or {}).get("coordinates", {}))


def _optimal_lines(
    cell: Record, seed: int, optimum: OptimalRisk, bounds: Bounds, easier: bool
) -> Iterator[Line]:
    middle, lower, upper, risk = optimum.middle, optimum.lower, optimum.upper, optimum.risk
    line = {"seed": seed, "risk": middle.value, "se": middle.se, "converged": optimum.converged}
    whole = {
        **line,
        "ci_low": risk.low,
        "ci_high": risk.high,
        "reps": optimum.reps,
        "lower": lower.value,
        "lower_se": lower.se,
        **({} if cell["lower_end"] else {"upper": upper.value, "upper_se": upper.se}),
        "exact": risk.certain and not (optimum.found_by or optimum.certified),
        "upper_from": optimum.upper_from,
        "found_by": optimum.found_by,
        "truth": _truth(risk),
        "minimax": cell["least_favourable"] in risk.truths and not cell["lower_end"],
        "lower_end": cell["lower_end"],
    }
    yield "optimal", whole

    # A wide bracket's midpoint means nothing. Only its upper end can tell against a bound.
    judged = line | {"estimator": "optimal", "label": "optimal"}
    judged["risk"] = middle.value if optimum.converged else upper.value
    if easier:
        risk = Risk(risk.low, math.inf, risk.truths, risk.traits)
    for bound, kind in bounds:
        # A bound that shares its formula with the optimal risk would check nothing.
        silent = easier if kind["claim"] else bound.name in optimum.built_from
        if not kind["above"]:
            yield "verdicts", _verdict(judged, None if silent else risk, bound, kind)


def _who(row: StoredRow) -> Record:
    record = row.record
    return {
        "estimator": row.estimator,
        "label": row.label,
        "seed": record["seed"],
        "name": record["estimator"] + row.mark,
        "role": "best" if record["best"] else "candidate" if row.tuned else "plain",
        "tuned": ",".join(row.tuned),
        "parameters": _encode(record["parameters"] | record["formulas"]),
        "free": record["parameters"],
    }


def _unfinished_line(row: StoredRow) -> Line:
    failure = row.store.get("failure", row.key)
    if not row.can_run or (failure and failure["unsupported"]):
        return "risks", _who(row) | {"reason": row.plan.get("reason") or failure["reason"]}
    if failure:
        return "failures", _who(row) | failure
    (reps, wanted), (risk, se, *_) = row.progress, row.partial_risk
    return "pending", _who(row) | {"risk": risk, "se": se, "reps": reps, "reps_wanted": wanted}


def _other_problem(row: StoredRow, cell: StoredCell) -> str:
    """The problem that the row's risk belongs to, in a few words, if that is not the cell's own."""
    if cell.record["truncated"] and not row.plan["route"].endswith(WITH_TAIL):
        return "a truncation"
    # The Bayes rule is averaged over its prior, even where the others are placed at some truth.
    truths = row.plan["truths"]
    if is_optimal(row) and truths:
        others = [other for other in cell.rows if other.result and not is_optimal(other)]
        if any(set(truths).isdisjoint(other.plan["truths"]) for other in others):
            return "its prior"
    return ""


def _row_lines(
    row: StoredRow, optimum: OptimalRisk | None, bounds: Bounds, other_problem: str
) -> Iterator[Line]:
    record, result = row.record, row.result
    risk, found, converged = judged_risk(row), mean(row, "risk"), has_converged(row)
    low = max(found.low, 0.0) if found.value >= 0 else found.low
    diff = [0.0 if record["is_reference"] else math.nan] * 2
    if "diff" in result["means"]:
        diff = list(row.mean("diff").without(row.untrusted("diff")))
    line = _who(row) | {"risk": found.value, "se": found.se, "ci_low": low, "ci_high": found.high}
    line |= {"diff": diff[0], "diff_se": diff[1], "reference": record["reference"]}
    line |= {"reps": result["reps"], "unseen": result["unseen"], "converged": True}
    line |= {"untrusted": row.untrusted("risk"), "other_problem": other_problem}
    line["searched"] = SEARCHED in risk.truths
    line |= {share: result.get(share, 0.0) for share in ("fallbacks", "warnings")}
    line["median"] = result["quantiles"]["median"]
    if optimum and comparable(risk, optimum.risk.truths, optimum.risk.traits):
        best = optimum.middle
        line |= {"optimal": best.value, "optimal_se": best.se, "converged": optimum.converged}
        if found.value > 0 and not line["untrusted"]:
            line["efficiency"], line["efficiency_se"] = optimum.efficiency(row)
    how = {key: result[key] for key in ("precise", "detail", "seconds")} | result["quantiles"]
    how |= {"route": row.plan["route"], "truth": _truth(risk)}
    yield "risks", line | how | {"converged": converged and line["converged"]}

    judged = {key: line[key] for key in ("estimator", "label", "seed", "free", "risk", "se")}
    judged["converged"], compared = converged, []
    for bound, kind in bounds:
        if not isinstance(bound, Claim) or _concerns(bound, row):
            yield "verdicts", (verdict := _verdict(judged, risk, bound, kind))
            if kind["established"] and verdict["verdict"] != "not_comparable":
                compared.append(verdict)
    line["verdict"] = "not_comparable"
    if compared:
        chosen = max(compared, key=lambda each: (each["bound"] != LAST_RESORT, each["value"]))
        line |= {key: chosen[key] for key in ("bound", "ratio", "verdict")}
        line["bound_value"] = chosen["value"]
    yield "summary", line


def _further_lines(row: StoredRow) -> Iterator[Line]:
    """A row's metrics, and the risk function that its pilot found."""
    for name in row.result["means"]:
        if name.startswith(METRIC):
            value, se, *_ = row.mean(name).without(row.untrusted(name))
            older = row.record["versions"].get(name) != row.store.get("code", name)
            line = {"metric": name.removeprefix(METRIC) + OLDER_CODE * older, "value": value}
            line |= {"se": se, "reps": row.result["reps"], "untrusted": row.untrusted(name)}
            yield "metrics", _who(row) | line
    reps = row.result["reps"]
    for name, count in row.result.get("failed_metrics", {}).items():
        reason = f"it has no finite value in {count:,} of {reps:,} replicates"
        line = {"metric": name.removeprefix(METRIC), "reps": reps, "reason": reason}
        yield "metrics", _who(row) | line
    for point in row.chosen.get("risk_function", ()):
        free = row.record["parameters"] | _without(point, "risk", "se")
        yield "risk_functions", _who(row) | point | {"free": free}


def _coordinate_lines(row: StoredRow, bounds: Record) -> Iterator[Line]:
    """A heavy tail spoils of these numbers what it spoils of the risk."""
    spoilt = {"": (), "error": ("_se",), "mean": ("",)}[row.untrusted("risk")]
    for name, found in row.result.get("coordinates", ()):
        sound = {key: value for key, value in found.items() if not key.endswith(spoilt)}
        yield "coordinates", _who(row) | {"coordinate": name} | sound | bounds.get(name, {})


def _concerns(claim: Claim, row: StoredRow) -> bool:
    """An upper bound that names no tuned parameter is about the winner, not the candidates."""
    if claim.above and row.tuned and not row.record["best"] and not claim.where.keys() & row.tuned:
        return False
    return claim.concerns(row.record["estimator"], row.record["parameters"])


def _kind(bound: Bound) -> Record:
    return {
        "bound": bound.name,
        "proven": bound.proven and not bound.reason,
        "numerical": bound.numerical and not bound.reason,
        "certified": bound.certified if bound.established else None,
        "claim": isinstance(bound, Claim),
        "above": getattr(bound, "above", ""),
        "value": judged_value(bound),
        "established": bound.established,
    }


def _verdict(line: Record, risk: Risk | None, bound: Bound, kind: Record) -> Record:
    has_ratio = kind["value"] > 0 and not math.isnan(line["se"])
    ratio = line["risk"] / kind["value"] if has_ratio else math.nan
    verdict = "not_comparable"
    if risk:
        verdict = judge(risk, bound, claimed=kind["claim"], above=bool(kind["above"]))
    return {**line, **kind, "ratio": ratio, "verdict": verdict}


def _truth(risk: Risk) -> str:
    return next(iter(risk.truths), "")


def _without(record: Record, *keys: str) -> Record:
    return {key: value for key, value in record.items() if key not in keys}
