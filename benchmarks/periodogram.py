"""A periodogram and, as a script, its risk through the threshold by plain NumPy draws."""

import numpy as np

THETA, LEVELS, BINS = [0.7, 0.3], range(-10, 11, 2), 256


def periodogram(batch):
    """The highest bin, moved to the top of the parabola through its neighbours."""
    sizes, rows = abs(np.fft.fft(batch, BINS)), np.arange(len(batch))
    top = sizes.argmax(axis=1)
    left, middle, right = (sizes[rows, (top + step) % BINS] for step in (-1, 0, 1))
    return 2 * np.pi / BINS * (top + (left - right) / (left - 2 * middle + right) / 2)


def script(snr_db, rtol=0.01):
    """The risk, its error and the replicates. It draws until the error looks small enough."""
    rng, signal = np.random.default_rng(0), np.exp(1j * (THETA[0] * np.arange(16) + THETA[1]))
    count = total = squares = 0
    while True:
        noise = rng.normal(0, (10 ** (-snr_db / 10) / 2) ** 0.5, (512, 32)).view(complex)
        losses = ((periodogram(signal + noise) - THETA[0] + np.pi) % (2 * np.pi) - np.pi) ** 2
        count, total, squares = count + len(losses), total + losses.sum(), squares + losses @ losses
        se = (squares - total**2 / count) ** 0.5 / count
        # Stopping sooner would often miss the outliers altogether.
        if count >= 100_000 and se <= rtol * total / count:
            return total / count, se, count


if __name__ == "__main__":
    for level in LEVELS:
        print(level, *script(level))
