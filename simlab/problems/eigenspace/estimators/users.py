"""Users' own estimators of a subspace: functions, and classes in scikit-learn's style."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import ReplicateFailed, Unsupported
from simlab.base.returned import checked_array, real_array
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Method
from simlab.problems.eigenspace.estimators.estimator import Estimator, require_leading
from simlab.problems.eigenspace.model.estimates import Basis, Estimates, Matrix
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.sampling.data import Data
from simlab.problems.eigenspace.sampling.eigen import carries_target, require_precision
from simlab.users.arguments import takes_d_second
from simlab.users.coordinates import fit_in_coordinates
from simlab.users.estimator import Extras, UserEstimator
from simlab.users.incidents import standing_in
from simlab.users.objects import fitted_attribute, last_step

# For the tests of symmetry and idempotence. It allows the rounding of single precision.
TOLERANCE = 1e-5
_RANKINGS = ("explained_variance_", "singular_values_", "eigenvalues_")


class UsersOwn(Estimator):
    """A user's estimator. It is not assumed equivariant, so its data are rotated by the true U.

    `offered` holds the settings that a function may ask for by name.
    """

    name = "module:callable"
    takes_symmetric = True
    equivariant = False
    after_sample: tuple[int, ...] = ()
    fallback: Estimator | None = None

    def __init__(self, loss: Loss, method: Method, offered: dict[str, Any]) -> None:
        super().__init__(loss, Settings({}))
        assert method.code is not None
        self.code, model = method.code, self.model
        self.seconds += costs.OBJECT_FIT if self.code.is_object else costs.PYTHON_CALL
        self.takes_covariance = not self.code.is_object and self.code.names[:1] == ["covariance"]
        self.needs_matrix, self.needs_rows = self.takes_covariance, not self.takes_covariance
        self.sees_gaps = not self.takes_covariance
        if self.needs_matrix:
            offered = offered | {"n": model.n}
        self.user = self.adapter(method, offered)
        if self.needs_rows and not carries_target(model, squares=True):
            self.detail = "the rows resolve the target but XᵀX does not: rounding counts as error"

    def back_with(self, fallback: Estimator) -> None:
        """Have this estimator's answer scored wherever the user's code fails."""
        fallback.check()
        self.fallback = fallback
        self.needs_rows |= fallback.needs_rows

    def as_output(self, estimates: Estimates) -> Floats:
        """Another estimator's estimates, in a form that the user's code may return."""
        return estimates.vectors if isinstance(estimates, Basis) else estimates.matrices()

    def adapter(self, method: Method, offered: dict[str, Any]) -> UserEstimator:
        """The user's code, with the forms of output that are accepted."""
        p, d, required = self.model.p, self.model.d, {"n_components": self.model.depth}
        shapes = [(p, d), (p, p), *([(p,)] if d == 1 else [])]
        spoken_for = {"rng", "sigma", *offered, *method.parameters}
        second = not self.code.is_object and takes_d_second(self.code, spoken_for)
        self.after_sample = (d,) if second else ()
        data, offered = ("X", "d") if second else ("X",), {"d": d} | offered
        return UserEstimator(method, data, offered, shapes, fit=self._fit, required=required)

    def outputs(self, data: Data) -> tuple[list[Floats], list[Extras]]:
        """What the user's code returns for each replicate."""
        samples = data.matrix() if self.takes_covariance else data.observed()
        # A user's `corrupt` or generator may return any number of rows.
        has_rows = self.takes_covariance and not self.model.observation.symmetric
        outputs, extras = self.user.outputs(
            data.chunk,
            lambda position: (samples[position], *self.after_sample),
            offered={"n": data.n} if has_rows else {},
        )
        failed = [at for at, output in enumerate(outputs) if output is None]
        if failed and self.fallback:
            with standing_in(failed):
                answers, theirs = self._outputs_of(self.fallback, data)
            for at in failed:
                outputs[at], extras[at] = answers[at], theirs[at] if theirs else {}
        return outputs, extras

    def _outputs_of(self, other: Estimator, data: Data) -> tuple[list[Floats], Sequence[Extras]]:
        if isinstance(other, UsersOwn):
            return other.outputs(data)
        estimates = other.estimate(data)
        return list(self.as_output(estimates)), estimates.extras

    def check(self) -> None:
        if not self.code.is_object and "indices" not in self.code.names:
            require_leading(self.model, "it is not told which: give it a parameter `indices`")
        require_precision(self.model, squares=self.needs_matrix)

    def estimate(self, data: Data) -> Estimates:
        outputs, extras = self.outputs(data)
        thin = np.array([output.shape != (self.model.p,) * 2 for output in outputs])
        start = data.chunk.start
        if thin.all():
            return Basis(orthonormal(outputs, start), extras=extras)
        for at in np.flatnonzero(thin):
            outputs[at] = Basis(orthonormal(outputs[at : at + 1], start + int(at))).matrices()[0]
        return Matrix(require_symmetric(np.array(outputs), start), extras=extras)

    def _fit(self, estimator: Any, sample: Any) -> Floats:
        model = self.model
        sample = model.observation.clean.shown([sample])[0]  # A class takes the p coordinates last.
        rows, back = fit_in_coordinates(estimator, sample, spans=True)
        shape = (model.depth, model.p if back is None else len(back))
        components = checked_array(fitted_attribute(estimator, "components_"), shape)
        ranked = any(hasattr(last_step(estimator), key) for key in _RANKINGS)
        if model.depth > model.d and not ranked:
            lengths = np.linalg.norm(components, axis=1)
            scores = np.nan_to_num(real_array(rows)) @ components.T
            if (np.diff(np.linalg.norm(scores, axis=0) / lengths) > 0).any():
                raise Unsupported(
                    "the target is not the leading d directions, and its components_ come in no "
                    "order; if they do, have its fit set explained_variance_"
                )
        chosen = components[model.indices]
        return chosen.T if back is None else back.T @ chosen.T


def require_symmetric(matrices: Floats, start: int) -> Floats:
    """Fail the first replicate whose matrix is not symmetric, counting from `start`."""
    defects = np.abs(matrices - matrices.mT).max(axis=(1, 2))
    faulty = defects > TOLERANCE * np.abs(matrices).max(axis=(1, 2))
    if faulty.any():
        at = int(faulty.argmax())
        raise ReplicateFailed(
            start + at,
            f"it returned a {matrices.shape[1:]} matrix that is not symmetric; if these are "
            "eigenvectors, return only the target's",
        )
    return matrices


def orthonormal(outputs: list[Floats], start: int, whose: str = "its") -> Floats:
    """Orthonormal bases of the columns' spans, which must have their full dimension."""
    bases = np.array([output.reshape(len(output), -1) for output in outputs])
    identity = np.eye(bases.shape[2])
    if np.abs(bases.mT @ bases - identity).max() < 1e-14:
        return bases
    spans, upper = np.linalg.qr(bases)
    scales = np.abs(upper).max(axis=1, keepdims=True)
    lengths = np.linalg.svd(upper / (scales + (scales == 0)), compute_uv=False)
    ranks = (lengths > 1e-10 * lengths[:, :1]).sum(axis=1)
    faulty = ranks < len(identity)
    if faulty.any():
        at = int(faulty.argmax())
        raise ReplicateFailed(
            int(start + at),
            f"{whose} {len(identity)} vectors span only {ranks[at]} dimensions; complete them (an "
            "estimate of lower rank can be returned as a (p, p) matrix)",
        )
    return np.asarray(spans)
