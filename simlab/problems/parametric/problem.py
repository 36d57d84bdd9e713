"""The problem that a user's `Model` defines."""

import functools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, InvalidCell, Unsupported
from simlab.base.settings import Setting, Settings
from simlab.base.usercode import UserCode
from simlab.montecarlo.bounding import Inapplicable
from simlab.montecarlo.protocol import (
    SEARCHED,
    Bound,
    BuiltIn,
    Method,
    Optimal,
    Problem,
    Route,
    Simulation,
)
from simlab.montecarlo.streams import Chunk
from simlab.problems.columns import as_column
from simlab.problems.fits import Scorer
from simlab.problems.parametric.estimation import (
    LEAST_FAVOURABLE,
    LOSSES,
    MINIMAX,
    PRIOR,
    WORST,
    domain_of,
)
from simlab.problems.parametric.local.point import AT_THETA, Point
from simlab.problems.parametric.losses.users import UsersLoss
from simlab.problems.parametric.model import defines, field_settings, read_field
from simlab.problems.parametric.numerics.batches import records, show
from simlab.problems.parametric.simulate.estimators import Estimator, built_in_for
from simlab.problems.parametric.simulate.simulations import ModelTrial
from simlab.problems.parametric.solved import Solved, solved

_CHUNK_ENTRIES = 2**20
_BATCHES = "batches"
if TYPE_CHECKING:
    import pandas as pd

LOSS = Setting.code(
    "loss",
    "squared",
    "The loss. `squared` and `absolute` are summed over the target's coordinates. `zero_one` "
    "counts wrong answers, if θ is discrete.",
    options=LOSSES,
)
THETA = Setting.number("theta", None, "Measure risks at this θ.", unset="see `at`")
THETA_VECTOR = Setting.numbers("theta", None, THETA.meaning, unset=THETA.unset)
AT = Setting.choice(
    "at",
    LEAST_FAVOURABLE,
    "Measure risks under the least favourable prior, or at each estimator's `worst` θ.",
    options=(LEAST_FAVOURABLE, WORST),
)
_TAKEN = {"model", "spectrum", "prior", "space", "law", "sample", "target", "loss", "theta", "at"}
_TAKEN |= {"estimators", "reference", "claims", "metrics", "cells", "reps", "rtol", "seed", "out"}
_SLOW_LAW = (
    "This law needs a call to SciPy for each θ, so `mle` and Markov chains may take minutes. "
    "Writing sample and log_likelihood in NumPy is far quicker."
)


