"""Theorem 1 and Corollary 4 of Wahl, *Lower bounds for invariant statistical models*.

Both hold for the sub-model that rotates only a window J of the eigenvectors. The windows searched
take the a eigenvalues of the target and the b others that are nearest to its boundary.
"""

from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.groups.trace_estimates import overlap_floor, prefactor_floor
from simlab.groups.trace_prior import MAX_CONCENTRATION, MAX_DIMENSION, TracePrior
from simlab.montecarlo.bounding import Found
from simlab.problems.eigenspace.bounds.networks.network import conductances
from simlab.problems.eigenspace.bounds.networks.nodes import Nodes, split, tail_factor
from simlab.problems.eigenspace.model.model import EigenspaceModel

THEOREM1_CONSTANT = 2 / 3

# A window may end inside a tied level, after any of these numbers of eigenvalues.
_ENDS = np.unique(np.append(np.arange(1, 65), np.geomspace(64, 1e9, 100).round()))
# One grid of concentrations lets the cells of a sweep share the prior's constants.
_CONCENTRATIONS = np.geomspace(0.8, MAX_CONCENTRATION, 500)
_ENTRIES = 2**16


@dataclass(frozen=True, eq=False)
class Windows:
    """Each side of the boundary, cut into pieces. A window takes the first few pieces of each.

    Attributes
    ----------
    rows, columns
        The node of each piece of the target, and of each piece of the rest.
    inner, outer
        The number of eigenvalues up to the end of each of those pieces.
    pairs, information
        The number of pairs between two pieces, and their mean information.
    """

    nodes: Nodes
    rows: Integers
    columns: Integers
    inner: Floats
    outer: Floats
    pairs: Floats
    information: Floats

    @classmethod
    def of(cls, model: EigenspaceModel, nodes: Nodes) -> "Windows":
        (rows, inner), (columns, outer) = (_pieces(nodes, side) for side in nodes.sides)
        pairs = np.outer(np.diff(inner, prepend=0), np.diff(outer, prepend=0))
        information = tail_factor(model) * nodes.information[np.ix_(rows, columns)]
        return cls(nodes, rows, columns, inner, outer, pairs, information)

    @property
    def sizes(self) -> Floats:
        sizes: Floats = np.add.outer(self.inner, self.outer)
        return sizes

    def sums(self, denominators: Floats) -> Floats:
        """Σ 1/denominator over the pairs of every window. Leading axes are kept."""
        sums: Floats = (self.pairs / denominators).cumsum(axis=-1).cumsum(axis=-2)
        return sums

    def best(self, scores: Floats) -> tuple[tuple[slice, slice], int]:
        """The pieces and the size of the window with the highest score."""
        *_, row, column = np.unravel_index(scores.argmax(), scores.shape)
        return (slice(row + 1), slice(column + 1)), int(self.inner[row] + self.outer[column])


def theorem1_sum(model: EigenspaceModel) -> float:
    """Theorem 1 without its constant: Σ min(1/I_ij, 1/|J|) on the best window J.

    >>> from simlab.problems.eigenspace.model.model import Spectrum
    >>> from simlab.problems.eigenspace.model.observations.sample import GaussianSample
    >>> spectrum = Spectrum.of(np.array([2.0, 1.0, 1.0]))
    >>> model = EigenspaceModel(spectrum, np.array([0]), GaussianSample(20))
    >>> round(theorem1_sum(model), 12)
    0.2
    """
    return _best_sum(Windows.of(model, split(model)[0])).value


def theorem1(windows: Windows) -> Found:
    """Theorem 1's bound on the minimax risk."""
    total, detail = _best_sum(windows)
    return Found(THEOREM1_CONSTANT * total, detail)


def corollary4(model: EigenspaceModel, prior: TracePrior, parts: list[Nodes]) -> Found:
    """The bound on the Bayes risk under the trace prior on all of SO(p)."""
    across = (conductances(model, nodes)[nodes.inside][:, ~nodes.inside] for nodes in parts)
    return Found(prior.prefactor**2 * sum(map(np.sum, across)))


def best_corollary4(windows: Windows) -> Found:
    """The bound on the minimax risk, from the best trace prior on the best window.

    The search uses A ≈ (1 − 1/4h)² and J ≈ 2hq − (q − 1)/2 on SO(q), which are good to 1% at
    h ≥ 1, where the optimum lies. The winner is then evaluated with proven constants.
    """
    sizes = windows.sizes
    scale = np.sqrt(min(windows.information.min(), 1e12)) + 3
    tried = np.geomspace(scale, 30 * (sizes.max() + scale * np.sqrt(sizes.max())), 16)
    tried = tried[:, None, None]
    overlaps = np.maximum(1 - sizes / (2 * tried + sizes - 1), 0)
    window, size = windows.best((overlaps**2) ** 2 * windows.sums(windows.information + tried))
    pairs, information = windows.pairs[window], windows.information[window]

    # The bound has one peak in h, so each pass searches around the last one's best.
    tried = _CONCENTRATIONS
    for step in (64, 8, 1):
        grid = tried[::step]
        priors = 2 * grid * size - (size - 1) / 2
        totals = (pairs / (information + priors[:, None, None])).sum(axis=(1, 2))
        best = int(((1 - 1 / (4 * grid)) ** 4 * totals).argmax())
        tried = tried[max((best - 1) * step, 0) : (best + 1) * step]
    h = min(float(grid[best]), MAX_CONCENTRATION)

    if size <= MAX_DIMENSION:
        prior = TracePrior(size, h)
        prefactor, prior_information = prior.prefactor, prior.information
    else:
        # The bound increases with E tr U, so a floor may stand for it in both places.
        overlap = overlap_floor(size, h)
        prefactor, prior_information = prefactor_floor(size, overlap), 2 * h * size * overlap
    total = (pairs / (information + prior_information)).sum()
    return Found(2 * prefactor**2 * total, f"h={h:.3g}, window of {size}")


def _best_sum(windows: Windows) -> Found:
    sizes = windows.sizes
    tried = np.unique(sizes)
    if len(tried) > (affordable := max(_ENTRIES // sizes.size, 24)):
        tried = tried[np.unique(np.searchsorted(tried, np.geomspace(2, tried[-1], affordable)))]
    tried = tried[:, None, None]
    sums = windows.sums(np.maximum(windows.information, tried))
    window, size = windows.best(sums * (sizes <= tried))
    total = (windows.pairs[window] / np.maximum(windows.information[window], size)).sum()
    return Found(float(total), f"window of {size}")


def _pieces(nodes: Nodes, side: Integers) -> tuple[Integers, Floats]:
    node_ends = np.cumsum(nodes.counts[side])
    if node_ends[-1] == len(side):
        return side, node_ends  # No level is tied.
    ends = np.union1d(node_ends, _ENDS[: np.searchsorted(_ENDS, node_ends[-1])])
    return side[np.searchsorted(node_ends, ends)], ends
