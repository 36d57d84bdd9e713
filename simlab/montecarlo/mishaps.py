"""Counting the replicates that fell back, warned, or left a metric without a value."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from simlab.montecarlo.protocol import FELL_BACK, METRIC, WARNED, Columns

_KINDS = {
    FELL_BACK: ("fallbacks", "it first fell back on"),
    WARNED: ("warnings", "it first warned"),
}


class Mishaps:
    """All that is kept of them: their counts, and the first message of each kind."""

    def __init__(self) -> None:
        self._reps = 0
        self._counts: defaultdict[str, float] = defaultdict(float)
        self._messages: dict[str, str] = {}
        self._lacking = Counter[str]()
        self._attempted: set[str] = set()

    def add(self, columns: Columns) -> None:
        """Take the next chunk."""
        self._reps += len(columns["loss"])
        for name, values in columns.items():
            kind, colon, message = name.partition(":")
            if kind + colon in _KINDS and values.any():
                share, lead = _KINDS[kind + colon]
                self._counts[share] += float(np.sum(values * columns.get("weight", 1)))
                self._messages.setdefault(share, f"{lead}: {message}")
            elif name.startswith(METRIC):
                self._lacking[name] += int(np.count_nonzero(~np.isfinite(values)))
                # A metric that is NaN throughout asks for an extra that this estimator lacks.
                if not np.isnan(values).all():
                    self._attempted.add(name)

    def summary(self) -> dict[str, Any]:
        """The shares `fallbacks` and `warnings`, and more, as JSON. Most rows have none."""
        failed = {name: self._lacking[name] for name in sorted(self._attempted)}
        found: dict[str, Any] = {
            share: min(count / self._reps, 1.0) for share, count in self._counts.items()
        }
        found["messages"] = sorted(self._messages.values())
        found["failed_metrics"] = {name: count for name, count in failed.items() if count}
        return {key: value for key, value in found.items() if value}
