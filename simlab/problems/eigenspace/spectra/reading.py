"""The spectra that users can ask for, read from a cell's settings."""

from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, InvalidCell
from simlab.base.limits import MAX_P, require_memory
from simlab.base.settings import Setting, Settings
from simlab.base.usercode import UserCode
from simlab.files import spectrum_columns
from simlab.files.options import OF_FILE, FileOptions
from simlab.montecarlo.protocol import Scalar
from simlab.problems.eigenspace.spectra.eigenvalue_lists import (
    checked_eigenvalues,
    require_decreasing,
)
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from simlab.users.functions import UserFunction

SPECTRUM = Setting.code(
    "spectrum",
    "spiked",
    "The known eigenvalues. `spiked` is a few over a flat bulk, `polynomial` is j^(−α−1) and "
    "`exponential` is e^(−αj). `explicit` and `file` list them. Your own function may "
    "return them.",
    options=("spiked", "polynomial", "exponential", "explicit", "file"),
)
P = Setting.integer(
    "p",
    30,
    "The dimension. [`p=inf`](simulation.md#pinf) is allowed for the two decaying spectra. A list "
    "or a whole file of eigenvalues sets it.",
    minimum=2,
    maximum=MAX_P,
)
SPIKES = Setting.numbers(
    "spikes",
    None,
    "The leading eigenvalues themselves, in decreasing order.",
    unset="d equal ones, of `height`",
    when="spectrum=spiked",
)
HEIGHT = Setting.number(
    "height",
    None,
    "The value of d equal spikes.",
    unset="2, or 8 for a signal",
    when="spectrum=spiked",
)
NOISE = Setting.number(
    "noise",
    None,
    "All the other eigenvalues.",
    unset="1, or 0 for a signal",
    when="spectrum=spiked",
)
ALPHA = Setting.number(
    "alpha", 1, "The rate of decay.", minimum=0, when="spectrum=polynomial,exponential"
)
VALUES = Setting.numbers("values", None, "A decreasing list.", when="spectrum=explicit")
PATH = Setting.value("path", None, "A [file of eigenvalues](files.md).", when="spectrum=file")
TOTAL = Setting.number(
    "total",
    None,
    "The total variance, for a file of the leading eigenvalues only.",
    positive=True,
    unset="the file is whole, or holds shares",
    when="spectrum=file",
)
COLUMN = Setting.value(
    "column",
    None,
    "The file's column, or labelled row, that gives the spectrum.",
    unset="refused if in doubt",
    when="spectrum=file",
)
HOLDS = Setting.choice(
    "holds",
    None,
    "What that column holds. `roots` are standard deviations or singular values.",
    options=spectrum_columns.HOLDS,
    unset="refused if in doubt",
    when="spectrum=file",
)
SPECTRUM_SETTINGS: tuple[Setting[Any], ...] = (
    *(SPECTRUM, SPIKES, HEIGHT, NOISE, ALPHA, VALUES, PATH, TOTAL, COLUMN, HOLDS),
    *(setting.but(when="spectrum=file") for setting in OF_FILE),
    P,
)
_POSITIVE_ALPHA = ALPHA.but(positive=True)


@dataclass(frozen=True)
class Decay:
    """λ_j = j^(−α−1) or e^(−αj), for j = 1, 2, …"""

    name: str
    alpha: float

    def logs(self, places: Floats) -> Floats:
        return -(self.alpha + 1) * np.log(places) if self.is_polynomial else -self.alpha * places

    def log_tail(self, places: Floats, power: int = 1) -> Floats:
        """log Σ λ_j^power over all j past each place; by the midpoint rule if polynomial."""
        if self.is_polynomial:
            excess = power * (self.alpha + 1) - 1
            return np.asarray(-excess * np.log(places + 0.5) - np.log(excess))
        return np.asarray(power * self.logs(places + 1) - np.log(-np.expm1(-power * self.alpha)))

    def first(self, p: int) -> Spectrum:
        return _first(self, p)

    @property
    def is_polynomial(self) -> bool:
        return self.name == "polynomial"


@lru_cache(maxsize=16)
def _first(decay: Decay, p: int) -> Spectrum:
    require_memory(
        costs.array_bytes(p, copies=6),
        f"A {decay.name} spectrum with p={p:,}",
        "Lower p, or set p=inf.",
    )
    logs = decay.logs(np.arange(1.0, p + 1))
    return Spectrum(np.exp(logs), logs, np.ones(p, dtype=np.int64), [decay.name, decay.alpha, p])


@dataclass(frozen=True)
class Reading:
    """A spectrum, or at p=inf its law of decay, with the columns and notes that describe it.

    Attributes
    ----------
    zeros
        How many more of a covariance matrix's eigenvalues were listed, as zero or rounding noise.
    """

    spectrum: Spectrum | Decay
    parameters: dict[str, Scalar]
    default_d: int
    notes: list[str] = field(default_factory=list)
    zeros: int = 0

    def with_zeros(self) -> "Reading":
        """The spectrum in all the dimensions that were listed."""
        if not self.zeros:
            return self
        assert isinstance(self.spectrum, Spectrum)
        note = f"Took {self.zeros} of the eigenvalues, which are zero or rounding noise, for zero."
        spectrum = self.spectrum.with_zeros(self.zeros)
        return Reading(spectrum, self.parameters, self.default_d, [*self.notes, note])

    def without_zeros(self) -> "Reading":
        """The spectrum within the span of the directions that vary."""
        if not self.zeros:
            return self
        assert isinstance(self.spectrum, Spectrum)
        note = (
            f"Left out {self.zeros} of the eigenvalues, which are zero or rounding noise: those "
            f"directions carry no data. p is {self.spectrum.p}. Estimators other than pca and "
            f"the Bayes rule see all {self.spectrum.p + self.zeros} coordinates."
        )
        return Reading(self.spectrum, self.parameters, self.default_d, [*self.notes, note])


