"""Work after the rows finish: measuring winners again, longer runs for verdicts, covariances."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from simlab.base.digest import digest
from simlab.montecarlo.protocol import Bound
from simlab.montecarlo.verdicts import judged_value, reps_to_decide
from simlab.study.asking import ask
from simlab.study.means import judged_risk
from simlab.study.methods import design
from simlab.study.recheck import reuse
from simlab.study.rows import Row, with_standards
from simlab.study.scheduler import Scheduler
from simlab.study.store import Store
from simlab.study.stored import StoredRow, covariances, stored_result

EVIDENCE_STEP = 8
EVIDENCE_SECONDS = 120
EVIDENCE_REPS = 10**7


def follow_up(store: Store, scheduler: Scheduler, rows: list[Row]) -> set[str]:
    """Do the follow-up work for these finished rows, and return the names of the winners' rows."""
    best = list(winners(store, rows))
    asked = ask(store, [], best)
    reuse(store, scheduler, [], best)
    scheduler.simulate(best)
    doubted = rows + best
    while longer := {row: more for row in doubted if (more := _longer(store, row))}:
        scheduler.simulate(longer.values())
        doubted = [row for row in longer if store.has("result", longer[row].key)]
    _store_covariances(store, with_standards(rows + best))
    return asked


def winners(store: Store, rows: Sequence[Row]) -> Iterator[Row]:
    """For each swept estimator, a row that runs its best parameters on fresh draws.

    The least of several noisy risks is biased low, so the winner is measured again.
    """
    rivals = defaultdict(list)
    for row in rows:
        if row.method.parameters and (result := stored_result(store, row.key)):
            contest = digest(row.cell.id, row.seed, row.method.shown, design(row.record))
            rivals[contest].append((result["means"]["risk"][0], row.name, row))
    for risks in rivals.values():
        if len(risks) > 1:
            *_, best = min(risks)
            yield Row(best.cell, best.method, best.seed, best.precision, fresh=True).plan(store)


def _longer(store: Store, row: Row) -> Row | None:
    """The next longer run of a row that seems to break a bound, on too few replicates to say.

    Most such rows are chance, which a short run shows, so runs grow in steps.
    """
    result, facts = stored_result(store, row.key), store.get("facts", row.cell.facts_key)
    if not result or not facts or row.stripe:
        return None
    risk, se, *_ = result["means"]["risk"]
    bounds = [Bound(**bound) for bound in facts["bounds"] if bound["value"] > risk + 3 * se]
    bounds = [bound for bound in bounds if bound.established]
    bounds += [
        c
        for c, _ in row.cell.claims.values()
        if c.concerns(row.method.shown, row.method.parameters)
    ]
    # An exact optimal risk settles what lies above it without a single replicate.
    exact = facts["optimal"] and not facts["optimal"]["se"] and not row.cell.problem.lower_end
    settled = facts["optimal"]["upper"] if exact else math.inf
    sides = [(bound, bool(getattr(bound, "above", ""))) for bound in bounds]
    sides = [(bound, above) for bound, above in sides if above or judged_value(bound) <= settled]
    most = int(min(EVIDENCE_REPS, EVIDENCE_SECONDS / row.record["plan"]["seconds"]))
    while sides:
        seen = judged_risk(StoredRow(store, row.record))
        if not (reps := max(reps_to_decide(seen, b, most, above=above) for b, above in sides)):
            break
        longer = row.longer(min(reps, EVIDENCE_STEP * seen.reps))
        if not stored_result(store, longer.key):
            return longer
        store.put("longer", row.key, longer.key)
    return None


def _store_covariances(store: Store, rows: Sequence[Row]) -> None:
    """Store the covariances between each optimal or standard row and the rows on its draws.

    The tables then need not compute them from the replicates each time.
    """
    groups = defaultdict(list)
    for row in rows:
        if row.can_run:
            groups[row.cell.id, row.record["plan"]["draws"]].append(row)
    standards = {row.standard.key for row in rows if row.standard}
    for group in groups.values():
        for first in (r for r in group if r.record["plan"]["optimal"] or r.key in standards):
            for second in group:
                key = f"{first.key}/{second.key}"
                if not store.has("covariance", key):
                    a, b = StoredRow(store, first.record), StoredRow(store, second.record)
                    if a.result and b.result:
                        store.put("covariance", key, covariances(a, b))
