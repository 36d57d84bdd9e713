"""The parts of a statistical model: a prior draws U, and an observation draws data given U.

A part needs only a `draw` method, from which `plain.py` can simulate any risk. Shortcuts, solvers
and bounds live elsewhere, and each names the parts that it is `Valid` for.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import Unsupported
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.bounding import Inapplicable
from simlab.montecarlo.protocol import Scalar
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.frames import Frames, Truth
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

Value = TypeVar("Value")


class Part:
    """Something that users choose with settings. Make it a frozen dataclass of their values.

    Attributes
    ----------
    declared
        Its settings.
    example
        Settings for a small problem with this part. The contract test runs on it every shortcut,
        solver and bound that accepts the part.
    """

    declared: ClassVar[tuple[Setting[Any], ...]] = ()
    example: ClassVar[Mapping[str, Any]] = {}

    @classmethod
    def read(cls, settings: Settings, spectrum: Spectrum) -> Self:
        """The part that the settings describe."""
        return cls(**{setting.key: settings[setting] for setting in cls.declared})

    @property
    def parameters(self) -> dict[str, Scalar]:
        """Its columns in the tables."""
        return {setting.key: getattr(self, setting.key) for setting in self.declared}

    @property
    def law(self) -> Any:
        """What its draws depend on, as JSON values and arrays that the user wrote."""
        return [type(self).__name__, self.parameters]

    @property
    def code_versions(self) -> tuple[str, ...]:
        """The versions of the users' code that it runs."""
        return ()


class Prior(Part, ABC):
    """A law of the eigenvectors U.

    Attributes
    ----------
    name
        Its name in the tables, as the truth under which a risk is measured.
    has_full_support
        Whether every U is possible, so that "minimax" means the worst case over all of SO(p).
    narrows_the_problem
        Whether "minimax" means the worst case within its support. A bound over all subspaces need
        not hold there, so only the bounds that list this prior are given.
    """

    name: str
    has_full_support: ClassVar[bool] = False
    narrows_the_problem: ClassVar[bool] = False

    @abstractmethod
    def draw(self, spectrum: Spectrum, size: int, rng: np.random.Generator) -> Floats:
        """U's leading columns, (size, p, k), for any k from `spectrum.above_bulk` to p."""

    def simplest(self, spectrum: Spectrum) -> "Prior":
        """A prior with the same law for which more is known, or else this one."""
        return self

    def pull(self, p: int) -> float:
        """The constant A such that every projector P(U) has mean A·P(Id) + (1 − A)(d/p)·Id."""
        raise Unsupported("the mean of this prior is not known")

    def shared(self, chunk: Chunk, key: object, compute: Callable[[], Value]) -> Value:
        """Compute what depends on U once, for all that run on this chunk under this prior."""
        return chunk.shared(repr((key, self.law, self.code_versions)), compute)


class Observation(Part, ABC):
    """How the data arise from the eigenvalues Λ and the eigenvectors U.

    Attributes
    ----------
    n
        The number of rows that the data have.
    symmetric
        Whether the data are a symmetric (p, p) matrix, and not rows of length p.
    has_covariance
        Whether Λ belongs to the rows' covariance, which has none below 0, and not to a signal.
    centres
        Whether `as_rows` subtracts the rows' mean.
    keeps_span
        Whether this stage leaves the centred rows in the span of the covariance.

    Examples
    --------
    Gaussian rows, rounded to whole numbers:

    >>> @dataclass(frozen=True)
    ... class Rounded(Observation):
    ...     declared = (Setting.integer("n", 100, "The number of rows."),)
    ...     n: int
    ...
    ...     def draw(self, truth, rng):
    ...         white = rng.standard_normal((truth.size, self.n, truth.p))
    ...         return truth.frames.turn(white * truth.spectrum.roots).round()
    """

    n: int
    symmetric: bool = False
    has_covariance: ClassVar[bool] = True
    centres: bool = False
    keeps_span: ClassVar[bool] = False

    @abstractmethod
    def draw(self, truth: Truth, rng: np.random.Generator) -> Floats:
        """A batch of data, with the replicate first: usually (size, n, p)."""

    def as_rows(self, data: Floats) -> Floats:
        """The data as the built-in estimators take them: rows of length p, with 0 for NaN."""
        missing = np.isnan(data)
        return np.where(missing, 0.0, data) if missing.any() else data

    def information(self, spectrum: Spectrum, first: Integers, second: Integers) -> Floats:
        """The Fisher information for turning one level's eigenvector into another's.

        Any upper bound on its mean over a Haar U will do, and gives the Laplacian bound.
        """
        raise Inapplicable("It needs the observation's Fisher information.")

    def information_share(self, p: int) -> float:
        """The share that it carries of the information about U in `with_gaussian_tails`."""
        return 1.0

    def bulk_variance(self, spectrum: Spectrum) -> float:
        """The variance of the noise in one entry of the data."""
        return float(spectrum.values[-1])

    def entry_errors(self, levels: Floats, n: int) -> Floats:
        """The standard errors off the observed matrix's diagonal, where that has these levels."""
        return levels / math.sqrt(n)

    def log_rounding_gain(self, spectrum: Spectrum, above: int, *, squares: bool) -> float:
        """The log of how much the data's rounding is magnified, beside the sampling error.

        It concerns the gap below level `above`, in a method that `squares` the data or does not.
        """
        upper, lower = spectrum.logs[0] - spectrum.logs[above : above + 2]
        # Over a level of zeros, errors are those of a channel or of too few rows, and not small.
        lower = upper if lower == np.inf else lower
        return float(np.log(self.n) + lower + (upper if squares else 0)) / 2

    def ruin_chances(self, spectrum: Spectrum, count: int) -> tuple[float, ...]:
        """Rough chances of the events, due to this stage, that can hide `count` strong directions.

        If such an event is rare but carries the risk, a run must be long enough to meet it.
        """
        return ()

    def shown(self, data: Any) -> Any:
        """Convert a batch of data to the layout that users' code expects. It is its own inverse."""
        return data

    @property
    def known(self) -> dict[str, Any]:
        """Its settings that a user's estimator may ask for by name."""
        return {}

    @property
    def white_noise(self) -> float | None:
        """σ, if the data are a signal plus Gaussian noise of one level."""
        return None

    @property
    def share_kept(self) -> float:
        """The chance that this stage lets an entry through."""
        return 1.0

    @property
    def has_gaps(self) -> bool:
        """Whether this stage or an earlier one hides entries."""
        return any(stage.share_kept < 1 for stage in stages(self))

    @property
    def clean(self) -> "Observation":
        """The observation before any channel."""
        return self

    @property
    def sufficient(self) -> "Observation":
        """The simplest observation that tells exactly as much about U."""
        return self

    @property
    def is_garbled(self) -> bool:
        """Whether a channel may have lost some of what the clean data tell about U."""
        return isinstance(self.sufficient, Channel)

    @property
    def turns_with_truth(self) -> bool:
        """Whether turning U only turns what the data tell about it."""
        return isinstance(self.sufficient, Invariant)

    # These describe the noise of a clean observation. Behind a channel, ask them of `clean`.

    @property
    def matrix_noise(self) -> float | None:
        """σ, if the data are the signal UΛUᵀ plus σ times symmetric Gaussian noise."""
        return None

    @property
    def tail_df(self) -> float:
        """The degrees of freedom of multivariate t rows, and otherwise infinity."""
        return math.inf

    @property
    def has_t_rows(self) -> bool:
        return self.tail_df < math.inf

    @property
    def with_gaussian_tails(self) -> "Observation":
        """The Gaussian rows of which t rows are a garbling. Any other observation is its own."""
        return self


