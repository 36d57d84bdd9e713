"""Validated cells: a problem, with the estimators and claims to try on it."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from simlab.base.digest import digest
from simlab.base.errors import BadInput, InvalidCell, Unsupported
from simlab.base.settings import Settings
from simlab.base.usercode import UserCode, is_user_code
from simlab.montecarlo.protocol import Method, Problem, Scalar
from simlab.problems import problem_class
from simlab.study import grid
from simlab.study.methods import listed, parse_estimator, parse_estimators
from simlab.study.options import ROW_KEYS, RUN_KEYS
from simlab.study.provenance import algorithm_version

CELL_OPTIONS = ("model", "estimators", "reference", "claims", "cells")


@dataclass
class Cell:
    """One combination of settings. `id` follows from what it means, `version` from the code."""

    id: str
    version: str
    model: str | UserCode
    problem: Problem
    settings: dict[str, Any]
    methods: list[Method]
    reference: Method
    claims: list[UserCode]
    notes: tuple[str, ...]

    @property
    def model_name(self) -> str:
        return self.model.name if isinstance(self.model, UserCode) else self.model

    @property
    def parameters(self) -> dict[str, Scalar]:
        return {"model": self.model_name} | self.problem.parameters

    @property
    def facts_key(self) -> str:
        """Where the store keeps the bounds."""
        return f"{self.id}/{self.version}"


@dataclass
class KeyUse:
    """Which keys a command sets and which its cells read, across all its jobs."""

    given: dict[str, Any] = field(default_factory=dict)
    read: set[str] = field(default_factory=set)
    skipped: list[str] = field(default_factory=list)

    def require_all_read(
        self,
    ) -> None:
        for key, value in self.given.items():
            if key not in self.read:
                known = sorted(self.read | {*CELL_OPTIONS, *ROW_KEYS, *RUN_KEYS})
                nearest = difflib.get_close_matches(key, known, n=1)
                advice = f"Did you mean {nearest[0]!r}?" if nearest else "Remove it."
                raise BadInput(
                    f"{key}={value} would have no effect: the key is unknown, or no cell uses it. "
                    f"{advice} These cells read: {', '.join(sorted(self.read))}."
                )


def build_cells(settings: Mapping[str, Any], use: KeyUse) -> list[Cell]:
    """The valid cells of a sweep. Invalid corners are listed in `use.skipped`."""
    cells: list[Cell] = []
    for part in _parts(grid.flatten(settings)):
        estimators, reference = part.pop("estimators", None), part.pop("reference", None)
        methods = None if estimators is None else parse_estimators(estimators)
        references = None if reference is None else parse_estimator(reference)
        if references and len(references) > 1:
            raise BadInput(f"reference={reference} sweeps a parameter. Give it one value.")
        claims = [_claim(claim) for claim in listed(part.pop("claims", []))]
        if len({claim.name for claim in claims}) < len(set(claims)):
            raise BadInput(
                "Two different claims have one name. Define each with `def`, and its own."
            )
        for source in grid.axis("model", part.pop("model", "pca")):
            model = UserCode.load(source) if is_user_code(source) else source
            version = algorithm_version(model)
            name = getattr(model, "name", model)
            for problem, values in _problems(problem_class(model), part, use):
                chosen = _default_methods(problem, bool(claims)) if methods is None else methods
                if references and chosen and references[0] not in chosen:
                    chosen = [*chosen, references[0]]  # Its own row reports its faults.
                advice = problem.advice() if methods is None and not claims else ()
                cells.append(
                    Cell(
                        digest(name, problem.identity())[:16],
                        version,
                        model,
                        problem,
                        values,
                        chosen,
                        references[0] if references else Method(problem.reference),
                        claims,
                        (*problem.notes, *advice),
                    )
                )
                grid.require_few_cells(len(cells))
    return cells


def problem(**settings: Any) -> Problem:
    """One cell as an object, for its `bounds()` or its `parameters`. Settings are as in `run`."""
    use = KeyUse()
    cells = build_cells(settings | {"estimators": []}, use)
    if use.skipped:
        raise BadInput(use.skipped[0])
    use.require_all_read()
    if len(cells) > 1:
        raise BadInput(f"These settings make {len(cells)} cells. Give one value each, or use run.")
    return cells[0].problem


def _parts(settings: dict[str, Any]) -> list[dict[str, Any]]:
    if "cells" not in settings:
        return [settings]
    rows = grid.design(settings.pop("cells"))
    for key in sorted({key for row in rows for key in row}.intersection(ROW_KEYS + RUN_KEYS)):
        raise BadInput(f"{key} holds for a whole command, so `cells` cannot set it. Move it out.")
    for key, value in settings.items():
        if key not in CELL_OPTIONS and all(key in row for row in rows):
            raise BadInput(f"{key}={value} would have no effect: `cells` sets it on every row.")
    return [settings | row for row in rows]


def _problems(
    kind: type[Problem], settings: dict[str, Any], use: KeyUse
) -> Iterator[tuple[Problem, dict[str, Any]]]:
    use.given |= settings
    vector_keys = {*kind.vector_keys, *(s.key for s in kind.declared if s.holds_list)}
    for point in grid.expand(settings, vector_keys):
        reader = Settings(point)
        try:
            problem = kind(reader)
            rounded = {key: n for key, n in reader.rounded.items() if key not in reader.formulas}
            if rounded and reader.formulas:
                # A formula must see the whole number that an axis point became, not the point.
                problem = kind(Settings(point | rounded))
            point |= rounded
        except InvalidCell as error:
            swept = [f"{key}={point[key]}" for key in point if point[key] is not settings[key]]
            use.skipped.append(f"{' '.join(swept)}: {error}" if swept else str(error))
        else:
            yield problem, {key: value for key, value in point.items() if key in reader.used}
        use.read |= reader.used


def _default_methods(problem: Problem, for_claims: bool) -> list[Method]:
    names = list(problem.default_estimators())
    if for_claims and "bayes" not in names:
        # A claim is judged against the optimal risk, where the problem can simulate one.
        try:
            problem.simulation(Method("bayes"))
            names.append("bayes")
        except (BadInput, Unsupported):
            pass
    return [Method(name) for name in names]


def _claim(source: Any) -> UserCode:
    if not is_user_code(source):
        raise BadInput(f"claims lists functions as module:callable; got {source!r}.")
    return UserCode.load(source)
