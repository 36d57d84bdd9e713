"""The bias, standard deviation and RMSE of each coordinate of a target, in constant memory."""

import math

import numpy as np

from simlab.base.arrays import Floats


class Errors:
    """Running sums of one coordinate's errors, which may have importance weights.

    The sums are of powers of the errors less a `centre`, in units of a `scale`. Both come from the
    first batch, so that a large bias cancels no digits and no power overflows.

    Examples
    --------
    >>> errors = Errors()
    >>> errors.add(np.tile([1.0, 7.0], 5000))
    >>> [round(errors.summary()[name], 3) for name in ("bias", "sd", "rmse", "bias_se")]
    [4.0, 3.0, 5.0, 0.03]
    """

    def __init__(self) -> None:
        self.count, self.centre, self.scale = 0, 0.0, 1.0
        self._by_weight, self._by_square = np.zeros(3), np.zeros(5)

    def add(self, errors: Floats, weights: Floats | None = None) -> None:
        weights = np.ones(len(errors)) if weights is None else weights
        if not self.count:
            self.centre = float(np.median(errors))
            self.scale = float(abs(errors - self.centre).max()) or abs(self.centre) or 1.0
        powers = np.vander((errors - self.centre) / self.scale, 5, increasing=True).T * weights
        self._by_weight += powers[:3].sum(axis=1)
        self._by_square += (powers * weights).sum(axis=1)
        self.count += len(errors)

    def summary(self) -> dict[str, float]:
        """The three numbers, each with its standard error by the delta method.

        The bias is divided by the sum of the weights, so that their noise does not grow with it.
        The squares about it and about 0 are plain means, as the risk is. So the noise of the
        weights cannot put the standard deviation above the RMSE.
        """
        count, total, origin = self.count, self._by_weight[0], self.centre / self.scale
        mean, square = self._by_weight[1:] / total
        variance = max(square - mean**2, 0) * total / count
        of_variance = self._squares([mean**2, -2 * mean, 1]) - count * variance**2
        mean_square = float(self._by_weight @ [origin**2, 2 * origin, 1]) / count
        of_mean_square = self._squares([origin**2, 2 * origin, 1]) - count * mean_square**2
        # Each is the variance of a mean, but for Bessel's correction.
        noises = np.array(
            [
                self._squares([-mean, 1, 0]) / total**2,
                of_variance / count**2,
                of_mean_square / count**2,
            ]
        )
        bessel = count / max(count - 1, 1)
        errors = np.sqrt(np.maximum(noises, 0) * bessel)
        sd, rmse = math.sqrt(variance * bessel), math.sqrt(max(mean_square, 0))
        found = {"bias": origin + mean, "bias_se": errors[0]}
        found |= {"sd": sd, "sd_se": sd and errors[1] / (2 * sd)}
        found |= {"rmse": rmse, "rmse_se": rmse and errors[2] / (2 * rmse)}
        return {name: float(value * self.scale) for name, value in found.items()}

    def _squares(self, polynomial: list[float]) -> float:
        """The sum over the replicates of (weight × this polynomial of the scaled error)²."""
        return float(np.convolve(polynomial, polynomial) @ self._by_square)
