"""The zigzag as a hidden Markov chain: its paths, and its posterior variance.

In each block a path has a direction (0 for down, 1 for up), an age (the blocks since it turned) and
a level (where it started, plus the blocks in which it has risen). Heights are in units of a block's
rise, so that the middle of block j is at 2·level + direction − j, less a constant.
"""

import math

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.compiled import kernel, vector_kernel

NEGLIGIBLE = 1e-18
"""A level is dropped once its chance, given the data so far, is under this."""


@kernel
def walk(uniforms: Floats, chances: Floats, directions: Integers, ages: Integers) -> None:
    """Continue each row's path from its first block."""
    for row in range(len(ages)):
        for j in range(1, ages.shape[1]):
            direction, age = directions[row, j - 1], ages[row, j - 1]
            turns = uniforms[row, j] < chances[age]
            directions[row, j] = 1 - direction if turns else direction
            ages[row, j] = 0 if turns else min(age + 1, len(chances) - 1)


@vector_kernel
def _advance(now: Floats, ahead: Floats, chances: Floats, low: int, high: int) -> None:
    """The law of the next block's state, from that of this one on the levels low to high − 1."""
    oldest = len(chances) - 1
    for level in range(low, high + 1):
        for direction in range(2):
            for age in range(oldest + 1):
                ahead[level, direction, age] = 0.0
    for level in range(low, high):
        for direction in range(2):
            turned = 0.0
            for age in range(oldest + 1):
                mass = now[level, direction, age]
                turned += mass * chances[age]
                ahead[level + direction, direction, min(age + 1, oldest)] += mass * (
                    1 - chances[age]
                )
            ahead[level + direction, 1 - direction, 0] = turned


@vector_kernel
def posterior_risk(
    levels: Integers,
    directions: Integers,
    information: Floats,
    normals: Floats,
    weights: Floats,
    chances: Floats,
    first: Floats,
    last: Floats,
    forward: Floats,
) -> float:
    """One path's posterior variance, added up over its blocks, by a forward and a backward pass.

    Parameters
    ----------
    levels, directions
        The true path.
    information, weights
        (blocks, 3): the sums of 1, u and u² under the data's precision and under the loss, where u
        is the distance from a block's middle.
    normals
        (blocks, 2): the noise.
    first, last
        (levels, 2, ages): the law of the first block's state, and what is known of the last's.
    forward
        (blocks, levels, 2, ages): room to work in.
    """
    blocks, count, _, ages = forward.shape
    likelihoods, spans = np.empty((blocks, count, 2)), np.empty((blocks, 2), np.int64)
    low, high, masses = 0, count - blocks, np.empty(count)
    for j in range(blocks):
        now = forward[j]
        if j:
            _advance(forward[j - 1], now, chances, low, high)
            high += 1
        else:
            now.ravel()[:] = first.ravel()
        m0, m1, m2 = information[j, 0], information[j, 1], information[j, 2]
        mean = m1 / m0 if m0 > 0 else 0.0
        on_height = math.sqrt(m0) * normals[j, 0]
        on_slope = mean * on_height + math.sqrt(max(m2 - mean * m1, 0.0)) * normals[j, 1]
        total = 0.0
        for level in range(low, high):
            masses[level] = 0.0
            for direction in range(2):
                turn = direction - directions[j]
                height, slope = 2 * (level - levels[j]) + turn, 2 * turn
                energy = m0 * height**2 + 2 * m1 * height * slope + m2 * slope**2
                likelihood = math.exp(height * on_height + slope * on_slope - energy / 2)
                likelihoods[j, level, direction] = likelihood
                for age in range(ages):
                    masses[level] += likelihood * now[level, direction, age]
            total += masses[level]
        while masses[low] < NEGLIGIBLE * total:
            low += 1
        while masses[high - 1] < NEGLIGIBLE * total:
            high -= 1
        spans[j, 0], spans[j, 1] = low, high
        for level in range(low, high):
            for direction in range(2):
                likelihoods[j, level, direction] /= total
                for age in range(ages):
                    now[level, direction, age] *= likelihoods[j, level, direction]

    risk, later, backward = 0.0, np.zeros_like(last), np.zeros_like(last)
    for j in range(blocks - 1, -1, -1):
        low, high = spans[j, 0], spans[j, 1]
        total = heights = slopes = squares = 0.0
        w0, w1, w2 = weights[j, 0], weights[j, 1], weights[j, 2]
        for level in range(low, high):
            for direction in range(2):
                mass, onto = 0.0, level + direction
                is_kept = j + 1 < blocks and spans[j + 1, 0] <= onto < spans[j + 1, 1]
                for age in range(ages):
                    value = last[level, direction, age] if j + 1 == blocks else 0.0
                    if is_kept:
                        value = chances[age] * later[onto, 1 - direction, 0]
                        value += (1 - chances[age]) * later[onto, direction, min(age + 1, ages - 1)]
                    mass += value * forward[j, level, direction, age]
                    backward[level, direction, age] = value * likelihoods[j, level, direction]
                turn = direction - directions[j]
                height, slope = 2 * (level - levels[j]) + turn, 2 * turn
                total += mass
                heights, slopes = heights + mass * height, slopes + mass * slope
                squares += mass * (w0 * height**2 + 2 * w1 * height * slope + w2 * slope**2)
        heights, slopes = heights / total, slopes / total
        risk += squares / total - w0 * heights**2 - 2 * w1 * heights * slopes - w2 * slopes**2
        later, backward = backward, later
    return max(risk, 0.0)
