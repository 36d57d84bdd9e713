"""The Bayes estimators of an eigenspace and their risk, which under Haar is the minimax risk."""

from simlab.problems.eigenspace.posterior.plan import exact_optimal, is_small, simulation

__all__ = ["exact_optimal", "is_small", "simulation"]
