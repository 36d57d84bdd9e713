"""One SciPy distribution of a model's `law`, at many θ at once."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import special, stats

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadOutput
from simlab.base.returned import real_array
from simlab.problems.parametric.laws.families import Shifted
from simlab.problems.parametric.laws.stacks import Stack
from simlab.problems.parametric.numerics.batches import blocks, groups

_BLOCK = 2**17
_MOST_COUNTS = 2**16
# The names in SciPy's newer classes, such as `stats.Normal`.
_NEWER_NAMES = {"ppf": "icdf", "isf": "iccdf", "sf": "ccdf"}
SINGULAR = (
    "the covariance is singular. Leave out the coordinates that the others determine, and keep "
    "variances above 0 and correlations inside ±1; allow_singular=True needs one rank at every θ"
)


def stacked_factor(stack: Stack) -> "Factor | None":
    """The factor that treats all the θ together, if the family has one."""
    if isinstance(stack.family, stats.rv_continuous | stats.rv_discrete):
        return Stacked(stack)
    if stack.family is stats.multinomial:
        trials, shares = stack.named("n", "p")
        single = trials.ndim == 1 and shares.ndim == 2
        return (Multinomial if single else Multinomials)(trials, real_array(shares))
    if stack.family is stats.multivariate_normal:
        means, covariances = stack.named("mean", "cov")
        if np.ndim(means) == 2 and np.ndim(covariances) == 3:
            with suppress(np.linalg.LinAlgError):
                return MultivariateNormal(real_array(means), real_array(covariances))
    return None


def factor_of(laws: Sequence[Any]) -> "Factor":
    """The factor that calls each of these distributions, of which there is one for each θ."""
    first = laws[0]
    family = getattr(first, "dist", first)
    if isinstance(family, stats.rv_continuous | stats.rv_discrete) or hasattr(first, "icdf"):
        return Univariate(laws)
    if not (hasattr(first, "rvs") and (hasattr(first, "logpdf") or hasattr(first, "logpmf"))):
        raise BadOutput(f"it returned {first!r}, not a SciPy distribution or a tuple of them")
    return Factor(laws)


class Factor:
    """Any distribution, called for one θ at a time. The subclasses are quicker.

    Data are rows of `width` numbers, and `picks` gives the θ of each row.

    Attributes
    ----------
    shape, dtype
        Those of one draw, as users see it.
    cost
        The rough work of one log-density among many, in units of 50 ns.
    stacked
        Whether a further θ costs microseconds rather than a call to SciPy.
    flat
        In how many directions a singular law does not vary. Densities compare only if they agree
        on this.
    """

    stacked = False
    flat = 0

    def __init__(self, laws: Sequence[Any]) -> None:
        self.laws = laws
        example = self._draw(laws[0], 2, np.random.default_rng(0))
        self.shape: tuple[int, ...] = example.shape[1:]
        self.dtype = example.dtype
        self.discrete = example.dtype.kind in "iub"
        if hasattr(laws[0], "cov_object"):
            ranks = {int(law.cov_object.rank) for law in laws}
            if len(ranks) > 1:
                raise BadOutput(SINGULAR)
            self.flat = self.width - ranks.pop()

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def cost(self) -> float:
        return self.width

    def draw(self, picks: Integers, rng: np.random.Generator) -> Floats:
        data = np.empty((len(picks), self.width))
        for pick, rows in groups(picks):
            data[rows] = self._draw(self.laws[pick], len(rows), rng).reshape(len(rows), -1)
        return data

    def crossed(self, data: Floats) -> Floats:
        """The log-density of every row under every θ: (θ, rows)."""
        return np.array([self._log_density(law, data) for law in self.laws])

    def paired(self, picks: Integers, data: Floats) -> Floats:
        """The log-density of each row under its own θ."""
        logs = np.empty(len(data))
        for pick, rows in groups(picks):
            logs[rows] = self._log_density(self.laws[pick], data[rows])
        return logs

    def _draw(self, law: Any, size: int, rng: np.random.Generator) -> Any:
        return np.asarray(law.rvs(size=size, random_state=rng))

    def _log_density(self, law: Any, data: Floats) -> Floats:
        values = data.reshape(-1, *self.shape)
        if type(law).__name__.startswith(("dirichlet_frozen", "wishart", "invwishart")):
            values = np.moveaxis(values, 0, -1)
        logs = law.logpmf(values) if self.discrete else law.logpdf(values)
        summed: Floats = np.reshape(logs, (len(data), -1)).sum(axis=1)
        return summed


class Univariate(Factor):
    """Independent numbers: a univariate family, whose arguments may be arrays."""

    def __init__(self, laws: Sequence[Any]) -> None:
        self.laws = laws
        self.shape = np.shape(laws[0].cdf(0.0))
        family = getattr(laws[0], "dist", laws[0])
        self.discrete = any(
            kind.__name__ in ("rv_discrete", "DiscreteDistribution")
            for kind in type(family).__mro__
        )
        shifts = [law.shift.ravel() for law in laws if isinstance(law, Shifted)]
        listed = np.concatenate([*shifts, *(getattr(law, "xk", [0]) for law in laws)])
        self.dtype = np.dtype(int if self.discrete and (listed % 1 == 0).all() else float)

    def each(self, data: Floats) -> Floats:
        """The log-density of each number under the first θ: (rows, width)."""
        method = "logpmf" if self.discrete else "logpdf"
        logs = self._ask(self.laws[0], method, data.reshape(-1, *self.shape))
        return np.reshape(logs, data.shape)

    def at(self, method: str, values: Floats) -> Floats:
        """A method such as `ppf` at each value, for each θ and coordinate: (θ, values, width)."""
        column = values.reshape(-1, *[1] * len(self.shape))
        found = np.array([self._ask(law, method, column) for law in self.laws], dtype=float)
        return found.reshape(len(self.laws), len(values), self.width)

    def own(self, method: str, values: Floats) -> Floats:
        """A method at one value for each θ and coordinate: (θ, width)."""
        pairs = zip(self.laws, values.reshape(-1, *self.shape), strict=True)
        return np.reshape([self._ask(law, method, row) for law, row in pairs], values.shape)

    def support(self) -> Floats:
        """The two ends, for each θ and coordinate: (2, θ, width)."""
        ends = [[np.broadcast_to(end, self.shape) for end in law.support()] for law in self.laws]
        return np.array(ends, dtype=float).reshape(-1, 2, self.width).swapaxes(0, 1)

    def _draw(self, law: Any, size: int, rng: np.random.Generator) -> Any:
        if hasattr(law, "icdf"):
            return law.sample((size,), rng=rng)
        return law.rvs(size=(size, *self.shape), random_state=rng)

    @staticmethod
    def _ask(law: Any, method: str, values: Any) -> Any:
        name = _NEWER_NAMES.get(method, method) if hasattr(law, "icdf") else method
        return getattr(law, name)(values)


class Stacked(Univariate):
    """One univariate family at every θ, whose arguments are stacked into arrays (θ, width)."""

    stacked = True

    def __init__(self, stack: Stack) -> None:
        arrays, self.family, self.names = stack.arrays, stack.family, stack.names
        self.count = stack.count
        self.shape = np.broadcast_shapes(*(array.shape[1:] for array in arrays))
        # With θ on the last axis, each argument broadcasts as it does for one θ.
        self.arguments = [
            np.broadcast_to(np.moveaxis(array, 0, -1), (*self.shape, self.count))
            .reshape(-1, self.count)
            .T
            for array in arrays
        ]
        self.discrete = isinstance(self.family, stats.rv_discrete)
        self.dtype = np.dtype(int if self.discrete else float)
        self.density = "logpmf" if self.discrete else "logpdf"

    @property
    def cost(self) -> float:
        if self.discrete:
            return 2 + self.width / 10
        return self.width / 50 if self.family is stats.norm and self.width > 1 else self.width

    def each(self, data: Floats) -> Floats:
        return np.asarray(self._call(self.density, np.s_[:1], data))

    def at(self, method: str, values: Floats) -> Floats:
        found = self._call(method, np.s_[:, None], values[:, None])
        return np.broadcast_to(found, (self.count, len(values), self.width))

    def own(self, method: str, values: Floats) -> Floats:
        return np.asarray(self._call(method, np.s_[:], values))

    def support(self) -> Floats:
        ends = self._call("support", np.s_[:])
        return np.array([np.broadcast_to(end, (self.count, self.width)) for end in ends], float)

    def draw(self, picks: Integers, rng: np.random.Generator) -> Floats:
        size = (len(picks), self.width)
        return np.asarray(self._call("rvs", picks, size=size, random_state=rng), dtype=float)

    def crossed(self, data: Floats) -> Floats:
        if self.family is stats.norm and len(data) > 8 and self.width > 1:
            return self._crossed_normal(data)
        if self._plain_counts(data) and len(data) > 8:
            (means,) = self.arguments
            return np.asarray(
                np.log(means) @ data.T - means.sum(1)[:, None] - _log_factorials(data)
            )
        if self.discrete and self.width * len(data) > 64:
            values, index = np.unique(data, return_inverse=True)
            if 2 * len(values) < len(data):
                table, logs = self.at(self.density, values), np.zeros((len(data), self.count))
                for column, rows in enumerate(index.reshape(data.shape).T):
                    logs += np.ascontiguousarray(table[:, :, column].T)[rows]
                return logs.T
        logs = np.empty((self.count, len(data)))
        for block in blocks(self.count, _BLOCK // max(data.size, 1)):
            logs[block] = self._call(self.density, (block, None), data).sum(axis=-1)
        return logs

    def paired(self, picks: Integers, data: Floats) -> Floats:
        """SciPy's checks cost far more than the two commonest densities themselves."""
        if self._plain_counts(data):
            means = self.arguments[0][picks]
            logs = np.vecdot(np.log(means), data) - means.sum(axis=1) - _log_factorials(data)
        elif self.family is stats.norm:
            means, scales = self.normal(picks)
            errors = (data - means) / scales
            shared = not scales.strides[1]
            logs = -(self.width * np.log(scales[:, 0]) if shared else np.log(scales).sum(axis=1))
            logs -= (np.vecdot(errors, errors) + self.width * math.log(2 * math.pi)) / 2
        else:
            logs = self._call(self.density, picks, data).sum(axis=-1)
        return np.asarray(logs)

    def normal(self, picks: Any) -> tuple[Floats, Floats]:
        """A normal law's means and scales. A scale that all the numbers share is not copied."""
        given = Stack(self.family, self.count, self.names, self.arguments).named("loc", "scale")
        shape = (self.count, self.width)
        full = (np.broadcast_to(d if a is None else a, shape) for d, a in enumerate(given))
        means, scales = ((a if a.strides[1] else a[:, :1])[picks] for a in full)
        shape = (len(means), self.width)
        return np.broadcast_to(means, shape), np.broadcast_to(scales, shape)

    def _plain_counts(self, data: Floats) -> bool:
        """Whether the law is Poisson's, with means above 0, and the data are small counts."""
        if self.family is not stats.poisson or len(self.arguments) > 1 or not data.size:
            return False
        means, counts = self.arguments[0], data.min() >= 0 and data.max() < _MOST_COUNTS
        return bool(
            counts and 0 < means.min() <= means.max() < np.inf and (data == data.round()).all()
        )

    def _crossed_normal(self, data: Floats) -> Floats:
        """Two matrix products. Centring first keeps their terms from cancelling."""
        shape = (self.count, self.width)
        means, scales = (np.broadcast_to(self._call(m, np.s_[:]), shape) for m in ("mean", "std"))
        centre = np.median(data, axis=0)
        means, data, precisions = means - centre, data - centre, scales**-2.0
        constants = (means**2 * precisions + np.log(2 * np.pi * scales**2)).sum(axis=1)
        squares = precisions @ (data**2).T - 2 * (means * precisions) @ data.T
        logs: Floats = -(squares + constants[:, None]) / 2
        return logs

    def _call(self, method: str, rows: Any, *values: Any, **options: Any) -> Any:
        chosen = [argument[rows] for argument in self.arguments]
        unnamed = len(chosen) - len(self.names)
        named = dict(zip(self.names, chosen[unnamed:], strict=True))
        return getattr(self.family, method)(*values, *chosen[:unnamed], **named, **options)


