"""Choosing a finder's members on labelled stamps, by probabilities of (models, stamps, 2)."""

import numpy as np
from scipy.stats import ttest_1samp

from lenstune.ensemble.calibration import Calibration, PlattScale
from lenstune.metrics.classification import losses, low_false_positive_recall

__all__ = ["by_recall", "greedy", "unless_beaten"]

MAX_MEMBERS = 8
# The share of the loss that a member must take off to be worth its time in scoring.
LEAST_GAIN = 0.003
# How often luck alone may seem to improve on the ensemble that a search started from.
CHANCE = 0.025


def by_recall(labels: np.ndarray, models: np.ndarray) -> list[int]:
    """All the models, best first."""
    recalls = [low_false_positive_recall(labels, each) for each in models]
    return np.argsort(np.negative(recalls), kind="stable").tolist()


def greedy(labels: np.ndarray, models: np.ndarray) -> list[int]:
    """Add the model that most lowers the loss, until none does (Caruana et al. 2004).

    The loss is the cross-entropy after calibration. Recall at a low false-positive rate rests on a
    few stamps, and would pick models by its noise.
    """
    scaled = _scaled(labels, models)

    def loss(members: list[int]) -> float:
        return float(_losses(labels, scaled[members]).mean())

    chosen: list[int] = []
    least = np.inf
    while len(chosen) < min(len(models), MAX_MEMBERS):
        after, best = min((loss([*chosen, k]), k) for k in range(len(models)) if k not in chosen)
        if after > least * (1 - LEAST_GAIN):
            break
        chosen.append(best)
        least = after
    return chosen


def unless_beaten(
    labels: np.ndarray,
    models: np.ndarray,
    hosts: np.ndarray,
    holder: list[int],
    challengers: list[list[int]],
) -> list[int]:
    """The members `holder`, or the best of the `challengers` if it is better beyond chance.

    A few dozen validation galaxies favour some other choice by luck alone, so the gain is set
    against its scatter from one of the `hosts` to the next.
    """
    scaled = _scaled(labels, models)
    best = min(challengers, key=lambda members: _losses(labels, scaled[members]).mean())
    gains = _losses(labels, scaled[holder]) - _losses(labels, scaled[best])
    by_host = np.bincount(np.unique(hosts, return_inverse=True)[1], gains)
    return best if ttest_1samp(by_host, 0, alternative="greater").pvalue < CHANCE else holder


def _scaled(labels: np.ndarray, models: np.ndarray) -> np.ndarray:
    return np.stack([PlattScale.fit(labels, each)(each) for each in models])


def _losses(labels: np.ndarray, scaled: np.ndarray) -> np.ndarray:
    return losses(labels, Calibration.of_scaled(labels, scaled).combine(scaled))
