"""Reference values for missing entries, unequal noise and sparse spikes, and a way to draw data.

The values come from independent prototypes. Each is a mean with its standard error, but for the
Laplacian bound, which is good to 0.5%.
"""

from typing import NamedTuple

import numpy as np
import pytest

from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.sampling.data import Data


class Reference(NamedTuple):
    settings: dict
    optimal: tuple[float, float]
    plain: tuple[float, float]
    laplacian: float | None = None


REFERENCES = [
    Reference(
        {"spikes": [4], "p": 10, "n": 60, "observed": 0.5},
        (0.33088, 0.00288),
        (0.45435, 0.00724),
        0.25065,
    ),
    Reference(
        {"spikes": [9], "p": 12, "n": 200, "observed": 0.2},
        (0.13841, 0.00151),
        (0.50369, 0.00558),
        0.11083,
    ),
    Reference(
        {"spikes": [8, 5], "p": 8, "n": 80, "observed": 0.6},
        (0.16457, 0.00093),
        (0.29469, 0.00408),
        0.13873,
    ),
    Reference(
        {"spikes": [4], "p": 10, "n": 100, "variances": [0] * 5 + [4] * 5},
        (0.23696, 0.00184),
        (0.98112, 0.01302),
        0.13637,
    ),
    Reference(
        {"spikes": [7, 4], "p": 8, "n": 120, "variances": [0, 0, 1, 1, 2, 2, 6, 6]},
        (0.24241, 0.00155),
        (1.5606, 0.0144),
        0.15232,
    ),
    Reference(
        {"spikes": [2], "p": 20, "n": 60, "prior": "sparse", "support": 2},
        (0.25782, 0.00178),
        (1.014, 0.00397),
    ),
    Reference(
        {"spikes": [2.5], "p": 12, "n": 40, "prior": "sparse", "support": 3},
        (0.26547, 0.00144),
        (0.59561, 0.0034),
    ),
]


def named(settings):
    """A test's id."""
    return " ".join(f"{key}={value}" for key, value in settings.items())


def references(rows=REFERENCES):
    return pytest.mark.parametrize("row", rows, ids=lambda row: named(row.settings))


def drawn(problem, size):
    """Replicates on the plain route."""
    return Data(problem.model, Chunk("incomplete", size), problem.model.prior)


def bracket(problem, reps, sweeps=32):
    """The columns of `bayes` with no pilot, and the `middle` of its two ends."""
    simulation, tuning = problem.simulation(Method("bayes")), {"sweeps": sweeps, "coefficient": 1}
    size = min(reps, simulation.route.largest_chunk)
    chunks = [simulation.run(Chunk(["bracket", at], size, tuning)) for at in range(0, reps, size)]
    columns = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    return columns | {"middle": (columns["lower"] + columns["upper"]) / 2}
