"""Statistical assertions that the tests share. Each fails by chance once in 150,000 runs."""

import numpy as np
import pandas as pd

from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import GaussianSample, StudentSample
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.model.priors.trace import Trace
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

SIGMAS = 4.5


def eigenspace_model(spectrum, indices, n=1, sigma=None, h=None, df=None):
    """A model from its eigenvalues or `Spectrum`, its indices from 0, and its settings."""
    if not isinstance(spectrum, Spectrum):
        spectrum = Spectrum.of(np.array(spectrum, dtype=float))
    sample = StudentSample(n, df) if df else GaussianSample(n)
    observation = NoisyMatrix(sigma) if sigma else sample
    return EigenspaceModel(
        spectrum, np.array(indices), observation, Haar() if h is None else Trace(h)
    )


def assert_close(value, se, expected, expected_se=0.0, *, detects=0.05):
    """Agreement within Monte Carlo error, from a sample that would expose an error of `detects`."""
    tolerance = SIGMAS * np.hypot(se, expected_se)
    assert abs(value - expected) <= tolerance, f"{value} ± {se} is not {expected} ± {expected_se}"
    assert tolerance <= detects * abs(expected), (
        f"too few replicates: the tolerance is {tolerance / abs(expected):.1%} of {expected}"
    )


def mean_and_se(values):
    return np.mean(values), np.std(values, ddof=1) / np.sqrt(len(values))


def assert_mean(values, expected, expected_se=0.0, *, detects=0.05):
    assert_close(*mean_and_se(values), expected, expected_se, detects=detects)


def simulate(problem, method, reps, route=None):
    """An estimator's per-replicate columns, without the engine."""
    simulation = problem.simulation(Method(method) if isinstance(method, str) else method, route)
    return replicates(simulation, reps)


def replicates(simulation, reps):
    """A simulation's per-replicate columns."""
    address = simulation.route.address
    pilot = Pilot(address, reps=reps if simulation.tunes_to_precision else None)
    tuning = simulation.tune(pilot) if simulation.tune else {}
    size = min(reps, simulation.route.largest_chunk)
    chunks = [simulation.run(Chunk([address, at], size, tuning)) for at in range(0, reps, size)]
    return {name: np.concatenate([chunk[name] for chunk in chunks])[:reps] for name in chunks[0]}


def assert_same_tables(first, second):
    """Two studies' folders hold the same tables, bit for bit, timings aside."""
    for name in ("cells", "bounds", "risks", "optimal", "verdicts", "summary", "claims"):
        a, b = (pd.read_parquet(f"{out}/{name}.parquet") for out in (first, second))
        a, b = (table.drop(columns="seconds", errors="ignore") for table in (a, b))
        pd.testing.assert_frame_equal(a, b, check_exact=True, obj=name)