def read_spectrum(settings: Settings, *, covariance: bool, reach: int | None) -> Reading:
    """The cell's spectrum. A `covariance` has none below 0; `reach` is the target's last index."""
    name = settings[SPECTRUM]
    if isinstance(name, UserCode):
        return _from_code(settings, covariance)
    if name == "spiked":
        return _spiked(settings, covariance, reach)
    if name == "explicit":
        values, notes = checked_eigenvalues(settings[VALUES], "values", covariance)
        columns: dict[str, Scalar] = {"spectrum": name, "values": short_text(settings[VALUES])}
        return Reading(Spectrum.of(values), columns, 1, notes, len(settings[VALUES]) - len(values))
    if name == "file":
        return _from_file(settings, covariance, reach)
    decay = Decay(name, settings[ALPHA if name == "polynomial" else _POSITIVE_ALPHA])
    spectrum = decay if settings.is_infinite(P) else decay.first(settings[P])
    return Reading(spectrum, {"spectrum": name, "alpha": decay.alpha}, default_d=3)


def short_text(values: Any) -> str:
    """A list as one table entry, shortened if long.

    >>> short_text([4.0, 2.5])
    '4 2.5'
    """
    if len(values) <= 12:
        return " ".join(f"{value:.12g}" for value in values)
    return f"{short_text(values[:3])} … {short_text(values[-1:])} ({len(values)} values)"


def _dimension(settings: Settings) -> int:
    if settings.is_infinite(P):
        raise InvalidCell(
            "p=inf needs eigenvalues with a known, summable decay. Choose spectrum=polynomial or "
            "exponential, or a finite p."
        )
    return settings[P]


def _spiked(settings: Settings, covariance: bool, reach: int | None) -> Reading:
    p = _dimension(settings)
    noise = settings.read(NOISE, default=1 if covariance else 0)
    if covariance and noise < 0:
        raise InvalidCell(
            f"noise={noise:g} is negative, and a covariance matrix has no such eigenvalue. "
            "Raise noise, or choose model=denoising."
        )
    columns: dict[str, Scalar] = {"spectrum": "spiked"}
    if SPIKES in settings:
        if HEIGHT in settings:
            raise BadInput("spikes and height both give the leading eigenvalues. Set only one.")
        spikes = settings[SPIKES]
        require_decreasing(spikes, "spikes")
        count, repeats = len(spikes), 1
        columns["spikes"] = short_text(spikes)
    else:
        height = settings.read(HEIGHT, default=2 if covariance else 8)
        count = repeats = settings.integer("d") if "d" in settings else reach or 1
        spikes = np.array([height])
        columns["height"] = height
    if spikes[-1] <= noise:
        raise InvalidCell(
            f"The spike {spikes[-1]:g} is not above noise={noise:g}. Spikes are the leading "
            "eigenvalues themselves, not their excess over the noise: raise them."
        )
    if count >= p:
        raise InvalidCell(
            f"{count} spikes leave no noise directions in p={p}. Raise p, or lower d or the "
            "number of spikes."
        )
    levels = Spectrum.of(np.append(spikes, noise))
    counts = np.append(levels.counts[:-1] * repeats, p - count)
    return Reading(replace(levels, counts=counts), columns | {"noise": noise}, count)


def _from_file(settings: Settings, covariance: bool, reach: int | None) -> Reading:
    from simlab.problems.eigenspace.spectra.files import read_spectrum_file

    if PATH not in settings:
        raise BadInput("spectrum=file needs a file of eigenvalues. Set spectrum.path.")
    path, total = str(settings[PATH]), settings.optional(TOTAL)
    p = _dimension(settings) if P in settings else None
    column = str(settings[COLUMN]) if COLUMN in settings else None
    holds, options = settings.optional(HOLDS), FileOptions.of(settings)
    found = read_spectrum_file(
        path,
        p=p,
        total=total,
        covariance=covariance,
        reach=reach,
        column=column,
        holds=holds,
        options=options,
    )
    columns: dict[str, Scalar] = {"spectrum": "file", "path": str(Path(path).expanduser())}
    columns |= {"total": total} if total else {}
    keys = {"column": column, "holds": holds} | options.given
    if given := [f"{key}={value}" for key, value in keys.items() if value is not None]:
        columns["read_as"] = " ".join(given)
    spectrum = Spectrum.of(found.eigenvalues, found.identity)
    return Reading(spectrum, columns, 1, list(found.notes), found.zeros)


def _from_code(settings: Settings, covariance: bool) -> Reading:
    whole = {key: partial(settings.integer, key) for key in ("n", "d") if key in settings}
    function = UserFunction.read(
        settings, "spectrum", readers=whole | {"p": partial(_dimension, settings)}, decides=["p"]
    )
    listed = function.vector("the p eigenvalues", function.arguments.get("p"))
    values, notes = checked_eigenvalues(listed, f"spectrum={function.code.name}", covariance)
    formula = [function.columns, coarse(values)]
    return Reading(
        Spectrum.of(values, formula), function.columns, 1, notes, len(listed) - len(values)
    )


def coarse(values: Floats) -> Floats:
    """Round to about six digits, so that a digest notices edits but not differences in CPUs."""
    mantissas, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.round(mantissas * 2**20), exponents - 20))
