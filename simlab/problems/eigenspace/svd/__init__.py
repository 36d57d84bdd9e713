"""`model=svd`: a rectangular signal in noise. Start at `observations.py`.

A new bound goes in `bounds.py`, an estimator in `estimators.py` and a loss in `losses.py`, where
each is found without being listed. `reduction.py` draws a small matrix that stands for the whole,
on which `shortcuts.py` and the Bayes rules in `optimal.py` run.
"""
