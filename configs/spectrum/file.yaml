# Eigenvalues from a file. They set p.
name: file
path: null  # A column of numbers in either order, as text, Parquet or .npy.
