"""Laws of the true eigenvectors. Each file here is found without being listed."""
