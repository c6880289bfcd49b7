"""What the training loop needs from a task."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lenstune.methods.method import Shares
from lenstune.networks.model import Model
from lenstune.stamps.grid import Grid
from lenstune.stamps.manifest import Encoding

__all__ = ["TIE_BREAK", "Assessment", "Figures", "Labelled", "Problem"]

Figures = dict[str, float]

# Of models with the same objective, the one with the lowest value of this figure is the best.
TIE_BREAK = "cross_entropy"


@dataclass(frozen=True)
class Labelled:
    """Stamps that share a value of `groups` have one host, and are not independent."""

    pixels: np.ndarray
    labels: np.ndarray
    groups: np.ndarray | None = None
    ids: np.ndarray | None = None


@dataclass(frozen=True)
class Assessment:
    """A model on the validation splits. `figures` has the `objective`, which is maximised.

    `barred_because` says why the model must not be chosen. `target` has its probabilities for the
    target's stamps, or with no target for a finder's mocks. None rests on a target label.
    """

    figures: Figures
    barred_because: str | None = None
    target: np.ndarray | None = None


class Problem(Protocol):
    """Labelled source stamps, unlabelled target stamps, and the figures that judge a model."""

    name: str
    classes: tuple[str, ...]
    grid: Grid
    encoding: Encoding
    shares: Shares

    def batch(
        self, size: int, rng: np.random.Generator, strength: float, like_target: bool
    ) -> Labelled:
        """Fresh source stamps, with the training shares of the classes or else the target's."""

    def target_batch(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Only a method that adapts asks for it."""

    def assess(
        self, model: Model, unadapted: Figures | None = None, on_source: Model | None = None
    ) -> Assessment:
        """`unadapted` are the figures of the source model that it descends from. `on_source` takes
        its place on labelled stamps, where it has been made to suit the target alone."""
