"""Cutting a steep spectrum down to the eigenvalues that double precision can tell from 0 or ∞."""

import numpy as np

from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

# An eigenvalue e⁶⁰ times away changes the risk by under 1e-12 of itself, even at n = d.
_FAR = 60.0


def window(model: EigenspaceModel, *, keep_head: bool) -> tuple[EigenspaceModel, float]:
    """A smaller model in which PCA has the same loss, and the log of the scale divided out.

    Far weaker directions are dropped. Far stronger ones are found exactly, so they are dropped
    too, along with one observation each. Set `keep_head` to keep them, for a loss that weighs
    directions by their eigenvalues.
    """
    spectrum = model.spectrum
    if not isinstance(model.observation, GaussianSample):
        return model, 0.0
    ends = np.cumsum(spectrum.counts)

    def level(position: int) -> int:
        return int(np.searchsorted(ends, position, side="right"))

    first, last = int(model.boundaries[0]), int(model.boundaries[-1])
    top = spectrum.logs[level(min(first, model.n) - 1)] + _FAR
    bottom = spectrum.logs[level(min(last, model.n))] - _FAR
    start = 0 if keep_head else int((spectrum.logs > top).sum())
    # With too few observations the target reaches into the null space, where all p count.
    stop = int((spectrum.logs >= bottom).sum()) if model.n >= last else len(ends)
    counts = spectrum.counts[start:stop]
    if 2 * counts.sum() > model.p and draws.is_in_range(model):
        return model, 0.0

    scale = 0.0 if keep_head else float(spectrum.logs[start])
    logs = np.maximum(spectrum.logs[start:stop], bottom) - scale
    found = int(spectrum.counts[:start].sum())
    indices = model.indices[(model.indices >= found) & (model.indices < ends[stop - 1])] - found
    narrow = Spectrum(np.exp(logs), logs, counts, [spectrum.identity, start, stop, keep_head])
    return EigenspaceModel(narrow, indices, GaussianSample(model.n - found), model.prior), scale
