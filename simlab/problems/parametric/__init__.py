"""Any parametric model: from a user's likelihood to its bounds, optimal risk and Bayes rule.

Inside this package, parameters are rows of an array (count, d), targets and estimates are rows of
an array (count, k), and data sets are rows of an array (count, numbers in a data set).

Start at `problem`, and read down:

- The user's model: `model`, `spaces`, `priors`, `checks`.
- Its likelihood at many θ at once: `likelihood`, with `factors` and `freezing` for a `law`, and
  `samplers` otherwise. `outcomes` turns expectations into finite sums.
- The model with its loss: `estimation`, `geometry`, `losses`, `users_loss`.
- The optimal rule and risk: `solved`, `rule`, `minimax` and `climb` over a space, `bayes` and
  `chains` under a prior.
- The bounds: `bounds`, `testing`, `van_trees`.
- The estimators' rows: `estimators`, `simulations`, `risk_functions`.
- Maximising: `search` for any function, and `peaks` for a likelihood or a posterior.
"""
