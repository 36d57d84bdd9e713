"""From settings to a plan."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.digest import digest
from simlab.base.errors import BadInput, Unsupported, unknown
from simlab.base.settings import Settings
from simlab.base.tabular import read_table
from simlab.montecarlo.protocol import Scalar
from simlab.planning.answer import Plan
from simlab.planning.crossing import SampleSize
from simlab.planning.goals import read_goal
from simlab.planning.pilot import Components, examine
from simlab.planning.resampling import resampled_size, resolved_values
from simlab.planning.sizes import Sizes
from simlab.problems.eigenspace.problem import PCA
from simlab.problems.eigenspace.targets import read_target
from simlab.study import grid
from simlab.study.methods import listed
from simlab.study.workers import one_blas_thread

VECTOR_KEYS = (*PCA.vector_keys, "drop")

_FIXED = {
    "n": "The planner finds n",
    "gamma": "The planner finds n",
    "loss": "The goal (tolerance or angle) sets the loss",
    "prior": "A plan holds for every U",
    "at": "A plan holds for every U",
}
_KEYS = ("tolerance", "angle", "probability", "data", "standardize", "drop", "confidence", "out")


def plan(**settings: Any) -> Plan:
    """How many rows an eigenspace needs: at least, with the best method, and with PCA.

    Parameters
    ----------
    spectrum, p, d, target, indices, df, ...
        The problem, as in `run`.
    data
        In place of a spectrum, a pilot table with a row for each observation: a path, an array or
        a DataFrame. It is centred, and `standardize=True` also scales it. `drop` names columns
        to leave out, and `confidence` (0.9) is the share of pilots whose range should cover.
    tolerance
        The goal for the risk per direction, E‖P̂ − P‖²_HS / d (0.05).
    angle, probability
        Or else: the largest principal angle is under `angle` degrees with this probability (0.9).
    rtol, seed, patient, out
        The simulations' precision and seed, whether to spend minutes where seconds will not do,
        and a folder to store the plan in.

    Examples
    --------
    >>> answer = plan(spectrum="explicit", values=[2, 1], d=1, tolerance=0.02)
    >>> answer.proven.n <= answer.best.n <= answer.pca.n, round(answer.pca.n, -1)
    (True, 210)
    """
    return prepare(settings)()


def prepare(given: Mapping[str, Any]) -> Callable[[], Plan]:
    """Check the settings, and return the work that remains."""
    values = grid.flatten(given)
    for key in _FIXED.keys() & values.keys():
        raise BadInput(f"{_FIXED[key]}, so {key}={values[key]} would have no effect. Remove it.")
    settings = Settings(values)
    settings.choice("model", ["pca"], "pca")
    goal = read_goal(settings)
    rtol = settings.number("rtol", 0.03 if "data" in settings else 0.01, minimum=1e-4, maximum=0.1)
    seed = settings.integer("seed", 0, minimum=0)
    patient, out = settings.flag("patient"), settings.get("out")
    if not isinstance(out, str | Path | None):
        raise BadInput(f"out must be one folder, got {out!r}.")

    def sizes(problem: Mapping[str, Any]) -> Sizes:
        return Sizes(problem, goal, rtol, seed, patient)

    source = _from_pilot if "data" in settings else _from_spectrum
    solve = source(settings, values, sizes)
    for key in sorted(values.keys() - settings.used):
        if key in _KEYS or key in ("spectrum", "p", "df"):
            needs = "without data" if "data" not in settings else "with data, which sets it"
            raise BadInput(f"{key}={values[key]} has no effect {needs}. Remove it.")
        raise unknown("key", key, settings.used | set(_KEYS))

    def work() -> Plan:
        try:
            with one_blas_thread():
                answer = solve()
        except Unsupported as reason:
            raise BadInput(
                f"PCA was not simulated: {reason}. Loosen the goal, lower p, or raise df."
            ) from None
        if out is not None:
            answer.save(out)
        return answer

    return work


def _from_spectrum(
    settings: Settings,
    values: Mapping[str, Any],
    sizes_of: Callable[[Mapping[str, Any]], Sizes],
) -> Callable[[], Plan]:
    problem, sizes = PCA(settings), sizes_of(values)
    settings.used -= _FIXED.keys()
    columns = {key: value for key, value in problem.parameters.items() if key not in _FIXED}
    # Notes on what `run` would simulate do not concern a plan.
    notes = [note for note in problem.notes if note.startswith("Left out")]
    if problem.truncated:
        notes.append(f"The best method was simulated on the first {problem.model.p} directions.")

    def solve() -> Plan:
        best, note = sizes.best()
        return Plan(
            sizes.goal.words(problem.model.d),
            SampleSize(*[sizes.proven] * 3),
            best,
            sizes.pca,
            columns | sizes.goal.columns | {"seed": settings.integer("seed", 0, minimum=0)},
            tuple(filter(None, [*notes, note])),
        )

    return solve


def _from_pilot(
    settings: Settings,
    values: Mapping[str, Any],
    sizes_of: Callable[[Mapping[str, Any]], Sizes],
) -> Callable[[], Plan]:
    data, drop = settings.get("data"), [str(name) for name in listed(settings.get("drop", []))]
    confidence = settings.number("confidence", 0.9, minimum=0.5, maximum=0.99)
    seed = settings.integer("seed", 0, minimum=0)
    indices, target = read_target(settings, default_d=1)
    pilot = Components.of(read_table(data, drop), settings.flag("standardize"))
    columns: dict[str, Scalar] = {
        "data": str(data) if isinstance(data, str | Path) else digest(pilot.values)[:16],
        "drop": " ".join(drop),
        "standardize": pilot.standardized,
        "rows": len(pilot.scores),
        "p": pilot.p,
        **target,
        "confidence": confidence,
        "seed": seed,
    }

    def sizes_for(eigenvalues: Floats) -> Sizes:
        return sizes_of({"spectrum": "explicit", "values": eigenvalues, "indices": indices + 1})

    def solve() -> Plan:
        findings = examine(pilot, indices, confidence, seed)
        easy = sizes_for(findings.spectra.easy)
        central, hard = (None if s is None else sizes_for(s) for s in findings.spectra[1:])

        def spanning(size: Callable[[Sizes], float]) -> SampleSize:
            low, n, high = np.sort([size(s) if s else math.inf for s in (easy, central, hard)])
            return SampleSize(n, low, high)

        proven, pca = spanning(lambda s: s.proven), spanning(lambda s: s.pca.n)
        # The best method's share of PCA's rows hardly moves within the range, so it is found once.
        typical = central or easy
        found, note = typical.best()
        shares = np.array(found) / typical.pca.n if note else found.n / typical.pca.n
        best = np.clip(np.array(pca) * shares, proven, np.maximum(pca, proven))
        notes = [*findings.notes, note]
        if findings.margins:
            gaussian = sizes_for(resolved_values(pilot, indices)).pca.n
            resampled = resampled_size(pilot, indices, easy.goal, int(gaussian) + 1, seed)
            factor = max(resampled.n - 1, 1) / gaussian
            pca = _widened(SampleSize(*np.multiply(pca, factor)), *findings.margins)
            # What PCA can do, the best method can. And a lower bound stays one when lowered.
            best = np.minimum(best * min(factor, 1), pca)
            proven = SampleSize(*np.minimum(np.multiply(proven, min(factor, 1)), best))
            notes.append(
                f"On resamples of the pilot PCA needs {factor:.2g} times as many rows as on "
                "Gaussian ones, which its size allows for. The other two sizes are "
                + ("scaled alike." if factor < 1 else "those for Gaussian rows.")
            )
        return Plan(
            easy.goal.words(len(indices)),
            _with_centring(proven),
            _with_centring(best),
            _with_centring(pca),
            columns | easy.goal.columns,
            tuple(filter(None, notes)),
        )

    return solve


def _widened(size: SampleSize, below: float, above: float) -> SampleSize:
    """Add independent errors, on a log scale, to the two sides of a range."""
    if math.isinf(size.n):
        return size
    below = math.hypot(math.log(size.n / size.low), below)
    above = math.hypot(math.log(size.high / size.n), above)
    return SampleSize(size.n, size.n / math.exp(below), size.n * math.exp(above))


def _with_centring(size: Any) -> SampleSize:
    """Whole numbers of rows, with one more for estimating the mean."""
    return SampleSize(*(n if math.isinf(n) else math.ceil(n - 1e-9) + 1 for n in map(float, size)))
