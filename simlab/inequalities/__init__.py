"""The theorems, as pure functions of information quantities, and those quantities."""

from simlab.inequalities.chi2_bounds import (
    bayesian_chapman_robbins,
    chapman_robbins,
    two_point_chapman_robbins,
)
from simlab.inequalities.codes import gilbert_log_count, varshamov_gilbert
from simlab.inequalities.divergences import (
    averaged_information,
    chi2_divergence,
    gaussian_chi2,
    gaussian_kl,
    gaussian_mutual_information,
    gaussian_tv,
    kl_divergence,
    maximal_information,
    mutual_information,
    product_chi2,
    total_variation,
)
from simlab.inequalities.finite_groups import finite_group_chapman_robbins
from simlab.inequalities.fisher_bounds import (
    equivariant_van_trees,
    van_trees,
    van_trees_from_density,
    van_trees_matrix,
)
from simlab.inequalities.jackknife import Estimate
from simlab.inequalities.posterior_bounds import (
    dirichlet_information,
    gamma_information,
    ghosh_matrix,
    ghosh_trace,
    ghosh_weighted,
    normal_information,
)
from simlab.inequalities.rotation_bounds import rotation_chapman_robbins, rotation_van_trees
from simlab.inequalities.rotation_models import (
    denoising_chi2,
    denoising_information,
    denoising_kl,
    fisher_form,
    pca_chi2,
    pca_information,
    pca_kl,
    plane_generators,
)
from simlab.inequalities.sampled import PosteriorBounds, ghosh_from_draws, van_trees_from_draws
from simlab.inequalities.testing_bounds import (
    assouad,
    fano,
    le_cam_kl,
    le_cam_tv,
    reduction_to_testing,
)

__all__ = [
    "Estimate",
    "PosteriorBounds",
    "assouad",
    "averaged_information",
    "bayesian_chapman_robbins",
    "chapman_robbins",
    "chi2_divergence",
    "denoising_chi2",
    "denoising_information",
    "denoising_kl",
    "dirichlet_information",
    "equivariant_van_trees",
    "fano",
    "finite_group_chapman_robbins",
    "fisher_form",
    "gamma_information",
    "gaussian_chi2",
    "gaussian_kl",
    "gaussian_mutual_information",
    "gaussian_tv",
    "ghosh_from_draws",
    "ghosh_matrix",
    "ghosh_trace",
    "ghosh_weighted",
    "gilbert_log_count",
    "kl_divergence",
    "le_cam_kl",
    "le_cam_tv",
    "maximal_information",
    "mutual_information",
    "normal_information",
    "pca_chi2",
    "pca_information",
    "pca_kl",
    "plane_generators",
    "product_chi2",
    "reduction_to_testing",
    "rotation_chapman_robbins",
    "rotation_van_trees",
    "total_variation",
    "two_point_chapman_robbins",
    "van_trees",
    "van_trees_from_density",
    "van_trees_from_draws",
    "van_trees_matrix",
    "varshamov_gilbert",
]
