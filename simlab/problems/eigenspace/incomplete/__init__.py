"""Missing entries, unequal noise and sparse spikes. Start at `observations/missing.py`.

A new competitor goes in `estimators/` and a bound in `bounds/`, where each is found without being
listed. `priors.py` has the sparse prior, and `entrywise.py` describes both channels together.
"""
