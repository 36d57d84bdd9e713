"""Users' own estimators: functions f(X, d), and scikit-learn style classes and instances."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.lapack import dgesvd

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput
from simlab.base.usercode import UserCode, checked_array
from simlab.montecarlo.protocol import Columns, Method, Scalar
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.methods.estimator import (
    Data,
    Estimator,
    carries_target,
    require_leading,
    require_precision,
)
from simlab.problems.eigenspace.model import Model
from simlab.problems.users import UserEstimator, in_blocks

# Single precision passes for symmetric and idempotent; anything coarser does not.
_TOLERANCE = 1e-5


class UsersOwn(Estimator):
    """Nothing is assumed about users' code, so it gets whole samples, rotated by a real U."""

    equivariant = False
    needs_rows = True

    def __init__(self, model: Model, method: Method) -> None:
        code = method.code
        assert code is not None
        self.model = model
        self.seconds = 3e-4 + 3e-7 * model.p**2 + 1e-9 * model.p**2 * max(model.n, model.p)
        offered: dict[str, Any] = {"indices": model.indices + 1}
        if model.sigma is not None:
            offered["sigma"] = model.sigma

        adapter: _Function | _Transformer
        if inspect.isclass(code.target) or hasattr(code.target, "fit"):
            adapter, parameters = _Transformer(code, model, method.parameters), {}
            self.seconds += 1e-3
            self.knows_target = True
        else:
            adapter, parameters = _Function(code, model), dict(method.parameters)
            self.knows_target = "indices" in code.signature.parameters
        # A spiked model's p can be far too large to list, and is refused for its memory.
        offered["eigenvalues"] = model.spectrum.eigenvalues if model.p < 10**6 else None
        adapted = Method(
            method.name, parameters, _Adapted(code.name, code.version, adapter=adapter)
        )
        self.user = UserEstimator(adapted, ("X", "d"), offered, [(model.p, model.p)])
        if model.sigma is None and not carries_target(model, squares=True):
            self.detail = "the rows resolve the target but XᵀX does not: rounding counts as error"

    def check(self) -> None:
        if not self.knows_target:
            require_leading(self.model, "it is not told which: give it a parameter `indices`")
        require_precision(self.model, squares=False)

    def columns(self, chunk: Chunk, loss: Loss, frames: Floats | None) -> Columns:
        assert frames is not None
        model = self.model

        def build(positions: slice, _: np.random.Generator) -> Floats:
            data = Data(model, chunk, range(chunk.size)[positions], frames)
            return data.rows() if model.sigma is None else data.matrix()

        samples = in_blocks(chunk, model.p * max(model.n, model.p), build)
        estimates = self.user.estimates(chunk, lambda position: (*samples(position), model.d))
        estimates = frames.mT @ estimates @ frames
        defects = np.abs(estimates @ estimates - estimates).max(axis=(1, 2))
        surplus = np.abs(np.trace(estimates, axis1=1, axis2=2) - model.d)
        return {
            "loss": loss.of_matrix(estimates, chunk, frames),
            "is_projection": (np.maximum(defects, surplus) < _TOLERANCE).astype(float),
        }


@dataclass(frozen=True)
class _Adapted(UserCode):
    """Users' code behind an adapter that returns the estimated projector."""

    adapter: Any = None

    @property
    def target(self) -> Any:
        return self.adapter

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"adapter": self.adapter}


@dataclass(frozen=True)
class _Function:
    """A function that returns a basis of any scale and skew, or a symmetric matrix."""

    code: UserCode
    model: Model

    @property
    def __signature__(self) -> inspect.Signature:
        return self.code.signature

    def __call__(self, sample: Floats, d: int, /, **keywords: Any) -> Floats:
        p = self.model.p
        shapes = [(p, d), (p, p), *([(p,)] if d == 1 else [])]
        estimate = checked_array(self.code.target(sample, d, **keywords), *shapes)
        if estimate.shape != (p, p):
            return _projector(estimate.reshape(p, d))
        if np.abs(estimate - estimate.T).max() > _TOLERANCE * max(np.abs(estimate).max(), 1):
            raise BadOutput(
                f"it returned a ({p}, {p}) matrix that is not symmetric, so it estimates no "
                f"projector; if these are eigenvectors, return only the target's {d}"
            )
        return estimate


@dataclass(frozen=True)
class _Transformer:
    """A scikit-learn style estimator, whose `components_` are rows in order of importance."""

    code: UserCode
    model: Model
    parameters: Mapping[str, Scalar]

    def __post_init__(self) -> None:
        name = self.code.name
        if "n_components" in self.parameters:
            raise BadInput(f"n_components of {name} follows from the target. Set d instead.")
        try:
            built = self._build(seed=0)
            getattr(built, "_validate_params", lambda: None)()
            if not hasattr(built, "fit"):
                raise TypeError("it has no method fit")
        except Exception as error:
            raise BadInput(
                f"Cannot set up {name}: {error}. A class must take n_components and your "
                "parameters, and its fit(X) must set components_."
            ) from None

    def __call__(self, sample: Floats, d: int, rng: np.random.Generator) -> Floats:
        estimator = self._build(seed=int(rng.integers(2**32)))
        estimator.fit(sample)
        if not hasattr(estimator, "components_"):
            raise BadOutput("its fit(X) did not set components_")
        components = checked_array(estimator.components_, (self._depth, self.model.p))
        return _projector(components[self.model.indices].T)

    @property
    def _depth(self) -> int:
        return int(self.model.indices[-1]) + 1

    def _build(self, seed: int) -> Any:
        target = self.code.target
        chosen = {"n_components": self._depth, **self.parameters}
        if inspect.isclass(target):
            seeded = "random_state" in self.code.signature.parameters
            return target(**({"random_state": seed} if seeded else {}) | chosen)
        instance = copy.deepcopy(target)
        if getattr(instance, "random_state", 0) is None:
            instance.random_state = seed
        for key, value in chosen.items():
            if not hasattr(instance, key):
                raise TypeError(f"it has no parameter {key!r}")
            setattr(instance, key, value)
        return instance


def _projector(basis: Floats) -> Floats:
    """The projector on the columns' span, which must have their full dimension."""
    scales = np.abs(basis).max(axis=0)
    span, lengths, _, _ = dgesvd(basis / (scales + (scales == 0)), full_matrices=False)
    rank = np.count_nonzero(lengths > 1e-10 * lengths[0])
    if rank < len(lengths):
        raise BadOutput(
            f"its {len(lengths)} vectors span only {rank} dimensions; complete them, or return "
            "a (p, p) matrix for an estimate of lower rank"
        )
    projector: Floats = span @ span.T
    return projector