class Parametric(Problem):
    """A user's own likelihood, over a space or under a prior.

    `simlab.problem(model=MyModel)` returns one. Beside `bounds()` and `optimal()`, it offers
    `fisher(theta)`, `cramer_rao(theta)`, `least_favourable_prior()` and `estimate(data)`.
    """

    reference = "mle"
    code: ClassVar[UserCode]
    _record: Any = None

    def __init__(self, settings: Settings) -> None:
        self.model, self.loss = self.code, settings[LOSS]
        *fields, _, theta, _ = self.declared
        self.fields = {field.key: read_field(self.code.target, field, settings) for field in fields}
        # An array that the class computes is known by the code's version, not by its digits.
        self.parameters = {
            key: as_column(value)
            for key, value in self.fields.items()
            if key in settings or not isinstance(value, np.ndarray | None)
        }
        self.parameters["loss"] = self.loss if isinstance(self.loss, str) else self.loss.name
        self.theta: Floats | None = (
            np.array(settings[theta], ndmin=1) if theta in settings else None
        )
        estimation = self._solved.estimation
        self.least_favourable = None if estimation.prior else MINIMAX

        self.truth = PRIOR
        if self.theta is not None:
            self.truth, self.wants_optimum = AT_THETA, estimation.prior is not None
            self.parameters["theta"] = as_column(settings[theta])
            space = estimation.space
            if self.theta.shape != space.low.shape or not space.contains(self.theta):
                raise InvalidCell(f"theta={show(self.theta)} is not in {space}. Move it inside.")
        elif not estimation.prior:
            self.truth = settings[AT]
            if self.truth == WORST:
                self.parameters["at"] = WORST
        if reason := (
            estimation.why_rounded
            if self.theta is None
            else estimation.likelihood.why_rounded(self.theta[None])
        ):
            raise InvalidCell(f"{self.model.name} cannot be simulated: {reason}.")
        if self.wants_optimum and (reason := estimation.why_no_rule):
            self.notes += (f"The optimal risk and its rule are not computed: {reason}.",)
            if self.truth == LEAST_FAVOURABLE:
                self.truth = WORST
                self.notes += ("Risks are taken at each estimator's worst θ found.",)
        if not estimation.likelihood.quick:
            self.notes += (_SLOW_LAW,)

    @functools.cached_property
    def _solved(self) -> Solved:
        found = solved(self.model, self.fields, self.loss, self.theta)
        found.resume(self._record)
        return found

    @functools.cached_property
    def _point(self) -> Point | None:
        return None if self.theta is None else Point(self._solved.estimation, self.theta)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker cannot import the class that `problem_of` makes. It builds the model again.
        state = {
            key: value for key, value in vars(self).items() if key not in ("_solved", "_point")
        }
        return object.__new__, (Parametric,), state

    def identity(self) -> Any:
        versions = [code.version for code in (self.model, self.loss) if isinstance(code, UserCode)]
        return [self.parameters, versions]

    def claim_arguments(self) -> Mapping[str, Any]:
        return self.parameters | self.fields

    def built_in(self) -> Mapping[str, BuiltIn]:
        return built_in_for(self._solved)

    def default_estimators(self) -> list[str]:
        has_rule = self.wants_optimum and not self._solved.estimation.why_no_rule
        return ["mle", "bayes"] if has_rule else ["mle"]

    def bounds(self) -> list[Bound]:
        local = self._point.bounds(self.loss == "squared") if self._point else []
        return local + (self._solved.bounds if self.wants_optimum else [])

    def coordinate_bounds(self) -> Mapping[str, Mapping[str, float]]:
        return self._point.coordinate_bounds() if self._point else {}

    def fisher(self, theta: ArrayLike | None = None) -> Floats:
        """The Fisher information matrix of one data set.

        Parameters
        ----------
        theta
            A point of the space. By default it is the problem's own `theta`.

        Returns
        -------
        A square matrix, with a row for each coordinate of θ.
        """
        try:
            return self._point_at(theta).information.fisher
        except Inapplicable as reason:
            raise BadInput(f"{self.model.name} has no information matrix here: {reason}.") from None

    def cramer_rao(self, theta: ArrayLike | None = None) -> Floats:
        """The least covariance matrix that an unbiased estimator of the target can have.

        Parameters
        ----------
        theta
            A point of the space. By default it is the problem's own `theta`.

        Returns
        -------
        A square matrix, with a row for each coordinate of the target, or two if that is complex.
        """
        try:
            return self._point_at(theta).cramer_rao().copy()
        except Inapplicable as reason:
            raise BadInput(f"{self.model.name} has no Cramér–Rao bound here: {reason}.") from None

    def _point_at(self, theta: ArrayLike | None) -> Point:
        if theta is None and self._point:
            return self._point
        return Point.checked(self._solved.estimation, theta)

    def optimal(self) -> Optimal | None:
        return self._solved.optimum.bracket

    def solution(self) -> Any:
        return self._solved.record()

    def resume(self, solution: Any) -> None:
        self._record = solution
        self._solved.resume(solution)

    def atoms(self) -> Sequence[Mapping[str, float]]:
        if self._solved.estimation.prior or not (rule := self._solved.rule):
            return ()
        kept = rule.weights >= 1e-4 / len(rule.atoms)
        return records(rule.atoms[kept], weight=rule.weights[kept] / rule.weights[kept].sum())

    def least_favourable_prior(self) -> "pd.DataFrame":
        """The prior whose Bayes risk is the lower end of the minimax risk.

        Returns
        -------
        A row for each atom, with its coordinates `theta_1`, `theta_2`, … and its `weight`.
        """
        import pandas as pd

        if not (atoms := self.atoms()):
            reason = self._solved.estimation.why_no_rule or "it has a prior of its own"
            raise BadInput(f"{self.model.name} has no least favourable prior: {reason}.")
        return pd.DataFrame(atoms)

    def estimate(self, data: Any, estimator: str = "bayes", seed: int = 0) -> Any:
        """Apply a built-in estimator to your own data.

        Parameters
        ----------
        data
            One data set, shaped as the model draws it.
        estimator
            `bayes`, which over a space is the minimax rule, or `mle`.
        seed
            For a rule that uses Markov chains, or that breaks ties at random.

        Returns
        -------
        The estimate of the target: a float, or an array.
        """
        estimation = self._solved.estimation
        row = estimation.likelihood.flatten(data)
        if estimation.likelihood.crossed(estimation.cover, row).max() == -np.inf:
            raise BadInput(f"The data {show(row[0])} are impossible in {self.model.name}.")
        try:
            rule = Estimator(self._solved, Method(estimator), self.fields)
            (estimate,) = estimation.present(rule(row, Chunk(["estimate", seed], 1)).values)
        except Unsupported as error:
            raise BadInput(f"There is no rule {estimator}: {error}.") from None
        return estimate if estimation.target_shape else estimate.item()

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        estimation = self._solved.estimation
        estimator = Estimator(self._solved, method, self.fields)
        scorer, bayes = Scorer(method.metrics, self.fields), estimator.name == "bayes"
        trial = ModelTrial(self._solved, estimator, scorer, self.truth, self.theta)
        width, dimension = estimation.likelihood.width, len(estimation.space.low)
        chained = estimation.prior is not None and dimension > 1
        largest = max(min(256 if chained else 8192, _CHUNK_ENTRIES // width), 8)
        law = ["model", self.model.name, self.parameters]
        seconds = costs.PYTHON_CALL * (250 if chained and bayes else dimension**2)
        name = _BATCHES if estimator.user and estimator.user.batched else "plain"
        if route and route.name == _BATCHES and estimator.name == "mle":
            raise Unsupported("it would take far longer than the estimator that it is paired with")
        # The reference, run on another row's draws, needs no risk function of its own.
        tuned = route is None or self.truth == WORST or bayes
        return Simulation(
            route or Route(name, law, min(64 if chained else 512, largest), largest),
            (WORST, SEARCHED) if self.truth == WORST else (self.truth,),
            trial.run,
            seconds=seconds + width * costs.LOOKUP,
            memory=costs.array_bytes(_CHUNK_ENTRIES, copies=12),
            ceiling=self._ceiling(),
            optimal=trial.brackets,
            tune=trial.tune if tuned else None,
            tunes_to_precision=True,
        )

    def _ceiling(self) -> float:
        """The largest loss between targets, if it is known.

        A worst θ is only searched for, so its row gets none and cannot refute a bound.
        """
        estimation = self._solved.estimation
        unknown = defines(estimation.model, "target") or isinstance(estimation.loss, UsersLoss)
        if unknown or self.truth == WORST:
            return math.inf
        return estimation.largest_loss(estimation.space.low, estimation.space.high)


def problem_of(model: UserCode) -> type[Problem]:
    """The problem class whose settings are this model's fields."""
    fields = field_settings(model.target)
    if refused := _TAKEN.intersection(field.key for field in fields):
        key = min(refused)
        raise BadInput(f"{model.name} has a field {key!r}, which simlab uses itself. Rename it.")
    # A list is one θ if θ is a vector, and otherwise an axis. A broken model is reported later.
    theta: Setting[Any] = THETA_VECTOR
    with suppress(Exception):
        given = {field.key: 2 for field in fields if field.default is None}
        theta = THETA if domain_of(model.target(**given)).scalar else THETA_VECTOR
    return type(
        "Parametric", (Parametric,), {"code": model, "declared": (*fields, LOSS, theta, AT)}
    )
