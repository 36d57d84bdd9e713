"""Entries that go missing independently of their values."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.base.digest import digest
from simlab.base.errors import BadInput, BadOutput, InvalidCell, ReplicateFailed
from simlab.base.returned import real_array
from simlab.base.settings import Setting, Settings
from simlab.base.usercode import is_user_code
from simlab.montecarlo.protocol import Scalar
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.incomplete.observations.lossless import Lossless
from simlab.problems.eigenspace.model.parts import Channel, Observation, stages
from simlab.problems.eigenspace.spectra.reading import short_text
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from simlab.users.functions import UserFunction

OBSERVED = Setting.value(
    "observed",
    None,
    "The probability that an entry is seen: one number, a list of p, or your own function "
    "`f(rng, n, p)`. Estimators get NaN for the [missing entries](incomplete.md#missing-entries), "
    "and `pca` puts zeros there.",
    unset="every entry is seen",
    one_for_each="p",
)


@dataclass(frozen=True)
class MissingEntries(Channel):
    """Each entry is seen independently. A symmetric matrix loses an entry with its mirror image.

    Attributes
    ----------
    chances
        One for all entries, (1,), or one for each coordinate, (p,). With a `function` they are
        only a rough guide, from one trial call.
    columns
        What the user wrote, for the tables.
    content
        What the draws depend on.
    function
        The user's own, which gives each replicate its chances.
    """

    declared = (OBSERVED,)
    example: ClassVar = {"observed": 0.6, "n": 30}
    order = 20

    chances: Floats = field(compare=False)
    columns: dict[str, Scalar] = field(compare=False)
    content: str = ""
    function: UserFunction | None = None

    @classmethod
    def evenly(cls, source: Observation, chance: float) -> Self:
        return cls(source, np.array([chance]), {OBSERVED.key: chance}, repr(chance))

    @classmethod
    def around(cls, source: Observation, settings: Settings, spectrum: Spectrum) -> Observation:
        given = settings.optional(OBSERVED)
        if given is None:
            return source
        if is_user_code(given):
            return cls._from_function(source, settings, spectrum.p)
        if not isinstance(given, list | tuple) and np.ndim(given) > 1:
            raise BadInput(
                f"observed has shape {np.shape(given)}, so it could be a chance for each entry or "
                "a sweep over its rows. For the former give a function that returns it, as in "
                "observed=lambda: chances. To sweep, give a list of lists."
            )
        if isinstance(given, list | tuple) or np.ndim(given):
            channel = cls._from_list(source, settings, spectrum.p)
        else:
            channel = cls.evenly(source, settings.number(OBSERVED.key, positive=True, maximum=1))
        return channel if channel.chances.min() < 1 else Lossless(source, channel)

    @classmethod
    def _from_list(cls, source: Observation, settings: Settings, p: int) -> Self:
        chances = settings.numbers(OBSERVED.key, minimum=0, maximum=1)
        text = short_text(chances)
        if len(chances) not in (1, p):
            raise InvalidCell(
                f"observed={text} has length {len(chances)}, but p={p} coordinates each need a "
                f"chance. Give {p} values, or change p."
            )
        if not chances.any():
            raise BadInput(f"With observed={text} no entry is ever seen. Raise a chance above 0.")
        if chances.min() == chances.max():
            return cls.evenly(source, float(chances[0]))
        return cls(source, chances, {OBSERVED.key: text}, digest(chances))

    @classmethod
    def _from_function(cls, source: Observation, settings: Settings, p: int) -> Self:
        # An unknown mean adds a row to those of the clean sample.
        rows = max(int(stage.parameters.get("n") or stage.n) for stage in stages(source))
        n = p if source.symmetric else rows
        function = UserFunction.read(
            settings, OBSERVED.key, readers={"p": lambda: p, "n": lambda: n, "q": lambda: n}
        )
        columns = {k: v for k, v in function.columns.items() if k not in ("n", "p", "q")}
        try:
            (trial,) = _called(function, source, (n, p), Chunk("trial of observed", 1))
        except ReplicateFailed as error:
            raise BadInput(f"{error.reason}. It must return each entry's chance.") from error
        if n == p and not source.symmetric:
            _require_upright_rows(function, "p" if _is_transposed(function, source) else "n", n)
        return cls(source, trial.mean(axis=0), columns, function=function)

    @property
    def parameters(self) -> dict[str, Scalar]:
        return self.columns

    @property
    def law(self) -> Any:
        return super().law if self.is_even else [super().law, self.content]

    @property
    def code_versions(self) -> tuple[str, ...]:
        return (self.function.code.version,) if self.function else ()

    @property
    def is_even(self) -> bool:
        """Whether all entries have one chance."""
        return self.function is None and len(self.chances) == 1

    @property
    def share_kept(self) -> float:
        # A function that hid nothing in its trial may still do so in a replicate.
        return min(float(self.chances.mean()), 1 - 1e-9)

    @property
    def known(self) -> dict[str, Any]:
        if self.function:
            return {}
        return {"observed": float(self.chances[0]) if self.is_even else self.chances}

    def entry_chances(self) -> Floats:
        """The `chances`, in a shape that broadcasts to one replicate's data."""
        return np.add.outer(self.chances, self.chances) / 2 if self.symmetric else self.chances

    def ruin_chances(self, spectrum: Spectrum, count: int) -> tuple[float, ...]:
        """Rough chances that any entry is missing, and that some coordinate is seen too rarely."""
        p, rows, usual = spectrum.p, spectrum.p if self.symmetric else self.n, self.chances.mean()
        useful = self.chances * special.bdtrc(count - 1, p - 1, usual)
        too_few = special.betainc(max(rows - count + 1, 1), count, 1 - useful)
        return rows * p * float(1 - usual), p * float(too_few.mean())

    def garble(self, data: Floats, rng: np.random.Generator) -> Floats:
        uniform = rng.random(data.shape)
        if self.function:
            chunk = Chunk(int(rng.integers(2**63)), len(data))
            seen = uniform < np.array(_called(self.function, self.source, data.shape[1:], chunk))
        else:
            seen = uniform < self.entry_chances()
        if self.symmetric:
            seen = np.triu(seen) | np.triu(seen).mT
        return np.where(seen, data, np.nan)


