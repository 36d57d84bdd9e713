"""A model with its loss: what the solvers, the bounds and the estimators all start from."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, InvalidCell
from simlab.base.usercode import UserCode
from simlab.montecarlo.streams import stream
from simlab.problems.parametric.coordinates import names_of, periods_of
from simlab.problems.parametric.laws import geometry
from simlab.problems.parametric.laws.likelihood import FromLaw, Likelihood
from simlab.problems.parametric.laws.outcomes import MAX_ENTRIES, outcomes_of
from simlab.problems.parametric.laws.priors import Prior
from simlab.problems.parametric.laws.samplers import FromSampler
from simlab.problems.parametric.losses.builtin import Absolute, Loss, Squared
from simlab.problems.parametric.losses.users import UsersLoss
from simlab.problems.parametric.losses.wrapped import Wrapped
from simlab.problems.parametric.losses.zero_one import ZeroOne
from simlab.problems.parametric.model import Model, defines
from simlab.problems.parametric.numerics.batches import show
from simlab.problems.parametric.rows import from_rows
from simlab.problems.parametric.spaces import Box, Finite, Space, shortest

PRIOR, LEAST_FAVOURABLE, WORST, MINIMAX = "prior", "least_favourable", "worst", "minimax"
"""The truths. Claims are judged under `MINIMAX`, which only the bracket has: a row's prior or
worst θ may be a little easier than the worst case."""
LOSSES = ("squared", "absolute", "zero_one")

MAX_COORDINATES = 200
MAX_WIDTH = 100_000
MAX_GRID = 750
"""The most points in a grid whose steps are a few standard errors long."""
MAX_SIMULATED_LINE = 200
"""The same along one axis, if the data are simulated: more would leave each point too few draws."""


def rng_for(purpose: str) -> np.random.Generator:
    """The solvers' own draws are the same for every seed, as a cell's bounds are."""
    return stream("parametric", purpose)


def domain_of(model: Model) -> Space | Prior:
    """The model's space, or its prior."""
    name = type(model).__name__
    if defines(model, "space") == defines(model, "prior"):
        raise BadInput(
            f"{name} must define one of space(), for the minimax risk, and prior(), for a Bayes "
            "risk."
        )
    if defines(model, "prior"):
        return Prior(model.prior())
    found = model.space()
    if not isinstance(found, Space):
        raise BadInput(f"{name}.space returned {found!r}, not a simlab.Box, Simplex or Finite.")
    return found


def _near(space: Box, theta: Floats | None) -> Box:
    """An unbounded box has no scale but that of `theta`."""
    if theta is None:
        raise BadInput(
            f"{space} is unbounded, so risks can be measured only at one θ. Set theta, give finite "
            "ends, or define prior() instead."
        )
    if theta.shape != space.low.shape or not space.contains(theta):
        raise InvalidCell(f"theta={show(theta)} is not in {space}. Move it inside.")
    return space.around(theta)


def likelihood_of(model: Model, scalar: bool, example: Floats) -> Likelihood:
    """`example` holds a few parameters, at which the shape of the data is read."""
    name = type(model).__name__
    own = [defines(model, method) for method in ("sample", "log_likelihood")]
    if any(own) if defines(model, "law") else not all(own):
        raise BadInput(
            f"{name} must define either law(theta), or both sample(theta, size, rng) and "
            "log_likelihood(theta, data)."
        )
    found = (FromSampler if all(own) else FromLaw)(model, scalar, example)
    if not 0 < found.width <= MAX_WIDTH:
        raise InvalidCell(
            f"A data set of {name} holds {found.width:,} numbers, and must hold from 1 to "
            f"{MAX_WIDTH:,}. Give the law of a sufficient statistic."
        )
    return found