class Multinomial(Factor):
    stacked = discrete = True

    def __init__(self, trials: Integers, shares: Floats) -> None:
        if (shares < -1e-12).any() or (abs(shares.sum(axis=1) - 1) > 1e-9).any():
            raise BadOutput("the multinomial's probabilities are negative, or do not add up to 1")
        if (trials < 0).any() or (trials % 1).any():
            raise BadOutput("the multinomial's n is negative, or not a whole number")
        self.trials, self.shares = trials.astype(int), np.clip(shares, 0, 1)
        self.shape, self.dtype = shares.shape[1:], np.dtype(int)

    @property
    def cost(self) -> float:
        return self.width / 50

    def draw(self, picks: Integers, rng: np.random.Generator) -> Floats:
        return rng.multinomial(self.trials[picks], self.shares[picks]).astype(float)

    def crossed(self, data: Floats) -> Floats:
        empty = self.shares == 0
        logs = np.log(np.where(empty, 1, self.shares)) @ data.T + self._log_orders(data)
        possible = (empty @ data.T == 0) & (self.trials[:, None] == data.sum(axis=1))
        return np.where(possible, logs, -np.inf)

    def paired(self, picks: Integers, data: Floats) -> Floats:
        logs = special.xlogy(data, self.shares[picks]).sum(axis=1) + self._log_orders(data)
        return np.where(self.trials[picks] == data.sum(axis=1), logs, -np.inf)

    @staticmethod
    def _log_orders(data: Floats) -> Any:
        return special.gammaln(data.sum(axis=1) + 1) - special.gammaln(data + 1).sum(axis=1)


