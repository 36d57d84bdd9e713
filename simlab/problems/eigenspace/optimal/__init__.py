"""The Bayes rules and their risk, which under Haar is the minimax risk. Start at `solver.py`."""
