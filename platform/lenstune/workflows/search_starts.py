"""Trained models that a search starts from, in place of training its own."""

import hashlib
from dataclasses import dataclass
from typing import Self

from lenstune.ensemble.ensemble import Ensemble
from lenstune.ensemble.locations import built_in_names
from lenstune.errors import UserError
from lenstune.networks.model import Model, ModelCard
from lenstune.searches.ledger import Ledger
from lenstune.searches.records import SOURCE_PREFIX
from lenstune.storage.places import locate
from lenstune.training.settings import TrainingSettings
from lenstune.workflows.ensemble_members import DEFAULT_TOP
from lenstune.workspace import Workspace

__all__ = ["Starts"]


@dataclass(frozen=True)
class Starts:
    """`training_positions` are those of the real galaxies that the models trained on."""

    origin: str
    models: dict[str, Model]
    training_positions: tuple[tuple[float, float], ...] = ()

    @classmethod
    def open(cls, name_or_folder: str) -> Self:
        """An ensemble's members; or a search's source models, or with none of those its best."""
        if locate(name_or_folder).is_dir() or name_or_folder in built_in_names():
            ensemble = Ensemble.load(name_or_folder)
            models = dict(zip(ensemble.member_names, ensemble.members, strict=True))
            positions = ensemble.card.training_positions
        else:
            ledger = Ledger.finished(Workspace.current(), name_or_folder)
            sources = [trial for trial in ledger.trials() if trial.role == "source"]
            best = ledger.ranked()[: DEFAULT_TOP if ledger.card.plan.task == "finder" else 1]
            models = {t.name: Model.load(ledger.model_folder(t.name)) for t in sources or best}
            positions = ledger.card.training_positions
        if len({model.card.grid for model in models.values()}) > 1:
            raise UserError(f"--start {name_or_folder}: its models differ in bands, size or scale.")
        short = {name.removeprefix(SOURCE_PREFIX): model for name, model in models.items()}
        return cls(name_or_folder, short if len(short) == len(models) else models, positions)

    @property
    def card(self) -> ModelCard:
        """Of the first model. All have its task, classes, grid and encoding."""
        return next(iter(self.models.values())).card

    def settings(self) -> dict[str, TrainingSettings]:
        """Those that each model was trained with, from which its trials take their defaults."""
        return {
            name: TrainingSettings.parse(
                model.card.origin.get("settings", {})
                | model.card.model_dump(include={"network", "width", "preprocessing"}),
                f"--start {self.origin}",
            )
            for name, model in self.models.items()
        }

    def fingerprints(self) -> tuple[str, ...]:
        return tuple(hashlib.sha256(m.weights()).hexdigest()[:16] for m in self.models.values())

    def check(self, **wanted: object) -> None:
        for key, value in wanted.items():
            if (found := getattr(self.card, key)) != value:
                raise UserError(
                    f"--start {self.origin} has the {key} {found}, and this search has {value}."
                )
