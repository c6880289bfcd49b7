"""A finder's data and objective, where it is fine-tuned on real lenses as well as on mocks."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np
from astropy.table import Table

from lenstune.metrics.classification import low_false_positive_recall
from lenstune.mocks.finder.composition import Composer
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.networks.model import Model
from lenstune.stamps.stamp_set import StampSet
from lenstune.tasks.finder.mock_arcs import FinderData, FinderProblem
from lenstune.tasks.splits import Unlabelled, folds_of
from lenstune.tasks.task import LeftOut
from lenstune.training.problem import Assessment, Figures, Labelled
from lenstune.training.settings import TrainingSettings

__all__ = ["MANY_LENSES", "FineTuningData", "all_for_training"]

# With fewer, a validation split would be too small to choose settings by, and too dear.
MANY_LENSES = 500
# Of each set, for cross-validation. A few galaxies are each given several arcs.
_MOST_JUDGED, _LEAST_INJECTED = 2500, 500


@dataclass(frozen=True, repr=False)
class _Resplit(StampSet):
    keeps_validation: bool = False

    @cached_property
    def table(self) -> Table:
        table = Table(super().table, copy=False)
        kept = self.keeps_validation & (np.asarray(table["split"], str) == "validation")
        table.replace_column("split", np.where(kept, "validation", "train"))
        return table


def all_for_training(stamps: StampSet, keeps_validation: bool = False) -> StampSet:
    """The set with no test split, and perhaps no validation split. Cross-validation tests it."""
    return _Resplit(stamps.path, stamps.manifest, keeps_validation, in_memory=stamps.in_memory)


@dataclass(frozen=True, kw_only=True)
class FineTuningData(FinderData):
    """`non_lenses` are the hosts, unless those are synthetic, and then the negatives."""

    lenses: StampSet
    non_lenses: tuple[StampSet, ...]
    real_share: float = 0.0

    def for_training(self, settings: TrainingSettings) -> Self:
        return replace(super().for_training(settings), real_share=settings.real_share)

    def problem(self, fold: int | None = None) -> FinderProblem:
        return _FineTuningProblem(self._without(fold))

    def left_out(self, fold: int) -> LeftOut | None:
        """Those that neither fold trains on are shared out between the two."""
        data, recipe = self._without(fold), self.recipe
        rng = np.random.default_rng(fold)

        def unseen(stamps: StampSet) -> StampSet:
            trains = np.asarray(stamps.table["split"], str) == "train"
            judged = ~trains & (folds_of(stamps) == fold)
            if stamps is self.lenses:
                # Its validation split chose the settings.
                judged[:] = False
            judged |= trains & data.withheld.applied_to(stamps).left_out
            # Not the first rows, as a set may be in order of brightness or of score.
            shuffled = np.random.default_rng(0).permutation(np.flatnonzero(judged))
            judged[shuffled[_MOST_JUDGED:]] = False
            return replace(all_for_training(stamps), left_out=~judged)

        sets = [unseen(stamps) for stamps in (self.lenses, *self.non_lenses)]
        sizes = [len(stamps.rows("train")) for stamps in sets]
        if not sizes[0] or not sum(sizes[1:]):
            return None
        sets = [stamps for stamps, size in zip(sets, sizes, strict=True) if size]
        rows = [stamps.rows("train") for stamps in sets]
        labels = np.repeat([1, 0], [sizes[0], sum(sizes[1:])])
        bare = recipe.changed({"neighbours.density": 0, "contaminants.weighting": "stamp"})

        def with_arcs(chosen: np.ndarray) -> np.ndarray:
            masks = np.split(chosen, np.cumsum(list(map(len, rows)))[:-1])
            hosts = [
                replace(stamps, left_out=~np.isin(np.arange(len(stamps)), own[mask]))
                for stamps, own, mask in zip(sets, rows, masks, strict=True)
            ][1:]
            composer = Composer(bare, arcs=self.arcs, hosts=hosts, split="train", by_kind=False)
            count = max(sum(sizes[1:]), _LEAST_INJECTED) * chosen[labels == 0].mean()
            return composer.injected(ceil(count), rng)

        parts = list(zip(sets, rows, strict=True))
        return LeftOut(
            np.concatenate([Unlabelled(s, "train", recipe.grid).read(own) for s, own in parts]),
            labels,
            np.concatenate([stamps.positions[own] for stamps, own in parts]),
            np.concatenate([stamps.both_checksums(own) for stamps, own in parts]),
            with_arcs,
        )

    def _without(self, fold: int | None) -> "FineTuningData":
        return replace(self, withheld=replace(self.withheld, fold=fold))


class _FineTuningProblem(FinderProblem):
    """Each real lens comes with a real non-lens, so that being real gives no class away.

    Both get the neighbours and artefacts that mocks get, but no group, which could hide an arc.
    """

    def __init__(self, data: FineTuningData) -> None:
        super().__init__(data)
        self._real_share = data.real_share
        lenses, *others = map(data.withheld.applied_to, (data.lenses, *data.non_lenses))
        real_hosts = len(others) - len(data.negatives)
        hosts, negatives = others[:real_hosts], others[real_hosts:]
        self._lenses = _composer(data.recipe, data.arcs, [lenses], [])
        self._non_lenses = _composer(data.recipe, data.arcs, hosts or negatives, negatives)
        self._judged = None
        if len(lenses.rows("validation")):
            known = [_validation(each, data) for each in (lenses, *others)]
            labels = np.repeat([1, 0], [len(known[0]), sum(map(len, known[1:]))])
            self._judged = Labelled(np.concatenate(known), labels) if not labels.all() else None

    def batch(
        self, size: int, rng: np.random.Generator, strength: float, like_target: bool
    ) -> Labelled:
        pairs = min(int(self._real_share * size / 2 + rng.random()), size // 2 - 1)
        mocks, bare = super().batch(size - 2 * pairs, rng, strength, like_target), np.zeros(pairs)
        if not pairs:
            return mocks
        real = [each.compose(bare, rng) for each in (self._lenses, self._non_lenses)]
        labels = np.concatenate([mocks.labels, np.repeat([1, 0], pairs)])
        return Labelled(np.concatenate([mocks.pixels, *real]), labels)

    def assess(
        self, model: Model, unadapted: Figures | None = None, on_source: Model | None = None
    ) -> Assessment:
        figures = super().assess(model, unadapted, on_source).figures
        if self._judged is None:
            return Assessment(figures)
        real = low_false_positive_recall(self._judged.labels, model.predict(self._judged.pixels))
        objective = (figures["objective"] + real) / 2
        return Assessment(figures | {"objective": objective, "real_recall": real})


def _composer(
    recipe: FinderRecipe, arcs: StampSet, hosts: list[StampSet], negatives: list[StampSet]
) -> Composer:
    return Composer(
        recipe,
        arcs=arcs,
        hosts=hosts,
        negatives=negatives,
        split="train",
        by_kind=False,
        groups=False,
    )


def _validation(stamps: StampSet, data: FinderData) -> np.ndarray:
    if not len(stamps.rows("validation")):
        return np.empty((0, *data.recipe.grid.shape), np.float32)
    return Unlabelled(stamps, "validation", data.recipe.grid).spread(data.validation)
