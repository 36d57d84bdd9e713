"""Validated cells: a problem, with the estimators and claims to try on it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from simlab.base.digest import digest
from simlab.base.errors import BadInput, InvalidCell, Unsupported
from simlab.base.settings import Settings
from simlab.base.usercode import UserCode, is_user_code
from simlab.montecarlo.protocol import Method, Problem, Scalar
from simlab.problems import problem_class
from simlab.study.request import grid
from simlab.study.request.claims import Claim, evaluate, parse_claims
from simlab.study.request.methods import identity, parse_method, parse_methods, with_values
from simlab.study.request.options import CELL_KEYS, CERTIFY, MODEL, ROW_KEYS, RUN_KEYS
from simlab.study.versions import problem_version
from simlab.users.arguments import named_settings, require_no_clash
from simlab.users.measures import require_measure

_WHOLE = ("cells", *ROW_KEYS, *RUN_KEYS)
CERTIFIED_CELLS = 16
_NOT_CERTIFIED = (
    f"Certified bounds are left out of studies of over {CERTIFIED_CELLS} cells. Set certify=true "
    "for them."
)


@dataclass(eq=False)
class Cell:
    """One combination of settings.

    Attributes
    ----------
    id, version, row_version
        `id` is a digest of the problem's identity. `version` changes when simlab's code for the
        problem, or one of the `inputs`, is edited. `row_version` ignores what only bounds use.
    standard, reference
        The problem's own standard estimator, and the one that this study compares others with,
        which is the same unless the user names another.
    claims
        Each claim's value and the version of its code, by a name that is unique in the cell.
    inputs, codes
        The version of each file and each piece of users' code that the settings name, and those
        pieces of code.
    """

    id: str
    version: str
    row_version: str
    model: str | UserCode
    problem: Problem
    settings: dict[str, Any]
    methods: list[Method]
    standard: Method
    reference: Method
    claims: dict[str, tuple[Claim, dict[str, str]]]
    inputs: dict[str, str]
    codes: list[UserCode]
    notes: tuple[str, ...]
    certify: bool | None
    seeds: list[int] = field(default_factory=list)

    @property
    def parameters(self) -> dict[str, Scalar]:
        return {"model": getattr(self.model, "name", str(self.model))} | self.problem.parameters

    @property
    def facts_key(self) -> str:
        """Where the store keeps what `facts` returns."""
        return f"{self.id}/{self.version}/{self.certify}" + "/local" * (
            not self.problem.wants_optimum
        )

    def leave_out_slow_bounds(self) -> None:
        """Turn off certified bounds, unless the user set `certify` or the problem has none."""
        if self.certify is None and type(self.problem).bounds_with is not Problem.bounds_with:
            self.certify, self.notes = False, (*self.notes, _NOT_CERTIFIED)

    def facts(self) -> dict[str, Any]:
        """Compute the bounds, and all else about the cell that needs no estimator."""
        problem, solves = self.problem, self.problem.wants_optimum
        optimal = problem.optimal_with(self.certify) if solves else None
        return {
            "bounds": [vars(bound) for bound in problem.bounds_with(self.certify)],
            "optimal": optimal and vars(optimal),
            "details": dict(problem.details()),
            "atoms": [dict(atom) for atom in problem.atoms()] if solves else [],
            "solution": problem.solution() if solves else None,
            "coordinates": problem.coordinate_bounds(),
        }

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only the attributes that a worker needs."""
        needed = ("model", "problem", "standard", "reference", "certify")
        return {key: vars(self)[key] for key in needed}


@dataclass
class KeyUse:
    """Which keys a command sets and which its cells read, and the invalid cells that it skips."""

    given: dict[str, Any] = field(default_factory=dict)
    read: set[str] = field(default_factory=set)
    skipped: list[str] = field(default_factory=list)

    def require_all_read(self) -> None:
        known = dict.fromkeys((*CELL_KEYS, *ROW_KEYS, *RUN_KEYS), "")
        grid.require_used(self.given, self.read, known)


