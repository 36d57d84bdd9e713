"""Upgrading the records of a format 1 store as they are read."""

import json
import math
from typing import Any

from simlab.study.request.methods import label, row_name

Record = dict[str, Any]

_PLAN = ("route", "draws", "tuning", "truths", "traits", "ceiling", "min_reps", "seconds")
_CHANGED = ("request", "result", "covariance", "claim", "cell", "facts")


def upgrade(kind: str, key: str, text: str) -> tuple[str, str, str]:
    """A format 1 record's kind, key and JSON value in format 2. The file itself never changes."""
    if kind not in _CHANGED:
        return kind, key, text
    value = json.loads(text)
    if kind == "request" and value["role"] == "evidence":
        kind, key, value = "longer", key.removesuffix("/evidence"), value["key"]
    elif kind == "request":
        kind, key = "row", row_name(value := _row(value))
    elif kind == "result":
        value = _result(value)
    elif kind == "covariance":
        value = {"optimal/risk": value}
    elif kind == "claim":
        value = {"versions": {value["name"]: value.pop("code")}, "claim": value}
    elif kind == "cell":
        value = _cell(key, value)
    elif kind == "facts":
        value |= {
            "atoms": [],
            "slow": False,
            "optimal": value["optimal"] and {"se": 0.0} | value["optimal"],
        }
    return kind, key, json.dumps(value)


def _cell(key: str, cell: Record) -> Record:
    # A second slot means that a setting named a file or code, whose version was not kept.
    slots, parameters = cell["slots"], cell["parameters"]
    names = [v for k, v in parameters.items() if isinstance(v, str) and k != "model" and slots[1:]]
    return cell | {
        "format_1_slots": slots,
        "slots": [key, *slots[1:]],
        "inputs": dict.fromkeys(names, ""),
        "lower_end": "a truncation" if cell["truncated"] else "",
        "least_favourable": None,
        "standard": "",
        "optimal_estimator": "",
    }


def _row(request: Record) -> Record:
    best, name, parameters = request["role"] == "best", request["estimator"], request["parameters"]
    plan = {key: request[key] for key in _PLAN} | {"wary": False}
    plan["chunks"] = [request["schedule"]["first"], request["schedule"]["largest"]]
    return {
        **{key: request[key] for key in ("cell", "seed", "source", "key", "precision")},
        "estimator": name.removesuffix(" (best)") if best else name,
        "own_name": bool(request["code"]),
        "parameters": parameters,
        "formulas": {},
        "tune": None,
        "best": best,
        "reference": request["reference"],
        "is_reference": request["reference"] == label(name, parameters),
        "versions": dict([request["code"]] if request["code"] else []),
        "plan": {"reason": request["reason"]} if request["reason"] else plan,
    }


def _result(old: Record) -> Record:
    nan = math.nan
    means = {"risk": [old[key] for key in ("risk", "se", "ci_low", "ci_high")]}
    if "diff" in old:
        means["diff"] = [old["diff"], old["diff_se"], nan, nan]
    if bracket := old.get("optimal"):
        means["optimal"] = [bracket["risk"], bracket["se"], nan, nan]
        means["lower"] = [bracket["lower"], nan, bracket["ci_low"], nan]
        means["upper"] = [bracket["upper"], nan, nan, bracket["ci_high"]]
    return {"evidence": None, "unseen": nan} | old | {"means": means}
