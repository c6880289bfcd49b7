"""A search's folder. Ray Tune, Optuna and MLflow are all rebuilt from it after an interruption."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

import numpy as np

from lenstune.ensemble import ensemble as ensembles
from lenstune.errors import UserError, suggestion
from lenstune.metrics.label_free import agreement
from lenstune.searches.records import SOURCE_PREFIX, SearchCard, SearchResult, Trial
from lenstune.storage.locks import locked
from lenstune.storage.outputs import discard_folder, staged_file, write_text
from lenstune.storage.places import on_disk, remove
from lenstune.storage.workspace import Workspace
from lenstune.training.problem import TIE_BREAK
from lenstune.twin import card as twins
from lenstune.twin.card import TwinCard

__all__ = ["PREDICTIONS", "SearchFolder"]

CARD, OUTCOME, TRIAL = "search.json", "outcome.json", "trial.json"
PREDICTIONS = "target.npy"
# File systems allow 255, and a letter outside ASCII takes 6 to 12 of them.
MAX_FOLDER_LENGTH = 240
MAX_DIFFERENCES = 12


@dataclass(frozen=True)
class SearchFolder:
    path: Path

    @classmethod
    def named(cls, workspace: Workspace, name: str) -> Self:
        return cls.within(workspace.searches, name)

    @classmethod
    def within(cls, parent: Path, name: str) -> Self:
        if not isinstance(name, str):
            raise UserError(f"Give the experiment's name as text, not {name!r:.40}.")
        folder = quote(name, safe=" ")
        if not name.strip() or name.startswith("."):
            raise UserError(f"{name!r} cannot name an experiment. Start it with a letter or digit.")
        if len(folder) > MAX_FOLDER_LENGTH:
            raise UserError(f"{name!r} cannot name an experiment, as it is too long. Shorten it.")
        return cls(parent / folder)

    @classmethod
    def all(cls, workspace: Workspace) -> list[Self]:
        return [cls(card.parent) for card in sorted(workspace.searches.glob(f"*/{CARD}"))]

    @classmethod
    def finished(cls, workspace: Workspace, name: str) -> Self:
        search = cls.named(workspace, name)
        if not (search.path / CARD).is_file():
            names = [each.card.name for each in cls.all(workspace)]
            raise UserError(f"{workspace.root} has no experiment {name}. {suggestion(name, names)}")
        if search.outcome() is None:
            raise UserError(f"The search {name} has not finished. Run it again, and it goes on.")
        return search

    @property
    def name(self) -> str:
        """What `--experiment` takes. A copy that was renamed has another than its card."""
        return unquote(self.path.name)

    @property
    def lock(self) -> Path:
        return self.path / ".lock"

    @cached_property
    def card(self) -> SearchCard:
        return SearchCard.read(self.path / CARD)

    @contextmanager
    def running(self, card: SearchCard) -> Iterator[None]:
        """Hold the search for this process, as a new one or as the same one resumed."""
        with locked(self.lock, wait=False) as held:
            if not held:
                raise UserError(
                    f"The search {card.name} is running already. Wait for it, or give this one "
                    "another name with --experiment."
                )
            # Not `self.card`, which would remember a card that is about to be replaced.
            stored = SearchCard.read(self.path / CARD) if (self.path / CARD).is_file() else None
            lines = stored.differences(card) if stored else []
            if lines and self.trials():
                if len(lines) > MAX_DIFFERENCES:
                    lines[MAX_DIFFERENCES:] = [f"and {len(lines) - MAX_DIFFERENCES} more"]
                raise UserError(
                    f"The experiment {self.name} exists with other settings. Repeat them to "
                    "resume it, or name a new one with --experiment.\n  " + "\n  ".join(lines)
                )
            # Until a trial has begun there is nothing to resume, and the settings may change.
            if lines or not (stored or self.trials()):
                if self.twin_folder.is_dir():
                    remove(discard_folder(self.twin_folder, twins.CARD))
                write_text(self.path / CARD, card.as_json())
            yield

    def trials(self) -> list[Trial]:
        """Source models first, then their twins, then trials in the order of their numbers."""
        trials = [Trial.read(path) for path in self.path.glob(f"trials/*/{TRIAL}")]
        return sorted(trials, key=lambda t: (_stage(t), len(t.name), t.name))

    def sources(self) -> list[Trial]:
        """In the order of the plan, which is that of the ensemble that they came from."""
        known = {trial.name: trial for trial in self.trials()}
        names = (SOURCE_PREFIX + name for name in self.card.plan.sources)
        return [known[name] for name in names if name in known]

    def twin(self) -> TwinCard | None:
        """The mocks that were fitted to its target, if any were."""
        card = self.twin_folder / twins.CARD
        return TwinCard.read(card) if card.is_file() else None

    @property
    def label_free(self) -> bool:
        """Whether `selection` is the objective. Mock arcs, or a twin that matches, are better."""
        plan, twin = self.card.plan, self.twin()
        return plan.has_target and not plan.finds_lenses and not (twin and twin.matches)

    def objectives(self) -> dict[str, float]:
        """Of each finished model, from 0 to 1."""
        ends = {trial.name: trial.curve[-1] for trial in self.trials() if trial.finished}
        objectives = {name: end.figures["objective"] for name, end in ends.items()}
        voters = [name for name, end in ends.items() if end.barred_because is None]
        if self.card.plan.selection == "agreement" and self.label_free and voters:
            agreed = agreement([self.target_predictions(name) for name in voters])
            objectives |= dict(zip(voters, agreed.tolist(), strict=True))
        return objectives

    def ranked(self) -> list[Trial]:
        """The trials that may be chosen and all the source models, best first."""
        whole = [t for t in self._best_first() if t.is_candidate and t.state == "complete"]
        return [trial for trial in whole if not trial.barred_because or trial.role == "source"]

    def choosable(self) -> list[Trial]:
        """Best first. Barred source models are among them only if there is nothing else."""
        ranked = self.ranked()
        return [trial for trial in ranked if not trial.barred_because] or ranked

    def best_from(self, source: str | None = None) -> Trial | None:
        """The best trial from one source model or from any, even if it was pruned or is barred."""
        return next(iter(self.best_of_each_method(source)), None)

    def best_of_each_method(self, source: str | None = None) -> list[Trial]:
        """Likewise, best first."""
        best: dict[str, Trial] = {}
        for trial in self._best_first():
            if trial.role == "trial" and source in (None, trial.source):
                best.setdefault(trial.settings.method, trial)
        return list(best.values())

    def record(self, trial: Trial) -> None:
        write_text(self.trial_folder(trial.name) / TRIAL, trial.as_json())
        if trial.finished:
            self.checkpoint(trial.name).unlink(missing_ok=True)

    def trial_folder(self, name: str) -> Path:
        return self.path / "trials" / name

    def model_folder(self, name: str) -> Path:
        return self.trial_folder(name) / "model"

    def stamps_folder(self, part: str) -> Path:
        return self.path / "stamps" / part

    @property
    def best_folder(self) -> Path:
        """What the search returns."""
        return self.path / "best"

    @property
    def ensemble_folder(self) -> Path:
        """A finder's default ensemble."""
        return self.path / "ensemble"

    @property
    def start_folder(self) -> Path:
        """The ensemble that the search started from, if there was one."""
        return self.path / "start"

    @property
    def twin_folder(self) -> Path:
        return self.path / "twin"

    @property
    def result_folder(self) -> Path:
        """What is registered: a finder's ensemble, or else what the search returns."""
        return self.ensemble_folder if self.card.plan.finds_lenses else self.best_folder

    @property
    def predictions_folder(self) -> Path:
        return self.path / "predictions"

    def start(self) -> ensembles.Ensemble | None:
        return ensembles.Ensemble.load(self.start_folder) if self.start_folder.is_dir() else None

    def lacks_folds(self) -> bool:
        """Whether its ensemble has networks of its own, which were not cross-fitted."""
        card = ensembles.EnsembleCard.read(self.ensemble_folder / ensembles.CARD)
        return not card.folds and ensembles.KEPT_BY not in card.origin

    def checkpoint(self, name: str) -> Path:
        return self.trial_folder(name) / "checkpoint.pt"

    def target_predictions(self, name: str) -> np.ndarray:
        """A model's probabilities for the target's validation stamps, or a finder's for its own."""
        return np.load(on_disk(self.trial_folder(name) / PREDICTIONS))

    def keep_target_predictions(self, name: str, probabilities: np.ndarray) -> None:
        with staged_file(self.trial_folder(name) / PREDICTIONS) as path, path.open("wb") as file:
            np.save(file, probabilities.astype(np.float32))

    def outcome(self) -> SearchResult | None:
        return SearchResult.read(self.path / OUTCOME) if (self.path / OUTCOME).is_file() else None

    def conclude(self, outcome: SearchResult) -> None:
        write_text(self.path / OUTCOME, outcome.as_json())

    def _best_first(self) -> list[Trial]:
        objectives = self.objectives()

        def place(trial: Trial) -> tuple[bool, bool, float, int, float]:
            unfit = bool(trial.barred_because), trial.state == "pruned"
            # An adapted model must beat the one that it started from, and not merely tie.
            tied = _stage(trial), trial.curve[-1].figures.get(TIE_BREAK, 0)
            return *unfit, -objectives[trial.name], *tied

        return sorted((trial for trial in self.trials() if trial.finished), key=place)


def _stage(trial: Trial) -> int:
    return {"source": 0, "twin": 1}.get(trial.role, 2)
