"""Estimating an eigenspace or its matrix: PCA, denoising, the SVD and users' generators."""