def build_cells(settings: Mapping[str, Any], use: KeyUse) -> list[Cell]:
    """The valid cells of a sweep. Invalid corners are listed in `use.skipped`."""
    cells: list[Cell] = []
    parts, notes = _parts(grid.flatten(settings))
    for part in parts:
        for cell in _cells(part, use, notes):
            cells.append(cell)
            grid.require_few_cells(len(cells))
    return cells


def problem(**settings: Any) -> Problem:
    """Build one cell as an object, without running anything.

    Parameters
    ----------
    **settings
        As in `run`, with one value each.

    Returns
    -------
    Problem
        For its `bounds()`, its `optimal()` or its `parameters`.

    Examples
    --------
    >>> problem(model="gaussian_mean", n=4).optimal().lower
    0.25
    """
    if "certify" in settings:
        raise BadInput("certify belongs to a study. Call bounds_with(certify) on the problem.")
    use = KeyUse()
    cells = build_cells(settings | {"estimators": []}, use)
    if use.skipped:
        raise BadInput(use.skipped[0])
    use.require_all_read()
    if len(cells) > 1:
        raise BadInput(f"These settings make {len(cells)} cells. Give one value each, or use run.")
    return cells[0].problem


def optimal_estimator(problem: Problem) -> str:
    """The name of the estimator that gives the optimal risk, if the problem can run it."""
    try:
        problem.simulation(Method(problem.optimal_estimator))
    except (BadInput, Unsupported):
        return ""
    return problem.optimal_estimator


