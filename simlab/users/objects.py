"""Users' classes and instances in scikit-learn's style, made afresh for each replicate."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

from simlab.base.errors import BadInput, BadOutput
from simlab.base.usercode import UserCode


class Blueprint:
    """Makes unfitted objects from a class, an instance or a pipeline.

    The estimator is a pipeline's last step, or the one that a search such as `GridSearchCV` tunes.
    It gets every parameter that is not named `step__parameter`, nor is the search's own.
    """

    def __init__(self, code: UserCode, parameters: Mapping[str, Any]) -> None:
        self.code, self.parameters = code, dict(parameters)
        self.seeds: list[str] = []
        try:
            self.parameters = {_address(code.target, key): v for key, v in parameters.items()}
            sample = self.make(seed=0)
            if not hasattr(sample, "fit"):
                raise TypeError("it has no method fit")
        except Exception as error:
            given = ", ".join(parameters) or "no parameters"
            raise BadInput(
                f"Cannot set up {code.name}: {error}. It must take {given}, and have a method fit."
            ) from None
        unset = [key for key, value in _parameters(sample).items() if value is None]
        if inspect.isclass(code.target):
            # XGBoost's classes take `random_state` through **kwargs.
            kinds = [parameter.kind for parameter in code.signature.parameters.values()]
            open_ended = inspect.Parameter.VAR_KEYWORD in kinds and hasattr(sample, "get_params")
            unset = code.names + [key for key in unset if open_ended and key not in code.names]
        self.seeds = [key for key in unset if key.rpartition("__")[2] == "random_state"]

    def make(self, seed: int) -> Any:
        """A new object, with the seed in each `random_state` that the user left unset."""
        template = self.code.target
        chosen = {key: (seed + at) % 2**32 for at, key in enumerate(self.seeds)} | self.parameters
        if inspect.isclass(template):
            return template(**chosen)
        if hasattr(template, "get_params") and hasattr(template, "set_params"):
            from sklearn.base import clone

            return clone(template).set_params(**chosen)
        instance = copy.deepcopy(template)
        for key, value in chosen.items():
            if not hasattr(instance, key):
                raise TypeError(f"it has no parameter {key!r}")
            setattr(instance, key, value)
        return instance


def steps_of(fitted: Any) -> list[Any]:
    """What a fitted object applies in turn: a pipeline's steps, or a search's best estimator."""
    if hasattr(fitted, "best_estimator_"):
        return steps_of(fitted.best_estimator_)
    steps = getattr(fitted, "steps", None)
    if not isinstance(steps, list):
        return [fitted]
    return [inner for _, step in steps for inner in steps_of(step)]


def last_step(fitted: Any) -> Any:
    return steps_of(fitted)[-1]


def fitted_attribute(estimator: Any, name: str) -> Any:
    """An attribute such as `components_` of a fitted object, or of a pipeline's last step."""
    try:
        return getattr(last_step(estimator), name)
    except AttributeError:
        raise BadOutput(f"its fit did not set {name}") from None


def _address(template: Any, key: str) -> str:
    """The name by which `set_params` reaches a parameter of the estimator inside."""
    if "__" in key or inspect.isclass(template):
        return key
    if isinstance(steps := getattr(template, "steps", None), list):
        name, step = steps[-1]
        return f"{name}__{_address(step, key)}"
    is_search = hasattr(template, "estimator") and hasattr(template, "refit")
    if is_search and key not in _parameters(template):
        return f"estimator__{_address(template.estimator, key)}"
    return key


def _parameters(instance: Any) -> Mapping[str, Any]:
    attributes = getattr(instance, "__dict__", {})
    found: Mapping[str, Any] = getattr(instance, "get_params", lambda: attributes)()
    return found
