"""A user's function that describes part of a model, and whose further parameters are settings."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput, ReplicateFailed
from simlab.base.returned import checked_array, own_copy
from simlab.base.settings import Settings
from simlab.base.usercode import UserCode, explained
from simlab.montecarlo.protocol import Scalar
from simlab.montecarlo.streams import Chunk
from simlab.users.fixed_seeds import require_no_fixed_seed
from simlab.users.seeding import each_replicate, generators

Value = TypeVar("Value")


@dataclass(frozen=True)
class UserFunction:
    """The function that the setting `key` names, with the values of the settings that it names.

    >>> settings = Settings({"spectrum": lambda p, rate, top=8: top / rate ** np.arange(p)})
    >>> readers = {"p": lambda: 3, "rate": lambda: 2}
    >>> spectrum = UserFunction.read(settings, "spectrum", readers=readers)
    >>> spectrum.vector("the p eigenvalues", 3).tolist(), spectrum.columns
    ([8.0, 4.0, 2.0], {'spectrum': '<lambda>', 'p': 3, 'rate': 2})
    """

    key: str
    code: UserCode
    arguments: Mapping[str, Any]

    @classmethod
    def read(
        cls,
        settings: Settings,
        key: str,
        *,
        data: Sequence[str] = (),
        readers: Mapping[str, Callable[[], Any]] | None = None,
        decides: Collection[str] = (),
    ) -> "UserFunction":
        """Load the function, and read the settings that it names.

        Parameters
        ----------
        data
            The names of the arguments that every call passes by position.
        readers
            For settings that the problem validates or has defaults for, such as `p`: how to read
            each. Any other is passed as the user wrote it.
        decides
            Those of the `readers` for which the function's own default holds unless they are set.
        """
        code, readers = UserCode.load(settings.get(key)), readers or {}
        try:
            code.signature.bind_partial(*data)
        except (TypeError, ValueError) as error:
            usage = ", ".join([*data, "..."])
            raise BadInput(f"Cannot call {key}={code.name}: {error}. Write f({usage}).") from None
        arguments = {}
        for name in code.names[len(data) :]:
            default = code.defaults.get(name)
            if name in decides and name not in settings and default is not None:
                arguments[name] = default
            elif name in readers:
                arguments[name] = readers[name]()
            elif name == "rng":
                continue
            elif name in settings:
                arguments[name] = settings.lend(name, code)
            elif name in code.required:
                raise BadInput(f"{key}={code.name} needs {name}, which is not set. Set {name}.")
        return cls(key, code, arguments)

    @property
    def columns(self) -> dict[str, Scalar]:
        """Its name and settings, for the tables and the law of the data.

        A cell's identity needs `code.version` as well.
        """
        shown = {k: v if isinstance(v, int | float) else str(v) for k, v in self.arguments.items()}
        return {self.key: self.code.name, **shown}

    def __call__(self, *data: Any, rng: np.random.Generator | None = None) -> Any:
        """Call it on copies. Use `each` for a function that draws at random."""
        keywords = {name: own_copy(value) for name, value in self.arguments.items()}
        if "rng" in self.code.names[len(data) :]:
            keywords["rng"] = rng
        return self.code.target(*map(own_copy, data), **keywords)

    def each(self, chunk: Chunk, check: Callable[[Any], Value], *data: Any) -> list[Value]:
        """Call it for each replicate, with its own `rng` and that replicate's entry of the `data`.

        `check` converts an output to a copy of it, or raises `BadOutput`.
        """
        values = self._each(chunk, check, *data)
        name, first = f"{self.key}={self.code.name}", [batch[0] for batch in data]
        target = self.code.target
        require_no_fixed_seed(chunk, self, name, target, lambda rng: self(*first, rng=rng))
        return values

    def _each(self, chunk: Chunk, check: Callable[[Any], Value], *data: Any) -> list[Value]:
        streams = generators(chunk, self.key)

        def replicate(position: int) -> Value:
            try:
                return check(self(*(batch[position] for batch in data), rng=streams(position)))
            except Exception as error:
                raise BadOutput(self._failure(error)) from error

        return each_replicate(chunk, self.code, replicate, self.key)

    def vector(self, meaning: str, length: int | None = None) -> Floats:
        """Call it while planning, for a list of numbers such as "the p eigenvalues".

        Its draws follow from its settings alone, so every seed and worker has the same list. It
        may therefore fix a seed of its own.
        """

        def check(output: Any) -> Floats:
            return checked_array(output, (np.size(output) if length is None else length,))

        settings = {name: value for name, value in self.columns.items() if name != self.key}
        try:
            return self._each(Chunk(settings, 1), check)[0]
        except ReplicateFailed as error:
            raise BadInput(f"{error.reason}. It must return {meaning}.") from error

    def _failure(self, error: Exception) -> str:
        return f"{self.key}={self.code.name} failed: {explained(error)}"