def _is_transposed(function: UserFunction, source: Observation) -> bool:
    """Whether it names q, and so means the data of model=svd as users see them, not as held."""
    return "q" in function.arguments and "q" in source.clean.parameters


def _require_upright_rows(function: UserFunction, size: str, rows: int) -> None:
    """Refuse a flat list of the rows' chances, which square data would take for the columns'."""
    if size not in function.arguments:
        return
    taller = replace(function, arguments={**function.arguments, size: rows + 1})
    # A function that serves only the real size says nothing about its meaning.
    with suppress(ReplicateFailed):
        if taller.each(Chunk("trial of observed", 1), np.shape) == [(rows + 1,)]:
            raise BadInput(
                f"observed={function.code.name} returns shape ({size},), which would give its "
                f"chances to the columns. A chance for each row has shape ({size}, 1)."
            )


def _called(
    function: UserFunction, source: Observation, shape: tuple[int, ...], chunk: Chunk
) -> list[Floats]:
    """Each replicate's chances from the user's function, in the `shape` of its data."""
    is_transposed = _is_transposed(function, source)
    wanted = shape[::-1] if is_transposed else shape

    def check(output: Any) -> Floats:
        given = np.array(real_array(output))
        try:
            chances = np.broadcast_to(given, wanted)
        except ValueError:
            raise BadOutput(
                f"it returned shape {given.shape}, which does not broadcast to {wanted}; a chance "
                f"for each row has shape ({wanted[0]}, 1)"
            ) from None
        if not (valid := (given >= 0) & (given <= 1)).all():
            raise BadOutput(f"it returned {given[~valid][0]:g}, but a chance is from 0 to 1")
        if not source.symmetric:
            return chances.T if is_transposed else chances
        if given.shape == shape and not np.allclose(given, given.T):
            raise BadOutput("its matrix is not symmetric, but mirror images go missing together")
        return (chances + chances.T) / 2

    return function.each(chunk, check)


def missing_stage(observation: Observation) -> MissingEntries | None:
    """The stage at which entries go missing, if there is one."""
    return next((stage for stage in stages(observation) if type(stage) is MissingEntries), None)
