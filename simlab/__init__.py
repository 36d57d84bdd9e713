"""Lower bounds, optimal risks and simulated estimators, side by side."""
