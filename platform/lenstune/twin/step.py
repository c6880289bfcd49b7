"""One step of the fit, with the moments taken as linear in the ends of the priors' ranges."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import lsq_linear

from lenstune.twin.card import Status

__all__ = ["CLEAR_GAIN", "Step", "whitening"]

# In places of the widest range: the furthest that an end moves, and the step that adds 1 to χ².
_REACH, _DAMPING = 0.3, 0.12
# A prior moves if that lowers χ² by this much. Chance gives 2, and once in 1,000 times 14.
CLEAR_GAIN = 14.0
# Stamps do not constrain a range's middle, or its width, if that is less sure than this.
_UNCONSTRAINED = 0.08

type Ends = dict[str, np.ndarray]


@dataclass(frozen=True)
class Step:
    """The target's moments are `offset` from the mocks', give or take the covariance `noise`.

    For each prior, `slopes` are (moments, ends), and its ends are at `now` and began at `start`.
    The slopes come from few mocks, and `slope_noise` is a sample of the error that this leaves.
    """

    offset: np.ndarray
    noise: np.ndarray
    slopes: dict[str, np.ndarray]
    slope_noise: dict[str, np.ndarray]
    now: Ends
    start: Ends

    def forgiving(self) -> Self:
        """With little weight on the moments that no priors can match, so that they bend none."""
        step, keys = self, list(self.slopes)
        for _ in range(4):
            ends = step._solved(keys)[1]
            left = self.offset - sum(self.slopes[k] @ (ends[k] - self.now[k]) for k in keys)
            excess = (left**2 - 4 * np.diag(self.noise)).clip(min=0)
            step = replace(self, noise=self.noise + np.diag(excess))
        return step

    def sparsest(self, must_move: Collection[str]) -> tuple[Ends, dict[str, Status]]:
        """The new ends of the priors that clearly move, and what is known of every prior."""
        free = list(self.slopes)
        misfit, ends = self._solved(free)
        while optional := [key for key in free if key not in must_move]:
            tried = {key: self._solved([k for k in free if k != key]) for key in optional}
            least = min(tried, key=lambda key: tried[key][0])
            if tried[least][0] - misfit > CLEAR_GAIN:
                break
            free.remove(least)
            misfit, ends = tried[least]
        return ends, {key: self._status(key, free) for key in self.slopes}

    @cached_property
    def _whiten(self) -> np.ndarray:
        return whitening(self.noise)

    def _solved(self, free: Sequence[str]) -> tuple[float, Ends]:
        """χ² and the best ends of these priors, with the others back at their start."""
        back = (
            self.slopes[k] @ (self.start[k] - self.now[k]) for k in self.slopes if k not in free
        )
        offset = self._whiten @ (self.offset - sum(back))
        if not free:
            return float(offset @ offset), {}
        now = np.concatenate([self.now[key] for key in free])
        matrix = np.vstack([self._whitened(free), np.eye(len(now)) / _DAMPING])
        bounds = np.maximum(-now, -_REACH), np.minimum(1 - now, _REACH)
        found = lsq_linear(matrix, np.pad(offset, (0, len(now))), bounds, "bvls")
        parts = np.split((now + found.x).clip(0, 1), np.cumsum([len(self.now[k]) for k in free]))
        ends = (np.full_like(p, p.mean()) if p[0] > p[-1] else p for p in parts[:-1])
        return 2 * found.cost, dict(zip(free, ends, strict=True))

    def _status(self, key: str, free: Sequence[str]) -> Status:
        """By the standard errors of its middle and half-width, with the `free` fitted too."""
        own, others = self._whitened([key]), [each for each in free if each != key]
        if others:
            own -= self._whitened(others) @ np.linalg.lstsq(self._whitened(others), own)[0]
        ways = np.array([[1, -1], [1, 1]]) if own.shape[1] == 2 else np.ones((1, 1))
        # Noise in the slopes would pass for knowledge, so it is taken off with some to spare.
        signal, noise = own @ ways, self._whiten @ self.slope_noise[key] @ ways
        sizes, axes = np.linalg.eigh(signal.T @ signal - 1.5 * noise.T @ noise)
        information = axes * sizes.clip(min=1) @ axes.T
        if key not in free:
            return "agrees" if information[0, 0] ** -0.5 < _UNCONSTRAINED else "not constrained"
        sure = np.linalg.inv(information)[-1, -1] ** 0.5 < _UNCONSTRAINED / 2
        return "fitted" if sure or len(ways) == 1 else "only its middle is fitted"

    def _whitened(self, keys: Sequence[str]) -> np.ndarray:
        return self._whiten @ np.hstack([self.slopes[key] for key in keys])


def whitening(noise: np.ndarray) -> np.ndarray:
    """The matrix that takes moments with this covariance to independent ones with a σ of 1."""
    # The ridge keeps two moments that nearly repeat each other from taking all the weight.
    return np.linalg.inv(np.linalg.cholesky(noise + np.diag(0.02 * np.diag(noise))))
