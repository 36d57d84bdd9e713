"""An eigenspace model: its parts, and which eigenvectors are sought."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.problems.eigenspace.model.parts import Observation, Prior
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.spectra.spectrum import Spectrum


@dataclass(frozen=True, eq=False)
class EigenspaceModel:
    """The prior draws U, and the observation draws data from U and the known spectrum.

    Attributes
    ----------
    indices
        The target's eigenvectors, increasing and counted from 0. They never split a level.
    """

    spectrum: Spectrum
    indices: Integers
    observation: Observation
    prior: Prior = Haar()  # noqa: RUF009 (it is frozen)

    @property
    def p(self) -> int:
        return self.spectrum.p

    @property
    def d(self) -> int:
        return len(self.indices)

    @property
    def n(self) -> int:
        """The number of rows, less the one that an unknown mean may cost."""
        return self.observation.n

    @property
    def depth(self) -> int:
        """The number of leading eigenvectors that must be found to reach the target."""
        return int(self.indices[-1]) + 1

    @cached_property
    def in_target(self) -> Booleans:
        """Which levels belong to the target."""
        chosen = np.zeros(len(self.spectrum.counts), dtype=bool)
        chosen[np.searchsorted(np.cumsum(self.spectrum.counts), self.indices, side="right")] = True
        return chosen

    @cached_property
    def boundaries(self) -> Integers:
        """Each index i, from 0, such that exactly one of i − 1 and i is in the target."""
        return np.cumsum(self.spectrum.counts)[:-1][np.diff(self.in_target)]

    def seen_through(self, observation: Observation) -> "EigenspaceModel":
        """The same model with another observation."""
        return self if observation is self.observation else replace(self, observation=observation)

    def information(self, first: Integers, second: Integers) -> Floats:
        """The Fisher information for rotating one level's eigenvector into another's."""
        return self.observation.information(self.spectrum, first, second)
