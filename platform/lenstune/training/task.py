"""What the training loop needs from a problem."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lenstune.networks.model import Model, TaskName
from lenstune.stamps.grid import Grid

__all__ = ["Figures", "Labelled", "Task"]

Figures = dict[str, float]


@dataclass(frozen=True)
class Labelled:
    """Stamps that share a value of `groups` have one host, and are not independent."""

    pixels: np.ndarray
    labels: np.ndarray
    groups: np.ndarray | None = None


class Task(Protocol):
    """Labelled source stamps, unlabelled target stamps, and the figures that judge a model."""

    name: TaskName
    classes: tuple[str, ...]
    grid: Grid
    balanced_target: bool

    def batch(
        self, size: int, rng: np.random.Generator, strength: float, like_target: bool
    ) -> Labelled:
        """Fresh source stamps, with balanced classes or else the target's shares."""

    def target_batch(self, size: int, rng: np.random.Generator) -> np.ndarray: ...

    def assess(self, model: Model) -> Figures:
        """Validation figures. `objective`, to be maximised, never rests on a target label."""

    def objection(self, adapted: Figures, unadapted: Figures) -> str | None:
        """Why an adapted model must not be chosen, whatever its objective."""
