"""Running moments of a column of replicates, in constant memory."""

import math
from dataclasses import dataclass

from scipy.special import stdtrit

from simlab.base.arrays import Floats


@dataclass
class Moments:
    """The count, the mean, and the sums of the second to fourth powers of the deviations.

    Deviations are in units of `scale`, so that fourth powers neither overflow nor underflow.
    """

    count: int = 0
    mean: float = 0.0
    scale: float = 0.0
    second: float = 0.0
    third: float = 0.0
    fourth: float = 0.0

    def add(self, values: Floats) -> None:
        """Merge in a batch, by Pébay's pairwise formulas."""
        a, b = self.count, len(values)
        n = a + b
        mean = float(values.sum()) / b
        scale = max(self.scale, float(abs(values).max()))
        if scale:
            deviations = (values - mean) / scale
            squares = deviations * deviations
            # Plain sums, as BLAS's dot products vary with its number of threads.
            b2, b3 = float(squares.sum()), float((squares * deviations).sum())
            b4 = float((squares * squares).sum())
            shrink = self.scale / scale
            a2, a3, a4 = self.second * shrink**2, self.third * shrink**3, self.fourth * shrink**4
            step = (mean - self.mean) / scale / n
            self.second = a2 + b2 + step**2 * a * b * n
            self.third = a3 + b3 + step**3 * a * b * (a - b) * n + 3 * step * (a * b2 - b * a2)
            self.fourth = (
                a4
                + b4
                + step**4 * a * b * (a * a - a * b + b * b) * n
                + 6 * step**2 * (a * a * b2 + b * b * a2)
                + 4 * step * (a * b3 - b * a3)
            )
        self.count, self.scale = n, scale
        self.mean += (mean - self.mean) * b / n

    @property
    def deviation(self) -> float:
        return self.scale * math.sqrt(self.second / (self.count - 1))

    @property
    def se(self) -> float:
        return self.deviation / math.sqrt(self.count)

    @property
    def constant(self) -> bool:
        """Whether the values differ by rounding at most, so that their shape means nothing."""
        return self.deviation <= 1e-12 * abs(self.mean)

    @property
    def skewness(self) -> float:
        return 0.0 if self.constant else math.sqrt(self.count / self.second**3) * self.third

    @property
    def kurtosis(self) -> float:
        return 1.0 if self.constant else self.count * self.fourth / self.second**2

    def interval(self) -> tuple[float, float]:
        """A 95% interval for the mean that allows for heavy and lopsided tails.

        Student's degrees of freedom match the variance of the sample variance, and the side of
        the long tail gets the Cornish-Fisher term twice: a sample that misses the large losses
        understates its skewness along with its mean.
        """
        freedom = min(self.count - 1, 2 * self.count / max(self.kurtosis - 1, 2))
        quantile = float(stdtrit(freedom, 0.975))
        lean = self.skewness / math.sqrt(self.count) * (2 * quantile**2 + 1) / 3
        return (
            self.mean - self.se * (quantile + max(-lean, 0)),
            self.mean + self.se * (quantile + max(lean, 0)),
        )
