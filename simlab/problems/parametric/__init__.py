"""Any parametric model: from a user's likelihood to its bounds, optimal risk and Bayes rule.

Inside this package, parameters are rows of an array (count, d), targets and estimates are rows of
an array (count, k), and data sets are rows of an array (count, numbers in a data set).

Start at `problem.py`. Each line here imports only from those below it:

- `simulate`: the estimators and their risks.
- `solved.py`: a model's optimum and bounds, found once.
- `bounds`, and `checks.py`, which tests the user's model.
- `solve`: the Bayes and minimax rules and risks.
- `estimation.py`: the model with its loss.
- `laws` and `losses`: the likelihood at many θ at once, the prior, and the scoring.
- `model.py`, which users subclass, with `rows.py` and the searches in `numerics`.
- `spaces.py`: where θ lies.
"""
