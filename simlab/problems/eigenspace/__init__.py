"""Estimating an eigenspace or its matrix. Start at `problem.py`, which assembles the parts.

Each folder of the core imports only those before it:

- `spectra`: the known eigenvalues.
- `model`: priors, observations and losses.
- `sampling`: a chunk's data.
- `estimators`: the competitors, and the adapters for users' own.
- `routes`: the plain way to an estimator's losses, and the quicker ways.
- `optimal`: the Bayes rule and its bracket.
- `bounds`: lower bounds and limits.

`svd` and `incomplete` are features. They name their files as the core does, and `features.py` finds
what they add, so the core imports neither. `functional` and `generator.py` are further problems
built from the same parts.
"""
