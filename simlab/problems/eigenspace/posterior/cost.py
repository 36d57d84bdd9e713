"""What the chains will roughly cost, guessed from the parameters alone."""

import math

import numpy as np

from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.posterior.samplers import Sampler

_LEAST_REPS = 128


def replicate_seconds(sampler: type[Sampler], model: Model, sweeps: int | None = None) -> float:
    """A decomposition, two chains and a burn-in: by default, at the length that 1% takes."""
    if sweeps is None:
        # Far larger eigenvalues use up observations, but still hold each rotation back.
        stiffness = min(model.n / _free_observations(model), 16) if _is_full_rank(model) else 1
        sweeps = math.ceil(sampler.usual_sweeps * stiffness**2)
    chains = 2 * sampler.seconds(model, sweeps) + sampler.seconds(model, math.ceil(sweeps / 4))
    return 1e-7 * model.p**2 + 1.2e-10 * model.p**3 + chains


def usual_reps(model: Model) -> float:
    """The replicates for an error of 1%, from how much the data move the gap at the boundary."""
    above = _boundary(model)
    information = float(model.information(np.array([above]), np.array([above + 1]))[0])
    variation = 4 / (20 + information)
    if _is_full_rank(model):
        variation += 2 / _free_observations(model)
    # Where the data cannot resolve the gap, many pairs share the risk and average each other out.
    variation /= 1 + 8 / max(information, 1e-9)
    pairs = float(model.spectrum.counts[above]) * float(model.spectrum.counts[above + 1])
    return max(_LEAST_REPS, 1e4 * variation / math.sqrt(pairs))


def _is_full_rank(model: Model) -> bool:
    """Whether there is a sample, long enough to reach the boundary of the target."""
    return model.sigma is None and model.n >= model.spectrum.counts[: _boundary(model) + 1].sum()


def _boundary(model: Model) -> int:
    """The level just above the target's last boundary."""
    return int(np.flatnonzero(np.diff(model.in_target))[-1])


def _free_observations(model: Model) -> int:
    logs = model.spectrum.logs[: _boundary(model) + 1]
    return model.n - int(model.spectrum.counts[: len(logs)][logs > logs[-1] + 1.5].sum())
