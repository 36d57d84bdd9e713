"""The Bayes and minimax risks. Start at `bayes.py` or `minimax.py`."""
