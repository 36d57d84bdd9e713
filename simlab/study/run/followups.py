"""Work after the rows finish: measuring winners again, longer runs for verdicts, covariances."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from simlab.base.digest import digest
from simlab.montecarlo.protocol import Bound
from simlab.montecarlo.verdicts import judged_value, reps_to_decide
from simlab.study.request.methods import design
from simlab.study.run.asking import ask
from simlab.study.run.recheck import recheck
from simlab.study.run.rows import Row, with_standards
from simlab.study.run.scheduler import Scheduler
from simlab.study.store.stored import covariances
from simlab.study.tables.means import judged_risk

EVIDENCE_STEP = 8
EVIDENCE_SECONDS = 120
EVIDENCE_REPS = 10**7
# So few losses often agree by chance, so their risk is doubted only this many times below a bound.
FEW_REPS, FAR_BELOW = 10, 4


def follow_up(scheduler: Scheduler, rows: list[Row]) -> set[str]:
    """Do the follow-up work for these finished rows, and return the names of the winners' rows."""
    best = winners(rows)
    asked = ask(scheduler.store, [], best)
    best, _ = recheck(scheduler, [], best)
    scheduler.simulate(best)
    doubted = rows + best
    while longer := _lengthened(doubted):
        scheduler.simulate(longer.values())
        doubted = [row for row in longer if longer[row].result]
    _store_covariances(with_standards(rows + best))
    return asked


def winners(rows: Sequence[Row]) -> list[Row]:
    """For each swept estimator, a row that runs its best parameters on fresh draws.

    The least of several noisy risks is biased low, so the winner is measured again.
    """
    contests = defaultdict(list)
    for row in rows:
        if row.method.parameters and row.result:
            contests[digest(row.cell.id, row.seed, row.method.shown, design(row.record))].append(
                row
            )
    return [
        replace(min(rivals, key=lambda row: (row.mean("risk").value, row.name)), fresh=True)
        for rivals in contests.values()
        if len(rivals) > 1
    ]


def _lengthened(rows: list[Row]) -> dict[Row, Row]:
    return {row: longer for row in rows if (longer := _longer(row))}


def _longer(row: Row) -> Row | None:
    """The next longer run of a row that seems to break a bound, on too few replicates to say.

    Most such rows are chance, which a short run shows, so runs grow in steps.
    """
    facts = row.store.get("facts", row.cell.facts_key)
    if not row.result or not facts or row.stripe:
        return None
    risk, se, *_ = row.mean("risk")
    reach = max(risk + 3 * se, FAR_BELOW * risk if row.result["reps"] < FEW_REPS else risk)
    near = (Bound(**bound) for bound in facts["bounds"] if bound["value"] > reach)
    sides = [(bound, False) for bound in near if bound.established]
    for claim, _ in row.cell.claims.values():
        if claim.concerns(row.method.shown, row.method.parameters):
            sides.append((claim, bool(claim.above)))
    # An exact optimal risk settles what lies above it without a single replicate.
    if (optimal := facts["optimal"]) and not optimal["se"] and not row.cell.problem.lower_end:
        sides = [(b, above) for b, above in sides if above or judged_value(b) <= optimal["upper"]]
    most = int(min(EVIDENCE_REPS, EVIDENCE_SECONDS / row.plan["seconds"]))
    while sides:
        seen = judged_risk(row)
        if not (reps := max(reps_to_decide(seen, b, most, above=above) for b, above in sides)):
            break
        longer = replace(row, extended=min(reps, EVIDENCE_STEP * seen.reps))
        if not longer.result:
            return longer
        row.store.put("longer", row.key, longer.key)
    return None


def _store_covariances(rows: Sequence[Row]) -> None:
    """Store the covariances between each optimal or standard row and the rows on its draws.

    The tables then need not compute them from the replicates each time.
    """
    groups = defaultdict(list)
    for row in rows:
        if row.result:
            groups[row.cell.id, row.plan["draws"]].append(row)
    standards = {row.record["standard"]["key"] for row in rows if "standard" in row.record}
    for group in groups.values():
        for first in (row for row in group if row.plan["optimal"] or row.key in standards):
            for second in group:
                if not first.store.has("covariance", key := f"{first.key}/{second.key}"):
                    first.store.put("covariance", key, covariances(first, second))
