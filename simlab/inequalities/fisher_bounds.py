"""Van Trees inequalities: bounds on the Bayes squared-error risk from Fisher information."""

from numpy.typing import ArrayLike

from simlab.inequalities.checks import Numbers, finite, quotient, within


def van_trees(
    *, fisher_info: ArrayLike, prior_info: ArrayLike, n: ArrayLike = 1, slope: ArrayLike = 1
) -> Numbers:
    """Bound the Bayes risk of a function ψ of one real parameter by slope² / (n·I + J).

    Parameters
    ----------
    fisher_info
        I, one observation's information, averaged over the prior.
    prior_info
        J, the prior density's information.
    n
        The number of independent observations.
    slope
        The prior mean of ψ′(θ).

    Notes
    -----
    It needs a regular model, and an absolutely continuous prior density that vanishes at the ends
    of its support. It also bounds the minimax risk, but not the risk at a point. It is attained
    for a Gaussian mean under a Gaussian prior. Arguments broadcast.

    Examples
    --------
    >>> van_trees(n=9, fisher_info=1.0, prior_info=1.0)
    0.1
    """
    data_info = finite("n", n, 1) * within("fisher_info", fisher_info)
    return quotient(finite("slope", slope) ** 2, data_info + within("prior_info", prior_info))
