"""The theorems, as pure functions of information quantities. They know no particular model."""

from simlab.inequalities.chi2_bounds import (
    bayesian_chapman_robbins,
    chapman_robbins,
    two_point_chapman_robbins,
)
from simlab.inequalities.fisher_bounds import van_trees
from simlab.inequalities.testing_bounds import (
    assouad,
    fano,
    le_cam_kl,
    le_cam_tv,
    reduction_to_testing,
)

__all__ = [
    "assouad",
    "bayesian_chapman_robbins",
    "chapman_robbins",
    "fano",
    "le_cam_kl",
    "le_cam_tv",
    "reduction_to_testing",
    "two_point_chapman_robbins",
    "van_trees",
]
