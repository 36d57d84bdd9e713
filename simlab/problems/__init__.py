"""The built-in problems, one folder each, imported only when asked for."""

import pkgutil
from typing import Any

from simlab.base.errors import BadInput, unknown
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Problem
from simlab.problems.parametric.model import Model

MODELS = {
    "pca": "eigenspace.problem:PCA",
    "denoising": "eigenspace.problem:Denoising",
    "functional": "functional.problem:Functional",
    "density": "density.problem:Density",
    "regression": "regression.problem:Regression",
    "gaussian_mean": "gaussian_mean.problem:GaussianMean",
    "conjugate": "conjugate.problem:Conjugate",
}


def problem_class(model: str | UserCode) -> type[Problem]:
    """The class of a built-in model, or of a user's own."""
    found: Any
    if isinstance(model, UserCode):
        found = model.target
        if isinstance(found, type) and issubclass(found, Model):
            from simlab.problems.parametric.problem import problem_of

            return problem_of(model)
        if not (isinstance(found, type) and issubclass(found, Problem)):
            raise BadInput(
                f"model={model.name} is not a problem. Subclass simlab.Model or simlab.Problem."
            )
        return found
    if isinstance(model, Model):
        name = type(model).__name__
        raise BadInput(f"Give the class, as in model={name}, and its fields as settings.")
    if model not in MODELS:
        raise unknown("model", model, MODELS, "your own as module:Class")
    found = pkgutil.resolve_name(f"{__name__}.{MODELS[model]}")
    assert issubclass(found, Problem)
    problem: type[Problem] = found
    return problem
