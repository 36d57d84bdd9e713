"""Chapman–Robbins inequalities: bounds on squared error from χ² divergences.

The source is Wahl, *Lower bounds for invariant statistical models*, §3.1. Each coordinate j of
the target ψ is paired with an alternative of its own. Arrays hold the coordinates on their last
axis, and their other axes broadcast.
"""

import numpy as np
from numpy.typing import ArrayLike

from simlab.inequalities.checks import Numbers, finite, numbers, summed_quotient, within


def chapman_robbins(*, shifts: ArrayLike, chi2: ArrayLike) -> Numbers:
    """Equation (3.1): an *unbiased* estimator's risk at θ is at least (Σ shifts)² / Σ χ².

    Parameters
    ----------
    shifts
        ψ_j(θ_j) − ψ_j(θ), for each coordinate j and its alternative θ_j.
    chi2
        χ²(P_θj, P_θ) for the whole sample. It may be infinite.

    Examples
    --------
    >>> chapman_robbins(shifts=[1.0, 1.0], chi2=[2.0, 6.0])
    0.5
    """
    return summed_quotient(finite("shifts", shifts), within("chi2", chi2))


def bayesian_chapman_robbins(
    *, shifts: ArrayLike, chi2: ArrayLike, prior_chi2: ArrayLike
) -> Numbers:
    """Proposition 1: a bound on *every* estimator's Bayes risk in an equivariant model.

    The risk under a prior Π on the group is at least (Σ shifts)² / Σ((1 + χ²)(1 + χ²_Π) − 1).

    Parameters
    ----------
    shifts
        The prior mean of ψ_j(g·h_j⁻¹·θ) − ψ_j(g·θ), for each coordinate j and its move h_j.
    chi2
        χ²(P_{h_j·θ}, P_θ) for the whole sample.
    prior_chi2
        χ²(Π∘R_{h_j}, Π), where Π∘R_h(B) = Π(B·h).

    Examples
    --------
    >>> round(bayesian_chapman_robbins(shifts=1.0, chi2=1.0, prior_chi2=1.5), 12)
    0.25
    """
    with np.errstate(over="ignore"):
        logs = np.log1p(within("chi2", chi2)) + np.log1p(within("prior_chi2", prior_chi2))
        return chapman_robbins(shifts=shifts, chi2=np.expm1(logs))


def two_point_chapman_robbins(*, separation: ArrayLike, chi2: ArrayLike) -> Numbers:
    """Proposition 1 for two hypotheses that a symmetry exchanges, at the best prior weights.

    It is separation / (√χ² + 2√(1 + χ²))², for the squared distance between the two targets and
    the whole sample's χ². It also bounds the Bayes risk at equal weights, which is the largest.

    >>> two_point_chapman_robbins(separation=1.0, chi2=0.0)
    0.25
    """
    divergence = within("chi2", chi2)
    root = np.sqrt(divergence) + 2 * np.sqrt(1 + divergence)
    return numbers(finite("separation", separation, 0) / root / root)
