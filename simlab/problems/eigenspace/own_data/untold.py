"""The model behind a user's own data, of which only the shape is known.

An estimator that asks it for anything else is stopped by `NotTold`, so that no estimate can rest on
a made-up eigenvalue, prior or noise level.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import Sample
from simlab.problems.eigenspace.model.observations.unknown_mean import UnknownMean
from simlab.problems.eigenspace.model.parts import Channel, Observation, Value
from simlab.problems.eigenspace.sampling import eigen
from simlab.problems.eigenspace.sampling.data import Data
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from simlab.problems.eigenspace.svd.observations import NoisyRectangle

# Squaring singular values this far apart costs six digits.
_STEEP = 1e-3


class NotTold(Exception):
    """An estimator asked for `what`, which the user may give as one of the `keys`."""

    def __init__(self, what: str, *keys: str) -> None:
        super().__init__(what, *keys)
        self.what, self.keys = what, keys


class _Untold:
    """An attribute that raises `NotTold`, unless the instance has a value for it."""

    def __init__(self, what: str, *keys: str) -> None:
        self.arguments = what, *keys

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise NotTold(*self.arguments)


def _untold(what: str, *keys: str) -> Any:
    return _Untold(what, *keys)


class _Partial:
    """Takes the place of a frozen dataclass's constructor, with only the values that are known."""

    def __init__(self, **known: Any) -> None:
        vars(self).update({key: value for key, value in known.items() if value is not None})


class _Spectrum(_Partial, Spectrum):
    values = logs = counts = _untold("the eigenvalues", "gap")


class _Rows(_Partial, Sample):
    tail_df = _untold("the rows' tails")


class _Symmetric(_Partial, NoisyMatrix):
    sigma = _untold("the noise level", "sigma", "level")


class _Rectangle(_Partial, NoisyRectangle):
    sigma = _untold("the noise level", "sigma", "level")


@dataclass(frozen=True)
class _AsGiven(Channel):
    """Whatever befell the data before the user got them."""

    order = 100

    is_complete: bool

    @classmethod
    def around(cls, source: Observation, *_: Any) -> Observation:
        return source

    def garble(self, data: Floats, rng: np.random.Generator) -> Floats:
        return data

    @property
    def share_kept(self) -> float:
        if not self.is_complete:
            raise NotTold("the chance that an entry is seen", "observed")
        return 1.0

    @property
    def known(self) -> dict[str, Any]:
        return {"observed": self.share_kept}

    def log_rounding_gain(self, spectrum: Spectrum, above: int, *, squares: bool) -> float:
        """The spectrum may be steep, so a method that can avoid XᵀX should."""
        return math.inf if squares else 0.0


class _Model(_Partial, EigenspaceModel):
    indices = _untold("the rank", "d", "rank")
    prior = _untold("the prior, for its support or its mean", "cardinality")

    @property
    def in_target(self) -> Booleans:
        """The leading directions count as one level, and the rest as another."""
        return np.array([True, False])

    @property
    def boundaries(self) -> Integers:
        return np.array([self.d])


@dataclass(frozen=True, eq=False)
class OwnData(Data):
    """One replicate, whose data are the user's `given` rows."""

    given: Floats = field(kw_only=True)

    def leading(self, count: int) -> Floats:
        """From XᵀX, unless the data show a spectrum so steep that it takes the slower SVD."""
        if not self.model.observation.symmetric:
            axes = eigen.principal_axes(rows := self.rows(), count, self.chunk)
            lengths = np.linalg.norm(rows @ axes, axis=1)
            if lengths.min() > _STEEP * lengths.max():
                return axes
        return super().leading(count)

    def _after(self, stage: Observation) -> Floats:
        return self.given[None]

    def _shared(self, stage: Observation, what: object, compute: Callable[[], Value]) -> Value:
        return compute()


class Unscored(Loss):
    """Tells an estimator its model and its target. There is no truth to score it against."""

    name = "hs"
    ceiling = math.inf

    def __init__(self, model: EigenspaceModel, target: str) -> None:
        vars(self).update(model=model, target=target)

    def of(self, *_: Any) -> NoReturn:
        raise NotTold("the truth")


def untold_model(
    kind: str, rows: Floats, d: int | None, sigma: float | None, *, centres: bool
) -> EigenspaceModel:
    """The model of these rows of length p, where `kind` is a value of the setting `model`."""
    n, p = rows.shape
    source: Observation = {
        "pca": _Rows(n=n - centres),
        "denoising": _Symmetric(sigma=sigma),
        "svd": _Rectangle(n=n, q=n, sigma=sigma),
    }[kind]
    if centres:
        source = UnknownMean(source, math.nan)
    return _Model(
        spectrum=_Spectrum(p=p),
        indices=None if d is None else np.arange(d),
        observation=_AsGiven(source, not np.isnan(rows).any()),
    )
