"""The settings that choose an eigenspace problem's parts, and how they are read."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from simlab.base.errors import InvalidCell, Unsupported, unknown
from simlab.base.settings import Setting, Settings
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import BuiltIn, Method
from simlab.problems.eigenspace.estimators.estimator import Estimator
from simlab.problems.eigenspace.estimators.users import UsersOwn
from simlab.problems.eigenspace.features import found_in
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.losses.users import UserLoss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.parts import Channel, Observation, Prior
from simlab.problems.eigenspace.model.priors.users import UsersPrior
from simlab.problems.eigenspace.optimal import solver
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from simlab.users.measures import require_measure

CHANNELS = sorted(found_in("model.observations", Channel), key=lambda kind: kind.order)
PRIORS = {kind.name: kind for kind in found_in("model.priors", Prior) if kind is not UsersPrior}
LOSSES = {
    (kind.target, kind.name): kind for kind in found_in("model.losses", Loss) if kind.invariant
}
ESTIMATORS = [kind for kind in found_in("estimators", Estimator) if not issubclass(kind, UsersOwn)]
_ADAPTERS = list(found_in("estimators", UsersOwn))

PRIOR = Setting.code(
    "prior",
    "haar",
    "The law of U. Under `haar` the Bayes risk is the minimax risk, if the data are invariant. "
    "`trace` concentrates near the identity. [Your own](extending.md#a-new-prior) draws U's "
    "leading columns.",
    options=tuple(PRIORS),
)
LOSS = Setting.code(
    "loss",
    "hs",
    "How an estimate P̂ of P is scored. `hs` is ‖P̂ − P‖²_HS, `operator` is ‖P̂ − P‖²_op and "
    "`excess` is tr Σ(P − P̂). `sin_theta` and `sin_theta_operator` are the Frobenius and operator "
    "norms of sin Θ, not squared. A [whole matrix](matrices.md#other-losses) takes `hs`, "
    "`operator` or `stein`. [Your own](estimators.md#your-own-loss-and-metrics) has no bounds.",
    options=tuple(dict.fromkeys(name for _, name in LOSSES)),
)


def read_prior(settings: Settings, spectrum: Spectrum) -> Prior:
    chosen = settings[PRIOR]
    return (UsersPrior if isinstance(chosen, UserCode) else PRIORS[chosen]).read(settings, spectrum)


def behind_channels(
    observation: Observation, settings: Settings, spectrum: Spectrum
) -> Observation:
    """Wrap the observation in each channel that the settings ask for, such as missing entries."""
    for channel in CHANNELS:
        observation = channel.around(observation, settings, spectrum)
    return observation


def read_loss(
    settings: Settings,
    model: EigenspaceModel,
    target: str,
    offered: Callable[[], Mapping[str, Any]],
) -> Loss:
    """The loss for a `Loss.target`. A user's own may ask for the `offered` settings."""
    chosen = settings[LOSS]
    if isinstance(chosen, UserCode):
        standard = LOSSES[target, LOSS.default](model)
        return UserLoss(model, standard, require_measure(chosen, "loss"), offered)
    if (target, chosen) not in LOSSES:
        names = " or ".join(name for kind, name in LOSSES if kind == target)
        raise InvalidCell(f"loss={chosen} does not score this target. Use loss={names}.")
    return LOSSES[target, chosen](model)


def built_in_for(target: str) -> dict[str, BuiltIn]:
    """The estimators of a `Loss.target`. The first paragraph of each docstring is its meaning."""
    listed = dict(solver.NAMES)
    for kind in ESTIMATORS:
        if target in kind.targets:
            summary = (inspect.getdoc(kind) or "").partition("\n\n")[0]
            listed.setdefault(kind.name, BuiltIn(" ".join(summary.split()), kind.declared))
    return listed


def estimator_for(method: Method, loss: Loss, offered: Callable[[], dict[str, Any]]) -> Estimator:
    """The built-in estimator or the user's own, for this loss's target."""
    if method.code:
        adapter = next(kind for kind in _ADAPTERS if loss.target in kind.targets)
        own = adapter(loss, method, offered())
        if method.fallback and method.fallback.name in solver.NAMES and not method.fallback.code:
            raise Unsupported("the Bayes rule cannot be a fallback here; choose another, as pca")
        if method.fallback:
            try:
                own.back_with(estimator_for(method.fallback, loss, offered))
            except Unsupported as error:
                name = method.fallback.shown
                raise Unsupported(f"its fallback, {name}, cannot run: {error}") from None
        return own
    named = [kind for kind in ESTIMATORS if kind.name == method.name]
    if not named:
        names = {*solver.NAMES, *(kind.name for kind in ESTIMATORS)}
        raise unknown("estimator", method.name, names, "your own as module:callable")
    for kind in named:
        if loss.target in kind.targets:
            return kind(loss, method.settings(*kind.declared))
    method.settings(*named[0].declared)
    raise Unsupported(f"it estimates the {named[0].targets[0]}, which is not this cell's target")
