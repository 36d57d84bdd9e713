"""A channel whose setting turns it off, such as `observed=1`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Scalar
from simlab.problems.eigenspace.model.parts import Channel, Observation
from simlab.problems.eigenspace.spectra.spectrum import Spectrum


@dataclass(frozen=True)
class Lossless(Channel):
    """Stands in for an `idle` channel, and passes the data on as they are.

    The cell keeps that channel's column in the tables, so a sweep such as `observed=0.5,1` shows
    both points. The draws, shortcuts, bounds and optimal risk are those of the source.
    """

    order = -1

    idle: Channel

    @classmethod
    def around(cls, source: Observation, settings: Settings, spectrum: Spectrum) -> Observation:
        return source

    @property
    def parameters(self) -> dict[str, Scalar]:
        return self.idle.parameters

    @property
    def known(self) -> dict[str, Any]:
        return self.idle.known

    @property
    def sufficient(self) -> Observation:
        return self.source.sufficient

    def garble(self, data: Floats, rng: np.random.Generator) -> Floats:
        return data

    def as_rows(self, data: Floats) -> Floats:
        return self.source.as_rows(data)