class Multinomials(Factor):
    """Independent multinomials, one for each entry of an array n or each row of probabilities."""

    stacked = discrete = True

    def __init__(self, trials: Integers, shares: Floats) -> None:
        rows = np.broadcast_shapes(trials.shape[1:], shares.shape[1:-1])
        self.shape, self.dtype = (*rows, shares.shape[-1]), np.dtype(int)
        sizes = np.array([np.broadcast_to(each, rows).ravel() for each in trials])
        chances = np.array([np.broadcast_to(each, self.shape) for each in shares])
        chances = chances.reshape(*sizes.shape, -1)
        self.rows = [Multinomial(sizes[:, at], chances[:, at]) for at in range(sizes.shape[1])]

    def draw(self, picks: Integers, rng: np.random.Generator) -> Floats:
        return np.hstack([row.draw(picks, rng) for row in self.rows])

    def crossed(self, data: Floats) -> Floats:
        return np.asarray(sum(row.crossed(part) for row, part in self._split(data)))

    def paired(self, picks: Integers, data: Floats) -> Floats:
        return np.asarray(sum(row.paired(picks, part) for row, part in self._split(data)))

    def _split(self, data: Floats) -> list[tuple[Multinomial, Floats]]:
        return list(zip(self.rows, np.split(data, len(self.rows), axis=1), strict=True))


