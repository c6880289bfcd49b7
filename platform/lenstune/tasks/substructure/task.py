"""The substructure task: its presets, and the mocks of its two domains."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from lenstune.errors import UserError
from lenstune.mocks.orders import MockCache, changed_priors
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import (
    CLASSES,
    SubstructureMocks,
    substructure_order,
    twin_order,
)
from lenstune.tasks.classification import ALEXANDER, TWIN, ClassificationData, Classifier
from lenstune.tasks.inputs import Inputs
from lenstune.tasks.task import SMOKE, DataPlan, SearchOptions, TaskData
from lenstune.training.settings import TrainingSettings
from lenstune.twin.card import CARD, TwinCard

__all__ = ["Substructure"]


@dataclass(frozen=True, kw_only=True)
class _SubstructureData(ClassificationData):
    """`recipes` has the priors of the source and of any twin."""

    recipes: dict[str, SubstructureRecipe]

    def for_training(self, settings: TrainingSettings) -> TaskData:
        if self.fresh is None:
            return self
        recipe = changed_priors(self.recipes[settings.train_on], settings.mocks, "mocks")
        return replace(self, fresh=partial(SubstructureMocks, recipe, seed=0))


class Substructure(Classifier):
    """Training mocks are rendered as they are needed, so none is seen twice."""

    name = "substructure"
    training: ClassVar[dict[str, Any]] = {
        "network": "log-polar",
        "preprocessing": {"unit": "peak", "softening": 0.1},
        "optimiser": "muon",
        "learning_rate": 8e-3,
        "curriculum": 6,
        "augment.noise": 1.0,
    }
    presets: ClassVar = {
        "smoke": SMOKE,
        "quick": {"steps": 2000, "batch_size": 32},
        "paper": ALEXANDER,
    }
    classes = CLASSES
    has_twin = True
    recipe: SubstructureRecipe

    def __init__(self, inputs: Inputs, options: SearchOptions) -> None:
        super().__init__(inputs, options)
        if inputs.describe_a_survey:
            raise UserError("--hosts, --negatives, --instrument and --bands need --task=finder.")
        grid: dict[str, Any] = {}
        if options.uses_twin and inputs.target is not None:
            # The fit is slow to import, and the workers that train have no use for it.
            from lenstune.twin.making import check_fittable, own_grid

            check_fittable(inputs.target)
            grid = own_grid(inputs.target)
        if inputs.start:
            trained = inputs.start.card.grid
            grid = trained.model_dump(exclude={"bands"}) | {"band": trained.bands[0]}
        self.recipe = options.with_mock_changes(SubstructureRecipe.preset(options.preset), grid)
        if self.recipe.domain != "source":
            raise UserError("mocks.domain: a search takes its labels from the source domain.")
        self.grid = self.recipe.grid
        inputs.check_flux(self.grid)

    @classmethod
    def completed_mocks(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return SubstructureRecipe.parse(stored, "The stored search").model_dump(mode="json")

    @classmethod
    def mock_purposes(cls, has_target: bool) -> tuple[str, ...]:
        return ("source", "target") if has_target else ("source",)

    def data(self, plan: DataPlan, cache: MockCache) -> ClassificationData:
        recipe, count = self.recipe, plan.data.count
        stored = {
            domain: cache(substructure_order(recipe.changed({"domain": domain}), count, seed))
            for domain, seed in plan.mock_seeds.items()
        }
        target = stored.get("target", self.inputs.target)
        mocks = partial(SubstructureMocks, recipe, seed=0)
        data = self.classification_data(plan, stored["source"], target, fresh=mocks)
        return _SubstructureData(**vars(data), recipes={"source": recipe})

    def with_twin(self, data: TaskData, plan: DataPlan, cache: MockCache, folder: Path) -> TaskData:
        assert isinstance(data, _SubstructureData)
        if not (folder / CARD).is_file():
            from lenstune.twin.making import EFFORTS, make_twin

            assert data.target is not None
            effort, seed = EFFORTS[plan.preset], plan.seed_for("fit")
            make_twin(data.target, self.recipe, effort, seed, cache).save(folder)
        card = TwinCard.read(folder / CARD)
        stored = cache(twin_order(card.recipe, plan.data.count, plan.seed_for(TWIN)))
        recipes = data.recipes | {TWIN: card.recipe}
        return replace(data, twin=stored, twin_matches=card.matches, recipes=recipes)
