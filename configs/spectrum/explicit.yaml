# Eigenvalues written out. They set p.
name: explicit
values: null  # A decreasing list.
