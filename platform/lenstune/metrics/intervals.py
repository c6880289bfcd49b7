"""A figure with its spread."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from lenstune.metrics.classification import Metric

__all__ = ["Estimate", "bootstrap", "proportion"]


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f}–{self.high:.3f})"


def bootstrap(
    metric: Metric,
    labels: np.ndarray,
    probabilities: np.ndarray,
    groups: np.ndarray | None = None,
    draws: int = 200,
) -> Estimate:
    """The percentile interval of `metric`, over resampled stamps.

    Stamps that share a value of `groups`, such as mocks on one host, are not independent, and are
    resampled together. Without groups, each class keeps its size.
    """
    rng = np.random.default_rng(0)
    keys = labels if groups is None else groups
    members = [np.flatnonzero(keys == key) for key in np.unique(keys)]

    def resample() -> np.ndarray:
        if groups is None:
            return np.concatenate([rng.choice(rows, len(rows)) for rows in members])
        return np.concatenate([members[k] for k in rng.integers(len(members), size=len(members))])

    classes = len(np.unique(labels))
    samples = (resample() for _ in range(draws))
    values = [
        metric(labels[rows], probabilities[rows])
        for rows in samples
        if len(np.unique(labels[rows])) == classes
    ]
    low, high = np.percentile(values, [2.5, 97.5])
    return Estimate(metric(labels, probabilities), float(low), float(high))


def proportion(hits: np.ndarray) -> Estimate:
    """The share of true values, with Wilson's interval, which stays honest at zero."""
    test = binomtest(int(hits.sum()), len(hits))
    low, high = test.proportion_ci(method="wilson")
    return Estimate(float(test.statistic), float(low), float(high))
