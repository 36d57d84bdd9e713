"""Estimation of a Hölder density on [−1, 1]. Start at `problem.py`.

The paper's hypotheses are in `model.py` and `bounds.py`. The whole class is in `splines.py`, with
hard members and lower bounds in `shapes.py` and `zigzag.py`, and upper bounds in `ceilings.py` and
`pinsker.py`.
"""
