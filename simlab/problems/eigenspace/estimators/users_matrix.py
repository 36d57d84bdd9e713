"""Users' own estimators of a whole matrix: functions, and classes in scikit-learn's style."""

from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadOutput
from simlab.base.returned import checked_array
from simlab.montecarlo.protocol import Method
from simlab.problems.eigenspace.estimators.covariance import long_rows, nearly_singular
from simlab.problems.eigenspace.estimators.users import UsersOwn, require_symmetric
from simlab.problems.eigenspace.model.estimates import Estimates, Matrix
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.targets import INVERSE, MATRIX
from simlab.problems.eigenspace.sampling.data import Data
from simlab.problems.eigenspace.sampling.eigen import require_precision
from simlab.users.coordinates import fit_in_coordinates
from simlab.users.estimator import UserEstimator
from simlab.users.objects import last_step


class UsersMatrix(UsersOwn):
    """`f(X)` or `f(covariance)` returns the (p, p) target. A class's `fit` sets it."""

    targets = (MATRIX, INVERSE)

    def __init__(self, loss: Loss, method: Method, offered: dict[str, Any]) -> None:
        super().__init__(loss, method, offered | {"d": loss.model.d})
        fault = (nearly_singular if loss.target == INVERSE else long_rows)(loss)
        self.detail = fault and f"trust it only if it is regularised: {fault}"

    def adapter(self, method: Method, offered: dict[str, Any]) -> UserEstimator:
        return UserEstimator(method, ("X",), offered, [(self.model.p,) * 2], fit=self._fitted)

    def check(self) -> None:
        if self.loss.target == INVERSE or self.model.observation.symmetric:
            require_precision(self.model, squares=True)

    def estimate(self, data: Data) -> Estimates:
        outputs, extras = self.outputs(data)
        return Matrix(require_symmetric(np.array(outputs), data.chunk.start), extras=extras)

    def _fitted(self, estimator: Any, sample: Any) -> Floats:
        coordinates = fit_in_coordinates(estimator, sample)
        inverse = self.loss.target == INVERSE
        back = coordinates.invertible() if inverse else coordinates.back
        matrix = self._matrix(last_step(estimator), self.model.p if back is None else len(back))
        if back is None:
            return matrix
        turn = np.linalg.inv(back) if inverse else back.T
        return np.asarray(turn @ matrix @ turn.T)

    def _matrix(self, step: Any, size: int) -> Floats:
        """The fitted step's covariance or precision, whichever is the target."""
        wanted, other = ("covariance", "precision")[:: -1 if self.loss.target == INVERSE else 1]
        if (matrix := _attribute(step, wanted)) is not None:
            return checked_array(matrix, (size, size))
        if (matrix := _attribute(step, other)) is None:
            raise BadOutput("its fit set neither covariance_ nor precision_")
        matrix = checked_array(matrix, (size, size))
        if np.linalg.cond(matrix) > 1e13:
            raise BadOutput(f"its {other}_ is singular, and has no inverse")
        return np.asarray(np.linalg.inv(matrix), dtype=float)


def _attribute(step: Any, name: str) -> Floats | None:
    """`covariance_`, or else `get_covariance()` as in scikit-learn's `FactorAnalysis`."""
    found = getattr(step, f"{name}_", None)
    return getattr(step, f"get_{name}", lambda: None)() if found is None else found
