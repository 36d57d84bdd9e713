"""The spectra that users can ask for, read from a cell's settings."""

import functools
import inspect
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput, InvalidCell, unknown
from simlab.base.limits import MAX_P, require_memory
from simlab.base.settings import Settings
from simlab.base.tabular import read_column
from simlab.base.usercode import UserCode, checked_array, is_user_code
from simlab.montecarlo.protocol import Scalar
from simlab.problems.eigenspace.model import Spectrum

NAMES = ("spiked", "polynomial", "exponential", "explicit", "file")
DEFAULT_P = 30


@dataclass(frozen=True)
class Decay:
    """λ_j = j^(−α−1) or e^(−αj), for j = 1, 2, …"""

    name: Literal["polynomial", "exponential"]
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


@functools.lru_cache(maxsize=16)
def _first(decay: Decay, p: int) -> Spectrum:
    require_memory(48 * p, f"A {decay.name} spectrum with p={p:,}", "Lower p, or set p=inf.")
    logs = decay.logs(np.arange(1.0, p + 1))
    return Spectrum(np.exp(logs), logs, np.ones(p, dtype=np.int64))


@dataclass(frozen=True)
class Reading:
    """A spectrum, or at p=inf its law of decay, with the columns and notes that describe it."""

    spectrum: Spectrum | Decay
    parameters: dict[str, Scalar]
    default_d: int
    notes: list[str] = field(default_factory=list)


def read_spectrum(settings: Settings, *, covariance: bool, reach: int | None) -> Reading:
    """The cell's spectrum. A `covariance` must be positive; `reach` is the target's last index."""
    name = settings.get("spectrum", "spiked")
    if is_user_code(name):
        return _from_code(settings, UserCode.load(name), covariance)
    if name == "spiked":
        return _spiked(settings, covariance, reach)
    if name in ("polynomial", "exponential"):
        alpha = settings.number("alpha", 1, minimum=0, positive=name == "exponential")
        decay = Decay(name, alpha)
        spectrum = decay if _is_infinite(settings) else decay.first(_dimension(settings))
        return Reading(spectrum, {"spectrum": name, "alpha": alpha}, default_d=3)
    if name == "explicit":
        values = settings.numbers("values")
        columns: dict[str, Scalar] = {"spectrum": name, "values": short_text(values)}
        return _listed(values, "values", columns, covariance)
    if name == "file":
        return _from_file(settings, covariance, reach)
    raise unknown("spectrum", name, NAMES, "your own as module:callable")


def short_text(values: Any) -> str:
    """A list as one table entry, shortened if long.

    >>> short_text([4.0, 2.5])
    '4 2.5'
    """
    if len(values) <= 12:
        return " ".join(f"{value:.12g}" for value in values)
    return f"{short_text(values[:3])} … {short_text(values[-1:])} ({len(values)} values)"


def _is_infinite(settings: Settings) -> bool:
    return str(settings.get("p")).lower() in ("inf", ".inf", "infinity")


def _dimension(settings: Settings) -> int:
    if _is_infinite(settings):
        raise InvalidCell(
            "p=inf needs eigenvalues with a known, summable decay. Choose spectrum=polynomial or "
            "exponential, or a finite p."
        )
    return settings.integer("p", DEFAULT_P, minimum=2, maximum=MAX_P)


def _spiked(settings: Settings, covariance: bool, reach: int | None) -> Reading:
    p = _dimension(settings)
    noise = settings.number("noise", 1 if covariance else 0)
    if covariance and noise <= 0:
        raise InvalidCell(
            f"noise={noise:g} is not positive, and a covariance matrix's eigenvalues must be. "
            "Raise noise, or choose model=denoising."
        )
    columns: dict[str, Scalar] = {"spectrum": "spiked"}
    if "spikes" in settings:
        if "height" in settings:
            raise BadInput("spikes and height both give the leading eigenvalues. Set only one.")
        spikes = settings.numbers("spikes")
        _require_decreasing(spikes, "spikes")
        count, repeats = len(spikes), 1
        columns["spikes"] = short_text(spikes)
    else:
        height = settings.number("height", 2 if covariance else 8)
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
    return Reading(Spectrum(levels.values, levels.logs, counts), columns | {"noise": noise}, count)


