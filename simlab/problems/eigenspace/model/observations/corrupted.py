"""A user's own garbling of the data: outliers, privacy noise, quantisation."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadOutput
from simlab.base.returned import kept_sample
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.protocol import Scalar
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.parts import Channel, Observation, stages
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from simlab.users.arguments import require_no_clash
from simlab.users.functions import UserFunction

CORRUPT = Setting.code(
    "corrupt",
    None,
    "[Your function](extending.md#corrupted-data) `f(X, rng)`, which turns each clean sample into "
    "what estimators see.",
    unset="the data are clean",
)


@dataclass(frozen=True)
class Corrupted(Channel):
    """Each sample goes through the user's function, which never sees U."""

    declared = (CORRUPT,)
    example: ClassVar = {"corrupt": "numpy:round"}
    order = 100

    function: UserFunction

    @classmethod
    def around(cls, source: Observation, settings: Settings, spectrum: Spectrum) -> Observation:
        if settings.optional(CORRUPT) is None:
            return source
        # An unknown mean adds a row to those of the clean sample.
        n = max(int(stage.parameters.get("n") or stage.n) for stage in stages(source))
        readers = {"p": lambda: spectrum.p, "n": lambda: n}
        function = UserFunction.read(settings, "corrupt", data=["X"], readers=readers)
        for name in sorted(readers.keys() & function.arguments.keys()):
            require_no_clash(function.code, name, function.arguments[name])
        return cls(source, function)

    @property
    def parameters(self) -> dict[str, Scalar]:
        return self.function.columns

    @property
    def code_versions(self) -> tuple[str, ...]:
        return (self.function.code.version,)

    def garble(self, data: Floats, rng: np.random.Generator) -> Any:
        chunk, shown = Chunk(int(rng.integers(2**63)), len(data)), self.clean.shown
        return shown(self.function.each(chunk, _require_sample, shown(data)))


def _require_sample(output: Any) -> Any:
    if output is None:
        raise BadOutput("it returned nothing, and must return the sample")
    return kept_sample(output)
