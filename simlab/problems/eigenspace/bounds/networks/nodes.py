"""The spectrum as a small graph, whose nodes are levels or bins of neighbouring levels.

Every bound that uses a bin spreads one choice evenly over its pairs, and then depends on them only
through their mean information. So binning can lower a bound, but cannot make it false.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.problems.eigenspace.model.model import EigenspaceModel

_MAX_UNBINNED = 512
_MAX_BINS = 320
_CROSSINGS_PER_PART = 128
_UNREACHABLE = 1e250


@dataclass(frozen=True, eq=False)
class Nodes:
    """Runs of levels, from `top` to `bottom`, each wholly inside or outside the target.

    Attributes
    ----------
    counts
        The number of eigenvalues in each node.
    information
        The mean Fisher information of the pairs between two nodes, under Gaussian noise.
    diagonal
        For a target U·diag(y)·Uᵀ that is no projector, the mean of y in each node.
    """

    model: EigenspaceModel
    top: Integers
    bottom: Integers
    counts: Floats
    information: Floats
    diagonal: Floats | None = None

    def with_target(self, by_level: Floats) -> "Nodes":
        """The same nodes for another y, given for each level of the spectrum."""
        counts = self.model.spectrum.counts
        spans = [slice(top, bottom + 1) for top, bottom in zip(self.top, self.bottom, strict=True)]
        sums = np.array([by_level[span] @ counts[span] for span in spans])
        return replace(
            self, diagonal=np.where(self.is_level, by_level[self.top], sums / self.counts)
        )

    @cached_property
    def inside(self) -> Booleans:
        return self.model.in_target[self.top]

    @cached_property
    def target(self) -> Floats:
        """The diagonal of the target in the eigenbasis."""
        return self.inside.astype(float) if self.diagonal is None else self.diagonal

    @cached_property
    def is_level(self) -> Booleans:
        single: Booleans = self.top == self.bottom
        return single

    @cached_property
    def rivals(self) -> Integers:
        """For each node, the one with another y that is hardest to tell from it."""
        across = self.target[:, None] != self.target
        rivals: Integers = np.where(across, self.information.clip(max=1e300), np.inf).argmin(axis=1)
        return rivals

    @cached_property
    def distances(self) -> Floats:
        """The information between each node and its rival."""
        return self.information[np.arange(len(self.top)), self.rivals]

    @cached_property
    def sides(self) -> tuple[Integers, Integers]:
        """The nodes inside the target and those outside it, each nearest to the boundary first."""
        order = np.argsort(self.distances, kind="stable")
        return order[self.inside[order]], order[~self.inside[order]]

    def nearest_levels(self, count: int) -> Integers:
        """The nodes of one level each that carry the most risk: up to `count` on either side."""
        if self.diagonal is None:
            return np.concatenate([side[self.is_level[side]][:count] for side in self.sides])
        risks = (self.target - self.target[self.rivals]) ** 2 / (4 + self.distances)
        order = np.argsort(-risks, kind="stable")
        return order[self.is_level[order]][: 2 * count]


def gaussian(model: EigenspaceModel) -> EigenspaceModel:
    """The model with Gaussian rows, of which t rows are a garbling."""
    return model.seen_through(model.observation.with_gaussian_tails)


def tail_factor(model: EigenspaceModel) -> float:
    """The share of the Gaussian information that the model's rows carry."""
    return model.observation.information_share(model.p)


def split(model: EigenspaceModel) -> list[Nodes]:
    """Disjoint parts of the spectrum, the one with the closest pair across the boundary first.

    There is one part, unless the target is finely interleaved with a long spectrum.
    """
    model, levels = gaussian(model), np.arange(len(model.spectrum.counts))
    if len(levels) <= _MAX_UNBINNED:
        return [nearest(model)]
    crossings = np.flatnonzero(np.diff(model.in_target)) + 1
    cuts = crossings[_CROSSINGS_PER_PART:-1:_CROSSINGS_PER_PART]
    parts = [_binned(model, part) for part in np.split(levels, cuts)]
    return sorted(parts, key=lambda nodes: nodes.distances.min())