def _parts(settings: dict[str, Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """The settings once for each row of a design, and the notes on how it was read."""
    if "cells" not in settings:
        return [settings], []
    rows, notes = grid.design(settings.pop("cells"))
    if refused := {key for row in rows for key in row}.intersection(_WHOLE):
        key = min(refused)
        raise BadInput(f"{key} holds for a whole command, so `cells` cannot set it. Move it out.")
    for key, value in settings.items():
        if key not in CELL_KEYS and all(key in row for row in rows):
            raise BadInput(f"{key}={value} would have no effect: `cells` sets it on every row.")
    return [settings | row for row in rows], notes


def _cells(part: dict[str, Any], use: KeyUse, notes: list[str]) -> Iterator[Cell]:
    given = Settings({key: part.pop(key, None) for key in CELL_KEYS})
    metrics = _metrics(given.get("metrics", []))
    claims = parse_claims(given.get("claims", []))
    certify = given.optional(CERTIFY)
    listed = parse_methods(given.get("estimators"), metrics) if "estimators" in given else None
    references = parse_method(given.get("reference"), metrics) if "reference" in given else []
    if len(references) > 1:
        raise BadInput("The reference sweeps a parameter. Give it one value.")
    named = cache(partial(parse_method, metrics=metrics))
    loaded: dict[Any, Any] = {}
    for source in grid.axis(MODEL.key, given[MODEL]):
        model = UserCode.load(source) if is_user_code(source) else source
        kind = problem_class(model)
        built_in = None if isinstance(model, UserCode) else kind
        for problem, values, readings in _problems(kind, model, part, use):
            (standard,) = named(problem.reference)
            names = _defaults(problem, claims) if listed is None else []
            methods = listed or [method for name in names for method in named(name)]
            if references and methods and identity(references[0]) not in map(identity, methods):
                methods = methods + references  # With a row of its own, its failures are reported.
            methods = [with_values(method, problem.parameters) for method in methods]
            reference = with_values(references[0] if references else standard, problem.parameters)
            if claims or any(m.name == problem.optimal_estimator for m in [*methods, reference]):
                problem.wants_optimum = True
            inputs, codes = _inputs(model, values, loaded)
            _require_no_clashes(problem, values.get("loss"), metrics)
            advice = problem.advice() if listed is None and not claims else ()
            yield Cell(
                id=digest(getattr(model, "name", model), problem.identity())[:16],
                version=_with_inputs(problem_version(built_in), inputs),
                row_version=_with_inputs(problem_version(built_in, bounds=False), inputs),
                model=model,
                problem=problem,
                settings=values,
                methods=methods,
                standard=standard,
                reference=replace(reference, metrics=()) if metrics else reference,
                claims=dict(entry for c in claims for entry in evaluate(c, problem, methods)),
                inputs=inputs,
                codes=codes,
                notes=(*notes, *readings, *problem.notes, *advice),
                certify=certify,
            )


def _problems(
    kind: type[Problem], model: str | UserCode, settings: dict[str, Any], use: KeyUse
) -> Iterator[tuple[Problem, dict[str, Any], list[str]]]:
    """Each valid point's problem, the settings that it used, and notes on how they were read."""
    use.given |= settings
    for point in grid.expand(settings, kind.vector_keys, kind.declared):
        reader = Settings(point | {"model": model})
        try:
            problem = kind(reader)
            rounded = {key: n for key, n in reader.rounded.items() if key not in reader.formulas}
            if rounded and reader.formulas:
                # A formula must see the whole number that an axis point became, not the point.
                problem = kind(Settings(point | rounded | {"model": model}))
            point |= rounded
            readings = list(grid.doubtful_lists(settings, kind.declared, problem.parameters))
            for code, key in reader.lent:
                if key in reader.taken:
                    require_no_clash(code, key, point[key])
        except InvalidCell as error:
            swept = [f"{key}={point[key]}" for key in point if point[key] is not settings[key]]
            use.skipped.append(f"{' '.join(swept)}: {error}" if swept else str(error))
        else:
            yield (
                problem,
                {key: value for key, value in point.items() if key in reader.used},
                readings,
            )
        use.read |= reader.used


def _with_inputs(version: str, inputs: Mapping[str, str]) -> str:
    return digest(version, sorted(inputs.values()))[:16] if inputs else version


def _defaults(problem: Problem, claims: list[Method]) -> list[Any]:
    """The problem's default estimators, and those whose risks decide the claims."""
    deciding = [claim.parameters.get("above") or optimal_estimator(problem) for claim in claims]
    return list(dict.fromkeys([*problem.default_estimators(), *filter(None, deciding)]))


def _metrics(sources: Any) -> tuple[UserCode, ...]:
    codes: dict[str, UserCode] = {}
    for source in grid.listed(sources):
        if not is_user_code(source):
            raise BadInput(f"metrics lists functions as module:callable; got {source!r}.")
        code = require_measure(UserCode.load(source), "metric")
        if codes.setdefault(code.name, code) != code:
            raise BadInput(f"Two different metrics are both called {code.name!r}. Rename one.")
    return tuple(codes[name] for name in sorted(codes))


def _require_no_clashes(problem: Problem, loss: Any, metrics: tuple[UserCode, ...]) -> None:
    """Refuse, before any work, a loss or metric whose default a setting would replace."""
    for code in [*metrics, *([UserCode.load(loss)] if is_user_code(loss) else [])]:
        if code.defaults:
            named_settings(code, code.names[2:], problem.claim_arguments())


def _inputs(
    model: str | UserCode, settings: dict[str, Any], loaded: dict[Any, Any]
) -> tuple[dict[str, str], list[UserCode]]:
    """Find a cell's `inputs` and `codes`, and normalise their names in `settings`, in place.

    `loaded` remembers each value, so that it is read once.
    """
    codes = [model] if isinstance(model, UserCode) else []
    inputs = {code.name: code.version for code in codes}
    for key, value in settings.items():
        if isinstance(value, (int, float, list, tuple)):
            continue
        if (known_as := value if isinstance(value, str) else id(value)) not in loaded:
            loaded[known_as] = _load(value)
        if found := loaded[known_as]:
            name, inputs[found[0]], code = found
            settings[key] = name if isinstance(value, str | Path) else value
            codes += [code] if code else []
    return inputs, codes


def _load(value: Any) -> tuple[str, str, UserCode | None] | None:
    """The name and version of the file or code that a setting names, if it does."""
    # Other text can raise here: it may be too long for a path, or just happen to hold a colon.
    with suppress(OSError, RuntimeError, ValueError):
        if isinstance(value, str | Path) and (file := Path(value).expanduser()).is_file():
            return os.path.relpath(file), digest(file.read_bytes()), None
        if is_user_code(value):
            code = UserCode.load(value)
            return code.name, code.version, code
    return None
