"""The classical reductions to testing, on the Gaussian laws, of which t rows are a garbling.

Each holds for every estimator. `power` is 2 for the Hilbert–Schmidt loss, which makes a turn by θ
cost 2·sin²θ, and 1 for the unsquared losses, which make it cost sin θ.
"""

import functools
import math

import numpy as np
from scipy import special

from simlab import inequalities
from simlab.base.arrays import Floats, Integers
from simlab.inequalities.optimiser import optimise
from simlab.montecarlo.bounding import Found
from simlab.problems.eigenspace.bounds.classical.windows import Windows
from simlab.problems.eigenspace.bounds.networks.matching import greedy_matching
from simlab.problems.eigenspace.bounds.networks.nodes import Nodes
from simlab.problems.eigenspace.model.model import EigenspaceModel

# A Gaussian matrix's two norms each exceed their usual size by this with probability under e⁻².
_SLACK = 2.0
_LOG_TYPICAL = math.log(1 - 2 * math.exp(-(_SLACK**2) / 2))
_SQUARED_RADII = (1e-3, 5e-3, 0.02, 0.05, 0.1, 0.2, 0.35)


def le_cam(nodes: Nodes, power: int = 2) -> Found:
    """Two hypotheses: the closest pair across the boundary, turned by the best angle."""
    sines, tv = _best_turns(nodes.model, nodes.distances.min(keepdims=True), power)
    if power == 2:
        value = inequalities.le_cam_tv(separation=2 * sines[0] ** 2, tv=tv[0])
    else:
        value = sines[0] * (1 - tv[0]) / 2
    return Found(value, f"angle {math.asin(sines[0]):.3g}")


def assouad(parts: list[Nodes], power: int = 2) -> Found:
    """A cube of hypotheses: disjoint pairs across the boundary, each turned or not."""
    risks, planes = list[float](), list[float]()
    for nodes in parts:
        across = nodes.inside[:, None] != nodes.inside
        pairs = greedy_matching(across / (1e-300 + nodes.information), nodes.counts)
        chosen = np.nonzero(np.triu(pairs))
        sines, tv = _best_turns(nodes.model, nodes.information[chosen], power)
        planes.extend(pairs[chosen])
        if power == 2:
            risks.extend(inequalities.assouad(separation=2 * sines**2, tv=tv, signs=pairs[chosen]))
        else:
            risks.extend(np.sqrt(pairs[chosen]) * sines * (1 - tv) / 2)
    return Found(sum(risks) if power == 2 else math.hypot(*risks), f"{sum(planes):.0f} planes")


def fano(windows: Windows, power: int = 2) -> Found:
    """A packing of the Grassmannian of the best window, by the graphs of matrices εB.

    The B are a maximal set, at mutual distance √(ρ·ab), among the a×b matrices whose norms are
    typical of a Gaussian one. A ball of that radius holds little Gaussian mass, so they are many.
    """
    nodes = windows.nodes

    def at(rho: Floats, rows: Integers, columns: Integers) -> Floats:
        def extreme(which: np.ufunc, levels: Integers) -> Integers:
            of_rows = which.accumulate(levels[windows.rows])[rows]
            return np.asarray(which(of_rows, which.accumulate(levels[windows.columns])[columns]))

        highest, lowest = extreme(np.minimum, nodes.top), extreme(np.maximum, nodes.bottom)
        widest = nodes.model.information(highest, lowest)
        inner, outer = windows.inner[rows], windows.outer[columns]
        dimension = inner * outer
        log_count = np.maximum(_LOG_TYPICAL + dimension * (rho - 1 - np.log(rho)) / 2, math.log(2))
        operator = (np.sqrt(inner) + np.sqrt(outer) + _SLACK) ** 2
        frobenius = (np.sqrt(dimension) + _SLACK) ** 2

        # The best ε² spends the share power/(power + 2) of log(N/2) on the divergence. Past
        # 1/operator, a larger ε would no longer move the graphs apart.
        spare = (log_count - math.log(2)) * 2 * power / (power + 2)
        squared_step = np.minimum(spare / frobenius / np.maximum(widest, 1e-20), 1 / operator)
        separation = 2 * squared_step * rho * dimension / (1 + squared_step * operator) ** 2
        information = np.minimum(spare, widest.clip(max=1e200) * frobenius / operator) / 2
        # At a separation of 4, the inequality gives the chance that a test errs.
        errs = inequalities.fano(separation=4.0, information=information, log_count=log_count)
        return np.asarray(errs * (separation / 4 if power == 2 else np.sqrt(separation / 8)))

    choices = _SQUARED_RADII, _some(len(windows.rows)), _some(len(windows.columns))
    value, (_, row, column) = optimise(at, *choices)
    return Found(value, f"window of {windows.inner[row] + windows.outer[column]:.0f}")


def _some(count: int) -> Integers:
    """Positions below `count`, geometrically spaced and with both ends."""
    return np.unique((count ** np.linspace(0, 1, 16)).round()).astype(np.int64) - 1


def _best_turns(
    model: EigenspaceModel, information: Floats, power: int = 2
) -> tuple[Floats, Floats]:
    """The best sin θ for each pair, and the exact total variation between its two laws.

    The best test errs with probability P(t > √I·sin θ/2), for Student's t on n degrees of freedom,
    or a normal t in denoising.
    """
    freedom = math.inf if model.observation.symmetric else float(model.n)
    reach = np.sqrt(information) / 2
    threshold = np.minimum(reach, _best_threshold(freedom, power))
    sines = np.divide(threshold, reach, out=np.ones(len(reach)), where=reach > threshold)
    return sines, 1 - 2 * special.stdtr(freedom, -threshold)


@functools.lru_cache(maxsize=1024)
def _best_threshold(freedom: float, power: int) -> float:
    """The t that maximises t^power·P(T > t)."""
    if freedom <= power:
        return float(1e4 ** (1 / freedom))  # The product never falls, but 1 − TV loses digits.
    grid = np.linspace(0.7, 2.7, 101)
    return float(optimise(lambda t: t**power * special.stdtr(freedom, -t), grid)[1][0])
