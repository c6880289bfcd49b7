"""Whether probabilities mean what they say. Probabilities are (stamps, classes)."""

import numpy as np

__all__ = ["BINS", "reliability_sums"]

BINS = 10


def reliability_sums(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """For each of `BINS` equal bins: its stamps, their summed probability, and those that are true.

    Of two classes the probability is the second's, so that a bias towards one cannot cancel out.
    Of more, it is that of the likeliest class.
    """
    claimed = probabilities.argmax(axis=1) if probabilities.shape[1] > 2 else np.ones_like(labels)
    stated = probabilities[np.arange(len(labels)), claimed.astype(int)]
    bins = np.minimum((stated * BINS).astype(int), BINS - 1)
    return np.array([np.bincount(bins, each, BINS) for each in (None, stated, labels == claimed)])
