"""Users' classes and instances in scikit-learn's style, made afresh for each replicate."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

from simlab.base.errors import BadInput, BadOutput
from simlab.base.usercode import UserCode


class Blueprint:
    """Makes unfitted objects from a class, an instance or a pipeline.

    A pipeline's last step is the estimator, and gets every parameter not named `step__parameter`.
    """

    def __init__(self, code: UserCode, parameters: Mapping[str, Any]) -> None:
        self.code, self.parameters = code, dict(parameters)
        self.seeds: list[str] = []
        try:
            if isinstance(steps := getattr(code.target, "steps", None), list):
                self.parameters = {
                    key if "__" in key else f"{steps[-1][0]}__{key}": value
                    for key, value in parameters.items()
                }
            sample = self.make(seed=0)
            getattr(last_step(sample), "_validate_params", lambda: None)()
            if not hasattr(sample, "fit"):
                raise TypeError("it has no method fit")
        except Exception as error:
            given = ", ".join(parameters) or "no parameters"
            raise BadInput(
                f"Cannot set up {code.name}: {error}. It must take {given}, and have a method fit."
            ) from None
        if inspect.isclass(code.target):
            unset = list(code.signature.parameters)
        else:
            unset = [key for key, value in _parameters(sample).items() if value is None]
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


def last_step(estimator: Any) -> Any:
    """A pipeline's last step, or else the object itself."""
    steps = getattr(estimator, "steps", None)
    return last_step(steps[-1][1]) if isinstance(steps, list) else estimator


def fitted_attribute(estimator: Any, name: str) -> Any:
    """An attribute such as `components_` of a fitted object, or of a pipeline's last step."""
    try:
        return getattr(last_step(estimator), name)
    except AttributeError:
        raise BadOutput(f"its fit did not set {name}") from None


def _parameters(instance: Any) -> Mapping[str, Any]:
    found: Mapping[str, Any] = getattr(instance, "get_params", lambda: vars(instance))()
    return found
