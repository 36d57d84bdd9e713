"""Jobs that finished rows call for: winners on fresh draws, and evidence against a bound."""

import math
from collections import defaultdict
from collections.abc import Iterator

from simlab.montecarlo.protocol import Bound
from simlab.montecarlo.verdicts import judge, judged_value
from simlab.study.findings import read_row
from simlab.study.jobs import Job, plan_job
from simlab.study.series import stored_result
from simlab.study.store import Store

SUSPICIOUS_ERRORS = 4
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
    """Longer runs of rows that lie well below a bound, but too few to prove it."""
    for job in jobs:
        result = store.get("result", job.request.key)
        facts = store.get("facts", job.cell.facts_key)
        if not result or not facts or "evidence" not in result or job.stripe:
            continue
        # An exact optimal risk settles what lies above it without a single replicate.
        settled = facts["optimal"]["upper"] if facts["optimal"] else math.inf
        at_most = result["risk"] + SUSPICIOUS_ERRORS * result["se"]
        proven = [Bound(**bound) for bound in facts["bounds"] if bound["proven"]]
        above = [
            b for b in proven + claims.get(job.cell.id, []) if at_most < judged_value(b) <= settled
        ]
        if not above or not stored_result(store, job.request):
            continue
        row = read_row(store, job.request)
        row.longer = None  # The same longer run must be asked for again on a resume.
        assert row.risk.evidence is not None
        affordable = int(min(EVIDENCE_REPS, EVIDENCE_SECONDS / max(job.request.seconds, 1e-9)))
        needed = [
            row.risk.evidence.reps_to_refute(judged_value(bound), result["ci_high"], affordable)
            for bound in above
            if judge(row.risk, bound, claimed=True) in ("inconclusive", "tight")
        ]
        if reps := max(filter(None, needed), default=0):
            yield job.as_evidence(reps)
