"""Estimating an eigenspace: PCA and matrix denoising."""
