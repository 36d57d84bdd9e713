"""Conjugate families, whose Bayes risks are known, against van Trees and Ghosh."""
