"""The work of one trial, as a worker does it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from lenstune.networks.devices import device_name
from lenstune.networks.model import CARD, Model, ModelCard
from lenstune.searches.folder import SearchFolder
from lenstune.searches.records import Point, Trial
from lenstune.storage.outputs import staged_file
from lenstune.storage.places import borrowed, require_visible
from lenstune.tasks.label_free import CLEAR_LEAD, DEFAULT_SELECTION
from lenstune.tasks.task import TaskData
from lenstune.training.loop import DrawnBatch, Feed, draw, new_model, train
from lenstune.training.problem import Assessment, Problem
from lenstune.training.settings import method_class
from lenstune.versions import package_versions

__all__ = ["TrialWork"]

CHECKPOINT_VERSION = 2


@dataclass(frozen=True)
class TrialWork:
    """All that a worker needs, beside the trial."""

    data: TaskData
    search: SearchFolder

    def __call__(self, trial: Trial, feed: Feed | None = None) -> Iterator[tuple[Point, ...]]:
        """Train from the last checkpoint, and yield the curve so far at each evaluation.

        The model is saved before each yield, so a trial that is pruned there keeps it.
        """
        search = self.search
        require_visible(search.path, "LENSTUNE_HOME")
        # What the worker's last trial left, perhaps by running out, is wanted by others on its GPU.
        torch.cuda.empty_cache()
        problem = self._problem(trial)
        if trial.start is None:
            model, unadapted, parent = new_model(problem, trial.settings), None, {}
        else:
            model = Model.load(search.model_folder(trial.start))
            unadapted = ModelCard.read(search.model_folder(trial.source) / CARD).origin["figures"]
            parent = {"parent": model.card.origin}

        curve: tuple[Point, ...] = ()
        state, done, packages = None, 0, package_versions()
        if saved := self._checkpoint(trial, model):
            curve = tuple(Point(**point) for point in saved["curve"])
            state, done = saved["state"], curve[-1].step
            packages = _continued(saved.get("packages", {}), packages)
            if done == trial.settings.steps:
                yield curve

        for checkpoint in train(problem, trial.settings, model, done, state, feed):
            origin = {
                "search": search.card.name,
                "search_id": search.card.id,
                "trial": trial.name,
                "adapted_from": trial.start,
                "steps": model.card.origin.get("steps", 0) + checkpoint.step,
                "settings": trial.settings.model_dump(mode="json"),
                "data": search.card.data_origin(),
                "packages": packages,
                **parent,
            }
            if trial.settings.train_on == "twin" and (twin := search.twin()):
                origin["twin"] = twin.model_dump(mode="json", include={"recipe", "auc"})
            assessment = problem.assess(checkpoint.model, unadapted, checkpoint.on_source)
            if self._must_lead(trial):
                objective = max(assessment.figures["objective"] - CLEAR_LEAD, 0.0)
                assessment = replace(
                    assessment, figures=assessment.figures | {"objective": objective}
                )
            point = self._save(trial, checkpoint.model, origin, checkpoint.step, assessment)
            figures, device = point.figures | checkpoint.losses, device_name(model.device)
            curve += (point.model_copy(update={"figures": figures, "device": device}),)
            with staged_file(search.checkpoint(trial.name)) as staging, staging.open("wb") as file:
                kept = {"curve": [p.model_dump() for p in curve], "state": checkpoint.state}
                torch.save(kept | {"packages": packages, "version": CHECKPOINT_VERSION}, file)
            yield curve

    def batches(self, trial: Trial) -> Callable[[int], DrawnBatch]:
        """For a feeder: the trial's batch at each step."""
        return partial(draw, self._problem(trial), trial.settings)

    def adopt(self, trial: Trial, model: Model) -> Trial:
        """Make a model that was trained elsewhere a source model of this search."""
        assessment = self.data.problem(trial.fold).assess(model)
        point = self._save(trial, model, model.card.origin, trial.settings.steps, assessment)
        return trial.model_copy(update={"state": "complete", "curve": (point,)})

    def _checkpoint(self, trial: Trial, model: Model) -> dict[str, Any] | None:
        if not (path := self.search.checkpoint(trial.name)).is_file():
            return None
        with borrowed(path) as stored:
            saved = torch.load(stored, model.device, weights_only=True)
        # A trial starts again where its method, or Muon, is no longer the one that it began with.
        unchanged = trial.settings.method == "supervised" and trial.settings.optimiser == "adam"
        return saved if unchanged or saved.get("version") == CHECKPOINT_VERSION else None

    def _must_lead(self, trial: Trial) -> bool:
        by_default = self.search.label_free and self.search.card.plan.selection == DEFAULT_SELECTION
        return by_default and method_class(trial.settings.method).adapts

    def _problem(self, trial: Trial) -> Problem:
        return self.data.for_training(trial.settings).problem(trial.fold)

    def _save(
        self, trial: Trial, model: Model, origin: dict[str, Any], step: int, judged: Assessment
    ) -> Point:
        card = model.card.model_copy(update={"origin": origin | {"figures": judged.figures}})
        Model(card, model.network).save(self.search.model_folder(trial.name))
        if judged.target is not None:
            self.search.keep_target_predictions(trial.name, judged.target)
        return Point(step=step, figures=judged.figures, barred_because=judged.barred_because)


def _continued(earlier: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """A trial that goes on after an upgrade was trained by both versions."""
    return {
        name: "/".join(dict.fromkeys([*earlier.get(name, version).split("/"), version]))
        for name, version in now.items()
    }
