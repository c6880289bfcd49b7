"""The substructure task: no substructure, subhalos or a vortex (Alexander et al. 2021)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lenstune.metrics.classification import accuracy, macro_auc
from lenstune.metrics.label_free import information
from lenstune.mocks.substructure import CLASSES, SubstructureMocks, SubstructureRecipe
from lenstune.networks.model import Model, TaskName
from lenstune.stamps.stamp_set import StampSet
from lenstune.training.task import Figures, Labelled
from lenstune.training.unlabelled import Unlabelled

__all__ = ["SubstructureData", "SubstructureTask"]


@dataclass(frozen=True)
class SubstructureData:
    """Small enough to send to a worker. `source` is a set of the recipe's mocks."""

    recipe: SubstructureRecipe
    source: Path
    target: Path | None
    validation: int

    def task(self) -> "SubstructureTask":
        return SubstructureTask(self)


class SubstructureTask:
    """Training mocks are rendered as they are needed, so none is seen twice."""

    name: TaskName = "substructure"
    classes: tuple[str, ...] = CLASSES
    balanced_target = True

    def __init__(self, data: SubstructureData) -> None:
        self.grid = data.recipe.grid
        source = StampSet.open(data.source)
        rows = source.rows("validation")[: data.validation]
        self._validation = Labelled(source.pixels[rows], np.asarray(source.table["label"][rows]))
        self._mocks = SubstructureMocks(data.recipe, seed=0)
        self._adapting = data.target is not None
        if data.target is not None:
            self._target = Unlabelled(data.target, "train", self.grid)
            held_out = Unlabelled(data.target, "validation", self.grid)
            self._target_validation = held_out.spread(data.validation)

    def batch(
        self, size: int, rng: np.random.Generator, strength: float, like_target: bool
    ) -> Labelled:
        # Far beyond the indices of any stored set, so validation and test mocks are never drawn.
        first = int(rng.integers(2**40, 2**52))
        return Labelled(*self._mocks.training_batch(range(first, first + size), strength))

    def target_batch(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return self._target.sample(size, rng)

    def assess(self, model: Model) -> Figures:
        labels, probabilities = self._validation.labels, model.predict(self._validation.pixels)
        figures = {
            "source_accuracy": accuracy(labels, probabilities),
            "source_auc": macro_auc(labels, probabilities),
        }
        if not self._adapting:
            return {"objective": figures["source_auc"], **figures}
        return {"objective": information(model.predict(self._target_validation)), **figures}

    def objection(self, adapted: Figures, unadapted: Figures) -> str | None:
        return None
