"""A user's model, written for one θ at a time, as functions of many θ and many data sets."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadInput, InvalidCell
from simlab.base.usercode import explained
from simlab.problems.parametric.batches import blocks, distinct, show
from simlab.problems.parametric.factors import Factor, factor_of
from simlab.problems.parametric.freezing import deferred
from simlab.problems.parametric.model import Model, defines


class Product:
    """Independent SciPy distributions at each of many θ. A data set's numbers lie side by side."""

    def __init__(self, laws: Sequence[Any]) -> None:
        self.several = isinstance(laws[0], tuple | list)
        parts = zip(*laws, strict=True) if self.several else [laws]
        self.factors: list[Factor] = [factor_of(part) for part in parts]
        self.ends = np.cumsum([factor.width for factor in self.factors])[:-1]

    def draw(self, picks: Integers, rng: np.random.Generator) -> Floats:
        return np.hstack([factor.draw(picks, rng) for factor in self.factors])

    def crossed(self, data: Floats) -> Floats:
        return np.asarray(sum(factor.crossed(part) for factor, part in self._split(data)))

    def paired(self, picks: Integers, data: Floats) -> Floats:
        return np.asarray(sum(factor.paired(picks, part) for factor, part in self._split(data)))

    def _split(self, data: Floats) -> list[tuple[Factor, Floats]]:
        return list(zip(self.factors, np.split(data, self.ends, axis=1), strict=True))


