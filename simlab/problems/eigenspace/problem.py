"""Estimating an eigenspace, from a sample with that covariance or from a noisy matrix."""

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from simlab.base.errors import BadInput, InvalidCell, unknown
from simlab.base.limits import MAX_N
from simlab.base.settings import Settings
from simlab.base.usercode import UserCode, is_user_code
from simlab.groups.trace_prior import MAX_CONCENTRATION, MAX_DIMENSION
from simlab.montecarlo.protocol import Bound, Method, Optimal, Problem, Route, Scalar, Simulation
from simlab.problems.eigenspace import bounds, hilbert, methods, pca, posterior, targets
from simlab.problems.eigenspace.guesses import GUESSES
from simlab.problems.eigenspace.losses import LOSSES, Loss, UserLoss
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.posterior import one_spike
from simlab.problems.eigenspace.rare import with_rare_losses
from simlab.problems.eigenspace.spectra import Decay, read_spectrum

_TAIL_NOTE = (
    "At p=inf the risk of pca includes the tail of the spectrum. Other estimators and the optimal "
    "risk see only the first p_simulated directions, so theirs lack about tail_risk."
)


class Eigenspace(Problem):
    """The target is the projector on the eigenvectors u_i, i ∈ I, of UΛUᵀ. Only U is unknown."""

    reference = "pca"
    vector_keys = ("spikes", "values", "indices")
    least_favourable: str | None = "haar"
    covariance: ClassVar[bool]

    def __init__(self, settings: Settings) -> None:
        reach = targets.last_index(settings)
        reading = read_spectrum(settings, covariance=self.covariance, reach=reach)
        indices, target_columns = targets.read_target(settings, reading.default_d)
        spectrum, self.truncation = reading.spectrum, None
        if isinstance(spectrum, Decay):
            self.truncation = hilbert.truncate(spectrum, int(indices[-1]) + 1)
            spectrum = spectrum.first(self.truncation.simulated)
        targets.require_identifiable(spectrum, indices)
        self.truncated = self.truncation is not None

        p = math.inf if self.truncated else spectrum.p
        data = self._read_data(settings, p)
        h = _read_prior(settings, p)
        shape = {key: data[key] for key in ("n", "sigma", "df") if key in data}
        self.model = Model(spectrum, indices, h=h, **shape)
        self.loss = _read_loss(settings, self.model, p)
        self.at = methods.placement(settings, self.model)
        if not self.loss.invariant:
            self.least_favourable = None

        self.parameters = {**reading.parameters, **data, "p": p, **target_columns}
        self.parameters |= {"prior": self.model.prior} | ({} if h is None else {"h": h})
        self.parameters |= {"loss": self.loss.name} | (self.at.parameters if self.at else {})
        self.notes = (*reading.notes, *([_TAIL_NOTE] if self.truncated else []))

    @abstractmethod
    def _read_data(self, settings: Settings, p: float) -> dict[str, Any]:
        """The settings that say how much data there is."""

    @property
    def _has_bayes_rule(self) -> bool:
        return self.loss.name in ("hs", "excess")

    def identity(self) -> Any:
        # Lists are shortened in the columns, and a path or a function only stands for its values.
        columns = {
            key: value for key, value in self.parameters.items() if key not in ("path", "at")
        }
        code = self.loss.code.version if isinstance(self.loss, UserLoss) else None
        at = self.at.identity if self.at else None
        return [columns, self.model.spectrum.identity, self.model.indices, code, at]

    def default_estimators(self) -> Sequence[str]:
        small = self._has_bayes_rule and posterior.is_small(self.model)
        return ("pca", "bayes") if small else ("pca",)

    def advice(self) -> Sequence[str]:
        if not self._has_bayes_rule or posterior.is_small(self.model):
            return ()
        return [
            "The optimal risk takes long at this size, so it is not computed by default. Ask "
            "for it with 'estimators=[pca,bayes]'."
        ]

    def bounds(self) -> Sequence[Bound]:
        if not self.loss.invariant:
            return []
        simulated = bounds.all_bounds(self.model, self.loss.name)
        if self.truncation is None:
            return simulated
        longer = self.truncation.decay.first(self.truncation.bounded)
        whole = bounds.all_bounds(dataclasses.replace(self.model, spectrum=longer), self.loss.name)
        return [self._at_infinity(*pair) for pair in zip(simulated, whole, strict=True)]

    def _at_infinity(self, simulated: Bound, whole: Bound) -> Bound:
        """A truncation is a sub-model, so the larger of the two bounds holds at p=inf."""
        assert self.truncation is not None
        if not whole.proven and not whole.reason:
            beyond = self.truncation.limit_beyond(self.model, self.loss.name)
            whole = dataclasses.replace(whole, value=whole.value + beyond)
        best = simulated if whole.reason or simulated.value > whole.value else whole
        judged = 0.0 if simulated.reason else simulated.value
        return best if best.reason else dataclasses.replace(best, judged=judged)

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        if method.name == "pca" and not method.code and route is None and self.loss.invariant:
            return pca.simulation(self.loss, method, route, self.at, self.truncation)
        return with_rare_losses(self._plain_simulation(method, route), self.model)

    def _plain_simulation(self, method: Method, route: Route | None) -> Simulation:
        model, loss = self.model, self.loss
        if method.code or method.name in methods.NAMES:
            return methods.simulation(model, loss, method, route, self.at)
        if method.name == "pca" and route and route.address == one_spike.route(model).address:
            # The Bayes rule's own route for one spike, where the best projection is PCA.
            return posterior.simulation(model, loss, Method("bayes_projection"), route)
        if method.name == "pca":
            return pca.simulation(loss, method, route, self.at, self.truncation)
        if method.name in posterior.NAMES:
            return posterior.simulation(model, loss, method, route)
        if method.name in GUESSES:
            method.settings()
            return methods.plan_simulation(GUESSES[method.name](model), loss, route, self.at)
        names = ("pca", *posterior.NAMES, *GUESSES, *methods.NAMES)
        raise unknown("estimator", method.name, names, "your own as module:callable")

    def optimal(self) -> Optimal | None:
        return posterior.exact_optimal(self.model, self.loss)

    def details(self) -> Mapping[str, Scalar]:
        if self.truncation is None:
            return {}
        tail = self.truncation.first_order_risk(self.model, self.loss.name)
        return {"p_simulated": self.model.p, "tail_risk": tail}

    def claim_arguments(self) -> Mapping[str, Any]:
        """At p=inf a claim is given the truncation, since that is where it is judged."""
        model = self.model
        arrays = {"eigenvalues": model.spectrum.eigenvalues.copy(), "indices": model.indices + 1}
        return {"n": model.n, "sigma": model.sigma, **self.parameters, "p": model.p, **arrays}


