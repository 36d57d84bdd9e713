"""Models that give `sample` and `log_likelihood` in place of a SciPy distribution."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadOutput
from simlab.base.returned import real_array
from simlab.problems.parametric.laws.freezing import with_stand_ins
from simlab.problems.parametric.laws.likelihood import Likelihood
from simlab.problems.parametric.laws.many import AT_ONCE, Many, gathered, unrefused
from simlab.problems.parametric.model import Model
from simlab.problems.parametric.numerics.batches import blocks, groups

_Way = Callable[[Floats, Floats], Floats]


class FromSampler(Likelihood):
    """A model that gives a sampler and a log-likelihood of its own."""

    def __init__(self, model: Model, scalar: bool, example: Floats) -> None:
        super().__init__(model, scalar)
        rng = np.random.default_rng(0)
        (drawn,) = self._each("sample", example[:1], lambda theta: model.sample(theta, 3, rng))
        self.several = isinstance(drawn, tuple)
        arrays = map(np.asarray, drawn if self.several else [drawn])
        self.parts = [(array.shape[1:], array.dtype) for array in arrays]
        self.cost = 0.5 + self.width / 2
        data = self.draw(example, np.arange(len(example)), rng)
        most = max(len(shape) for shape, _ in self.parts)
        ways: list[_Way] = [partial(self._broadcast, axes) for axes in range(most, -1, -1)]
        ways.append(self._as_many)
        working = (way for way in ways if self._at_once(way, example, data, len(data)) is not None)
        self._way = next(working, None)

    def draw(self, points: Floats, picks: Integers, rng: np.random.Generator) -> Floats:
        data = np.empty((len(picks), self.width))
        used, positions = zip(*groups(picks), strict=True)
        waiting = iter(positions)

        def fill(theta: Any) -> None:
            rows = next(waiting)
            drawn = self.model.sample(theta, len(rows), rng)
            arrays = [np.asanyarray(part) for part in (drawn if self.several else [drawn])]
            if len(rows) == 1:  # SciPy's samplers drop an axis of length 1.
                arrays = [
                    a.reshape(1, *shape) for a, (shape, _) in zip(arrays, self.parts, strict=True)
                ]
            if [array.shape for array in arrays] != [(len(rows), *s) for s, _ in self.parts]:
                raise BadOutput(
                    f"it returned shape {arrays[0].shape} for size={len(rows)}. Put `size` data "
                    "sets along the first axis, with one shape at every θ"
                )
            data[rows] = self.rows(arrays)

        self._each("sample", points[list(used)], fill)
        if not (finite := np.isfinite(data).all(axis=1)).all():
            point = points[picks[finite.argmin()]]
            raise self._fault("sample", point, "it returned NaN or infinity")
        return data

    def _crossed(self, points: Floats, data: Floats) -> Floats:
        shown = self._read_only(data)
        return np.array(self._each("log_likelihood", points, lambda t: self._logs(t, shown)))

    def _paired(self, points: Floats, picks: Integers, data: Floats) -> Floats:
        if self._way and len(points) > 16:
            logs = self._at_once(self._way, points[picks], data, spots=3)
            if logs is not None:
                return logs
        return self._in_groups(points, picks, data)

    def _at_once(self, way: _Way, thetas: Floats, data: Floats, spots: int) -> Floats | None:
        """Each data set's log-likelihood at its own θ, found this way, if single calls agree."""
        rows = np.linspace(0, len(data) - 1, spots).astype(int)
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"), unrefused():
                logs = way(thetas, data)
        except Exception:
            return None
        singly = self._in_groups(thetas[rows], np.arange(spots), data[rows])
        return logs if np.allclose(logs[rows], singly, rtol=1e-11, atol=1e-11) else None

    def _broadcast(self, axes: int, thetas: Floats, data: Floats) -> Floats:
        """Much code for one θ works with a θ for each data set, given further axes of length 1."""
        stacked = thetas.T.reshape(-1, len(thetas), *[1] * axes).copy()
        return self._logs(stacked[0] if self.scalar else stacked, self._read_only(data))

    def _as_many(self, thetas: Floats, data: Floats) -> Floats:
        """The code sees one θ and one data set, and each is a `Many`."""
        function, logs = with_stand_ins(self.model.log_likelihood), np.empty(len(data))
        for block in blocks(len(data), AT_ONCE):
            theta, shown = Many(thetas[block].T.copy()), self.present(data[block])
            arrays = tuple(
                Many(np.moveaxis(array, 0, -1)[None].copy())
                for array in (shown if self.several else [shown])
            )
            found = function(
                theta[0] if self.scalar else theta, arrays if self.several else arrays[0]
            )
            (logs[block],) = real_array(np.real_if_close(gathered(found).values))
        return logs

    def _in_groups(self, points: Floats, picks: Integers, data: Floats) -> Floats:
        order = np.argsort(picks, kind="stable")
        shown, ends = self._read_only(data[order]), np.cumsum(np.bincount(picks)).tolist()
        blocks = map(slice, [0, *ends], ends)

        def own(theta: Any) -> Floats:
            rows = next(blocks)
            return self._logs(theta, tuple(a[rows] for a in shown) if self.several else shown[rows])

        logs = np.empty(len(data))
        logs[order] = np.concatenate(self._each("log_likelihood", points, own))
        return logs

    def _read_only(self, data: Floats) -> Any:
        shown = self.present(data)
        for array in shown if self.several else [shown]:
            array.flags.writeable = False
        return shown

    def _logs(self, theta: Any, data: Any) -> Floats:
        size = len(data[0] if self.several else data)
        given = self.model.log_likelihood(theta, data)
        # A sum of z·z̄ has a complex type, though it is real.
        logs = np.atleast_1d(real_array(np.real_if_close(given)))
        if logs.shape != (size,):
            raise BadOutput(
                f"it returned shape {logs.shape} for {size} data sets, not ({size},). Sum over "
                "every axis of the data but the first"
            )
        return logs
