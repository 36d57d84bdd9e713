"""From settings to an answer: a plan, or with `n` the components' accuracy."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, overload

from simlab.base import costs
from simlab.base.errors import BadInput, Unsupported
from simlab.base.limits import MAX_N, require_memory
from simlab.base.settings import Setting, Settings
from simlab.base.threads import one_blas_thread
from simlab.files.options import OF_FILE
from simlab.planning.accuracy import accuracy
from simlab.planning.answer import Accuracy, Plan
from simlab.planning.crossing import SampleSize
from simlab.planning.goals import ANGLE, PROBABILITY, TOLERANCE, AngleGoal, read_goal
from simlab.planning.pilot_data.dependence import NotStationary
from simlab.planning.pilot_data.table import IsCovariance
from simlab.planning.sizes import Sizes
from simlab.planning.sources import CONFIDENCE, DATA, OF_PILOT, KnownSpectrum, PilotData, Source
from simlab.problems.eigenspace.problem import PCA
from simlab.study.request import grid

N = Setting.value(
    "n",
    None,
    "Report the components' angles at this size, in place of finding a size. `pilot` is the "
    "pilot's own.",
)
OBSERVED = Setting.number(
    "observed",
    1,
    "Plan for rows in which each entry is seen with this probability.",
    positive=True,
    maximum=1,
)
RTOL = Setting.number(
    "rtol",
    None,
    "The simulations' relative error, as far as a few seconds allow.",
    unset="0.01, or 0.03 for a pilot",
    minimum=1e-4,
    maximum=0.1,
)
SEED = Setting.integer("seed", 0, "The simulations' seed.", minimum=0)
PATIENT = Setting.flag("patient", False, "Spend minutes where seconds will not do.")
OUT = Setting.value(
    "out", None, "The folder for the answers.", unset="results/plan; none in Python"
)

DECLARED: tuple[Setting[Any], ...] = (
    *(DATA, *OF_PILOT, *OF_FILE, TOLERANCE, ANGLE, PROBABILITY, N, OBSERVED, CONFIDENCE),
    *(RTOL, SEED, PATIENT, OUT),
)

_FIXED = {
    "gamma": "The planner finds n, or is given it",
    "loss": "The goal (tolerance or angle) sets the loss",
    **dict.fromkeys(("prior", "at"), "A plan holds for every U"),
    **dict.fromkeys(("variances", "corrupt", "mean"), "A plan is for plain rows from the spectrum"),
}
_TRUSTED_ANGLE = 20


@overload
def plan(*, n: float | str, **settings: Any) -> Accuracy: ...
@overload
def plan(**settings: Any) -> Plan: ...
def plan(**settings: Any) -> Plan | Accuracy:
    """Find how many rows an eigenspace needs or, given `n`, how good its components are.

    Parameters
    ----------
    spectrum, path, p, total, d, target, indices, df, ...
        The problem, as in `run`.
    data : path, array or DataFrame
        In place of a spectrum, a pilot with a row for each observation. It is centred.
    standardize, transpose : bool
        Whether to scale the pilot's variables, and whether they are its rows.
    drop, columns : list of str
        The pilot's columns to leave out, or those to use.
    missing, sheet, rows, header, decimal, keep_outliers
        How to read the file, where a refusal asks for it.
    independent : bool
        Whether to ignore the order of the pilot's rows. By default, dependence is allowed for.
    tolerance : float, default 0.05
        The goal for the risk per direction, E‖P̂ − P‖²_HS / d.
    angle, probability : float
        Or else: the largest principal angle is under `angle` degrees with this probability (0.9).
    n : int or "pilot"
        Report the angles of the first d components and subspaces at this size. Those that stay
        under `angle` (20) are trusted.
    observed : float, default 1
        The chance that an entry of the planned rows is seen. A pilot may have gaps either way.
    confidence : float, default 0.9
        How often a range should cover the truth.
    rtol, seed, patient, out
        The simulations' precision and seed, whether to spend minutes where seconds will not do,
        and a folder to store the answer in.

    Returns
    -------
    Plan or Accuracy
        The least size with any method, with the best one and with PCA; or, given `n`, the angles.

    Raises
    ------
    BadInput
        If a setting is wrong or a file is ambiguous. The message names the remedy.

    Examples
    --------
    >>> answer = plan(spectrum="explicit", values=[2, 1], d=1, tolerance=0.02)
    >>> answer.proven.n <= answer.best.n <= answer.pca.n, 195 < answer.pca.n < 220
    (True, True)
    """
    return prepare(settings)()


def points_of(given: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The plans that a command asks for. A list of columns or codes is one value, and no axis."""
    return grid.expand(grid.flatten(given), PCA.vector_keys, (*PCA.declared, *DECLARED))


