"""The path bound: the matched network, plus the higher-order scores of paths between eigenvectors.

The network charges an estimator for the first divided differences of its mean diagonal b, seen as
a function of the eigenvalue. Paths charge it ω_S·b[S]² for the divided difference on every larger
set S of eigenvalues. Tied eigenvalues bring b's derivatives in as further free variables.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from simlab.base.arrays import Floats, Integers
from simlab.problems.eigenspace.bounds.networks.network import capped, stiffness
from simlab.problems.eigenspace.bounds.networks.nodes import Nodes
from simlab.problems.eigenspace.model.model import EigenspaceModel

_MAX_SET = 10
_MAX_VARIABLES = 64
_NEGLIGIBLE = 1e-3
# Levels with less information between them make the higher differences too stiff to solve for.
_MIN_INFORMATION = 0.05
_MAX_LOG_RATIO = 150


def path_energy(nodes: Nodes, between: Floats) -> float:
    """The least energy of the network `between` and the paths, or 0 if they would add nothing."""
    core, size = _choose_core(nodes)
    cores = [core]
    if size and nodes.counts[core].max() > max(nodes.model.n, size) and len(core) > 2:
        # Two large ties can be so stiff that scaling them down wipes out all the other paths.
        cores += [core[:length] for length in range(2, min(len(core), 5))]
    best = 0.0
    for visited in cores:
        # The largest sets suffer most from rounding, so drop them until the solve is accurate.
        for largest in range(size, 2, -1):
            energy, is_accurate = _least_energy(nodes, between, visited, largest)
            best = max(best, energy)
            if is_accurate:
                break
    return best


def _least_energy(nodes: Nodes, between: Floats, core: Integers, size: int) -> tuple[float, bool]:
    """The least energy with sets up to `size`, and whether all pivots were well above rounding."""
    depths = np.minimum(nodes.counts[core], size).astype(np.int64)
    forms = difference_forms(nodes.model, nodes.top[core], depths, size)

    # The variables are b at each node, then the derivatives.
    values, count = np.cumsum(depths) - 1, len(nodes.top)
    is_derivative = ~np.isin(np.arange(depths.sum()), values)
    total = count + int(is_derivative.sum())
    places = np.empty(depths.sum(), dtype=np.int64)
    places[values], places[is_derivative] = core, np.arange(count, total)

    # Rounding here and in the factorisation moves the matrix by less than this share of its
    # diagonal, which is given up in advance. The limit keeps that from costing much over 1e-4.
    rounding = (total + 32) ** 2 * np.finfo(float).eps
    limit = 1e-5 / rounding
    matrix = np.zeros((total + 1, total + 1))
    matrix[:count, :count] = stiffness(np.zeros(count), capped(nodes.counts, between, limit))
    block = np.ix_(places, places)
    matrix[block] += np.diag(forms[2].diagonal() * is_derivative)  # Untied pairs are in `between`.
    for form in forms[3:]:
        matrix[block] += form * (limit / max(limit, *form.diagonal()[values] / nodes.counts[core]))
    matrix[np.diag_indices(total)] *= 1 - rounding

    # In the variables (b − y, 1), the least energy is the last pivot of the factorisation.
    matrix[:, total] = matrix[:, :count] @ nodes.target
    matrix[total] = nodes.target @ matrix[:count]
    matrix[np.diag_indices(count)] += nodes.counts
    matrix[np.diag_indices(total + 1)] *= 1 - rounding
    factor, failed = lapack.dpotrf(matrix)
    if failed:
        return 0.0, False
    pivots = factor.diagonal() ** 2
    return float(pivots[-1]), bool((pivots > 1e4 * rounding * matrix.diagonal()).all())


def difference_forms(
    model: EigenspaceModel, levels: Integers, depths: Integers, size: int
) -> Floats:
    """For each k up to `size`, the matrix of Σ ω_S·b[S]² over sets of k of the levels' eigenvalues.

    A level has `depths` variables: b's scaled Taylor coefficients there, from the highest down to
    b itself. b[S] is the sum of the residues of b(z)/∏(z − λ), so its coefficients are products
    over S, and the sum over all S builds up one level at a time, as for symmetric polynomials.
    """
    scales, ratios = _scales_and_ratios(model, levels)
    owners = np.arange(len(levels)).repeat(depths)
    lags = np.subtract.outer(np.arange(len(owners)), np.arange(len(owners)))
    firsts, within_a_level = np.cumsum(depths) - depths, np.tril(owners[:, None] == owners)

    def extend(forms: Floats, level: int, own: slice) -> Iterator[Floats]:
        """The forms with one, two, … of this level's eigenvalues added to each set."""
        factors = ratios[owners, level]
        if len(owners) == len(levels):
            factors[own] = scales[level]
            yield forms[:-1] * np.outer(factors, factors)
            return
        # Multiplying a Taylor series by another is a triangular Toeplitz map.
        series = factors[:, None] * ratios[level, owners, None] ** (lags * within_a_level)
        product = np.eye(len(owners))
        for copies in range(1, depths[level] + 1):
            product = product @ (series * within_a_level)
            product[own, own] = scales[level] * np.eye(depths[level], k=copies - depths[level])
            yield product @ forms[:-copies] @ product.T

    # The axes are the size of S, how many of the path's two ends are chosen, and two variables.
    sums = np.zeros((size + 1, 3, len(owners), len(owners)))
    sums[0, 0][np.ix_(firsts, firsts)] = 1
    for level, count in enumerate(model.spectrum.counts[levels].tolist()):
        own = slice(firsts[level], firsts[level] + depths[level])
        terms = list(extend(sums, level, own))
        sums[..., own, :] = sums[..., own] = 0  # A set without this level has no pole at it.
        for copies, term in enumerate(terms, 1):
            for ends in range(min(copies, 2) + 1):
                ways = float(math.comb(count, copies) * math.comb(copies, ends))
                sums[copies:, ends:] += ways / scales[level] ** ends * term[:, : 3 - ends]
    forms: Floats = sums[:, 2] * _path_weights(model, size)[:, None, None]
    return forms


