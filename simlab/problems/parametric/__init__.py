"""Any parametric model: from a user's likelihood to its bounds, optimal risk and Bayes rule.

Inside this package, parameters are rows of an array (count, d), targets and estimates are rows of
an array (count, k), and data sets are rows of an array (count, numbers in a data set).
"""
