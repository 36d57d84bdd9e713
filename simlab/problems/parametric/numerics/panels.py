"""Integrals along a line, on panels that are cut until the integrand itself is resolved."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from simlab.base.arrays import Floats

ORDER = 3
"""The Gauss–Legendre nodes in a panel."""
_GAUSS, _WEIGHTS = legendre.leggauss(ORDER)
# Four more nodes only watch. Two lie just inside the ends, so that no jump hides beside an edge.
_NODES = np.concatenate([_GAUSS, [-0.9999, -0.45, 0.45, 0.9999]])
_ROUGHNESS = np.linalg.inv(legendre.legvander(_NODES, 6))[5:]
"""From the seven values to the two highest Legendre coefficients. Times the panel's width, their
sizes add up to more than the error that a jump or a kink causes, wherever it lies."""


class Integral(NamedTuple):
    """Several integrals, their errors, and the edges of the panels that gave them."""

    values: Floats
    errors: Floats
    edges: Floats


def integrate(
    function: Callable[[Floats], Floats], edges: Floats, rtol: float, most: int = 6000
) -> Integral:
    """The integrals of the rows of `function(places)`, from the first edge to the last.

    The errors may exceed `rtol` if that takes more than `most` panels, or narrower ones than floats
    allow.

    Examples
    --------
    >>> found = integrate(lambda x: np.array([x > 0.3, abs(x - 0.3)]), np.array([0.0, 1.0]), 1e-7)
    >>> found.values.round(6).tolist()
    [0.7, 0.29]
    """
    lows, highs = edges[:-1], edges[1:]
    parts, errors = _on_panels(function, lows, highs)
    for _ in range(40):
        allowed = rtol * abs(parts).sum(axis=1, keepdims=True) + 1e-300
        unmet = errors.sum(axis=1) > allowed[:, 0]
        blame = (errors[unmet] / allowed[unmet]).max(axis=0, initial=0)
        blame[highs - lows < 1e-13 * np.maximum(abs(lows), abs(highs))] = 0
        order = np.argsort(blame, kind="stable")
        cut = order[np.cumsum(blame[order]) > 0.5][::-1][: max(most - len(lows), 0) // 3]
        if not len(cut):
            break
        ticks = np.linspace(lows[cut], highs[cut], 5)
        new = ticks[:-1].ravel(), ticks[1:].ravel()
        lows, highs, parts, errors = (
            np.concatenate([np.delete(old, cut, axis=-1), more], axis=-1)
            for old, more in zip(
                (lows, highs, parts, errors), (*new, *_on_panels(function, *new)), strict=True
            )
        )
    return Integral(parts.sum(axis=1), errors.sum(axis=1), np.union1d(lows, highs))


def confirmed(function: Callable[[Floats], Floats], edges: Floats, rtol: float) -> Integral:
    """As `integrate`, with the errors raised by what a rule on other nodes finds instead."""
    found = integrate(function, edges, rtol)
    nodes, weights = legendre.leggauss(ORDER + 1)
    halves = np.diff(found.edges)[:, None] / 2
    places = found.edges[:-1, None] + halves * (1 + nodes)
    again = function(places.ravel()) @ (halves * weights).ravel()
    return found._replace(errors=found.errors + abs(again - found.values))


def joined(*edges: Floats) -> Floats:
    """All these edges in order, but for those so close that a node would land on one."""
    every = np.unique(np.concatenate(edges))
    every = every[np.isfinite(every)]
    wide: Floats = every[np.diff(every, prepend=-np.inf) > 1e-13 * abs(every)]
    return wide


def divided(edges: Floats, parts: int) -> Floats:
    """The edges, with each panel cut into equal parts."""
    places = np.arange((len(edges) - 1) * parts + 1) / parts
    return joined(np.interp(places, np.arange(len(edges)), edges))


def _on_panels(
    function: Callable[[Floats], Floats], lows: Floats, highs: Floats
) -> tuple[Floats, Floats]:
    """Each panel's part of each integral, and its error: both (integrals, panels)."""
    widths = highs - lows
    places = lows[:, None] + widths[:, None] * (1 + _NODES) / 2
    places = places.clip(np.nextafter(lows, np.inf)[:, None], np.nextafter(highs, -np.inf)[:, None])
    values = function(places.ravel()).reshape(-1, *places.shape)
    parts = values[..., :ORDER] @ _WEIGHTS * widths / 2
    return parts, abs(values @ _ROUGHNESS.T).sum(axis=-1) * widths
