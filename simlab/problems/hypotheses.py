"""What the nonparametric problems share: each bound has hypotheses of its own.

A risk under the truth `hypotheses` is the average over one bound's family. Under `searched` it is
the worst found among candidates that include every bound's family. That may fall short of the
worst case, so it gets no ceiling: it can confirm a bound, and never refute one.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from simlab.base.errors import InvalidCell, Unsupported
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Bound, Columns, Route, Simulation
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.search import worst_of
from simlab.montecarlo.streams import Chunk, Pilot

Family = TypeVar("Family", bound=Hashable)

MAX_POINTS = 4 * 10**6
"""The most observations that a chunk may hold."""

_CHUNK_POINTS = 2**18


@dataclass(frozen=True)
class Construction(Generic[Family]):
    """A bound on every estimator's risk, averaged over the family."""

    value: float
    family: Family


@dataclass(frozen=True)
class Constructions(Generic[Family]):
    """A cell's bounds by name, with a reason in place of each one that does not apply."""

    built: Mapping[str, Construction[Family] | str]

    def family(self, name: str) -> Family:
        if isinstance(found := self.built[name], str):
            raise Unsupported(f"at={name} has no hypotheses here: {found}")
        return found.family

    def drawn(self, at: str) -> Family | None:
        """The family of the bound that `at` names, if it names one that applies."""
        found = self.built.get(at)
        return found.family if isinstance(found, Construction) else None

    def candidates(self, others: Sequence[Family]) -> list[Family]:
        """Every bound's family, and the others."""
        own = [each.family for each in self.built.values() if not isinstance(each, str)]
        return list(dict.fromkeys([*own, *others]))

    def bounds(self, at: str, whole_class: Sequence[str] = ()) -> list[Bound]:
        """A bound covers the drawn hypotheses only if it was built from those very ones."""

        def bound(name: str, built: Construction[Family] | str) -> Bound:
            if isinstance(built, str):
                return Bound.refused(name, built)
            drawn = ("hypotheses",) if built.family == self.drawn(at) else ()
            covers = (*whole_class, "searched", *drawn)
            return Bound(name, built.value, "minimax", covers, detail=str(built.family))

        return [bound(name, built) for name, built in self.built.items()]


def read_at(
    settings: Settings,
    bounds: Mapping[str, Mapping[str, Any]],
    loss: str,
    others: Sequence[str],
    default: str,
) -> str:
    """The setting `at`: one of this loss's bounds, whose hypotheses are drawn, or another truth."""
    known = {*others, *(name for names in bounds.values() for name in names)}
    at = settings.choice("at", known, default)
    if at not in (choices := (*others, *bounds[loss])):
        raise InvalidCell(
            f"at={at} is not a bound for loss={loss}. Choose from: {', '.join(choices)}."
        )
    return at


def sample_route(name: str, law: Sequence[Any], points: int) -> Route:
    """A route whose replicates usually hold this many observations."""
    largest = min(max(_CHUNK_POINTS // points, 1), 2048)
    return Route(name, [name, *law], min(largest, 32), largest)


def worst_simulation(
    route: Route,
    truth: str,
    candidates: Callable[[], Sequence[Family]],
    run: Callable[[Family, Chunk], Columns],
    describe: Callable[[Family], str],
    *,
    points: int,
    seconds: float,
    **fields: Any,
) -> Simulation:
    """The risk under the worst of the candidates, of which there may be just one.

    A replicate holds `points` observations and takes `seconds`. `fields` go to the `Simulation`.
    """
    if points * route.largest_chunk > MAX_POINTS:
        raise Unsupported(
            f"it would draw {points * route.largest_chunk:.3g} observations at once, over the "
            f"limit of {MAX_POINTS:.0e}; lower n"
        )

    def tune(pilot: Pilot) -> Mapping[str, Any]:
        families = candidates()
        worst = worst_of(
            families,
            lambda family, chunk: risk_column(run(family, chunk)),
            pilot,
            budget=min(max(int(0.2 / seconds), 32), 2000),
            largest_chunk=route.largest_chunk,
        )
        return {"family": families.index(worst), "detail": describe(worst)}

    return Simulation(
        route,
        (truth,),
        lambda chunk: run(candidates()[chunk.tuning["family"]], chunk),
        seconds=seconds,
        tune=tune,
        # A slow replicate averages over thousands of observations, and has a light tail.
        min_reps=128 if seconds < 5e-3 else 32,
        **fields,
    )