class Estimation:
    """A model's likelihood, space or prior, and loss, with the scales and grids that suit them.

    Attributes
    ----------
    space
        The parameter space, or one that holds the prior.
    probes
        A few parameters in general position.
    names
        Those of the target's coordinates. A complex one has one name, and two places in a row.
    periods
        For each place in a row of targets, its period or infinity.
    """

    def __init__(
        self,
        model: Model,
        loss: str | UserCode = "squared",
        fields: Mapping[str, Any] | None = None,
        theta: Floats | None = None,
    ) -> None:
        self.model, self.domain = model, domain_of(model)
        if isinstance(self.domain, Box) and not self.domain.bounded:
            self.domain = _near(self.domain, theta)
        self.prior = self.domain if isinstance(self.domain, Prior) else None
        self.space = self.domain.support if isinstance(self.domain, Prior) else self.domain
        if len(self.space.low) > MAX_COORDINATES:
            raise InvalidCell(
                f"θ has {len(self.space.low):,} coordinates, and the limit is {MAX_COORDINATES}."
            )
        self.probes = self.domain.random(16, rng_for("probes"))
        self.likelihood = likelihood_of(model, self.domain.scalar, self.probes)
        self.targets = self.likelihood.targets
        self.target_shape = self.likelihood.read_target(self.probes)
        size, is_complex = math.prod(self.target_shape), self.likelihood.complex_target
        self.names = names_of(model, size)
        self.periods = periods_of(model, self.space, size, is_complex)
        self.loss = self._loss(loss, fields or {})
        if self.prior and not self.prior.discrete and isinstance(self.space, Box):
            ends = np.array([self._usable(self.space.low), self._usable(self.space.high)])
            self.space = Box(*(ends[:, 0] if self.space.scalar else ends))
        elif not self.prior and isinstance(box := self.space, Box) and not box.bounded:
            ends = np.array([self._usable(box.low), self._usable(box.high)])
            box.low, box.high = np.where(box.periodic, [box.low, box.high], ends)

    def _loss(self, loss: str | UserCode, fields: Mapping[str, Any]) -> Loss:
        is_complex = self.likelihood.complex_target
        if not isinstance(loss, str):
            return UsersLoss(loss, fields, self.target_shape == (), is_complex)
        if is_complex and loss == "absolute":
            raise BadInput(
                f"The target of {type(self.model).__name__} is complex, which loss=absolute cannot "
                "take. Give a loss of your own, such as abs(estimate - truth)."
            )
        if loss == "zero_one":
            if self.continuous:
                raise BadInput(
                    f"loss=zero_one needs a Finite space or a discrete prior, and θ is continuous "
                    f"in {type(self.model).__name__}. To forgive small errors, give a loss of your "
                    "own, such as abs(estimate - truth) > 0.1."
                )
            return ZeroOne(self.periods)
        if np.isfinite(self.periods).any():
            return Wrapped(self.periods, power=2 if loss == "squared" else 1)
        return Squared() if loss == "squared" else Absolute()

    @property
    def places(self) -> list[str]:
        """A name for each float in a row of targets."""
        parts = (" (real)", " (imaginary)") if self.likelihood.complex_target else ("",)
        return [name + part for name in self.names for part in parts]

    def errors(self, estimates: Floats, targets: Floats) -> Floats:
        """Estimates less targets, the short way round for a coordinate that has a period."""
        return shortest(estimates - targets, self.periods)

    def largest_loss(self, low: Floats, high: Floats) -> float:
        """Between any two targets within these ends, for a built-in loss."""
        wraps = np.isfinite(self.periods)
        far, low = np.where(wraps, self.periods / 2, high), np.where(wraps, 0, low)
        return float(self.loss.between(far, low))

    def _usable(self, end: Floats) -> Floats:
        """A corner of the prior's support or of an unbounded box, or a point just inside if the
        model is undefined there. So a model may divide by a rate that has a gamma prior.
        """
        finite, inner = np.isfinite(end), self.probes[0]
        corner = np.where(finite, end, inner)
        try:
            if finite.any():
                self.targets(corner[None])
                data = self.likelihood.draw(corner[None], np.zeros(1, dtype=int), rng_for("corner"))
                if not self.prior:
                    self.likelihood.crossed(corner[None], data)
        except BadInput:
            return np.where(finite, np.nextafter(corner + 1e-30 * (inner - corner), inner), end)
        return end

    def present(self, targets: Floats) -> Any:
        """Targets or estimates, one to a row, as users' code has them."""
        kind = complex if self.likelihood.complex_target else float
        return from_rows(targets, self.target_shape, kind)

    @property
    def continuous(self) -> bool:
        return not (isinstance(self.space, Finite) or (self.prior and self.prior.discrete))

    @cached_property
    def axes(self) -> Floats:
        """Moves that cross the space, or the bulk of the prior."""
        if not self.continuous:
            return self.space.axes[:0]
        return 4 * self.spread if self.prior else self.space.axes

    @cached_property
    def resolution(self) -> Floats:
        """The share of each axis that is between a half and one standard error long."""
        rng = rng_for("resolution")
        return geometry.resolution(self.likelihood, self.space, self.axes, self.probes[:8], rng)

    @cached_property
    def steps(self) -> Floats:
        """The axes, each cut to its resolution."""
        return self.resolution[:, None] * self.axes

    @cached_property
    def why_no_rule(self) -> str:
        """Why the Bayes rule and the optimal risk cannot be computed, or "" if they can."""
        if (size := len(self.periods)) > self.loss.most_coordinates:
            return (
                f"a user's loss is minimised over at most {self.loss.most_coordinates} "
                f"coordinates, and the target has {size}"
            )
        if not (self.prior or self.space.bounded):
            return "the space is unbounded"
        if not self.prior and self.too_large:
            return "the space is too large for a grid as fine as the likelihood; take a smaller one"
        return self.why_rounded

    @cached_property
    def why_rounded(self) -> str:
        """Why floats cannot hold the data somewhere in the space, or "" if they can."""
        return self.likelihood.why_rounded(np.vstack([self.probes, self.extremes]))

    @cached_property
    def extremes(self) -> Floats:
        """A few points on the boundary of the space, where a model is most often undefined.

        A finite space is all boundary.
        """
        space, start = self.space, self.probes[0]
        if isinstance(space, Finite):
            points = self.cover
        elif self.prior:
            points = self.probes[:0]
        else:
            moves = (1e3 if space.bounded else 1) * np.vstack([space.axes, space.axes.sum(axis=0)])
            points = space.project(np.vstack([start + moves, start - moves]))
        return points[:: max(len(points) // 32, 1)]

    @cached_property
    def too_large(self) -> bool:
        """Whether no affordable grid is fine enough for the likelihood."""
        if not (self.prior or self.space.bounded):
            return True
        steps = 2 if len(self.axes) == 1 else 4
        coarsest = np.maximum(1 / (steps * self.resolution), 2).astype(int)
        size = self.space.lattice_size(coarsest) if self.continuous else 0
        if len(self.axes) == 1 and MAX_SIMULATED_LINE < size <= MAX_GRID:
            return not self._can_list(self.space.lattice(coarsest))
        return size > MAX_GRID

    def _can_list(self, points: Floats) -> bool:
        if not isinstance(self.likelihood, FromLaw):
            return False
        laws, probes = self.likelihood.product(points), self.likelihood.product(self.probes)
        with np.errstate(all="ignore"):
            return outcomes_of(laws, MAX_ENTRIES // (2 * MAX_GRID), probes) is not None

    @cached_property
    def _refined(self) -> Space:
        """The space, with further grid lines where the likelihood changes fastest."""
        if not isinstance(self.space, Box):
            return self.space
        ticks, most = [], {1: 256, 2: 12}.get(len(self.axes), 3)
        for axis, share in zip(self.axes, self.resolution, strict=True):
            ends = self.space.project(self.probes[0] + np.array([-axis, axis]))
            count = int(min(max(2 / share, 16), 1024))
            ticks.append(geometry.crowded(self.likelihood, ends, count, most, rng_for("ticks")))
        refined = self.space.with_ticks(ticks)
        return refined if refined.lattice_size(np.full(len(ticks), 2)) <= MAX_GRID else self.space

    def grids(self, fewest: int, most: int, further: int) -> tuple[Floats, Floats]:
        """A grid of at most `most` points, and about `further` points between them.

        If that allows, each axis gets at least `fewest` steps, each half its resolution or less.
        """
        space, counts = self._refined, np.maximum(2 / self.resolution, fewest)
        while space.lattice_size(counts.astype(int)) > most and (counts >= 3).any():
            counts = np.maximum(counts * 0.95, 2)
        grid = space.lattice(intervals := counts.astype(int))
        if not (self.continuous and further):
            return grid, grid[:0]
        for split in (4, 2):
            if space.lattice_size(intervals, split) <= len(grid) + further:
                finer, known = space.lattice(intervals, split), set(map(bytes, grid))
                return grid, finer[[bytes(row) not in known for row in finer]]
        # Each lies between two neighbours of the grid, so that the faces get their share.
        rng, scaled = rng_for("between"), grid / (space.high - space.low)
        first = rng.integers(len(grid), size=further)
        near = np.argsort(cdist(scaled[first], scaled), axis=1, kind="stable")[:, 1:]
        second = near[
            np.arange(further), rng.integers(min(4 * len(self.axes), len(grid) - 1), size=further)
        ]
        return grid, space.project(
            grid[first] + rng.uniform(0.3, 0.7, (further, 1)) * (grid[second] - grid[first])
        )

    @cached_property
    def cover(self) -> Floats:
        """Points all over the space: a grid if one fits, and otherwise random points."""
        if not self.prior and not self.too_large:
            return self.grids(32 if len(self.axes) == 1 else 4, MAX_GRID, 0)[0]
        if self.prior and self.prior.discrete and (atoms := outcomes_of(self.prior.product, 4096)):
            points = atoms.data
        else:
            inner = self.domain.random(192, rng_for("cover"))
            # Far out in an unbounded box the model may overflow, and no prior tells where.
            stretches = np.geomspace(1, 30 if self.prior or self.space.bounded else 2, 64)
            outer = inner[:64] + stretches[:, None] * (inner[:64] - inner.mean(axis=0))
            points = np.unique(np.vstack([inner, self.space.project(outer)]), axis=0)
        # Far outside a prior's bulk the model may overflow.
        if self.prior:
            logs = self.prior.log_density(points)
            points = points[logs > np.median(logs[logs > -np.inf]) - 30]
        return points

    @cached_property
    def spread(self) -> Floats:
        return geometry.spread(self.domain.random(2**14, rng_for("spread")))

    @cached_property
    def posterior_frame(self) -> Floats:
        """Directions along which a typical posterior is uncorrelated, with variance 1."""
        rng = rng_for("information")
        points = self.domain.random(32, rng)
        information = geometry.information(self.likelihood, self.space, points, self.spread, rng)
        values, vectors = np.linalg.eigh(information)
        frame: Floats = (vectors / np.sqrt(1 + np.maximum(values, 0))).T @ self.spread
        return frame

    @cached_property
    def search_frames(self) -> list[Floats]:
        """A search needs uncorrelated directions, and the axes if it may follow a boundary."""
        if not self.continuous:
            return []
        if len(self.axes) == 1:
            return [self.steps]
        if not np.isfinite([self.space.low, self.space.high]).any():
            return [self.posterior_frame]
        units = self.posterior_frame / np.linalg.norm(self.posterior_frame, axis=0)
        correlated = abs(np.triu(units.T @ units, 1)).max() > 0.15
        along = np.diag(abs(self.steps).max(axis=0)) if self.prior else self.steps
        return [self.posterior_frame, along] if correlated else [along]

    def log_posterior(self, points: Floats, data: Floats, prior: Prior | None) -> Floats:
        """Up to a constant, for each data set at its own point."""
        logs = prior.log_density(points) if prior else np.zeros(len(points))
        possible = logs > -np.inf
        logs[possible] += self.likelihood.paired(points[possible], data[possible])
        return logs
