"""The Bayes estimators of an eigenspace and their risk, which under Haar is the minimax risk."""
