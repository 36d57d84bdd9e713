"""An eigenspace problem, assembled from its parts."""

import copy
import dataclasses
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

from simlab.base.errors import InvalidCell, Unsupported
from simlab.base.settings import Settings
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import (
    Bound,
    BuiltIn,
    Method,
    Optimal,
    Problem,
    Route,
    Scalar,
    Simulation,
)
from simlab.problems.eigenspace import choices
from simlab.problems.eigenspace.bounds.family import bounds_for
from simlab.problems.eigenspace.model import hilbert, placements, targets, zeros
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.model.losses.users import UserLoss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import GAMMA, GaussianSample, Sample
from simlab.problems.eigenspace.model.parts import Observation, Valid, stages
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.optimal import solver
from simlab.problems.eigenspace.routes.choice import quickest_simulation
from simlab.problems.eigenspace.routes.plain import Trial
from simlab.problems.eigenspace.routes.shortcuts.shortcut import quickest
from simlab.problems.eigenspace.sampling.rare import with_room_for_ruin
from simlab.problems.eigenspace.spectra.reading import (
    SPECTRUM_SETTINGS,
    Decay,
    Reading,
    read_spectrum,
)
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

_TAIL_NOTE = (
    "At p=inf the risk of pca includes the tail of the spectrum. Other estimators and the optimal "
    "risk see only the first p_simulated directions, so theirs lack about tail_risk."
)
_INFINITE = Valid(observations=(GaussianSample,), priors=(Haar,))
# A cell's identity leaves these columns out, since the parts' own identities cover them.
_SPELLINGS = ("path", "read_as", "at", "spikes", "height", "variances")


