"""Scores of a model on stamps whose labels are unknown. Each lies in 0–1, and higher is better."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

__all__ = [
    "agreement",
    "lens_share",
    "lost_class",
    "neighbourhood_density",
    "share_overlap",
    "weighted_source_accuracy",
]

_DENSITY_TEMPERATURE = 0.05
_DENSITY_STAMPS = 2000


def neighbourhood_density(probabilities: np.ndarray) -> float:
    """The mean entropy of each stamp's soft neighbours, over its maximum (Saito et al. 2021)."""
    points = probabilities[:_DENSITY_STAMPS]
    points = points / np.linalg.norm(points, axis=1, keepdims=True)
    similarity = points @ points.T / _DENSITY_TEMPERATURE
    np.fill_diagonal(similarity, -np.inf)
    return float(entropy(softmax(similarity, axis=1), axis=1).mean() / np.log(len(points) - 1))


def weighted_source_accuracy(
    correct: np.ndarray, source_features: np.ndarray, target_features: np.ndarray
) -> float:
    """Source accuracy, with each stamp weighted by p_target / p_source (Sugiyama et al. 2007).

    The ratio is the odds that a logistic regression on the features gives for "target".
    """
    # Smaller inputs mean a stronger penalty, without which a few stamps take all the weight.
    features = 0.3 * scale(np.concatenate([source_features, target_features]).astype(np.float64))
    is_target = np.arange(len(features)) >= len(correct)
    domains = LogisticRegression(solver="newton-cholesky").fit(features, is_target)
    return float(softmax(domains.decision_function(features[~is_target])) @ correct)


def share_overlap(probabilities: np.ndarray, shares: Sequence[float]) -> float:
    """How far the predicted classes come in the expected shares. No accuracy can be higher."""
    found = np.bincount(probabilities.argmax(axis=1), minlength=len(shares)) / len(probabilities)
    return float(np.minimum(found, shares).sum())


def agreement(probabilities: Sequence[np.ndarray]) -> np.ndarray:
    """For each model, how often it gives the class that their mean gives (Hu et al. 2024)."""
    stack = np.stack(probabilities)
    return (stack.argmax(axis=2) == stack.mean(axis=0).argmax(axis=1)).mean(axis=1)


def lost_class(probabilities: np.ndarray, shares: Sequence[float]) -> int | None:
    """A class that a collapsed model has all but stopped predicting, if there is one."""
    counts = np.bincount(probabilities.argmax(axis=1), minlength=len(shares))
    expected = np.asarray(shares) * len(probabilities)
    # A class with few expected stamps can be missed by chance.
    lost = (counts < expected / 5) & ((expected >= 20) | (counts.max() == len(probabilities)))
    return int(np.argmax(lost * expected)) if lost.any() else None


def lens_share(probabilities: np.ndarray) -> float:
    """The share of stamps that a finder scores above 0.5."""
    return float(np.mean(probabilities[:, 1] > 0.5))
