"""The finder task: its presets, and the checks on its hosts."""

from collections.abc import Collection, Sequence
from functools import partial
from math import floor
from typing import Any, ClassVar

import numpy as np

from lenstune.errors import UserError
from lenstune.imaging.composite import has_colour
from lenstune.mocks.finder.host_pool import assumed_seeing, check_hosts, check_mix
from lenstune.mocks.finder.orders import arc_order, finder_recipe, host_order
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.orders import MockCache
from lenstune.settings import Preset
from lenstune.stamps.classes import FINDER_CLASSES
from lenstune.stamps.stamp_set import StampSet
from lenstune.tasks.custom.task import Custom
from lenstune.tasks.finder.labelled import LabelledFinderData
from lenstune.tasks.finder.mock_arcs import FinderData
from lenstune.tasks.inputs import Inputs
from lenstune.tasks.splits import HALVES, LabelledSplit
from lenstune.tasks.task import SMOKE, DataPlan, DataSizes, SearchOptions, Task
from lenstune.training.settings import TrainingSettings

__all__ = ["Finder"]

_PETRILLO = {
    "network": "resnet18",
    "steps": 80_000,
    "evaluations": 40,
    "learning_rate": 1e-4,
    "schedule": "constant",
    "preprocessing": {"stretch": "sqrt", "unit": "centre", "softening": 0.05},
    "augment": {"shift": 4, "shrink": 1, "noise": 0},
}
# The composite bends at 6.5 at zero point 30, where the noise of KiDS averages 3.9 over g, r and i.
_PETRILLO_COLOUR = {"preprocessing": {"stretch": "humvi", "unit": "noise", "softening": 1.65}}


class _FindsLenses(Task):
    name = "finder"
    finds_lenses = True
    training: ClassVar[dict[str, Any]] = {
        "network": "polar",
        "learning_rate": 3e-3,
        "weight_decay": 1e-4,
        "augment": {"rotation": 180, "shift": 1, "zoom": 1.1, "noise": 0.2},
    }
    presets: ClassVar = {
        "smoke": SMOKE,
        "quick": {"steps": 1400, "batch_size": 32},
        "paper": _PETRILLO,
    }

    def defaults(self, preset: Preset) -> TrainingSettings:
        colour = _PETRILLO_COLOUR if preset == "paper" and has_colour(self.grid.bands) else {}
        return super().defaults(preset).changed(colour).changed(self.fixed)


class Finder(_FindsLenses):
    """It learns from mock arcs on real or synthetic galaxies."""

    classes = FINDER_CLASSES
    has_twin = True
    recipe: FinderRecipe

    def __init__(self, inputs: Inputs, options: SearchOptions) -> None:
        super().__init__(inputs, options)
        if options.adapts:
            inputs.require_target()
        self.recipe = _recipe(inputs, options)
        self.grid = self.recipe.grid
        check_mix(self.recipe, inputs.hosts, inputs.negatives)
        for stamps in (*inputs.hosts, *inputs.negatives):
            check_hosts(self.recipe, stamps)
        inputs.check_flux(self.grid)

    @classmethod
    def on_own_stamps(cls) -> type[Task]:
        return LabelledFinder

    @classmethod
    def mock_purposes(cls, has_target: bool) -> tuple[str, ...]:
        return ("arcs", "hosts")

    def data(self, plan: DataPlan, cache: MockCache) -> FinderData:
        inputs, sizes = self.inputs, plan.data
        stored_for = partial(_stored, cache, sizes.count, plan.mock_seeds, inputs.hosts)
        return FinderData(
            self.recipe,
            *stored_for(self.recipe),
            stored_for=stored_for,
            negatives=inputs.negatives,
            target=inputs.target,
            validation=sizes.validation,
            lens_fraction=sizes.lens_fraction,
            withheld=inputs.withheld,
        )

    def check_training(
        self, settings: Sequence[TrainingSettings], searched: Collection[str]
    ) -> None:
        if "curriculum" in searched or any(each.curriculum > 1 for each in settings):
            raise UserError("A finder's mocks have no curriculum. Leave it at 1.")

    def assumptions(self, sizes: DataSizes) -> list[str]:
        return assumed_seeing(self.recipe, self.inputs.all_sets) + [
            f"{stamps} has no positions, so its galaxies cannot be told from others when a "
            "catalogue is scored. Score other galaxies, or import it again with --table."
            for stamps in self.inputs.all_hosts
            if "mocks" not in stamps.manifest.recipe and np.isnan(stamps.positions).all()
        ]


class LabelledFinder(_FindsLenses, Custom):
    """It learns from the user's own lenses and non-lenses."""

    has_rare_lenses = True

    def check_source(self) -> None:
        source, self.classes = self.source, FINDER_CLASSES
        if not source.is_labelled_with(FINDER_CLASSES):
            raise UserError(
                f"--source {source} has the classes {', '.join(source.classes)}, and a finder "
                f"needs {' and '.join(FINDER_CLASSES)}, or 0 and 1. Rename them, or use "
                "`platform tune supervised`."
            )
        if self.inputs.target is not None:
            raise UserError(
                "Adapting a finder puts mock arcs on the target to judge it, and takes no "
                "--source. Tune the finder first, then name it with --start."
            )
        super().check_source()
        for half in HALVES:
            LabelledSplit(source, half, self.grid, self.classes)

    def data(self, plan: DataPlan, cache: MockCache) -> LabelledFinderData:
        return LabelledFinderData(**vars(super().data(plan, cache)))


def _stored(
    cache: MockCache,
    count: int,
    seeds: dict[str, int],
    real_hosts: tuple[StampSet, ...],
    recipe: FinderRecipe,
) -> tuple[StampSet, tuple[StampSet, ...]]:
    """Arcs and hosts. Each depends on only some priors, and is shared where those are the same."""
    hosts = real_hosts or (cache(host_order(recipe, count, seeds["hosts"])),)
    return cache(arc_order(recipe, count, seeds["arcs"])), hosts


def _recipe(inputs: Inputs, options: SearchOptions) -> FinderRecipe:
    """The mocks to train on, on a grid that all of the user's stamps can be brought to."""
    if inputs.start:
        grid = inputs.start.card.grid
        recipe = finder_recipe(options.preset, inputs.instrument, inputs.bands or grid.bands)
        return options.with_mock_changes(recipe, {"grid": grid.model_dump()})
    recipe = finder_recipe(options.preset, inputs.instrument, inputs.bands)
    if not (sets := inputs.all_sets):
        return options.with_mock_changes(recipe)
    # Pixels finer than the stamps' own would add cost and no detail.
    own = recipe.grid.known_scale("The preset")
    scales = [stamps.grid.known_scale(str(stamps)) for stamps in sets]
    scale = max(own, *scales)
    fields = [stamps.grid.size * each for stamps, each in zip(sets, scales, strict=True)]
    size = min(round(recipe.grid.size * own / scale), floor(min(fields) / scale + 1e-6))
    # An even difference in size makes the cut an exact crop, which leaves the noise alone.
    size -= (sets[0].grid.size - size) % 2
    return options.with_mock_changes(recipe, {"grid.size": size, "grid.pixel_scale": scale})
