"""What the tasks with one class for each stamp share: their data, objective and test."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from lenstune.errors import UserError
from lenstune.imaging.distortions import distorted
from lenstune.methods.method import Shares
from lenstune.metrics.classification import accuracy, cross_entropy, macro_auc
from lenstune.metrics.label_free import lost_class
from lenstune.networks.model import Model
from lenstune.stamps.grid import Grid
from lenstune.stamps.stamp_set import Split, SplitOrHalf, StampSet
from lenstune.tasks.inputs import Inputs
from lenstune.tasks.label_free import DEFAULT_SELECTION, label_free_figures
from lenstune.tasks.splits import LabelledSplit, Unlabelled, WithheldGalaxies
from lenstune.tasks.task import DataPlan, HeldOutSets, SearchOptions, Task, TaskData
from lenstune.training.problem import TIE_BREAK, Assessment, Figures, Labelled

__all__ = ["ALEXANDER", "TWIN", "ClassificationData", "ClassificationProblem", "Classifier"]

TWIN = "twin"
_MOST_COMPARED = 1500

# The training of Alexander et al.: 200 passes over 30,000 images.
ALEXANDER = {
    "network": "resnet18",
    "steps": 60_000,
    "batch_size": 100,
    "evaluations": 40,
    "optimiser": "adam",
    "learning_rate": 1e-3,
    "curriculum": 1,
    "augment": {"quarter_turns": False, "rotation": 45, "zoom": 1.2, "noise": 0},
}


class Simulator(Protocol):
    def training_batch(self, indices: range, strength: float) -> tuple[np.ndarray, np.ndarray]:
        """These mocks and their labels, with their signal `strength` times as strong."""


class Classifier(Task):
    def __init__(self, inputs: Inputs, options: SearchOptions) -> None:
        super().__init__(inputs, options)
        if options.sets("data.lens_fraction") and not self.has_rare_lenses:
            raise UserError(
                "data.lens_fraction is for finders. For your own classes, set data.target_shares."
            )

    @property
    def has_rare_lenses(self) -> bool:
        return False

    def check_testable(self) -> None:
        target = self.inputs.target
        if target is not None and not _has_labels(target, "test", self.classes):
            raise UserError(
                f"The test split of {target} is not labelled with {', '.join(self.classes)}, so "
                "nothing can be compared on it. `platform tune` adapts to a target with no labels."
            )

    def classification_data(
        self, plan: DataPlan, source: StampSet, target: StampSet | None, **more: Any
    ) -> "ClassificationData":
        more |= {"selection": plan.selection, "withheld": self.inputs.withheld}
        sizes = plan.data.validation
        return ClassificationData(self.name, self.classes, self.grid, source, target, sizes, **more)


@dataclass(frozen=True)
class ClassificationData(TaskData):
    """At most `validation` stamps judge a model.

    If `fresh` makes a simulator to train on, `source` only validates and tests. A `twin` of the
    target has labels, which judge the models if it `twin_matches`.
    """

    name: str
    classes: tuple[str, ...]
    grid: Grid
    source: StampSet
    target: StampSet | None
    validation: int
    fresh: Callable[[], Simulator] | None = None
    selection: str = DEFAULT_SELECTION
    target_shares: tuple[float, ...] | None = None
    twin: StampSet | None = None
    twin_matches: bool = False
    withheld: WithheldGalaxies = field(default_factory=WithheldGalaxies)

    def problem(self, fold: int | None = None) -> "ClassificationProblem":
        return ClassificationProblem(self.without_fold(fold))

    def without_fold(self, fold: int | None) -> Self:
        return replace(self, withheld=replace(self.withheld, fold=fold))

    def labelled(self, stamps: StampSet, split: SplitOrHalf) -> LabelledSplit:
        return LabelledSplit(self.withheld.applied_to(stamps), split, self.grid, self.classes)

    def held_out(self, limit: int) -> HeldOutSets:
        sets = {"target": self.target, TWIN: self.twin, "source": self.source}
        return HeldOutSets(
            {
                name: self.labelled(stamps, "test").spread(limit)
                for name, stamps in sets.items()
                if stamps is not None and self._is_labelled(stamps, "test")
            }
        )

    def twin_and_target(self) -> tuple[np.ndarray, np.ndarray] | None:
        if self.twin is None or self.target is None or not self.twin_matches:
            return None
        sets = [Unlabelled(each, "validation", self.grid) for each in (self.twin, self.target)]
        twin, target = (each.spread(min(*map(len, sets), _MOST_COMPARED)) for each in sets)
        return twin, target

    def oracle(self) -> Self | None:
        if self.target is None or not self._is_labelled(self.target, "train", "validation"):
            return None
        alone: dict[str, Any] = dict.fromkeys(["target", "fresh", "target_shares", "twin"])
        return replace(self, source=self.target, **alone)

    def oracle_labels(self) -> np.ndarray | None:
        if (oracle := self.oracle()) is None:
            return None
        split = oracle.labelled(oracle.source, "validation")
        return split.labels[split.unlabelled.shuffled[: self.validation]]

    def _is_labelled(self, stamps: StampSet, *splits: Split) -> bool:
        usable = self.withheld.applied_to(stamps)
        return all(_has_labels(usable, split, self.classes) for split in splits)


class ClassificationProblem:
    """Stored stamps are drawn in their own class shares, which by default the target has too."""

    def __init__(self, data: ClassificationData, judged_on: SplitOrHalf = "validation") -> None:
        self.name, self.classes, self.grid = data.name, data.classes, data.grid
        self.encoding = data.source.manifest.encoding
        self._data = data
        self._validation = data.labelled(data.twin or data.source, judged_on).spread(
            data.validation
        )
        if data.fresh is not None:
            self._simulator = data.fresh()
            self.shares = Shares.even(len(self.classes))
        else:
            self._stored = data.labelled(data.source, "train")
            self.shares = Shares(self._stored.shares, data.target_shares or self._stored.shares)
        if data.target is not None:
            target = data.withheld.applied_to(data.target)
            self._target = Unlabelled(target, "train", self.grid)
            held_out = Unlabelled(target, "validation", self.grid)
            self._target_validation = held_out.spread(data.validation)

    def batch(
        self, size: int, rng: np.random.Generator, strength: float, like_target: bool
    ) -> Labelled:
        if self._data.fresh is None:
            drawn = self._stored.sample(size, rng, self.shares.target if like_target else None)
            if strength == 1:
                return drawn
            # Stored stamps cannot be given a stronger signal, so an easier task stands in.
            labels = np.arange(size) % 2
            return Labelled(distorted(drawn.pixels, strength * labels, rng), labels)
        # Far beyond the indices of any stored set, so validation and test mocks are never drawn.
        first = int(rng.integers(2**40, 2**52))
        return Labelled(*self._simulator.training_batch(range(first, first + size), strength))

    def target_batch(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return self._target.sample(size, rng)

    def labelled_objective(self, labels: np.ndarray, probabilities: np.ndarray) -> Figures:
        return {"objective": macro_auc(labels, probabilities)}

    def assess(
        self, model: Model, unadapted: Figures | None = None, on_source: Model | None = None
    ) -> Assessment:
        data, (pixels, labels) = self._data, (self._validation.pixels, self._validation.labels)
        # A twin that matches stands for the target, and so meets the model as the target does.
        known = (model if data.twin_matches else on_source or model).outputs(pixels)
        domain = "source" if data.twin is None else TWIN
        figures = {
            f"{domain}_accuracy": accuracy(labels, known.probabilities),
            f"{domain}_auc": macro_auc(labels, known.probabilities),
        }
        if data.target is None:
            figures[TIE_BREAK] = cross_entropy(labels, known.probabilities)
            return Assessment(self.labelled_objective(labels, known.probabilities) | figures)

        target, shares = model.outputs(self._target_validation), self.shares.target
        if data.twin_matches:
            figures = {"objective": figures[f"{TWIN}_accuracy"]} | figures
        else:
            same = on_source is None or on_source.network is model.network
            kept = accuracy(labels, known.probabilities if same else model.predict(pixels))
            scores = label_free_figures(data.selection, labels, known, target, shares, kept)
            figures = scores | figures
        collapse = None
        if (lost := lost_class(target.probabilities, shares)) is not None:
            share = np.mean(target.probabilities.argmax(axis=1) == lost)
            collapse = f"it has collapsed, and calls {share:.1%} of the target {self.classes[lost]}"
        return Assessment(figures, collapse, target.probabilities)


def _has_labels(stamps: StampSet, split: Split, classes: tuple[str, ...]) -> bool:
    """Whether that split is labelled with these classes, and holds each of them."""
    if not stamps.is_labelled_with(classes):
        return False
    return len(np.unique(stamps.table["label"][stamps.rows(split)])) == len(classes)
