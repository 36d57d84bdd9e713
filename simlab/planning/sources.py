"""What the planner is asked about: a known spectrum, or a pilot. Both offer the same members."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from simlab.base import costs
from simlab.base.arrays import Integers
from simlab.base.digest import digest
from simlab.base.errors import BadInput
from simlab.base.limits import require_memory
from simlab.base.settings import Setting, Settings
from simlab.files.options import FileOptions
from simlab.montecarlo.protocol import Scalar
from simlab.planning.crossing import SampleSize
from simlab.planning.pilot_data.plausible import Components, Findings, examine
from simlab.planning.pilot_data.sizes import pilot_sizes
from simlab.planning.pilot_data.spectrum_range import SpectrumRange
from simlab.planning.pilot_data.table import read_pilot
from simlab.planning.sizes import Sizes
from simlab.problems.eigenspace.model.targets import read_target
from simlab.problems.eigenspace.problem import PCA
from simlab.study.request.grid import listed

DATA = Setting.value(
    "data",
    None,
    "A pilot table with a row for each observation, in place of a spectrum. It is centred, and "
    "sizes include a row for that.",
)
STANDARDIZE = Setting.flag("standardize", False, "Scale the pilot's variables to unit variance.")
DROP = Setting.value("drop", None, "The pilot's columns to leave out.", holds_words=True)
COLUMNS = Setting.value(
    "columns",
    None,
    "The pilot's columns to use. `all` takes labels and identifiers for measurements too.",
    unset="all but labels",
    holds_words=True,
)
TRANSPOSE = Setting.flag(
    "transpose", False, "Whether the pilot has its variables in rows.", unset="refused if in doubt"
)
INDEPENDENT = Setting.flag(
    "independent",
    False,
    "Take the pilot's rows for independent whatever their order, as when sorted.",
)
KEEP_OUTLIERS = Setting.flag(
    "keep_outliers",
    False,
    "Take a pilot's far values for measurements, even if they look like codes or decide the plan.",
)
CONFIDENCE = Setting.number(
    "confidence", 0.9, "How often a range should cover the truth.", minimum=0.5, maximum=0.99
)
OF_PILOT: tuple[Setting[Any], ...] = (
    STANDARDIZE,
    DROP,
    COLUMNS,
    TRANSPOSE,
    INDEPENDENT,
    KEEP_OUTLIERS,
)

_COMPONENTS = 5
_WIDE = 500


class KnownSpectrum:
    """A problem as `simlab` reads it, but without a size.

    Attributes
    ----------
    indices, parameters, read
        The target, the answer's columns, and sentences that say what was read.
    default_components
        How many components to report on, if d is not set.
    centring
        The number of rows that estimating the mean costs.
    """

    centring = 0

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        own = Settings(sizes.problem)
        problem, self.sizes = PCA(own), sizes
        settings.used |= own.used - {"n", "gamma", "loss", "prior", "at"}
        self._truncated = problem.truncated
        self.indices, self._spectrum = problem.model.indices, problem.model.spectrum
        columns = problem.parameters.items()
        self.parameters = {
            key: value for key, value in columns if key not in ("n", "loss", "prior")
        }
        self.parameters["seed"] = sizes.seed
        # Notes on what `run` would simulate do not concern a plan.
        read = [note for note in problem.notes if note.startswith("Read ")]
        left_out = [note for note in problem.notes if note.startswith("Left out")]
        named = "The spectrum is {spectrum}, with p = {p:,}.".format_map(self.parameters)
        self.read = (*(read or [named]), *left_out)
        # A flat tail may be a guess, so the component just above it is not reported unasked.
        tail = int(self._spectrum.counts[-1])
        above_tail = self._spectrum.p - tail - (tail > 1)
        self.default_components = max(len(self.indices), min(above_tail, _COMPONENTS))

    def three_sizes(self) -> tuple[list[SampleSize], list[str]]:
        (best, note), proven = self.sizes.best(), self.sizes.proven
        truncation = f"The best method was simulated on the first {self._spectrum.p} directions."
        notes = [truncation, note] if self._truncated else [note]
        return [SampleSize(proven, proven, proven), best, self.sizes.pca], notes

    def findings(self, indices: Integers) -> Findings:
        require_memory(
            costs.array_bytes(self._spectrum.p, copies=8), "A table of the components", "Lower p."
        )
        return Findings(indices, SpectrumRange(*[self._spectrum.eigenvalues] * 3))


class PilotData:
    """A pilot. `pilots` keeps those that were read, for the other points of a sweep."""

    centring = 1

    def __init__(self, settings: Settings, sizes: Sizes, pilots: dict[str, Components]) -> None:
        data, standardize = settings[DATA], settings[STANDARDIZE]
        drop, columns = (list(map(str, listed(settings.read(key, [])))) for key in (DROP, COLUMNS))
        transpose = settings.optional(TRANSPOSE)
        self.indices, target = read_target(settings, default_d=1)
        self._confidence, self._independent = settings[CONFIDENCE], settings[INDEPENDENT]
        name = str(data) if isinstance(data, str | Path) else ""
        options, keep_outliers = FileOptions.of(settings), settings[KEEP_OUTLIERS]
        key = digest(name, drop, columns, transpose, standardize, options.given, keep_outliers)
        if key not in pilots:
            table, notes = read_pilot(data, drop, columns, transpose, options, keep_outliers)
            pilots[key] = Components.of(table, standardize, notes)
        self.pilot = pilots[key]
        self.sizes = replace(sizes, wide=self.pilot.p > _WIDE and not sizes.patient)
        self.read, (rows, rank) = self.pilot.notes, self.pilot.scores.shape
        most = min(self.pilot.usable, rank - 1)
        if self.indices[-1] >= self.pilot.usable or len(self.indices) >= rank:
            raise BadInput(
                f"The target reaches direction {self.indices[-1] + 1}, but a pilot of {rows} rows "
                f"in p = {self.pilot.p} can judge only {most}. Lower d, or give more data."
            )
        self.default_components = min(most, _COMPONENTS)
        self.parameters: dict[str, Scalar] = {
            "data": name or digest(self.pilot.values)[:16],
            "drop": " ".join(drop),
            "standardize": standardize,
            "rows": rows,
            "p": self.pilot.p,
            **target,
            "confidence": self._confidence,
            "seed": sizes.seed,
        }
        # These join the columns only when set, so that they do not rename other plans.
        optional: dict[str, Scalar] = {"columns": " ".join(columns), "transpose": transpose}
        optional["independent"] = self._independent
        self.parameters |= {key: value for key, value in optional.items() if value}
        # The column `rows` counts the observations.
        given = options.given.items()
        self.parameters |= {"lines" if key == "rows" else key: value for key, value in given}

    def three_sizes(self) -> tuple[list[SampleSize], list[str]]:
        sizes, notes = pilot_sizes(self.pilot, self.findings(self.indices), self.sizes)
        notes.append("To see how far the pilot's own components can be trusted, set n=pilot.")
        return sizes, notes

    def findings(self, indices: Integers) -> Findings:
        return examine(self.pilot, indices, self._confidence, self.sizes.seed, self._independent)


Source = KnownSpectrum | PilotData