class Invariant(Observation):
    """An observation in which turning U turns the data, and changes nothing else.

    An equivariant estimator then has one risk at every U, and the Haar prior is least favourable.
    """

    @abstractmethod
    def draw_aligned(self, spectrum: Spectrum, size: int, rng: np.random.Generator) -> Floats:
        """A batch of data for U = Id."""

    def turn(self, data: Floats, frames: Frames) -> Floats:
        """From the data for U = Id to those for `frames`."""
        return frames.turn(data)

    def draw(self, truth: Truth, rng: np.random.Generator) -> Floats:
        return self.turn(self.draw_aligned(truth.spectrum, truth.size, rng), truth.frames)


@dataclass(frozen=True)
class Channel(Observation):
    """An observation made by garbling another's data, without knowing U.

    Garbling cannot make estimation easier. So the source's lower bounds all hold, and its optimal
    risk is at most this observation's.

    Attributes
    ----------
    order
        Channels with a lower order act first.
    """

    order: ClassVar[int]

    source: Observation

    def __post_init__(self) -> None:
        centres = self.centres or self.source.centres
        vars(self).update(n=self.source.n, symmetric=self.source.symmetric, centres=centres)

    @classmethod
    @abstractmethod
    def around(cls, source: Observation, settings: Settings, spectrum: Spectrum) -> Observation:
        """Wrap the source in this channel, or return it as it is if the settings ask for none."""

    @abstractmethod
    def garble(self, data: Floats, rng: np.random.Generator) -> Floats:
        """Return the garbled batch, as a list if its shapes vary. Do not modify `data`."""

    def draw(self, truth: Truth, rng: np.random.Generator) -> Floats:
        return self.garble(self.source.draw(truth, rng), rng)

    def as_rows(self, data: Floats) -> Floats:
        return super().as_rows(self.source.as_rows(data))

    def log_rounding_gain(self, spectrum: Spectrum, above: int, *, squares: bool) -> float:
        return self.source.log_rounding_gain(spectrum, above, squares=squares)

    @property
    def clean(self) -> Observation:
        return self.source.clean

    @property
    def law(self) -> Any:
        return [self.source.law, super().law]


def stages(observation: Observation) -> list[Observation]:
    """The clean observation, and then the observation after each channel."""
    earlier = stages(observation.source) if isinstance(observation, Channel) else []
    return [*earlier, observation]


@dataclass(frozen=True)
class Valid:
    """The parts for which a shortcut, a sampler or a bound holds. An empty list allows any.

    Types must match exactly, since a subclass may draw from another law. Losses and targets are
    given by name, and the target must always be listed. `Loss.fits` also rejects a user's own
    loss, which `accepts` alone does not.
    """

    observations: tuple[type[Observation], ...] = ()
    priors: tuple[type[Prior], ...] = ()
    losses: tuple[str, ...] = ()
    targets: tuple[str, ...] = ("subspace",)

    def accepts(self, observation: Observation, prior: Prior, loss: str, target: str) -> bool:
        return target in self.targets and (
            (not self.observations or type(observation) in self.observations)
            and (not self.priors or type(prior) in self.priors)
            and (not self.losses or loss in self.losses)
        )
