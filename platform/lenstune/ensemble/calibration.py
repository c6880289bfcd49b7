"""Platt scaling of a finder's probabilities, which keeps their order."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import expit

from lenstune.ensemble.pooling import Pooling
from lenstune.settings import Settings

__all__ = ["LEAST_PER_CLASS", "Calibration", "PlattScale", "log_odds", "pooled"]

# A finder that has learnt nothing can be fitted with a negative slope, which would reverse it.
_LEAST_SLOPE = 1e-3
# With fewer stamps of a class, a fit is further from the truth than the network's own odds are.
LEAST_PER_CLASS = 10


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """From both columns of (..., 2), as 1 − p has lost its digits for the best candidates."""
    logs = np.log(np.maximum(probabilities, np.finfo(float).tiny))
    return logs[..., 1] - logs[..., 0]


def pooled(members: np.ndarray) -> np.ndarray:
    """The probabilities of the mean log odds, over the first axis.

    Unlike the mean probability, it is only rescaled by a member that knows nothing, and it lets
    members that are all nearly sure still order the best candidates.
    """
    return _from_odds(log_odds(members).mean(axis=0))


def _from_odds(odds: np.ndarray) -> np.ndarray:
    return expit(np.stack([-odds, odds], axis=-1))


class PlattScale(Settings):
    """A straight line in the log odds."""

    slope: PositiveFloat = 1.0
    offset: float = 0.0

    @classmethod
    def fit(cls, labels: np.ndarray, probabilities: np.ndarray) -> Self:
        """With Platt's (1999) softened labels, so that separable stamps give a finite slope."""
        from sklearn.linear_model import LogisticRegression

        lenses, others = np.sum(labels == 1), np.sum(labels == 0)
        soft = np.where(labels == 1, (lenses + 1) / (lenses + 2), 1 / (others + 2))
        odds = log_odds(probabilities)
        fitted = LogisticRegression(C=1e4).fit(
            np.tile(odds, 2)[:, None], np.repeat([1, 0], len(odds)), np.append(soft, 1 - soft)
        )
        if (slope := fitted.coef_.item()) < _LEAST_SLOPE:
            prior = np.log((lenses + 1) / (others + 1))
            return cls(slope=_LEAST_SLOPE, offset=prior - _LEAST_SLOPE * odds.mean())
        return cls(slope=slope, offset=fitted.intercept_.item())

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        return _from_odds(self.slope * log_odds(probabilities) + self.offset)


class Calibration(Settings):
    """A scale for each member, and one for their mean, fitted to `stamps` with `lens_share`.

    Where those were too few, nothing is `fitted`, and the scales change nothing. With no `pooling`,
    the mean is that of the log odds.
    """

    members: tuple[PlattScale, ...]
    mean: PlattScale
    stamps: PositiveInt
    lens_share: float = Field(gt=0, lt=1)
    fitted: bool = True
    pooling: Pooling | None = None

    @classmethod
    def fit(cls, labels: np.ndarray, members: np.ndarray) -> Self:
        """`members` holds their probabilities, as (members, stamps, 2)."""
        held = {"stamps": len(labels), "lens_share": labels.mean()}
        if np.bincount(labels, minlength=2).min() < LEAST_PER_CLASS:
            return cls(
                members=(PlattScale(),) * len(members), mean=PlattScale(), fitted=False, **held
            )
        scales = tuple(PlattScale.fit(labels, each) for each in members)
        scaled = np.stack([s(each) for s, each in zip(scales, members, strict=True)])
        return cls.of_scaled(labels, scaled).model_copy(update={"members": scales})

    @classmethod
    def of_scaled(cls, labels: np.ndarray, members: np.ndarray) -> Self:
        """For members that are calibrated already."""
        pooling = Pooling.fit(labels, log_odds(members)) if len(members) > 1 else None
        held = {"stamps": len(labels), "lens_share": labels.mean(), "pooling": pooling}
        plain = cls(members=(PlattScale(),) * len(members), mean=PlattScale(), **held)
        return plain.model_copy(update={"mean": PlattScale.fit(labels, plain.combine(members))})

    def combine(self, members: np.ndarray) -> np.ndarray:
        """The ensemble's probabilities, from its members' calibrated ones."""
        if self.pooling is None:
            return self.mean(pooled(members))
        return self.mean(_from_odds(self.pooling(log_odds(members))))

    def of_members(self, members: np.ndarray) -> np.ndarray:
        return np.stack([scale(each) for scale, each in zip(self.members, members, strict=True)])