def _from_file(settings: Settings, covariance: bool, reach: int | None) -> Reading:
    if "path" not in settings:
        raise BadInput("spectrum=file needs a file of eigenvalues. Set spectrum.path.")
    path = Path(str(settings.get("path"))).expanduser()
    status = path.stat() if path.is_file() else None
    values = _read_file(path, status and (status.st_ino, status.st_size, status.st_mtime_ns))
    if values[0] < values[-1]:
        values = values[::-1]
    # Noise may happen to be all positive. In a typed list such a drop would be meant.
    if covariance and (kept := _before_cliff(values)) > (reach or 1):
        values = np.where(np.arange(len(values)) < kept, values, 0)
    return _listed(values, str(path), {"spectrum": "file", "path": str(path)}, covariance)


@functools.lru_cache(maxsize=16)
def _read_file(path: Path, version: object) -> Floats:
    return read_column(path)


def _from_code(settings: Settings, code: UserCode, covariance: bool) -> Reading:
    offered: dict[str, Any] = {}
    for key, parameter in code.signature.parameters.items():
        if key == "p":
            offered[key] = _dimension(settings)
        elif key in ("n", "d") and key in settings:
            offered[key] = settings.integer(key)
        elif key in settings:
            offered[key] = settings.get(key)
        elif parameter.default is inspect.Parameter.empty and parameter.kind not in (
            parameter.VAR_POSITIONAL,
            parameter.VAR_KEYWORD,
        ):
            raise BadInput(f"spectrum={code.name} needs {key}, which is not set. Set {key}.")
    try:
        output = code.call(offered=offered)
        values = checked_array(output, (offered.get("p", np.size(output)),))
    except Exception as error:
        kind = "" if isinstance(error, BadOutput) else f"{type(error).__name__}: "
        raise BadInput(
            f"spectrum={code.name} failed: {kind}{error}. It must return the p eigenvalues."
        ) from error
    columns: dict[str, Scalar] = {"spectrum": code.name}
    for key, value in offered.items():
        columns[key] = value if isinstance(value, int | float) else str(value)
    return _listed(values, f"spectrum={code.name}", columns, covariance)


def _listed(values: Floats, source: str, columns: dict[str, Scalar], covariance: bool) -> Reading:
    notes = []
    # A signal may be negative or tiny, so its values stand unless rounding has disordered them.
    if covariance or (np.diff(values) > 0).any():
        values = _without_noise(values)
        if not covariance:
            notes.append(f"Eigenvalues in {source} that are rounding noise were set to zero.")
    _require_decreasing(values, source)
    if covariance:
        if values[-1] < 0:
            raise BadInput(
                f"{source} has the negative eigenvalue {values[-1]:g}, which is too large to be "
                "rounding noise, and a covariance matrix has none. Correct or remove it."
            )
        if left_out := int((values == 0).sum()):
            values = values[:-left_out]
            notes.append(
                f"Left out {left_out} of the eigenvalues in {source}, which are zero or rounding "
                f"noise: those directions carry no data. p is {len(values)}."
            )
    if len(values) < 2:
        raise BadInput(
            f"{source} has {len(values)} usable eigenvalue(s), so there is no direction to "
            "estimate. Give at least two" + (" positive ones." if covariance else ".")
        )
    return Reading(Spectrum.of(values), columns, default_d=1, notes=notes)


def _without_noise(values: Floats) -> Floats:
    """Zero the rounding noise, if a zero or a negative value shows that there is some."""
    if not len(values) or values.min() > 0:
        return values
    size, top = -values.min(), values.max()
    noisy = np.abs(values) <= 10 * size
    rest = values[~noisy]
    # Noise from single precision counts as such only if it lies far below all the rest.
    single = size <= 1e-6 * top and len(rest) > 1 and rest.min() > 100 * size
    if size > 1e-12 * top and not single:
        return values
    noisy[_before_cliff(values) :] = True
    return np.where(noisy, 0, values)


def _before_cliff(values: Floats) -> int:
    """How many values come before a sheer drop to the rounding error of the largest."""
    largest_after = np.maximum.accumulate(np.abs(values[::-1]))[::-1][1:]
    cliffs = (largest_after < 1e-4 * values[:-1]) & (largest_after < 1e-14 * values[0])
    cliffs &= values[:-1] > 1e-12 * values[0]
    return int(np.argmax(cliffs)) + 1 if cliffs.any() else len(values)


def _require_decreasing(values: Floats, source: str) -> None:
    for at in np.flatnonzero(np.diff(values) > 0)[:1]:
        raise BadInput(
            f"The eigenvalues in {source} are not in decreasing order: {values[at]:.12g} comes "
            f"before {values[at + 1]:.12g}, so it is unclear which ones lead. Sort them."
        )
