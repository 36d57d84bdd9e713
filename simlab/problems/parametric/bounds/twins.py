"""Distant parameters with nearly the same law, such as the two ends of a range of angles."""

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws import geometry
from simlab.problems.parametric.numerics.batches import groups
from simlab.problems.parametric.numerics.search import ascend
from simlab.problems.parametric.spaces import Box, Space

_MOST_AXES = 6
_STARTS = 3


def twins(estimation: Estimation) -> Floats:
    """The points of the few pairs whose targets are furthest apart for how alike their laws are."""
    space, likelihood, rng = estimation.space, estimation.likelihood, rng_for("twins")
    axes = estimation.axes[:_MOST_AXES]
    faces = estimation.probes[0] + np.vstack([axes, -axes])
    anchors = _inside(space, np.vstack([faces, space.low, space.high, estimation.probes[:3]]))
    size = 8 if likelihood.width < 1000 else 2
    data = likelihood.draw(anchors, np.repeat(np.arange(len(anchors)), size), rng)
    own = likelihood.paired(np.repeat(anchors, size, axis=0), data).reshape(-1, size)
    data = data.reshape(len(anchors), size, -1)

    def log_ratios(owners: Integers, points: Floats) -> Floats:
        logs = np.empty((len(points), size))
        for owner, rows in groups(owners):
            logs[rows] = likelihood.crossed(points[rows], data[owner]) - own[owner]
        return np.nan_to_num(logs).clip(-1e100, 1e100)

    def unlikeness(owners: Integers, points: Floats) -> Floats:
        squares: Floats = (log_ratios(owners, points) ** 2).mean(axis=1)
        return squares

    def apart(owners: Integers, points: Floats) -> Floats:
        targets = estimation.targets(anchors)[owners]
        return estimation.loss.between(estimation.targets(points), targets)

    starts = []
    for index, anchor in enumerate(anchors):
        rivals = _rivals(estimation, anchor, rng)
        owners = np.full(len(rivals), index)
        distances, squares = apart(owners, rivals), unlikeness(owners, rivals)
        # The likeliest rival among those beyond each of several distances.
        for share in np.geomspace(0.9, 0.02, _STARTS):
            starts.append(
                rivals[np.where(distances >= share * distances.max(), squares, np.inf).argmin()]
            )
    owners, found = np.repeat(np.arange(len(anchors)), _STARTS), np.array(starts)
    if len(estimation.axes) <= _MOST_AXES and likelihood.quick:
        climbed, _ = ascend(
            lambda searches, points: -unlikeness(owners[searches], points),
            found,
            estimation.search_frames,
            space.project,
            tolerance=1e-6,
            rounds=int(np.clip(2e4 / likelihood.cost, 2, 30)),
        )
        owners, found = np.tile(owners, 2), np.vstack([found, climbed])
    alike = geometry.affinities(log_ratios(owners, found)).mean(axis=1)
    best = np.argsort(-apart(owners, found) * alike**2 * (alike > 0.1), kind="stable")[:6]
    return np.vstack([anchors[owners[best]], found[best]])


def _rivals(estimation: Estimation, anchor: Floats, rng: np.random.Generator) -> Floats:
    """The anchor's mirror images, the lines through it along the axes, and random points."""
    space, likelihood = estimation.space, estimation.likelihood
    flips = np.vstack([np.eye(len(anchor)), np.ones(len(anchor))]) > 0
    mirrored = [np.where(flips, total - anchor, anchor) for total in (0, space.low + space.high)]
    axes = estimation.axes[:_MOST_AXES]
    count = int(np.clip(2e4 / likelihood.cost, 16, 512)) if likelihood.quick else 16
    moves = np.linspace(-1, 1, 2 * (count // len(axes)) + 1)[:, None, None] * axes
    lines = anchor + moves.reshape(-1, len(anchor))
    return _inside(space, np.vstack([*mirrored, anchor[::-1], lines, space.random(count, rng)]))


def _inside(space: Space, points: Floats) -> Floats:
    """The distinct projections. A point with no positive coordinate has none on a simplex."""
    points = np.unique(space.project(points), axis=0)
    inside: Floats = points[points.any(axis=1) | isinstance(space, Box)]
    return inside
