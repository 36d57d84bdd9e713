"""The bounds and limits for UΛUᵀ and its inverse.

They use the same networks as a subspace's bounds, with the target's diagonal y set to λ or 1/λ.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simlab.montecarlo.bounding import Found, Inapplicable, find_bound
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.bounds import network
from simlab.problems.eigenspace.bounds.family import BoundFamily
from simlab.problems.eigenspace.bounds.matching import best_matching
from simlab.problems.eigenspace.bounds.matrix_limit import large_p
from simlab.problems.eigenspace.bounds.nodes import Nodes, gaussian, split, tail_factor
from simlab.problems.eigenspace.bounds.paths import path_energy
from simlab.problems.eigenspace.losses.loss import Loss
from simlab.problems.eigenspace.losses.matrix import MatrixError
from simlab.problems.eigenspace.parts import Valid
from simlab.problems.eigenspace.priors.haar import Haar
from simlab.problems.eigenspace.priors.trace import Trace
from simlab.problems.eigenspace.targets import INVERSE, MATRIX

# Covers the rounding of the last few operations, and the error of the two-dimensional risks.
_SAFETY = 1 - 1e-10


class MatrixBounds(BoundFamily):
    """For samples of rows and for a noisy matrix."""

    valid = Valid(observations=draws.OBSERVATIONS, targets=(MATRIX, INVERSE))

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        assert isinstance(loss, MatrixError)
        model, levels = replace(loss.model, prior=Haar()), loss.levels
        # A multiple of the identity is known, and would only cost digits.
        (nodes,) = (part.with_target(levels - np.median(levels)) for part in split(model))
        matched, between = best_matching(model, nodes)
        if gaussian(model) is not model:
            # Paths are orthogonal only to the Gaussian network's scores.
            _, between = best_matching(gaussian(model), nodes)

        if isinstance(loss.model.prior, Trace):
            energy = _SAFETY * network.laplacian(loss.model, [nodes]).value
            laplacian = Bound("laplacian", energy, "bayes", ("trace",))
        else:
            laplacian = haar_bound("laplacian", lambda: network.laplacian(model, [nodes]).value)
        return [
            laplacian,
            haar_bound("matched", lambda: matched),
            haar_bound("paths", lambda: max(matched, path_energy(nodes, between))),
            limit("asymptotic", lambda: _asymptotic(nodes) / tail_factor(model)),
            limit("large_p", lambda: large_p(loss)),
        ]


def haar_bound(name: str, find: Callable[[], float]) -> Bound:
    """A bound on the Bayes risk under the Haar prior, which is the minimax risk."""
    return find_bound(name, lambda: _SAFETY * find(), "minimax", ("haar", "worst"))


def limit(name: str, find: Callable[[], float | Found]) -> Bound:
    """A limit of the minimax risk or of an estimator's risk. It is no bound at a finite size."""
    return replace(find_bound(name, find, "minimax", ("haar", "worst")), proven=False)


def _asymptotic(nodes: Nodes) -> float:
    """The leading term as the noise vanishes: the sum of 2(y_k − y_l)²/I_kl over unequal pairs."""
    if not nodes.is_level.all():
        raise Inapplicable("The spectrum has too many distinct eigenvalues.")
    first, second = np.triu_indices(len(nodes.counts), 1)
    with np.errstate(divide="ignore", over="ignore"):
        terms = (nodes.target[first] - nodes.target[second]) ** 2 / nodes.information[first, second]
    return float(2 * (nodes.counts[first] * nodes.counts[second]) @ terms)
