# The matrix UΛUᵀ + sigma·GOE. Estimate an eigenspace of the signal.
name: denoising
