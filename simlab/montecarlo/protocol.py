"""What an estimation problem tells the engine. The engine knows nothing else about it.

A *truth* names what a risk is averaged over: a prior (`"haar"`), a point (`"identity"`) or a
finite family. A risk carries its truths, and a bound names those that it covers.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Final, Literal

from simlab.base.arrays import Floats
from simlab.base.digest import digest
from simlab.base.errors import BadInput
from simlab.base.settings import Setting, Settings
from simlab.base.usercode import UserCode
from simlab.montecarlo.streams import Chunk, Pilot

Scalar = str | int | float | bool | None
Columns = Mapping[str, Floats]
AppliesTo = Literal["minimax", "bayes", "unbiased"]

METRIC = "metric:"
"""Starts the name of a metric's column."""
ERROR = "error:"
"""Starts the name of a column that holds the error of one coordinate of the target."""
UNBIASED: Final = "unbiased"
"""What a bound applies to, and needs, if a biased estimator may beat it."""
MOST_WEIGHT = 2
"""The largest importance weight, which holds because half the replicates are drawn plainly."""
FELL_BACK, WARNED = "fell back:", "warned:"
"""Start the names of the columns that mark where a user's estimator failed, or warned."""
SEARCHED = "searched"
"""Among a risk's truths, it says that the risk is the worst that a search found."""
ZERO_FILLED = "missing entries are taken for zero"
"""In a row's `detail`, it says that the estimator is not made for these data."""


@dataclass(frozen=True)
class Bound:
    """A lower bound as a number, or the reason why it does not apply.

    Attributes
    ----------
    applies_to
        Whether it bounds the minimax risk, the Bayes risk under the cell's prior, or the risk of
        unbiased estimators at the cell's θ.
    covers
        The truths under which it bounds every estimator's risk.
    needs
        Traits that an estimator must have to be bounded, such as `"projection"`.
    proven
        False for a limit or a rate, which is never called violated.
    detail
        The free parameters that attain it, in a few words.
    judged
        Where a truncation is simulated, the bound for it, against which its risks are judged.
    certified
        For a bound found by simulation, the probability that it is wrong. `proven` is then false,
        and verdicts use it like a proven one.
    numerical
        Whether it is a quadrature of users' code, less an estimate of the error. `proven` is then
        false, and verdicts use it like a proven one.
    se
        For a bound on unbiased estimators that is estimated from draws, its standard error.

    Examples
    --------
    >>> bound = Bound("sampled", 0.25, "minimax", covers=("haar",), certified=1e-6)
    >>> bound.proven, bound.established
    (False, True)
    """

    name: str
    value: float
    applies_to: AppliesTo
    covers: tuple[str, ...]
    needs: tuple[str, ...] = ()
    proven: bool = True
    detail: str = ""
    reason: str = ""
    judged: float | None = None
    certified: float | None = None
    numerical: bool = False
    se: float = 0.0

    def __post_init__(self) -> None:
        if self.certified is not None or self.numerical:
            object.__setattr__(self, "proven", False)

    @property
    def established(self) -> bool:
        """Whether it applies, and is proven, numerical or certified."""
        return (self.proven or self.numerical or self.certified is not None) and not self.reason

    @classmethod
    def refused(cls, name: str, reason: str, applies_to: AppliesTo = "minimax") -> "Bound":
        """A bound that does not apply to this cell, with the reason to show in the tables."""
        return cls(name, math.nan, applies_to, covers=(), reason=reason)


@dataclass(frozen=True)
class Optimal:
    """An optimal risk that needs no estimator's row, between two ends that are equal if exact.

    Attributes
    ----------
    truths, traits
        It is the least risk under these truths, among estimators with these traits.
    se, reps
        If the ends were measured by simulation, their standard error and the replicates.
    built_from
        The bounds that share its formula. They are not judged against it, which would test nothing.
    found_by
        What the ends rest on beyond closed forms, finite sums and draws: "quadrature", whose
        estimated error they include, "search", or "quadrature and search".
    upper_from
        The estimator whose proven worst case is the upper end, if the ends are found apart.
    certified
        If the lower end is a certified bound, the probability that it is wrong.
    """

    lower: float
    upper: float
    truths: tuple[str, ...]
    traits: tuple[str, ...] = ()
    se: float = 0.0
    reps: int = 0
    built_from: tuple[str, ...] = ()
    found_by: str = ""
    upper_from: str = ""
    certified: float | None = None


