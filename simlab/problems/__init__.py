"""The built-in problems, one folder each, imported only when asked for."""

import pkgutil

from simlab.base.errors import BadInput, unknown
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Problem
from simlab.problems.parametric.model import Model

MODELS = {
    "pca": "eigenspace.problem:PCA",
    "denoising": "eigenspace.problem:Denoising",
    "svd": "eigenspace.svd.problem:SVD",
    "functional": "eigenspace.functional.problem:Functional",
    "density": "curves.density.problem:Density",
    "regression": "curves.regression.problem:Regression",
    "gaussian_mean": "classical.gaussian_mean.problem:GaussianMean",
    "conjugate": "classical.conjugate.problem:Conjugate",
}


def problem_class(model: str | UserCode) -> type[Problem]:
    """The class of a built-in model, or that for a user's `Problem`, `Model` or generator."""
    if isinstance(model, Model):
        name = type(model).__name__
        raise BadInput(f"Give the class, as in model={name}, and its fields as settings.")
    if not isinstance(model, UserCode):
        if model not in MODELS:
            raise unknown("model", model, MODELS, "your own as module:Class or module:function")
        return _imported(MODELS[model])
    if not isinstance(model.target, type):
        return _imported("eigenspace.generator:Generated")
    if issubclass(model.target, Model):
        from simlab.problems.parametric.problem import problem_of

        return problem_of(model)
    if not issubclass(model.target, Problem):
        raise BadInput(
            f"model={model.name} is not a problem. Subclass simlab.Model or simlab.Problem."
        )
    return model.target


def _imported(name: str) -> type[Problem]:
    problem: type[Problem] = pkgutil.resolve_name(f"{__name__}.{name}")
    return problem
