"""What every layer needs: errors, settings, digests, compiled kernels and users' code."""
