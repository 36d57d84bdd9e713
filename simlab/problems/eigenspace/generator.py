"""`model=module:function`: the user's own generator draws both the data and the true subspace."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput, InvalidCell, ReplicateFailed, Unsupported
from simlab.base.returned import checked_array, kept_sample
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.protocol import Bound, Method, Problem, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import choices
from simlab.problems.eigenspace.estimators.users import orthonormal
from simlab.problems.eigenspace.model import targets
from simlab.problems.eigenspace.model.frames import Frames
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE
from simlab.problems.eigenspace.model.losses.users import UserLoss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.sample import N
from simlab.problems.eigenspace.model.parts import Observation, Prior
from simlab.problems.eigenspace.optimal import solver
from simlab.problems.eigenspace.routes.plain import Trial
from simlab.problems.eigenspace.sampling.data import (
    Data,
    Given,
    block_length,
    have_one_shape,
    split,
)
from simlab.problems.eigenspace.spectra.reading import P
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from simlab.users.functions import UserFunction

_D = targets.D.but(default=1, unset="")
# So many equal samples are not the chance repeats of a discrete law.
_LOOKS = 64
_USAGE = "It must return the data and a (p, d) basis of the true subspace."


@dataclass(frozen=True)
class _Generator(Observation, Prior):
    """The user's function, which is prior and observation in one."""

    name = "generator"
    has_covariance = False

    function: UserFunction
    n: int = 1
    symmetric: bool = False

    @property
    def law(self) -> Any:
        return self.function.columns

    @property
    def code_versions(self) -> tuple[str, ...]:
        return (self.function.code.version,)

    def log_rounding_gain(self, spectrum: Spectrum, above: int, *, squares: bool) -> float:
        return 0.0  # Any rounding is part of the user's data, so it is never grounds to refuse.

    def draw(self, *_: Any) -> Floats:
        raise NotImplementedError("U and the data are drawn together, by `pairs`.")

    def pairs(self, chunk: Chunk, shape: tuple[int, ...] | None) -> list[tuple[Any, Floats]]:
        """Each replicate's data and basis. The basis must have the `shape`, if one is given."""

        def pair(output: Any) -> tuple[Any, Floats]:
            if not isinstance(output, tuple | list) or len(output) != 2:
                raise BadOutput(f"it returned one {type(output).__name__}. {_USAGE}")
            data, basis = output
            basis = np.asarray(basis)[:, None] if np.ndim(basis) == 1 else basis
            try:
                return kept_sample(data), checked_array(basis, shape or np.shape(basis)[:2])
            except BadOutput as error:
                raise BadOutput(f"{error}. {_USAGE}") from None

        return self.function.each(chunk, pair)

    def look(self, address: str) -> tuple[Any, Floats]:
        """One replicate, drawn while planning."""
        try:
            return self.pairs(Chunk(address, 1), None)[0]
        except ReplicateFailed as error:
            raise BadInput(error.reason) from error.__cause__

    def require_variety(self, first: Any) -> None:
        """Refuse a function that returns its `first` sample whatever the replicate."""
        sample = pickle.dumps(first)
        for look in range(_LOOKS):
            data, _ = self.look(f"look {look}")
            if pickle.dumps(data) != sample:
                return
        raise BadInput(
            f"model={self.function.code.name} returned the same sample {_LOOKS + 1} times, so its "
            "replicates would not be independent. If it seeds a generator of its own, remove that: "
            "give it a parameter rng, and draw from it."
        )


class _Generated(Data):
    """Blocks of replicates from the user's generator."""

    name = "generator"

    @classmethod
    def blocks(
        cls, model: EigenspaceModel, chunk: Chunk, needs_rows: bool, **fields: Any
    ) -> Iterator[Data]:
        generator = model.observation
        assert isinstance(generator, _Generator)
        for start, block in split(chunk, block_length(model)):
            # Estimators in one cell share the draws, but a replay makes only its own.
            key = (start, chunk.only)
            pairs = generator.shared(
                chunk, key, partial(generator.pairs, block, (model.p, model.d))
            )
            samples, bases = map(list, zip(*pairs, strict=True))
            frames = Frames.of(orthonormal(bases, block.start, "the generator's"))
            whole = Given(model, block, generator, samples=samples, given=frames)
            yield from [whole] if have_one_shape(samples) else whole.singles()


class Generated(Problem):
    """A subspace, from data that your own function generates together with it."""

    reference = "pca"
    declared = (N, P, _D, choices.LOSS)

    def __init__(self, settings: Settings) -> None:
        shared: tuple[Setting[int], ...] = (N, P, _D)
        readers = {setting.key: partial(settings.__getitem__, setting) for setting in shared}
        function = UserFunction.read(settings, "model", readers=readers, decides=readers)
        generator = _Generator(function)
        arguments = function.arguments
        if arguments.get("d", 1) >= arguments.get("p", np.inf):
            raise InvalidCell(f"d={arguments['d']} leaves none of p={arguments['p']} out. Lower d.")
        data, basis = generator.look("first look")
        p, d = basis.shape
        if d >= p or (p, d) != (arguments.get("p", p), arguments.get("d", d)):
            raise BadInput(
                f"model={generator.function.code.name} returned a basis of shape {basis.shape}. "
                f"{_USAGE}"
            )
        generator.require_variety(data)
        shape = getattr(data, "shape", ())
        symmetric = shape == (p, p) and np.array_equal(data, data.T, equal_nan=True)
        n = max(int(np.prod(shape)) // p, 1) if shape else arguments.get("n", 1)
        generator = replace(generator, n=n, symmetric=symmetric)

        # Only the split into the subspace and the rest is known, and no eigenvalue.
        levels = replace(Spectrum.of(np.array([2.0, 1.0])), counts=np.array([d, p - d]))
        self.model = EigenspaceModel(levels, np.arange(d), generator, generator)
        self.loss = choices.read_loss(settings, self.model, SUBSPACE, self.claim_arguments)
        if self.loss.weighs_levels:
            raise InvalidCell(
                f"loss={self.loss.name} needs the true covariance, and a generator gives only the "
                "subspace. Use hs, operator, sin_theta, sin_theta_operator or your own loss."
            )
        columns = {key: value for key, value in generator.law.items() if key != "model"}
        self.parameters = columns | {"p": p, "d": d, "loss": self.loss.name}

    def identity(self) -> Any:
        loss = self.loss.code.version if isinstance(self.loss, UserLoss) else None
        return [self.parameters, self.model.prior.code_versions, loss]

    def bounds(self) -> Sequence[Bound]:
        return ()

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        if not method.code and method.name in solver.NAMES:
            raise Unsupported("a generator gives no likelihood, and so no Bayes rule")
        estimator = choices.estimator_for(
            method, self.loss, lambda: {"indices": self.model.indices + 1}
        )
        estimator.check()
        trial = Trial(estimator, self.model.prior, _Generated, method.metrics, self.claim_arguments)
        return trial.simulation(route)
