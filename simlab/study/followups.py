"""Jobs that finished rows call for: winners on fresh draws, and evidence against a bound."""

import math
from collections import defaultdict
from collections.abc import Iterator

from simlab.montecarlo.protocol import Bound
from simlab.montecarlo.verdicts import judge, judged_value
from simlab.study.findings import Row
from simlab.study.jobs import Job, plan_job
from simlab.study.series import stored_result
from simlab.study.store import Store

# How far past a risk's interval a bound must lie, in half-widths: about four errors in all.
SUSPICIOUS_MARGIN = 1
EVIDENCE_STEP = 8
EVIDENCE_SECONDS = 120
EVIDENCE_REPS = 10**7


def winners(store: Store, jobs: list[Job]) -> Iterator[Job]:
    """For each swept estimator its best parameters. The least of noisy risks is biased low, so
    the winner is measured again."""
    families = defaultdict(list)
    for job in jobs:
        if job.request.parameters:
            families[job.cell.id, job.request.seed, job.request.estimator].append(job)
    for family in families.values():
        results = [(stored_result(store, job.request), job) for job in family]
        risks = [(result["risk"], job.request.row, job) for result, job in results if result]
        if len(risks) > 1:
            _, _, best = min(risks)
            request = best.request
            yield plan_job(best.cell, best.recipe.method, request.seed, request.precision, "best")


def evidence(store: Store, jobs: list[Job], claims: dict[str, list[Bound]]) -> Iterator[Job]:
    """The next longer run of each row that lies well below a bound, with too few replicates to
    prove it. Most such rows are chance, which a short run shows, so runs grow in steps."""
    for job in jobs:
        result = store.get("result", job.request.key)
        facts = store.get("facts", job.cell.facts_key)
        if not result or not facts or "evidence" not in result or job.stripe:
            continue
        # An exact optimal risk settles what lies above it without a single replicate.
        settled = facts["optimal"]["upper"] if facts["optimal"] else math.inf
        proven = [
            Bound(**b) for b in facts["bounds"] if b["proven"] and b["value"] > result["risk"]
        ]
        bounds = [b for b in proven + claims.get(job.cell.id, []) if judged_value(b) <= settled]
        while reps := _reps_to_decide(Row(job.request, result, None), bounds):
            longer = job.as_evidence(min(reps, EVIDENCE_STEP * result["reps"]))
            if not (result := stored_result(store, longer.request)):
                yield longer
                break


def _reps_to_decide(row: Row, bounds: list[Bound]) -> int:
    """The replicates that would refute every suspect bound that can be afforded, or else 0."""
    assert row.result is not None
    high = row.result["ci_high"]
    at_most = high + SUSPICIOUS_MARGIN * (high - row.result["risk"])
    affordable = int(min(EVIDENCE_REPS, EVIDENCE_SECONDS / max(row.request.seconds, 1e-9)))
    needed = [
        row.risk.evidence.reps_to_refute(judged_value(bound), high, affordable)
        for bound in bounds
        if judged_value(bound) > at_most and row.risk.evidence
        if judge(row.risk, bound, claimed=True) in ("inconclusive", "tight")
    ]
    return max(filter(None, needed), default=0)
