"""A user's model, written for one θ at a time, as functions of many θ and many data sets."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadInput, BadOutput, InvalidCell
from simlab.base.usercode import explained
from simlab.problems.parametric.laws.complex_normal import ComplexNormal, ComplexNormals
from simlab.problems.parametric.laws.factors import SINGULAR, Factor, factor_of, stacked_factor
from simlab.problems.parametric.laws.families import as_drawn
from simlab.problems.parametric.laws.freezing import Deferred, deferring
from simlab.problems.parametric.laws.many import Many
from simlab.problems.parametric.laws.poles import MOST_ROUNDED, off_the_ends, rounded_share
from simlab.problems.parametric.laws.stacks import Stack, at_once, parts_of, stacks_of
from simlab.problems.parametric.model import Model, defines
from simlab.problems.parametric.numerics.batches import blocks, distinct, show
from simlab.problems.parametric.rows import as_rows, from_rows


class Product:
    """Independent SciPy distributions at each of many θ. A data set's numbers lie side by side."""

    def __init__(self, factors: list[Factor], several: bool) -> None:
        self.factors, self.several = factors, several
        self.ends = np.cumsum([factor.width for factor in factors])[:-1]

    @staticmethod
    def of(laws: Sequence[Any]) -> "Product":
        parts = parts_of([_recorded(law) for law in laws])
        factors = [_stacked(Stack.of(part)) or factor_of(part) for part in parts]
        return Product(factors, isinstance(laws[0], tuple | list))

    def draw(self, picks: Integers, rng: np.random.Generator) -> Floats:
        return np.hstack([factor.draw(picks, rng) for factor in self.factors])

    def crossed(self, data: Floats) -> Floats:
        return np.asarray(sum(factor.crossed(part) for factor, part in self._split(data)))

    def paired(self, picks: Integers, data: Floats) -> Floats:
        return np.asarray(sum(factor.paired(picks, part) for factor, part in self._split(data)))

    def _split(self, data: Floats) -> list[tuple[Factor, Floats]]:
        return list(zip(self.factors, np.split(data, self.ends, axis=1), strict=True))


def _recorded(law: Any) -> Any:
    """A `ComplexNormal` in the form that SciPy's distributions have."""
    if isinstance(law, tuple | list):
        return tuple(map(_recorded, law))
    if isinstance(law, ComplexNormal):
        return Deferred(ComplexNormal, law.mean, law.covariance)
    return law


