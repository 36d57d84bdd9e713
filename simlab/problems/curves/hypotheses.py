"""What density estimation and regression share: each bound has hypotheses of its own.

A risk under the truth `hypotheses` is the average over one bound's family. Under `searched` it is
the worst found among candidates that include every bound's family. That may fall short of the
worst case, so it gets no ceiling: it can confirm a bound, and never refute one.
"""

import contextlib
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar, Generic, TypeVar

from simlab.base.errors import InvalidCell, Unsupported
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.bounding import Inapplicable, find_bound
from simlab.montecarlo.protocol import SEARCHED, Bound, Columns, Optimal, Problem, Route, Simulation
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.search import in_proportion, worst_of
from simlab.montecarlo.streams import Chunk, Pilot

Family = TypeVar("Family", bound=Hashable)

MAX_POINTS = 4 * 10**6
"""The most observations that a chunk may hold."""

_CHUNK_POINTS = 2**18


class CurveProblem(Problem, Generic[Family]):
    """Estimate a function, where the setting `at` may name a bound whose hypotheses are drawn."""

    whole_class: ClassVar[tuple[str, ...]] = ()
    """The truths that are at least the worst case, which every bound covers."""
    at: str
    _built: dict[str, tuple[float, Family]]
    builders: Mapping[str, Callable[[], tuple[float, Family]]]
    """Each gives a bound's best value and its hypotheses, or raises `Inapplicable`."""

    @abstractmethod
    def hard_families(self) -> Sequence[Family]:
        """The candidates for a worst case, beside the bounds' own families."""

    def proven_worst_cases(self) -> Mapping[str, float]:
        """For some estimators, a number that their risk is proven never to pass in the class."""
        return {}

    def optimal(self) -> Optimal | None:
        return None if self.at in self.builders else self.optimal_with(None)

    def optimal_with(self, certify: bool | None) -> Optimal | None:
        """The minimax risk lies between the best bound and the least proven worst case."""
        if self.at in self.builders:
            return self.optimal()
        bounds = [bound for bound in self.bounds_with(certify) if bound.established]
        if not bounds or not (worst_cases := self.proven_worst_cases()):
            return None
        best = max(bounds, key=lambda bound: bound.value)
        estimator, upper = min(worst_cases.items(), key=lambda case: case[1])
        # The ends come from different theorems, so the verdicts check each bound against the upper.
        return Optimal(
            min(best.value, upper),
            upper,
            ("worst", SEARCHED),
            upper_from=estimator,
            certified=best.certified,
        )

    def read_at(
        self, settings: Settings, setting: Setting[str], default: str, loss: str, *others: str
    ) -> None:
        self.at, self._built = settings.read(setting, default), {}
        choices = dict.fromkeys(["worst", *self.whole_class, *others, *self.builders])
        if self.at not in choices:
            raise InvalidCell(
                f"at={self.at} is not a bound for loss={loss}. Choose from: {', '.join(choices)}."
            )

    def bounds(self) -> list[Bound]:
        """A bound covers the drawn hypotheses only if it was built from those very ones."""

        def bound(name: str) -> Bound:
            value, family = self.built(name)
            drawn = ("hypotheses",) if family == self.drawn else ()
            covers = (*self.whole_class, SEARCHED, *drawn)
            return Bound(name, value, "minimax", covers, detail=str(family))

        return [find_bound(name, partial(bound, name)) for name in self.builders]

    def built(self, name: str) -> tuple[float, Family]:
        if name not in self._built:
            self._built[name] = self.builders[name]()
        return self._built[name]

    @property
    def drawn(self) -> Family | None:
        """The family of the bound that `at` names, if it names one that applies."""
        with contextlib.suppress(Inapplicable):
            return self.built(self.at)[1] if self.at in self.builders else None
        return None

    def prior(self) -> Family:
        """The drawn family, for a simulation that cannot do without one."""
        if self.at not in self.builders:
            raise Unsupported(f"it needs a prior; set at to one of {', '.join(self.builders)}")
        try:
            return self.built(self.at)[1]
        except Inapplicable as refusal:
            raise Unsupported(f"at={self.at} has no hypotheses here: {refusal}") from None

    @cached_property
    def families(self) -> list[Family]:
        """Those that are simulated: the one that `at` names, or the candidates for a worst case."""
        if self.at in self.builders:
            return [self.prior()]
        own = [self.built(bound.name)[1] for bound in CurveProblem.bounds(self) if not bound.reason]
        return list(dict.fromkeys([*own, *self.hard_families()]))


def settled(value: float) -> float:
    """Round off the digits that differ between processors, before a count is taken from it."""
    return float(f"{value:.6g}")


def best_route(law: Sequence[Any], n: int, nearest: Sequence[int] | None) -> Route:
    """Draw only the observations near the point where that will do, and otherwise all n.

    `nearest` holds how many the standard estimator needs, and how many this one does.
    """

    def route(name: str, points: int) -> Route:
        largest = min(max(_CHUNK_POINTS // points, 1), 2048)
        return Route(name, [name, *law], min(largest, 32), largest)

    if nearest and nearest[1] * (near := route("nearest", nearest[0])).largest_chunk <= MAX_POINTS:
        return near
    return route("full", n)


def worst_simulation(
    route: Route,
    truth: str,
    candidates: Callable[[], Sequence[Family]],
    run: Callable[[Family, Chunk], Columns],
    describe: Callable[[Family], str],
    *,
    points: int,
    seconds: float,
    users_code: bool = False,
    **fields: Any,
) -> Simulation:
    """The risk under the worst of the candidates, of which there may be just one.

    A replicate holds `points` observations and takes `seconds`. `fields` go to the `Simulation`.
    The time of `users_code` is unknown, so its search is kept in proportion to its run.
    """
    if points * route.largest_chunk > MAX_POINTS:
        raise Unsupported(
            f"it would draw {points * route.largest_chunk:.3g} observations at once, over the "
            f"limit of {MAX_POINTS:.0e}; lower n"
        )

    def tune(pilot: Pilot) -> Mapping[str, Any]:
        families, budget = candidates(), min(max(int(0.2 / seconds), 32), 2000)
        worst = worst_of(
            families,
            lambda family, chunk: risk_column(run(family, chunk)),
            pilot,
            budget=in_proportion(pilot, budget) if users_code else budget,
            largest_chunk=route.largest_chunk,
        )
        return {"family": families.index(worst), "detail": describe(worst)}

    return Simulation(
        route,
        (truth,),
        lambda chunk: run(candidates()[chunk.tuning["family"]], chunk),
        seconds=seconds,
        tune=tune,
        tunes_to_precision=users_code and truth == SEARCHED,
        # A slow replicate averages over thousands of observations, and has a light tail.
        min_reps=128 if seconds < 5e-3 else 32,
        **fields,
    )
