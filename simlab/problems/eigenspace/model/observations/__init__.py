"""How data arise from the true eigenvectors. Each file here is found without being listed."""