def _stacked(stack: Stack | None) -> Factor | None:
    if stack and stack.family is ComplexNormal:
        return ComplexNormals(*stack.arrays)
    return stacked_factor(stack) if stack else None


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
    complex_target
        Whether `targets` gives each coordinate as its real and its imaginary part.
    """

    parts: list[tuple[tuple[int, ...], Any]]
    several: bool
    cost: float
    quick = True
    complex_target = False

    def __init__(self, model: Model, scalar: bool) -> None:
        self.model, self.scalar = model, scalar

    @cached_property
    def widths(self) -> list[int]:
        """How many floats each part takes."""
        return [math.prod(shape) * (1 + (dtype.kind == "c")) for shape, dtype in self.parts]

    @cached_property
    def width(self) -> int:
        return sum(self.widths)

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
        values = self._target_values(points)
        try:
            targets = as_rows(values, self.complex_target)
        except BadOutput as error:
            at = int(np.argmax([np.iscomplex(value).any() for value in values]))
            raise self._fault("target", points[at], error) from None
        except (TypeError, ValueError):
            targets = np.full((len(points), 1), np.nan)
        finite = np.isfinite(targets).all(axis=1)
        if not finite.all() or not targets.size or np.ndim(values[0]) > 1:
            at = int(finite.argmin())
            raise self._fault(
                "target", points[at], f"it returned {values[at]!r}, not a finite number or vector"
            )
        return targets

    def read_target(self, examples: Floats) -> tuple[int, ...]:
        """Find whether the target is complex, and give its shape in users' code: () for a float."""
        values = self._target_values(examples)
        with suppress(ValueError):  # `targets` explains a ragged one.
            self.complex_target = any(map(np.iscomplexobj, values))
        self.targets(examples)
        return tuple(np.shape(values[0]))

    def _target_values(self, points: Floats) -> list[Any]:
        # The user may fill the same array again for the next θ.
        return self._each("target", points, lambda theta: copy.copy(self.model.target(theta)))

    def why_rounded(self, points: Floats) -> str:
        """Why floats cannot hold the data at one of these points, or "" if they can."""
        return ""

    def present(self, data: Floats) -> Any:
        """Data sets as the model makes them: along the first axis of one array, or of several."""
        pieces = np.split(data, np.cumsum(self.widths)[:-1], axis=1)
        arrays = tuple(
            from_rows(rows, *part) for rows, part in zip(pieces, self.parts, strict=True)
        )
        return arrays if self.several else arrays[0]

    def flatten(self, data: Any) -> Floats:
        """A user's own data set as a row."""
        shapes = [shape for shape, _ in self.parts]
        with suppress(BadOutput, TypeError, ValueError):
            arrays = [np.asanyarray(part)[None] for part in (data if self.several else [data])]
            if [array.shape[1:] for array in arrays] == shapes:
                return self.rows(arrays)
        kind = "" if any(dtype.kind == "c" for _, dtype in self.parts) else "real "
        raise BadInput(
            f"The data must be one data set of {type(self.model).__name__}: {kind}numbers of shape "
            f"{' and '.join(map(str, shapes))}. Got {data!r}."
        )

    def rows(self, arrays: Sequence[Any]) -> Floats:
        """The reverse of `present`."""
        pairs = zip(arrays, self.parts, strict=True)
        return np.hstack([as_rows(array, dtype.kind == "c") for array, (_, dtype) in pairs])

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
        self.flats: list[int] = []
        self._fewest = math.inf
        product = self.product(example)
        self.parts = [(factor.shape, factor.dtype) for factor in product.factors]
        self.flats = [factor.flat for factor in product.factors]
        self.several = product.several
        self.cost = 0.5 + sum(factor.cost for factor in product.factors)
        self.quick = all(factor.stacked for factor in product.factors)
        before = Many.made
        if self.quick and self._at_once(example, spots=len(example)):
            self._fewest = 16 + (Many.made - before) / 4  # With fewer θ, single calls are quicker.

    def stacks(self, points: Floats) -> Sequence[Stack | None]:
        """The arguments of each part of the law, unchecked."""
        found = len(points) >= self._fewest and self._at_once(points)
        return found or stacks_of(self._singly(points))

    def _singly(self, points: Floats) -> list[Any]:
        law = deferring(self.model.law)
        return self._each("law", points, lambda theta: _recorded(as_drawn(law(theta))))

    def _at_once(self, points: Floats, spots: int = 2) -> list[Stack] | None:
        law = deferring(self.model.law)
        return at_once(lambda many: _recorded(law(many)), self._singly, points, self.scalar, spots)

    def product(self, points: Floats) -> Product:
        if len(points) >= self._fewest and (stacks := self._at_once(points)):
            # Single calls find the θ at fault, if there is one.
            with suppress(BadOutput, TypeError, ValueError):
                factors = [factor for stack in stacks if (factor := _stacked(stack))]
                if len(factors) == len(stacks):
                    return Product(factors, self.several)
        laws = self._singly(points)
        try:
            product = Product.of(laws)
        except Exception as error:
            for point in points if len(points) > 1 else ():
                self.product(point[None])  # This finds the θ at fault.
            why = SINGULAR if isinstance(error, np.linalg.LinAlgError) else error
            raise self._fault("law", points[0], why) from error
        shapes = [factor.shape for factor in product.factors]
        if self.parts and shapes != [shape for shape, _ in self.parts]:
            raise self._fault("law", points[0], "the data's shape must not change with θ")
        if self.flats and self.flats != [factor.flat for factor in product.factors]:
            raise self._fault("law", points[0], SINGULAR)
        return product

    def draw(self, points: Floats, picks: Integers, rng: np.random.Generator) -> Floats:
        used, picks = np.unique(picks, return_inverse=True)
        product = self.product(points[used])
        try:
            factors = product.factors
            return np.hstack([off_the_ends(f, picks, f.draw(picks, rng)) for f in factors])
        except (TypeError, ValueError) as error:
            for point in points[used] if len(used) > 1 else ():
                self.draw(point[None], np.zeros(1, dtype=int), rng)  # This finds the θ at fault.
            raise self._fault("law", points[used[0]], error) from error

    def why_rounded(self, points: Floats) -> str:
        if max(map(rounded_share, self.product(points).factors)) <= MOST_ROUNDED:
            return ""
        shares = [max(map(rounded_share, self.product(point[None]).factors)) for point in points]
        return (
            f"at θ = {show(points[np.argmax(shares)])}, {max(shares):.2%} of the law is too close "
            "to an end of its support for floats to tell apart. Keep the shapes larger, or draw "
            "the logit or logarithm of the data with sample and log_likelihood"
        )

    def _crossed(self, points: Floats, data: Floats) -> Floats:
        parts = blocks(len(points), 2**22 // self.width)
        return np.vstack([self.product(points[part]).crossed(data) for part in parts])

    def _paired(self, points: Floats, picks: Integers, data: Floats) -> Floats:
        return self.product(points).paired(picks, data)