@dataclass(frozen=True)
class Method:
    """An estimator as the user asked for it.

    Attributes
    ----------
    name
        A built-in's own name, even if the user renamed it; or the name of the user's code.
    parameters
        One value for each. Formulas have been evaluated.
    code
        The user's function, class or instance. None for a built-in.
    metrics
        The user's metrics, each of which the simulation returns as the column `metric:NAME`.
    alias, tune, formulas
        The name that the user gave it, the parameters that `(best)`
        optimises (None for all), and the text of the parameters that were formulas.
    fallback
        The estimator whose answer is scored where the user's code raises or returns NaN.
    """

    name: str
    parameters: Mapping[str, Scalar] = field(default_factory=dict)
    code: UserCode | None = None
    metrics: tuple[UserCode, ...] = ()
    alias: str = ""
    tune: tuple[str, ...] | None = None
    formulas: Mapping[str, str] = field(default_factory=dict)
    fallback: "Method | None" = None

    @property
    def chain(self) -> list["Method"]:
        """This estimator, its fallback, that one's fallback, and so on."""
        return [self, *(self.fallback.chain if self.fallback else ())]

    @property
    def shown(self) -> str:
        """Its name in the tables."""
        return self.alias or self.name

    def settings(self, *accepted: str | Setting[Any]) -> Settings:
        """A built-in estimator's parameters, refusing any but the accepted ones."""
        keys = [key if isinstance(key, str) else key.key for key in accepted]
        for key in self.parameters:
            if key not in keys:
                takes = ", ".join(keys) or "none"
                raise BadInput(f"{self.name} has no parameter {key!r} (it takes {takes}).")
        settings = Settings(self.parameters)
        settings.formulas.update(self.formulas)
        return settings


