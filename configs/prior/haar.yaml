# U is uniform. The Bayes risk is the minimax risk.
name: haar
