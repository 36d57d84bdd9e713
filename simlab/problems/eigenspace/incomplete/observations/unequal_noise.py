"""Further Gaussian noise, whose variance differs between coordinates."""

import functools
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.digest import digest
from simlab.base.errors import BadInput, InvalidCell
from simlab.base.settings import Setting, Settings
from simlab.base.usercode import is_user_code
from simlab.files.tabular import read_column, read_table
from simlab.montecarlo.protocol import Scalar
from simlab.problems.eigenspace.incomplete.observations.lossless import Lossless
from simlab.problems.eigenspace.model.parts import Channel, Observation
from simlab.problems.eigenspace.spectra.reading import coarse, short_text
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from simlab.users.functions import UserFunction

VARIANCES = Setting.value(
    "variances",
    None,
    "The variances of [further noise](incomplete.md#unequal-noise) on the p coordinates. Give a "
    "list, a file, or your own function that returns them.",
    unset="no further noise",
    holds_list=True,
)
# The squares of larger variances, which the likelihood needs, would overflow.
_LARGEST = 1e100
_DEVIATIONS = re.compile(r"deviation|(^|[\W_])(s(t|td)?[\W_]*d(ev)?|sigma|σ)s?$", re.IGNORECASE)


def ramp(p: int, top: float = 4) -> Floats:
    """Variances that rise evenly from 0 to `top`.

    >>> ramp(3).tolist()
    [0.0, 2.0, 4.0]
    """
    return top * np.arange(p) / (p - 1)


@dataclass(frozen=True)
class UnequalNoise(Channel):
    """Adds N(0, v_j) to coordinate j of every row.

    A symmetric matrix gets symmetric noise, with the variance (v_i + v_j)/2 off the diagonal and
    2v_i on it. Equal variances v then raise its σ² by v.

    Attributes
    ----------
    columns
        What the user wrote, for the tables.
    content
        A digest of the variances, which identifies them in place of a file's path.
    """

    declared = (VARIANCES,)
    example: ClassVar = {"variances": f"{__name__}:ramp", "n": 30}
    order = 10

    variances: Floats = field(compare=False)
    columns: dict[str, Scalar] = field(compare=False)
    content: str

    @classmethod
    def around(cls, source: Observation, settings: Settings, spectrum: Spectrum) -> Observation:
        given = settings.optional(VARIANCES)
        if given is None:
            return source
        variances, columns, content = _read(given, settings, spectrum.p)
        _check(variances, spectrum.p, f"variances={columns['variances']}")
        channel = cls(source, variances, columns, content)
        return channel if variances.any() else Lossless(source, channel)

    @property
    def parameters(self) -> dict[str, Scalar]:
        return self.columns

    @property
    def law(self) -> Any:
        return [self.source.law, "variances", self.content]

    @property
    def known(self) -> dict[str, Any]:
        return {"variances": self.variances}

    def log_rounding_gain(self, spectrum: Spectrum, above: int, *, squares: bool) -> float:
        if self.clean.has_covariance and spectrum.ends_in_zero:
            spectrum = spectrum.raised(float(self.variances.mean()))
        return super().log_rounding_gain(spectrum, above, squares=squares)

    def garble(self, data: Floats, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal(data.shape)
        noise *= np.sqrt(self.variances)
        return data + ((noise + noise.mT) / math.sqrt(2) if self.symmetric else noise)


def _read(given: Any, settings: Settings, p: int) -> tuple[Floats, dict[str, Scalar], str]:
    """The variances, their columns and their digest."""
    path = Path(given).expanduser() if isinstance(given, str | Path) else None
    if is_user_code(given) and not (path and path.is_file()):
        function = UserFunction.read(settings, "variances", readers={"p": lambda: p})
        values = function.vector("the p variances")
        return values, function.columns, digest(coarse(values))
    if path:
        status = path.stat() if path.is_file() else None
        values = _from_file(path, status and (status.st_ino, status.st_size, status.st_mtime_ns))
        return values, {"variances": str(path)}, digest(values)
    values = settings.numbers("variances")
    return values, {"variances": short_text(values)}, digest(values)


@functools.lru_cache(maxsize=16)
def _from_file(path: Path, version: object) -> Floats:
    values, table = read_column(path), read_table(path)
    if header := next(filter(_DEVIATIONS.search, table.names), None):
        raise BadInput(
            f"{path} is headed {header!r}, so it seems to hold standard deviations. Square them, "
            "and head them 'variance'."
        )
    return values


def _check(variances: Floats, p: int, source: str) -> None:
    faulty = (variances < 0) | (variances > _LARGEST)
    if faulty.any():
        at = int(faulty.argmax())
        raise BadInput(
            f"Entry {at + 1} of {source} is {variances[at]:g}, but a variance must be from 0 to "
            f"{_LARGEST:g}. Correct it."
        )
    if len(variances) != p:
        raise InvalidCell(
            f"{source} has length {len(variances)}, but p={p} coordinates each need a variance. "
            f"Give {p} values, or change p."
        )