def _scales_and_ratios(model: EigenspaceModel, levels: Integers) -> tuple[Floats, Floats]:
    """The noise scales s, ∝ λ/√n or σ, and the matrix s_l/(λ_k − λ_l) with a unit diagonal."""
    if sigma := model.observation.matrix_noise:
        values = model.spectrum.values[levels]
        scales, gaps = np.ones(len(levels)), np.subtract.outer(values, values) / sigma
    else:
        logs = model.spectrum.log_ratio(levels[:, None], levels)
        scales, gaps = np.exp(logs[:, 0]), math.sqrt(model.n) * np.expm1(logs)
    return scales, 1 / (gaps + np.eye(len(levels)))


def _path_weights(model: EigenspaceModel, size: int) -> Floats:
    """By the size of S: the paths through it between two ends, over their scores' variance."""
    weights = np.zeros(size + 1)
    for k in range(2, size + 1):
        loops = loop_sum(model.n, k - 1) if model.observation.has_covariance else 1
        weights[k] = 2 * math.factorial(k - 2) / loops
    return weights


def loop_sum(n: int, edges: int) -> float:
    """N_m/n^m: a Wishart path score's covariances with all paths through its set, added up.

    It is exact for up to four edges, and an upper bound beyond.
    """
    if edges == 3:
        return 1 + 3 / n + 4 / n**2
    if edges == 4:
        return 1 + 6 / n + 21 / n**2 + 20 / n**3
    return math.prod(1 + (2 * r - 3) / n for r in range(2, edges + 1))


def _choose_core(nodes: Nodes) -> tuple[Integers, int]:
    """The nodes that paths may visit, most useful first, and the largest set worth including."""
    distances = nodes.distances.clip(_MIN_INFORMATION, 1e300)
    usable = nodes.is_level & (nodes.distances < 1e100)
    # A detour through a node multiplies a path's energy by about this much.
    detours = nodes.counts / distances
    if nodes.model.observation.has_covariance:
        logs = nodes.model.spectrum.logs[nodes.top]
        usable &= np.abs(logs - logs[distances.argmin()]) < _MAX_LOG_RATIO
        detours *= np.exp(np.where(usable, logs - logs[nodes.rivals], 0).clip(max=300))
    growth = detours[usable].sum()
    if growth < _NEGLIGIBLE:
        return np.empty(0, dtype=np.int64), 0
    size = min(2 + int(math.log(_NEGLIGIBLE) / math.log(min(growth, 0.9))), _MAX_SET, nodes.model.p)

    if nodes.model.observation.has_covariance:
        # A path can stay inside a tied level, and each further step there multiplies it again.
        detours *= np.maximum(nodes.counts / nodes.model.n, 1) ** max(size - 3, 0)
    as_an_end = nodes.counts * distances.min() / distances
    merits = np.where(usable, np.maximum(detours, as_an_end / 20), 0)
    core, variables = [], 0
    while merits[best := int(merits.argmax())] > _NEGLIGIBLE / 2:
        variables += min(nodes.counts[best], size)
        if variables > _MAX_VARIABLES:
            break
        core.append(best)
        merits[nodes.information[best] < _MIN_INFORMATION] = 0
    return np.array(core), size if len(core) > 1 else 0
