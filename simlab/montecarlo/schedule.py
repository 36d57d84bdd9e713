"""How a row's replicates are cut into chunks, and how many it asks for."""

import math
from dataclasses import dataclass

CHUNKS_PER_DOUBLING = 4


@dataclass(frozen=True)
class Precision:
    """`reps` replicates or else, up to `max_reps`, enough for an error of `rtol` × risk."""

    reps: int | None
    rtol: float | None
    max_reps: int | None = None

    @property
    def most(self) -> int:
        """The largest number of replicates that may be drawn."""
        most = self.reps or self.max_reps
        assert most is not None
        return most

    @property
    def rough_reps(self) -> int:
        """For cost estimates: a loss's standard deviation is often about half its mean."""
        if self.rtol is None:
            return self.most
        return min(self.most, math.ceil(0.25 / self.rtol / self.rtol))


@dataclass(frozen=True)
class Schedule:
    """Chunk sizes that depend on nothing but the route, so that any row extends a shorter one.

    Sizes double along with the total: a slow estimator needs only small chunks, a fast one soon
    gets large ones, and the total never overshoots by more than a quarter.

    >>> schedule = Schedule(first=10, largest=30)
    >>> [schedule.size(index) for index in range(7, 14)], schedule.start(13)
    ([10, 20, 20, 20, 20, 30, 30], 190)
    """

    first: int
    largest: int

    def size(self, index: int) -> int:
        doublings = min(max(index // CHUNKS_PER_DOUBLING - 1, 0), 40)
        return min(self.first << doublings, self.largest)

    def start(self, index: int) -> int:
        """The number of replicates before a chunk."""
        total = 0
        for earlier in range(index):
            if self.size(earlier) == self.largest:
                return total + (index - earlier) * self.largest
            total += self.size(earlier)
        return total

    def count(self, reps: int) -> int:
        """The number of chunks that hold `reps` replicates."""
        index = 0
        while reps > 0 and self.size(index) < self.largest:
            reps -= self.size(index)
            index += 1
        return index + max(0, -(-reps // self.largest))
