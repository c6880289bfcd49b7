"""How a finder's members are combined, learnt from labelled stamps."""

from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat
from scipy.special import softmax

from lenstune.settings import Settings

__all__ = ["Pooling"]

# The width of the prior on the logarithm of each weight, and on the sharpness. Without one, a few
# hundred stamps would give members that are alike very different weights by chance.
_PRIOR_WIDTH = 0.7
_LEAST_SHARPNESS, _MOST_SHARPNESS = 1e-3, 3.0


class Pooling(Settings):
    """log Σ w exp(β x) / β of the members' log odds x, with `weights` w and `sharpness` β.

    At a sharpness of 0 that is their weighted mean. As it grows, the surest member counts for more,
    so a lens that only one of them can see is still found. Every member's vote raises the result.
    """

    weights: tuple[PositiveFloat, ...]
    sharpness: NonNegativeFloat

    @classmethod
    def fit(cls, labels: np.ndarray, odds: np.ndarray) -> Self:
        """`odds` are calibrated log odds, as (members, stamps)."""
        from scipy.optimize import minimize

        signs = 2.0 * labels - 1

        def loss(values: np.ndarray) -> float:
            slope, offset, sharpness, logs = *values[:3], values[3:]
            pooled = slope * _pooled(odds, softmax(logs), sharpness) + offset
            prior = (logs @ logs + sharpness**2) / (2 * _PRIOR_WIDTH**2)
            return np.logaddexp(0, -signs * pooled).sum() + prior

        free = [(None, None)] * len(odds)
        bounds = [(0, None), (None, None), (_LEAST_SHARPNESS, _MOST_SHARPNESS), *free]
        found = minimize(loss, [1, 0, 0.1, *np.zeros(len(odds))], bounds=bounds, tol=1e-7).x
        return cls(weights=tuple(softmax(found[3:]).tolist()), sharpness=found[2])

    def __call__(self, odds: np.ndarray) -> np.ndarray:
        return _pooled(odds, np.array(self.weights), max(self.sharpness, _LEAST_SHARPNESS))


def _pooled(odds: np.ndarray, weights: np.ndarray, sharpness: float) -> np.ndarray:
    surest = odds.max(axis=0)
    return surest + np.log(weights @ np.exp(sharpness * (odds - surest))) / sharpness
