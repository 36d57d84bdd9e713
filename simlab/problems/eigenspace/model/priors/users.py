"""A user's own prior, as a function that draws the leading eigenvectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadOutput
from simlab.base.returned import checked_array
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Scalar
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.parts import Prior
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from simlab.users.functions import UserFunction


@dataclass(frozen=True)
class UsersPrior(Prior):
    """`f(rng, p, k)` returns U's first k columns, where k counts the eigenvalues above the lowest.

    Gram–Schmidt makes them orthonormal.
    """

    function: UserFunction

    @classmethod
    def read(cls, settings: Settings, spectrum: Spectrum) -> Self:
        readers = {"p": lambda: spectrum.p, "k": lambda: spectrum.above_bulk}
        return cls(UserFunction.read(settings, "prior", readers=readers))

    def __post_init__(self) -> None:
        vars(self)["name"] = self.function.code.name

    @property
    def parameters(self) -> dict[str, Scalar]:
        return {key: value for key, value in self.function.columns.items() if key != "k"}

    @property
    def code_versions(self) -> tuple[str, ...]:
        return (self.function.code.version,)

    def draw(self, spectrum: Spectrum, size: int, rng: np.random.Generator) -> Floats:
        chunk, p, k = Chunk(int(rng.integers(2**63)), size), spectrum.p, spectrum.above_bulk

        def orthonormal(output: object) -> Floats:
            columns = checked_array(output, (p, k), (p, p), (p,))
            basis, upper = np.linalg.qr(columns.reshape(p, -1)[:, :k])
            if len(upper) < k or (np.abs(np.diag(upper)) <= 1e-10 * np.abs(upper).max()).any():
                raise BadOutput(f"its columns span fewer than {k} dimensions")
            return np.asarray(basis * np.sign(np.diag(upper)))

        return np.array(self.function.each(chunk, orthonormal))