@dataclass(frozen=True)
class BuiltIn:
    """A built-in estimator as `simlab.estimators` lists it: what it is, and its parameters.

    Examples
    --------
    >>> knn = BuiltIn("The mean of the k nearest responses.", ("k",))
    >>> Method("knn", {"k": 3}).settings(*knn.parameters).integer("k")
    3
    """

    meaning: str
    parameters: tuple[str | Setting[Any], ...] = ()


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

    Examples
    --------
    >>> Route("rows", law=["normal", 10]).address == Route("mean", law=["normal", 10]).address
    True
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
        - `standard`, optionally if `optimal`: the risk given the data of the problem's `reference`.
          The optimal risk is then found from that estimator's risk and their small difference;
        - `metric:NAME`, for each of the method's `metrics`: NaN where it cannot be computed;
        - `error:NAME`, optionally: the estimate less the truth in one coordinate of the target;
        - `weight`, if the draws are weighted: its mean is 1, and it is not yet in the errors;
        - `weight` and `tilted`, under importance sampling: the weight, at most 2, and 0 for a
          plain draw. `estimate`, `paired`, `lower` and `upper` are then given, already weighted;
        - `is_TRAIT`, optionally: the estimator has the trait if this is 1 throughout.
    seconds, memory
        Rough costs, from the parameters alone: of one replicate, and of the largest chunk (bytes).
    ceiling
        A value at which losses can be cut while every bound stays true: the largest loss of an
        estimate within the convex hull of the targets. Without one, a simulation cannot prove
        that a bound is violated.
    traits
        What the estimator is known to be, such as `"projection"`. See `Bound.needs`.
    optimal
        Whether `run` also returns `lower` and `upper`.
    tune
        Chooses on pilot draws what `run` finds in `chunk.tuning`, as JSON values: chain lengths,
        control-variate coefficients, a worst case. A key `min_reps` raises that field, a key
        `detail` is shown in the tables, and a key `risk_function` lists records for the table
        `risk_functions`. A key `untrusted` maps `loss` or a metric's column to `"mean"` if that
        is known to be infinite, or to `"error"` if its variance is.
    tunes_to_precision
        Whether `tune` is told the `rtol` or `reps`, and so runs again when they change.
    min_reps
        Adaptive stopping draws at least this many replicates.
    threads
        Whether `run` spends nearly all its time outside the GIL, so that threads will do.

    Examples
    --------
    >>> def run(chunk):
    ...     return {"loss": chunk.rng("noise").standard_normal(chunk.size) ** 2}
    >>> simulation = Simulation(Route("plain", law="normal"), truths=("zero",), run=run)
    >>> simulation.run(Chunk("example", 5))["loss"].shape
    (5,)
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
    The manual's page on extending simlab has a whole example.

    Attributes
    ----------
    parameters
        The tables' columns for this cell, apart from `model`, named as the settings are.
    notes
        What the user should be told about how the settings were understood.
    least_favourable
        A truth under which the optimal risk is the minimax risk. Claims are judged there.
        Leave it None wherever the prior is not least favourable.
    lower_end
        If the optimal risk is that of an easier problem, and so only a lower end for this one,
        that problem in a few words, such as "the clean data".
    truncated
        Whether the easier problem is a truncation on which other estimators run too. Their risks
        are set apart, and are judged against its bounds. A route that covers the whole problem has
        a name that ends in `+tail`.
    wants_optimum
        Whether a study finds its optimal risk, and the bounds on that. If the problem says no, a
        study does so only for a claim or for the `optimal_estimator`.
    """

    reference: ClassVar[str]
    """The standard estimator, with which others are compared: a name, or `module:callable`."""
    optimal_estimator: ClassVar[str] = "bayes"
    """The estimator whose simulation gives the optimal risk. Claims turn it on, if it runs."""
    declared: ClassVar[tuple[Setting[Any], ...]] = ()
    """The settings that it reads, for `--help` and the manual."""
    vector_keys: ClassVar[tuple[str, ...]] = ()
    """Undeclared settings that hold a list, and so sweep as lists of lists."""

    parameters: dict[str, Scalar]
    notes: tuple[str, ...] = ()
    least_favourable: str | None = None
    lower_end: str = ""
    truncated: bool = False
    wants_optimum: bool = True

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

    def bounds_with(self, certify: bool | None) -> Sequence[Bound]:
        """The bounds with those that a slow simulation certifies, or without them.

        None asks for those that are worth their time.
        """
        return self.bounds()

    def identity(self) -> Any:
        """What the cell means: a file's values rather than its path, and users' code's version.

        Build it from what the user wrote. Computed floats differ between processors.
        """
        return self.parameters

    def built_in(self) -> Mapping[str, BuiltIn]:
        """The estimators that it knows by name, whether or not they can run on this cell."""
        return dict.fromkeys([*self.default_estimators(), self.optimal_estimator], BuiltIn(""))

    def default_estimators(self) -> Sequence[str]:
        """What runs when `estimators` is not set."""
        return (self.reference,)

    def advice(self) -> Sequence[str]:
        """What a user who named no estimators should know about the default ones."""
        return ()

    def optimal(self) -> Optimal | None:
        """The optimal risk, where it needs no simulation."""
        return None

    def optimal_with(self, certify: bool | None) -> Optimal | None:
        """The same, for a problem whose lower end is the best of `bounds_with(certify)`."""
        return self.optimal()

    def atoms(self) -> Sequence[Mapping[str, float]]:
        """The least favourable prior, for the table `priors`: `theta_1`, … and `weight`."""
        return ()

    def coordinate_bounds(self) -> Mapping[str, Mapping[str, float]]:
        """For each coordinate of the target, the bounds' columns in the table `coordinates`."""
        return {}

    def solution(self) -> Any:
        """The results of the slow work behind `optimal` that simulations need, as JSON values."""
        return None

    def resume(self, solution: Any) -> None:
        """Take what `solution` gave in another process, so that workers need not solve again."""
        return

    def details(self) -> Mapping[str, Scalar]:
        """Further columns for the cell that take time to compute."""
        return {}

    def claim_arguments(self) -> Mapping[str, Any]:
        """What a user's conjectured bound may ask for by name."""
        return self.parameters
