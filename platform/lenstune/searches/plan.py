"""A search with every setting resolved."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from lenstune.errors import UserError, suggestion
from lenstune.searches.space import Range, Value
from lenstune.settings import Preset, Settings, flatten
from lenstune.tasks.label_free import DEFAULT_SELECTION, DroppedScore, LabelFreeScore
from lenstune.tasks.registry import task_class
from lenstune.tasks.task import DataSizes
from lenstune.training.settings import TrainingSettings

__all__ = ["NO_SOURCE", "Budget", "Pruning", "SearchPlan", "budget_of", "trial_name"]

NO_SOURCE = "none"


def trial_name(number: int) -> str:
    return f"trial-{number:03d}"


class Pruning(Settings):
    """ASHA. After the share `grace` of their steps, the best 1 / `reduction` of trials go on.

    The first `spare` trials always run in full.
    """

    grace: float = Field(default=0.5, gt=0, le=1)
    reduction: float = Field(default=2.0, gt=1)
    spare: NonNegativeInt = 0

    def spares(self, name: str) -> bool:
        return name in map(trial_name, range(self.spare))


class Budget(Settings):
    """With `cross_fit`, a finder's members are trained again without each fold of its hosts."""

    trials: PositiveInt
    seed: NonNegativeInt = 0
    selection: Literal[LabelFreeScore, DroppedScore] = DEFAULT_SELECTION
    pruning: Pruning = Pruning()
    data: DataSizes
    cross_fit: bool = True


_BUDGETS: dict[Preset, Budget] = {
    "smoke": Budget(trials=2, data=DataSizes(count=240, validation=36, test=36)),
    "quick": Budget(trials=6, data=DataSizes(count=10_000, validation=1000, test=1500)),
    "paper": Budget(
        trials=24,
        pruning=Pruning(grace=0.25),
        data=DataSizes(count=50_000, validation=7500, test=7500),
    ),
}


def budget_of(preset: Preset) -> Budget:
    if preset not in _BUDGETS:
        raise UserError(f"--preset is {preset}. {suggestion(preset, _BUDGETS)}")
    return _BUDGETS[preset]


class SearchPlan(Budget):
    """`bases` has a trial's settings before its own values, for each source model to start from.

    `inputs` holds the fingerprints of the user's stamp sets and the simulator's version, as figures
    from other pixels cannot be ranked together. `first` has the values of the first trials.
    If there are `twins`, each source model goes on with those on the twin, and trials start there.
    """

    task: str
    method: str
    has_target: bool
    preset: Preset
    mocks: dict[str, Any]
    inputs: dict[str, tuple[str, ...]]
    sources: dict[str, TrainingSettings]
    twins: dict[str, TrainingSettings] = Field(default_factory=dict)
    bases: dict[str, TrainingSettings]
    search: dict[str, Range]
    first: tuple[dict[str, Value], ...]

    @property
    def models(self) -> int:
        return self.trials + len(self.sources) + len(self.twins)

    @property
    def methods_in_brief(self) -> str:
        count = len(self.method.split(" or "))
        return self.method if count < 3 else f"{count} methods"

    @property
    def finds_lenses(self) -> bool:
        return task_class(self.task).finds_lenses

    @property
    def fine_tunes(self) -> bool:
        return "lenses" in self.inputs

    @property
    def mock_seeds(self) -> dict[str, int]:
        """The seed of each stored set of mocks, by its purpose. The user's sets replace some."""
        wanted = task_class(self.task).mock_purposes(self.has_target)
        return {p: self.seed_for(p) for p in wanted if self.mocks and p not in self.inputs}

    def seed_for(self, purpose: str) -> int:
        """Separate random streams, so that no two sets or trials share a draw."""
        return int(np.random.SeedSequence([self.seed, *purpose.encode()]).generate_state(1)[0])

    def trial_settings(self, name: str, values: Mapping[str, Value]) -> TrainingSettings:
        changes = dict(values)
        base = self.bases[str(changes.pop("source", NO_SOURCE))]
        return base.changed(changes | {"seed": self.seed_for(name)})

    def differences(self, other: "SearchPlan") -> list[str]:
        """Cross-fitting changes no trial, so it can be added to a search afterwards."""
        stored = self.model_copy(
            update={"mocks": task_class(self.task).completed_mocks(self.mocks)}
        )
        plans = (plan.model_dump(mode="json", exclude={"cross_fit"}) for plan in (stored, other))
        old, new = map(flatten, plans)
        return [
            f"{key}: {old.get(key, 'not set')} → {new.get(key, 'not set')}"
            for key in old | new
            if old.get(key) != new.get(key)
        ]