class Eigenspace(Problem):
    """Estimate eigenvectors of UΛUᵀ, where Λ is known, from the data of any observation.

    A subclass names its `observation`. It then has every spectrum, prior, target, loss and
    channel, the built-in estimators, and whichever shortcuts and bounds are valid for it.

    Examples
    --------
    >>> class MyPCA(Eigenspace):
    ...     observation = Sample
    >>> MyPCA(Settings({"p": 5, "n": 40})).parameters["n"]
    40
    """

    reference = "pca"
    observation: ClassVar[type[Observation]]
    whole_targets: ClassVar = {"matrix": targets.MATRIX, "inverse": targets.INVERSE}
    """The `Loss.target` for each value of the setting `target` that is not a subspace."""
    _whole: "Eigenspace | None" = None
    """If this is posed within the span of the rows, the problem in all the listed dimensions."""

    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "observation"):
            return  # A worker rebuilds a notebook's class empty, and then fills it in.
        priors = [setting for kind in choices.PRIORS.values() for setting in kind.declared]
        channels = [setting for kind in choices.CHANNELS for setting in kind.declared]
        cls.declared = (
            *(*cls.observation.declared, *SPECTRUM_SETTINGS, *targets.DECLARED, *channels),
            *(choices.PRIOR, *priors, choices.LOSS, placements.AT, placements.SUPPORT),
        )

    def __init__(self, settings: Settings) -> None:
        covariance, reach = self.observation.has_covariance, targets.last_index(settings)
        reading = read_spectrum(settings, covariance=covariance, reach=reach)
        if reading.zeros and self._can_leave_out_zeros(settings, reading):
            whole = copy.copy(self)
            whole._assemble(settings, reading.with_zeros())
            self._assemble(settings, reading.without_zeros())
            self._whole = whole
            if not self.lower_end and zeros.free_rows(self.model) < self.model.p:
                self.lower_end = "a known span"  # So few rows do not reveal it.
        else:
            self._assemble(settings, reading.with_zeros())

    def _assemble(self, settings: Settings, reading: Reading) -> None:
        indices, target_columns = targets.read_target(settings, reading.default_d)
        spectrum, self.truncation = reading.spectrum, None
        if isinstance(spectrum, Decay):
            self.truncation = hilbert.truncate(spectrum, int(indices[-1]) + 1)
            spectrum = spectrum.first(self.truncation.simulated)
        target = self.whole_targets.get(str(target_columns["target"]), SUBSPACE)
        if target != SUBSPACE:
            indices = targets.moving_directions(spectrum)
            target_columns["d"] = len(indices)
        targets.require_identifiable(spectrum, indices)

        observation = self._observation(settings, spectrum)
        prior = choices.read_prior(settings, spectrum)
        self.model = EigenspaceModel(spectrum, indices, observation, prior.simplest(spectrum))
        self.loss = choices.read_loss(settings, self.model, target, self.offered)
        zeros.require_uncertainty(self.loss)
        self.at = placements.placement(settings, self.model)

        self.truncated = self.truncation is not None
        self.parameters = dict(reading.parameters)
        for stage in stages(observation):
            self.parameters |= stage.parameters
        self.parameters |= {"p": math.inf if self.truncated else spectrum.p, **target_columns}
        self.parameters |= {"prior": prior.name, **prior.parameters}
        self.parameters |= {"loss": self.loss.name} | (self.at.parameters if self.at else {})
        self.notes = (*reading.notes, *([_TAIL_NOTE] if self.truncated else []))
        if self.truncated and (GAMMA in settings or not self._sufficient.fits(_INFINITE)):
            raise InvalidCell(
                "p=inf needs n Gaussian rows under the Haar prior, and a built-in loss of a "
                "subspace. These settings need a finite p: set one."
            )

        everywhere = self.model.prior.has_full_support
        self.least_favourable = "haar" if self.loss.is_symmetric and everywhere else None
        self.solver = solver.solver_for(self.loss, self.offered)
        solved = self.solver.loss.model.observation if self.solver else observation
        if solved is not observation and solved is not observation.sufficient:
            self.lower_end = "the clean data" if solved is observation.clean else "cleaner data"

    def _observation(self, settings: Settings, spectrum: Spectrum) -> Observation:
        return choices.behind_channels(
            self.observation.read(settings, spectrum), settings, spectrum
        )

    def _can_leave_out_zeros(self, settings: Settings, reading: Reading) -> bool:
        indices, _ = targets.read_target(settings, reading.default_d)
        positive, whole = reading.spectrum, reading.with_zeros().spectrum
        assert isinstance(positive, Spectrum)
        assert isinstance(whole, Spectrum)
        if placements.AT in settings or isinstance(settings[choices.LOSS], UserCode):
            return False
        if indices[-1] >= positive.p or len(indices) == positive.p:
            return False
        prior = choices.read_prior(settings, whole).simplest(whole)
        return zeros.can_leave_out(
            EigenspaceModel(whole, indices, self._observation(settings, whole), prior)
        )

    @cached_property
    def _sufficient(self) -> Loss:
        """The loss under `observation.sufficient`, for which more shortcuts are valid."""
        return self.loss.seen_through(self.model.observation.sufficient)

    def identity(self) -> Any:
        model = self.model
        columns = {key: value for key, value in self.parameters.items() if key not in _SPELLINGS}
        parts = [*stages(model.observation), model.prior, *filter(None, [self.at])]
        loss = self.loss.code.version if isinstance(self.loss, UserLoss) else None
        laws = [[part.law, part.code_versions] for part in parts]
        return [columns, model.spectrum.identity, model.indices, laws, loss]

    def built_in(self) -> Mapping[str, BuiltIn]:
        return choices.built_in_for(self.loss.target)

    def default_estimators(self) -> Sequence[str]:
        quick = self.solver and self.solver.gives_optimum and self.solver.is_quick
        return ("pca", "bayes") if quick else ("pca",)

    def advice(self) -> Sequence[str]:
        if not self.solver or not self.solver.gives_optimum or self.solver.is_quick:
            return ()
        return [
            "The optimal risk takes long at this size, so it is not computed by default. Ask "
            "for it with 'estimators=[pca,bayes]'."
        ]

    def bounds(self) -> Sequence[Bound]:
        return self.bounds_with(None)

    def bounds_with(self, certify: bool | None) -> Sequence[Bound]:
        simulated = bounds_for(self.loss, certify)
        if self.truncation is None:
            return simulated
        longer = self.truncation.decay.first(self.truncation.bounded)
        model = dataclasses.replace(self.model, spectrum=longer)
        whole = {b.name: b for b in bounds_for(dataclasses.replace(self.loss, model=model))}
        return [self._at_infinity(bound, whole.get(bound.name, bound)) for bound in simulated]

    def _at_infinity(self, simulated: Bound, whole: Bound) -> Bound:
        """A truncation is a sub-model, so the larger of the two bounds holds at p=inf."""
        assert self.truncation is not None
        if not whole.established and not whole.reason:
            beyond = self.truncation.limit_beyond(self.model, self.loss.name)
            whole = dataclasses.replace(whole, value=whole.value + beyond)
        best = simulated if whole.reason or simulated.value > whole.value else whole
        judged = 0.0 if simulated.reason else simulated.value
        return best if best.reason else dataclasses.replace(best, judged=judged)

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        built_in = None if method.code else method.name
        if built_in in solver.NAMES:
            return self._bayes(method, route)
        if self._whole is None:
            return self._estimated(method, route)
        # Only PCA is known to fare the same within the span, and it can join the draws of either.
        if built_in == "pca" and not method.metrics:
            with suppress(Unsupported):
                return self._estimated(method, route)
        return self._whole.simulation(method, route)

    def _estimated(self, method: Method, route: Route | None) -> Simulation:
        estimator = choices.estimator_for(method, self.loss, self.known)
        if not method.code and method.name == "pca" and (quick := self._quick_pca(method, route)):
            return quick
        prior = self.at or self.model.prior
        trial = Trial(estimator, prior, metrics=method.metrics, offered=self.offered)
        simulation = quickest_simulation(trial, route)
        return simulation if route else with_room_for_ruin(simulation, self.loss)

    def _bayes(self, method: Method, route: Route | None) -> Simulation:
        if self.solver is None:
            raise Unsupported("no Bayes rule is known for this combination of settings")
        if self.lower_end and (route or method.name != "bayes" or not self.solver.gives_optimum):
            raise Unsupported(f"the Bayes rule is known only for {self.lower_end}")
        simulation = self.solver.simulation(method, route)
        if not route:
            simulation = with_room_for_ruin(simulation, self.solver.loss)
        if not self.lower_end:
            return simulation
        # The solver ran PCA on cleaner data than this problem's, so drop that "standard" column.
        return dataclasses.replace(
            simulation,
            route=dataclasses.replace(simulation.route, law=["cleaner", simulation.route.law]),
            run=lambda chunk: {k: v for k, v in simulation.run(chunk).items() if k != "standard"},
        )

    def _quick_pca(self, method: Method, route: Route | None) -> Simulation | None:
        if route is not None:
            return self.solver.pca_on(route) if self.solver and not self.lower_end else None
        if method.metrics and self.truncated:
            raise Unsupported("metrics are shown (p, p) matrices, and so need a finite p")
        shortcut = None if method.metrics else quickest(self._sufficient, self.truncation)
        truths = (*([self.at.name] if self.at else []), *self.loss.equivariant_truths)
        return shortcut.simulation(truths) if shortcut else None

    def optimal(self) -> Optimal | None:
        return self.solver.exact() if self.solver else None

    def details(self) -> Mapping[str, Scalar]:
        if self.truncation is None:
            return {}
        tail = self.truncation.first_order_risk(self.model, self.loss.name)
        return {"p_simulated": self.model.p, "tail_risk": tail}

    def known(self) -> dict[str, Any]:
        """What a user's estimator may ask for by name: the model, but never U."""
        model = self.model
        # A spiked model's p can be far too large to list, and is refused for its memory.
        eigenvalues = model.spectrum.eigenvalues if model.p < 10**7 else None
        known = {"eigenvalues": eigenvalues, "indices": model.indices + 1}
        for stage in stages(model.observation):
            known |= stage.known
        return known

    def offered(self) -> dict[str, Any]:
        """What a user's loss, metric or claim may ask for by name. At p=inf, the truncation."""
        unset = {"n": self.model.n, "sigma": None}
        return {**unset, **self.parameters, **self.known(), "p": self.model.p}

    def claim_arguments(self) -> Mapping[str, Any]:
        return self.offered() | {"eigenvalues": self.model.spectrum.eigenvalues.copy()}


class PCA(Eigenspace):
    """An eigenspace of the covariance of n independent rows."""

    observation = Sample


class Denoising(Eigenspace):
    """An eigenspace of a symmetric matrix that is seen with Gaussian noise."""

    observation = NoisyMatrix
