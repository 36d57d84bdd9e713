"""Many maximisations at once by heights alone, for kinks and cliffs in any direction.

Each search draws a cloud of points, then moves and reshapes it towards the highest of them. This
is the rank-μ update of Hansen's "The CMA Evolution Strategy: A Tutorial", with quicker learning.
"""

from collections.abc import Callable

import numpy as np

from simlab.base.arrays import Floats, Integers

Height = Callable[[Integers, Floats], Floats]
"""Each numbered search's log-likelihood at its point, or -inf."""


def evolve(height: Height, starts: Floats, widths: Floats, tolerance: float) -> Floats:
    """The highest point that each search saw, once its cloud's top heights agree to `tolerance`.

    Examples
    --------
    >>> def wedge(searches, points):
    ...     return np.where(points[:, 1] >= abs(points[:, 0] - 1), -points[:, 1], -np.inf)
    >>> evolve(wedge, np.array([[0.0, 3]]), np.ones((1, 2)), 1e-6).round(3)
    array([[1., 0.]])
    """
    count, dimension = starts.shape
    size, kept = 4 + 4 * dimension, 2 + dimension
    weights = np.log(kept + 0.5) - np.log(np.arange(1, kept + 1))
    weights /= weights.sum()
    effective = 1 / (weights @ weights)
    memory = (effective + 2) / (dimension + effective + 5)
    learning = min(3 * effective / ((dimension + 2) ** 2 + effective), 0.5)
    usual = np.sqrt(dimension) * (1 - 1 / (4 * dimension) + 1 / (21 * dimension**2))

    live, centres, tops = np.arange(count), starts.copy(), starts.copy()
    highest, rng = height(live, starts), np.random.default_rng(0)
    roots, paths = widths[:, :, None] * np.eye(dimension), np.zeros_like(starts)
    for _ in range(100 + 100 * dimension):
        if not len(live):
            break
        # The searches share their noise, so that none depends on the others in its batch.
        noise = rng.standard_normal((size, dimension))
        points = centres[live, None] + noise @ roots[live].swapaxes(1, 2)
        found = height(np.repeat(live, size), points.reshape(-1, dimension)).reshape(-1, size)
        # Impossible points are ranked by their distance from a possible one.
        distances = np.square((points - tops[live, None]) / widths[live, None]).sum(axis=2)
        order = np.lexsort((distances, -found))[:, :kept]
        found = np.take_along_axis(found, order, axis=1)
        higher = found[:, 0] > highest[live]
        tops[live[higher]] = points[higher, order[higher, 0]]
        highest[live[higher]] = found[higher, 0]

        chosen = noise[order]
        move = weights @ chosen
        centres[live] += np.einsum("sij,sj->si", roots[live], move)
        paths[live] = (1 - memory) * paths[live] + np.sqrt(memory * (2 - memory) * effective) * move
        growth = np.exp(memory / (1 + memory) * (np.linalg.norm(paths[live], axis=1) / usual - 1))
        spread = (weights * chosen.swapaxes(1, 2)) @ chosen
        reshaped = np.linalg.cholesky((1 - learning) * np.eye(dimension) + learning * spread)
        roots[live] = growth[:, None, None] * roots[live] @ reshaped
        middle = found[:, kept // 2]
        live = live[(middle < found[:, 0] - tolerance) | (middle == -np.inf) | (growth > 1.1)]
    return tops