def prepare(
    given: Mapping[str, Any], pilots: dict[str, Any] | None = None
) -> Callable[[], Plan | Accuracy]:
    """Check the settings, and return the work that remains. A sweep shares its `pilots`."""
    values = grid.flatten(given)
    if refused := _FIXED.keys() & values.keys():
        key = min(refused)
        raise BadInput(f"{_FIXED[key]}, so {key}={values[key]} would have no effect. Remove it.")
    settings = Settings(values)
    settings.choice("model", ["pca"], "pca")
    settings.choice("target", ["leading", "single"], "leading")
    out = settings.optional(OUT)
    if not isinstance(out, str | Path | None):
        raise BadInput(f"out must be one folder, got {out!r}.")
    if out is not None:
        (Accuracy if N in settings else Plan).path_in(out)
    goal = AngleGoal(_TRUSTED_ANGLE, 0.9) if N in settings else read_goal(settings)
    rtol = settings.read(RTOL, 0.03 if DATA in settings else 0.01)
    problem = {key: value for key, value in values.items() if key not in (N.key, OBSERVED.key)}
    observed = settings[OBSERVED]
    sizes = Sizes(problem, goal, rtol, settings[SEED], settings[PATIENT], observed=observed)
    source: Source
    if DATA in settings:
        try:
            source = PilotData(settings, sizes, {} if pilots is None else pilots)
        except IsCovariance:
            path = values.pop(DATA.key)
            if not isinstance(path, str | Path) or any(key in settings for key in OF_PILOT):
                raise
            return prepare(values | {"spectrum": "file", "path": str(path)})
    else:
        source = KnownSpectrum(settings, sizes)
    if observed < 1:
        _allow_for_gaps(source)
    solve = _prepare_accuracy(settings, source) if N in settings else partial(_plan, source)
    grid.require_used(values, settings.used, _where_unused(settings))
    return partial(_answer, solve, out)


def _allow_for_gaps(source: Source) -> None:
    """Rows with gaps are simulated in every coordinate, and at a pilot's own eigenvectors."""
    source.parameters[OBSERVED.key] = source.sizes.observed
    if isinstance(source, PilotData):
        pilot = source.pilot
        require_memory(
            costs.array_bytes(len(pilot.vectors) ** 2, copies=4),
            "A plan for incomplete rows",
            "Remove observed.",
        )
        source.sizes = replace(source.sizes, frame=lambda: pilot.frame)


def _where_unused(settings: Settings) -> dict[str, str]:
    """The planner's keys, each with the case in which it has no effect, if there is one."""
    known = dict.fromkeys((setting.key for setting in DECLARED), "")
    if DATA in settings:
        known |= dict.fromkeys(("spectrum", "p", "total", "df"), "with data, which sets it")
    else:
        known |= dict.fromkeys((s.key for s in (*OF_PILOT, CONFIDENCE)), "without data")
    return known | dict.fromkeys(("tolerance", "probability"), "with n, where only angle does")


def _answer(solve: Callable[[], Plan | Accuracy], out: str | Path | None) -> Plan | Accuracy:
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


def _plan(source: Source) -> Plan:
    try:
        sizes, notes = source.three_sizes()
    except NotStationary as reason:
        sizes, notes = [SampleSize(math.inf, math.inf, math.inf)] * 3, [reason.in_place_of("size")]
    goal = source.sizes.goal
    return Plan(
        goal.words(len(source.indices)),
        *sizes,
        parameters=source.parameters | asdict(goal),
        read=source.read,
        notes=tuple(filter(None, [*source.sizes.notes, *notes])),
    )


def _prepare_accuracy(settings: Settings, source: Source) -> Callable[[], Accuracy]:
    if "target" in settings or "indices" in settings:
        raise BadInput("With n, the first d components are reported. Remove target and indices.")
    if source.parameters["p"] == math.inf:
        raise BadInput("The components' angles need a finite p, got p=inf. Set p.")
    if str(settings[N]).lower() != "pilot":
        n = settings.integer(N.key, minimum=1 + source.centring, maximum=MAX_N)
    elif isinstance(source, PilotData):
        n = len(source.pilot.scores)
    else:
        raise BadInput("n=pilot is the size of a pilot. Set data, or give n as a number.")
    d = len(source.indices) if "d" in settings else source.default_components
    limit = settings.read(ANGLE, _TRUSTED_ANGLE)
    return partial(accuracy, source, d, n, limit, settings[CONFIDENCE])