def nearest(model: EigenspaceModel) -> Nodes:
    """For any observation: the levels nearest to the target's boundary, without binning."""
    levels = np.arange(len(model.spectrum.counts))
    if len(levels) > _MAX_UNBINNED:
        crossings = np.flatnonzero(np.diff(model.in_target))[:_MAX_UNBINNED] + 0.5
        after = np.searchsorted(crossings, levels)
        edges = np.concatenate([[-np.inf], crossings, [np.inf]])
        steps = np.minimum(levels - edges[after], edges[after + 1] - levels)
        levels = np.sort(np.argsort(steps, kind="stable")[:_MAX_UNBINNED])
    model = gaussian(model)
    information = model.information(levels[:, None], levels)
    return Nodes(model, levels, levels, model.spectrum.counts[levels].astype(float), information)


def _binned(model: EigenspaceModel, levels: Integers) -> Nodes:
    """Bin levels by their information to the other side, most finely where it is least."""
    crossings = np.flatnonzero(np.diff(model.in_target[levels])) + 1
    run = np.searchsorted(crossings, np.arange(len(levels)), side="right")
    above = levels[crossings[np.maximum(run - 1, 0)] - 1]
    below = levels[crossings[np.minimum(run, len(crossings) - 1)]]
    distances = np.minimum(
        np.where(run > 0, model.information(levels, above), np.inf),
        np.where(run < len(crossings), model.information(levels, below), np.inf),
    )
    on_boundary = (levels == above + 1) | (levels == below - 1)
    kept = on_boundary | (distances < _UNREACHABLE)
    levels, on_boundary, distances = levels[kept], on_boundary[kept], distances[kept]

    distances = distances.clip(max=_UNREACHABLE)
    places = np.log1p(np.log1p(distances / (1 + distances.min())) / 4)
    forced = on_boundary[1:] | on_boundary[:-1] | (np.diff(levels) > 1)
    width = 1e-3
    while True:
        breaks = forced | (np.diff(np.floor(places / width)) != 0)
        if breaks.sum() < _MAX_BINS + forced.sum():
            break
        width *= 1.25
    starts = np.append(0, np.flatnonzero(breaks) + 1)
    bottom = levels[np.append(starts[1:], len(levels)) - 1]
    counts = np.add.reduceat(model.spectrum.counts[levels], starts).astype(float)
    return Nodes(model, levels[starts], bottom, counts, _mean_information(model, levels, starts))


def _mean_information(model: EigenspaceModel, levels: Integers, starts: Integers) -> Floats:
    spectrum, top = model.spectrum, levels[starts]
    sizes, weights = np.diff(starts, append=len(levels)), spectrum.counts[levels]

    def mean(values: Floats) -> Floats:
        means: Floats = np.add.reduceat(weights * values, starts) / np.add.reduceat(weights, starts)
        return means

    with np.errstate(over="ignore"):
        if sigma := model.observation.matrix_noise:
            offsets = (spectrum.values[levels] - spectrum.values[top].repeat(sizes)) / sigma
            centres = mean(offsets)
            variances = mean((offsets - centres.repeat(sizes)) ** 2)
            gaps = np.subtract.outer(spectrum.values[top], spectrum.values[top]) / sigma
            squares: Floats = (gaps + np.subtract.outer(centres, centres)) ** 2
            return squares + variances[:, None] + variances

        # Write the means of λ and 1/λ in a bin as exp(spread ± centre), without cancellation.
        offsets = spectrum.log_ratio(levels, top.repeat(sizes))
        centres = mean(offsets)
        offsets -= centres.repeat(sizes)
        even, odd = mean(2 * np.sinh(offsets / 2) ** 2), mean(np.sinh(offsets))
        spreads = np.log1p(even * (2 + even) - odd**2) / 2
        centres += np.arctanh(odd / (1 + even))
        gaps = spectrum.log_ratio(top[:, None], top) + np.subtract.outer(centres, centres)
        widening = np.expm1(np.add.outer(spreads, spreads))
        means: Floats = model.n * (4 * np.sinh(gaps / 2) ** 2 * (1 + widening) + 2 * widening)
        return means
