# n rows from N(0, UΛUᵀ). Estimate an eigenspace of the covariance.
name: pca
df: null  # Degrees of freedom of multivariate t rows. Gaussian if unset.
