"""What a model is made of: a prior, an observation and a loss. Start at `parts.py`.

`model.py` holds the parts together, and `targets.py` and `placements.py` read what is sought and
where. `frames.py` holds the true eigenvectors, and `estimates.py` an estimator's answers. The
special cases are p=2 in `plane.py`, p=inf in `hilbert.py` and zero eigenvalues in `zeros.py`.
"""
