"""The tables' columns and their types. Those of the cell's parameters come first."""

from simlab.montecarlo.risk import QUANTILES

_WHO = {"estimator": str, "label": str, "seed": int}
_WHO |= {"name": str, "role": str, "parameters": str, "tuned": str}
_RISK = {"risk": float, "se": float, "ci_low": float, "ci_high": float, "reps": int}
_BESIDE = {"unseen": float, "diff": float, "diff_se": float, "reference": str}
_BESIDE |= {"efficiency": float, "efficiency_se": float}
_BESIDE |= {"untrusted": str, "other_problem": str, "searched": bool}
_BESIDE |= {"fallbacks": float, "warnings": float}
_KIND = {"proven": bool, "numerical": bool, "certified": float, "claim": bool, "above": str}

COLUMNS: dict[str, dict[str, type]] = {
    "cells": {"notes": str},
    "bounds": {"bound": str, "value": float, "se": float, "applies_to": str}
    | _KIND
    | {"quoted": float, "covers": str, "needs": str, "detail": str, "reason": str},
    "risks": _WHO
    | _RISK
    | dict.fromkeys(QUANTILES, float)
    | _BESIDE
    | {"truth": str, "precise": bool, "converged": bool, "route": str, "detail": str}
    | {"reason": str, "seconds": float},
    "optimal": {"seed": int}
    | _RISK
    | {"lower": float, "lower_se": float, "upper": float, "upper_se": float}
    | {"converged": bool, "exact": bool, "found_by": str, "upper_from": str}
    | {"truth": str, "minimax": bool, "lower_end": str},
    "verdicts": {"estimator": str, "label": str, "seed": int}
    | {"bound": str, "value": float, "risk": float, "se": float, "ratio": float, "verdict": str}
    | _KIND
    | {"converged": bool},
    "summary": _WHO
    | _RISK
    | {"bound": str, "bound_value": float, "ratio": float, "verdict": str}
    | {"optimal": float, "optimal_se": float, "converged": bool, "median": float}
    | _BESIDE,
    "failures": _WHO | {"reason": str, "replay": str},
    "pending": _WHO | {"risk": float, "se": float, "reps": int, "reps_wanted": int},
}
RESERVED = {"cell", "input_version"}.union(*COLUMNS.values())
"""A parameter with one of these names gets a prefix in every table."""

COLUMNS |= {
    "coordinates": _WHO
    | {"coordinate": str}
    | {name + end: float for name in ("bias", "sd", "rmse") for end in ("", "_se")}
    | {"cramer_rao_sd": float, "barankin_sd": float},
    "metrics": _WHO
    | {"metric": str, "value": float, "se": float, "reps": int}
    | {"untrusted": str, "reason": str},
    "priors": {"weight": float},
    "risk_functions": _WHO | {"risk": float, "se": float},
}
CLAIMS: dict[str, type] = {"bound": str, "above": str}
CLAIMS |= dict.fromkeys(("cells", "violated", "inconclusive", "with_optimal"), int)
CLAIMS |= {"constant": float, "constant_se": float, "cell": str, "advice": str}
NAMES = (*COLUMNS, "claims")
