"""Scores of a model on stamps whose labels are unknown."""

import numpy as np
from scipy.stats import entropy

__all__ = ["information", "lens_share"]


def information(probabilities: np.ndarray) -> float:
    """Mutual information between stamp and predicted class, as a share of its maximum.

    (H(mean p) − mean H(p)) / log K. It is 1 for sure predictions spread evenly over the classes,
    and 0 for a model that is unsure or has collapsed to one class. It assumes balanced classes.
    """
    diversity = entropy(probabilities.mean(axis=0))
    doubt = entropy(probabilities, axis=1).mean()
    return float((diversity - doubt) / np.log(probabilities.shape[1]))


def lens_share(probabilities: np.ndarray) -> float:
    """The share of stamps that a finder scores above 0.5."""
    return float(np.mean(probabilities[:, 1] > 0.5))
