"""What an estimation problem tells the engine. The engine knows nothing else about it.

A *truth* names what a risk is averaged over: a prior (`"haar"`), a point (`"identity"`) or a
finite family. A risk carries its truths, and a bound names those that it covers.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

from simlab.base.arrays import Floats
from simlab.base.digest import digest
from simlab.base.errors import BadInput
from simlab.base.settings import Settings
from simlab.base.usercode import UserCode
from simlab.montecarlo.streams import Chunk, Pilot

Scalar = str | int | float | bool | None
Columns = Mapping[str, Floats]


@dataclass(frozen=True)
class Bound:
    """A lower bound as a number, or the reason why it does not apply.

    Attributes
    ----------
    applies_to
        Whether it bounds the minimax risk, or the Bayes risk under the cell's prior.
    covers
        The truths under which it bounds every estimator's risk.
    needs
        Traits that an estimator must have to be bounded, such as `"projection"`.
    proven
        False for a limit or a rate, which is never called violated.
    detail
        The free parameters that attain it, in a few words.
    judged
        Where a truncation is simulated, the bound for that truncation. Verdicts use it.
    """

    name: str
    value: float
    applies_to: Literal["minimax", "bayes"]
    covers: tuple[str, ...]
    needs: tuple[str, ...] = ()
    proven: bool = True
    detail: str = ""
    reason: str = ""
    judged: float | None = None

    @classmethod
    def refused(
        cls, name: str, reason: str, applies_to: Literal["minimax", "bayes"] = "minimax"
    ) -> "Bound":
        return cls(name, math.nan, applies_to, covers=(), reason=reason)


@dataclass(frozen=True)
class Optimal:
    """An optimal risk found without simulation, between two ends that are equal if it is exact."""

    lower: float
    upper: float
    truths: tuple[str, ...]
    traits: tuple[str, ...] = ()


@dataclass(frozen=True)
class Method:
    """An estimator as the user asked for it: a built-in name, or `code`, with its parameters."""

    name: str
    parameters: Mapping[str, Scalar] = field(default_factory=dict)
    code: UserCode | None = None

    def settings(self, *accepted: str) -> Settings:
        """A built-in estimator's parameters, refusing any but the accepted ones."""
        for key in self.parameters:
            if key not in accepted:
                takes = ", ".join(accepted) or "none"
                raise BadInput(f"{self.name} has no parameter {key!r} (it takes {takes}).")
        return Settings(self.parameters)


@dataclass(frozen=True)
class Route:
    """How replicates are drawn. Routes that differ only in `name` see the same draws.

    Attributes
    ----------
    name
        Shown in the tables.
    law
        What the draws depend on, as JSON values or arrays: never the estimator or the loss.
    first_chunk, largest_chunk
        Chunks grow from the one size to the other, by the same steps for every estimator. The
        first should suit the slowest estimator; the largest should take under about a second
        and 100 MB.
    """

    name: str
    law: Any
    first_chunk: int = 32
    largest_chunk: int = 4096

    @cached_property
    def address(self) -> str:
        return digest(self.law, self.first_chunk, self.largest_chunk)


@dataclass(frozen=True)
class Simulation:
    """One estimator on one cell.

    Attributes
    ----------
    truths
        The truth that is drawn, then any others under which the risk is provably the same.
    run
        Simulates a chunk. It returns independent replicates, `chunk.size` to a column:

        - `loss`, always;
        - `estimate`, optionally: the same mean with less variance, used for the risk;
        - `paired`, optionally: the same mean again, used for differences between estimators;
        - `lower` and `upper`, if `optimal`: their means bracket the optimal risk;
        - `is_TRAIT`, optionally: the estimator has the trait if this is 1 throughout.
    seconds, memory
        Rough costs, from the parameters alone: of one replicate, and of the largest chunk (bytes).
    ceiling
        A value at which losses can be cut while every bound stays true: the largest loss of an
        estimate within the convex hull of the targets. Without one, a simulation cannot prove
        that a bound is violated.
    tune
        Chooses on pilot draws what `run` finds in `chunk.tuning`, as JSON values: chain lengths,
        control-variate coefficients, a worst case. A key `min_reps` raises that field, and a key
        `detail` is shown in the tables.
    min_reps
        Adaptive stopping draws at least this many.
    threads
        Whether `run` spends nearly all its time outside the GIL, so that threads will do.
    """

    route: Route
    truths: tuple[str, ...]
    run: Callable[[Chunk], Columns]
    seconds: float = 1e-5
    memory: float = 0
    ceiling: float = math.inf
    traits: tuple[str, ...] = ()
    optimal: bool = False
    tune: Callable[[Pilot], Mapping[str, Any]] | None = None
    tunes_to_precision: bool = False
    min_reps: int = 128
    threads: bool = False


class Problem(ABC):
    """One cell: a model with all its parameters, a truth and a loss.

    The constructor reads and validates the settings, raising `BadInput` or `InvalidCell`. It and
    `simulation` run for every cell of a sweep before any work starts, so they must be quick
    (some tens of µs) and import nothing heavy. Instances are pickled to workers.

    Attributes
    ----------
    parameters
        The tables' columns for this cell, apart from `model`, named as the settings are.
    notes
        What the user should be told about how the settings were understood.
    least_favourable
        A truth under which the optimal risk is the minimax risk. Claims are judged there.
    truncated
        Whether a truncation is simulated, whose optimal risk is only a lower end for the whole.
    """

    reference: ClassVar[str]
    """The standard estimator, with which others are compared."""
    vector_keys: ClassVar[tuple[str, ...]] = ()
    """The settings that hold a list, and so sweep as lists of lists."""

    parameters: dict[str, Scalar]
    notes: tuple[str, ...] = ()
    least_favourable: str | None = None
    truncated: bool = False

    @abstractmethod
    def __init__(self, settings: Settings) -> None: ...

    @abstractmethod
    def bounds(self) -> Sequence[Bound]:
        """Every bound of this problem, the refused ones too."""

    @abstractmethod
    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        """Plan an estimator's simulation, on the best route or else on the draws of `route`.

        Raise `BadInput` for an unknown name or parameter, and `Unsupported` if the estimator
        cannot run on this cell or that route.
        """

    def identity(self) -> Any:
        """What the cell means: a file's values rather than its path, and users' code's version."""
        return self.parameters

    def default_estimators(self) -> Sequence[str]:
        return (self.reference,)

    def advice(self) -> Sequence[str]:
        """What a user who named no estimators should know about the default ones."""
        return ()

    def optimal(self) -> Optimal | None:
        """The optimal risk, where it needs no simulation."""
        return None

    def details(self) -> Mapping[str, Scalar]:
        """Further columns for the cell that take time to compute."""
        return {}

    def claim_arguments(self) -> Mapping[str, Any]:
        """What a user's conjectured bound may ask for by name."""
        return self.parameters