class Likelihood(ABC):
    """Draws data and evaluates log-likelihoods. What the model does wrong becomes `BadInput`.

    Attributes
    ----------
    parts
        The shape and type of each array in one data set.
    several
        Whether the model gives its data as a tuple.
    cost
        The rough work of one log-likelihood among many at the same θ, in units of 50 ns.
    quick
        Whether a further θ costs microseconds rather than a call to SciPy.
    """

    parts: list[tuple[tuple[int, ...], Any]]
    several: bool
    cost: float
    quick = True

    def __init__(self, model: Model, scalar: bool) -> None:
        self.model, self.scalar = model, scalar

    @cached_property
    def width(self) -> int:
        return sum(math.prod(shape) for shape, _ in self.parts)

    @abstractmethod
    def draw(self, points: Floats, picks: Integers, rng: np.random.Generator) -> Floats:
        """A data set at each of `points[picks]`."""

    @abstractmethod
    def _crossed(self, points: Floats, data: Floats) -> Floats: ...

    @abstractmethod
    def _paired(self, points: Floats, picks: Integers, data: Floats) -> Floats: ...

    def crossed(self, points: Floats, data: Floats) -> Floats:
        """The log-likelihood of every data set at every point: (points, data sets)."""
        with np.errstate(all="ignore"):
            logs = self._crossed(points, data)
        if not logs.max() < np.inf:
            point, row = np.argwhere(~(logs < np.inf))[0]
            raise BadInput(
                f"The log-likelihood of {type(self.model).__name__} is {logs[point, row]} at "
                f"θ = {show(points[point])}, for the data {show(data[row])}. It must be a number, "
                "or -inf for impossible data. Keep the space to where the model is defined, and "
                "write x·log(θ) as scipy.special.xlogy(x, θ)."
            )
        return logs

    def paired(self, thetas: Floats, data: Floats) -> Floats:
        """The log-likelihood of each data set at its own θ, and -inf where there is none."""
        logs = np.empty(len(data))
        for block in blocks(len(data), 2**20 // self.width):
            first, picks = distinct(thetas[block])
            with np.errstate(all="ignore"):
                logs[block] = self._paired(thetas[block][first], picks, data[block])
        return np.where(logs < np.inf, logs, -np.inf)

    def targets(self, points: Floats) -> Floats:
        if not defines(self.model, "target"):
            return points
        values = self._each("target", points, self.model.target)
        try:
            targets = np.array(values, dtype=float)
        except (TypeError, ValueError):
            targets = np.full((len(points), 1, 1), np.nan)
        finite = np.isfinite(targets.reshape(len(points), -1)).all(axis=1)
        if targets.ndim > 2 or not targets.size or not finite.all():
            at = int(finite.argmin())
            raise self._fault(
                "target", points[at], f"it returned {values[at]!r}, not a finite number or vector"
            )
        return targets.reshape(len(points), -1)

    def target_shape(self, point: Floats) -> tuple[int, ...]:
        """That of the target as users' code has it: () for a float."""
        self.targets(point[None])
        return tuple(np.shape(self._each("target", point[None], self.model.target)[0]))

    def present(self, data: Floats) -> Any:
        """Data sets as the model makes them: along the first axis of one array, or of several."""
        ends = np.cumsum([math.prod(shape) for shape, _ in self.parts])[:-1]
        arrays = tuple(
            part.reshape(len(data), *shape).astype(dtype)
            for part, (shape, dtype) in zip(np.split(data, ends, axis=1), self.parts, strict=True)
        )
        return arrays if self.several else arrays[0]

    def one_by_one(self, data: Floats) -> Sequence[Any]:
        """Each data set as an estimator gets it. Parts of one shape are stacked into an array."""
        arrays = self.present(data)
        if not self.several:
            return list(arrays)
        if len({array.shape for array in arrays}) == 1:
            return list(np.stack(arrays, axis=1))
        return list(zip(*arrays, strict=True))

    def flatten(self, data: Any) -> Floats:
        """A user's own data set as a row."""
        shapes = [shape for shape, _ in self.parts]
        try:
            arrays = [np.array(part, dtype=float) for part in (data if self.several else [data])]
        except (TypeError, ValueError):
            arrays = []
        if [array.shape for array in arrays] != shapes:
            raise BadInput(
                f"The data must be one data set of {type(self.model).__name__}: numbers of shape "
                f"{' and '.join(map(str, shapes))}. Got {data!r}."
            )
        return np.concatenate([array.ravel() for array in arrays])[None]

    def _each(self, method: str, points: Floats, call: Callable[[Any], Any]) -> list[Any]:
        """One of the model's methods at each point."""
        results: list[Any] = []
        try:
            with np.errstate(all="ignore"):
                for theta in points[:, 0].tolist() if self.scalar else points.copy():
                    results.append(call(theta))
        except InvalidCell:
            raise
        except Exception as error:
            raise self._fault(method, points[len(results)], error) from error
        return results

    def _fault(self, method: str, point: Floats, error: Exception | str) -> BadInput:
        name, why = type(self.model).__name__, error if isinstance(error, str) else explained(error)
        return BadInput(f"{name}.{method} fails at θ = {show(point)}: {why.rstrip('.')}.")


class FromLaw(Likelihood):
    """A model that gives its data's SciPy distribution."""

    def __init__(self, model: Model, scalar: bool, example: Floats) -> None:
        super().__init__(model, scalar)
        self.parts = []
        product = self.product(example)
        self.parts = [(factor.shape, factor.dtype) for factor in product.factors]
        self.several = product.several
        self.cost = 0.5 + sum(factor.cost for factor in product.factors)
        self.quick = all(factor.stacked for factor in product.factors)

    def product(self, points: Floats) -> Product:
        with deferred():
            laws = self._each("law", points, self.model.law)
        try:
            product = Product(laws)
        except Exception as error:
            raise self._fault("law", points[0], error) from error
        shapes = [factor.shape for factor in product.factors]
        if self.parts and shapes != [shape for shape, _ in self.parts]:
            raise self._fault("law", points[0], "the data's shape must not change with θ")
        return product

    def draw(self, points: Floats, picks: Integers, rng: np.random.Generator) -> Floats:
        used, picks = np.unique(picks, return_inverse=True)
        product = self.product(points[used])
        try:
            return product.draw(picks, rng)
        except (TypeError, ValueError) as error:
            for point in points[used] if len(used) > 1 else ():
                self.draw(point[None], np.zeros(1, dtype=int), rng)  # This finds the θ at fault.
            raise self._fault("law", points[used[0]], error) from error

    def _crossed(self, points: Floats, data: Floats) -> Floats:
        parts = blocks(len(points), 2**22 // self.width)
        return np.vstack([self.product(points[part]).crossed(data) for part in parts])

    def _paired(self, points: Floats, picks: Integers, data: Floats) -> Floats:
        return self.product(points).paired(picks, data)
