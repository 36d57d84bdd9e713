"""Bounds on unbiased estimators at one θ: Cramér–Rao's and Barankin's.

Both come from the covariance, under θ, of the likelihood ratios p(θ′)/p(θ). Differences of the
ratios at points very near θ are the scores, and Barankin's bound adds points further off.

Start at `point.py`. `information.py` and `barankin.py` choose the points, and `ratios.py` finds the
covariance: by the sums and closed forms in `overlaps.py`, and from draws.
"""