class PCA(Eigenspace):
    """n independent rows from N(0, UΛUᵀ), or multivariate t rows with that scatter."""

    covariance = True

    def _read_data(self, settings: Settings, p: float) -> dict[str, Any]:
        data: dict[str, Any] = {}
        if "gamma" not in settings:
            data["n"] = settings.integer("n", 100, maximum=MAX_N)
        elif "n" in settings:
            raise BadInput("n and gamma = p/n both give the sample size. Set only one.")
        else:
            gamma = settings.number("gamma", positive=True)
            if not 0.5 < p / gamma <= MAX_N:
                raise InvalidCell(
                    f"gamma={gamma:g} at p={p} gives n={p / gamma:.3g}, but n must be from 1 to "
                    f"{MAX_N:.0e}. Change gamma or p, or set n instead."
                )
            data = {"n": round(p / gamma), "gamma": gamma}
        if "df" in settings and str(settings.get("df")) != "inf":
            _require_finite(p, "df", "rows that are Gaussian")
            data["df"] = settings.number("df", minimum=0.5)
        return data


class Denoising(Eigenspace):
    """The matrix UΛUᵀ + σW, where W has variance 1 off the diagonal and 2 on it."""

    covariance = False

    def _read_data(self, settings: Settings, p: float) -> dict[str, Any]:
        _require_finite(p, "model=denoising", "model=pca")
        return {"sigma": settings.number("sigma", 1, positive=True)}


def _read_prior(settings: Settings, p: float) -> float | None:
    if settings.choice("prior", ("haar", "trace"), "haar") == "haar":
        return None
    h = settings.number("h", 1, minimum=0, maximum=MAX_CONCENTRATION)
    if p > MAX_DIMENSION:
        raise InvalidCell(
            f"prior=trace is limited to p ≤ {MAX_DIMENSION}, got p={p}. Lower p or use prior=haar."
        )
    return h


def _read_loss(settings: Settings, model: Model, p: float) -> Loss:
    name = settings.get("loss", "hs")
    if is_user_code(name):
        _require_finite(p, "A loss of your own", "a built-in loss")
        return UserLoss(model, UserCode.load(name))
    if not isinstance(name, str) or name not in LOSSES:
        raise unknown("loss", name, LOSSES, "your own as module:callable")
    if name == "excess" and model.indices[-1] >= model.d:
        raise InvalidCell(
            "loss=excess is the variance missed against the leading d eigenvectors, so it is no "
            "loss for any other target. Use target=leading, or loss=hs."
        )
    return LOSSES[name](model)


def _require_finite(p: float, what: str, otherwise: str) -> None:
    if math.isinf(p):
        raise InvalidCell(f"{what} needs a finite p, got p=inf. Set p, or use {otherwise}.")