class MultivariateNormal(Factor):
    """A covariance that is the same at every θ is factored once."""

    stacked, discrete = True, False

    def __init__(self, means: Floats, covariances: Floats) -> None:
        self.means, self.shape, self.dtype = means, means.shape[1:], np.dtype(float)
        self.shared = bool((covariances == covariances[0]).all())
        self.roots: Any = np.linalg.cholesky(covariances[:1] if self.shared else covariances)
        diagonals = np.diagonal(self.roots, axis1=1, axis2=2)
        if (diagonals < 1e-7 * np.linalg.norm(self.roots, axis=2)).any():
            raise np.linalg.LinAlgError("The covariance is singular but for rounding.")
        self.inverses: Any = np.linalg.inv(self.roots)
        self.constants = np.log(math.sqrt(2 * math.pi) * diagonals).sum(axis=1)

    def draw(self, picks: Integers, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(picks), self.width))
        data: Floats = self.means[picks] + self._times(self.roots, picks, noise)
        return data

    def crossed(self, data: Floats) -> Floats:
        return np.array([self.paired(pick, data) for pick in range(len(self.means))])

    def paired(self, picks: Integers | int, data: Floats) -> Floats:
        whitened = self._times(self.inverses, picks, data - self.means[picks])
        squares = np.einsum("ri,ri->r", whitened, whitened)
        logs: Floats = -squares / 2 - self.constants[0 if self.shared else picks]
        return logs

    def _times(self, matrices: Floats, picks: Integers | int, rows: Floats) -> Any:
        """Each row times the matrix of its θ."""
        chosen = matrices[0 if self.shared else picks]
        return rows @ chosen.T if chosen.ndim == 2 else np.einsum("rij,rj->ri", chosen, rows)


def _log_factorials(counts: Floats) -> Any:
    """Their sum over each row."""
    if counts.size < counts.max():
        return special.gammaln(counts + 1).sum(axis=1)
    return special.gammaln(np.arange(1, counts.max() + 2))[counts.astype(int)].sum(axis=1)
