"""Opening a search's inputs, and checking them and its plan before anything is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from lenstune.ensemble.ensemble import Ensemble
from lenstune.ensemble.locations import built_in_names
from lenstune.errors import UserError
from lenstune.mocks.orders import SIMULATOR_VERSION, MockCache
from lenstune.networks.architectures import builder
from lenstune.networks.resnet import read_imagenet
from lenstune.searches.folder import SearchFolder
from lenstune.searches.members import assemble
from lenstune.searches.plan import SearchPlan
from lenstune.searches.planning import SearchRequest
from lenstune.searches.records import SOURCE_PREFIX, GivenSet, SearchCard
from lenstune.searches.space import load_space
from lenstune.settings import Preset
from lenstune.stamps.grid import split_bands
from lenstune.stamps.stamp_set import StampSet, StampSetLike, open_sets
from lenstune.storage.places import locate
from lenstune.storage.workspace import Workspace
from lenstune.tasks.inputs import Inputs, StartingModels
from lenstune.tasks.registry import task_class
from lenstune.tasks.splits import FOLDS
from lenstune.tasks.task import Task, TaskData

__all__ = ["PlannedSearch", "open_inputs", "open_start", "trainings"]

_PATHLESS = ("command", "mocks", "version", "seed", "settings")
# Of a small network on one core. It only decides whether to start Ray.
_SECONDS_PER_STAMP = 1e-3


@dataclass(frozen=True)
class PlannedSearch:
    """`start` is the ensemble whose members take the place of source models."""

    plan: SearchPlan
    task: Task
    start: Ensemble | None
    assumptions: list[str]

    @classmethod
    def of(
        cls,
        space: str | Path,
        preset: Preset = "quick",
        task: str | None = None,
        changes: Mapping[str, Any] | None = None,
        inputs: Inputs | None = None,
        start: Ensemble | None = None,
    ) -> Self:
        """The task is the one asked for, or that of the models to start from, or the space's."""
        loaded, models = load_space(str(space)), _starting_models(start) if start else None
        inputs = replace(inputs or Inputs(), start=models)
        kind = task_class(name := task or (start.task if start else loaded.task))
        if inputs.source is not None:
            kind = kind.on_own_stamps()
            name = kind.name
        inputs = replace(inputs, target_hosts=kind.finds_lenses and loaded.twin is not None)
        if models:
            models.check(task=kind.name)
        settings = models.settings() if models else {}
        request = SearchRequest(loaded, str(space), name, preset, changes or {}, settings)
        made = kind(inputs, request)
        if models:
            models.check(classes=made.classes, encoding=made.encoding, grid=made.grid)
        inputs.check_splits()

        simulator = {"simulator": (f"version {SIMULATOR_VERSION}",)} if made.recipe else {}
        plan = request.plan(made, inputs.fingerprints() | simulator)
        made.check_training(
            [*plan.sources.values(), *plan.twins.values(), *plan.bases.values()], plan.search
        )
        for base in plan.bases.values():
            builder(base.network)
            if base.imagenet and not start:
                read_imagenet(base.imagenet)
        notes = made.assumptions(plan.data) + inputs.notes()
        if request.uses_twin and not plan.twins:
            notes.append(
                "There are no mocks to fit to the target, so only the methods are searched."
            )
        return cls(plan, made, start, notes)

    def card(self, name: str, plan: SearchPlan | None = None) -> SearchCard:
        inputs, folds = self.task.inputs, range(FOLDS if self.plan.finds_lenses else 0)
        return SearchCard(
            name=name,
            id=uuid4().hex,
            plan=plan or self.plan,
            **inputs.training.listed_for("training"),
            **inputs.validation.listed_for("validation"),
            fold_checksums=tuple(map(inputs.fold_checksums, folds)),
            annotations=inputs.annotations(),
            stamp_sets=tuple(
                GivenSet(
                    role=role,
                    name=stamps.name,
                    stamps=len(stamps),
                    fingerprint=fingerprint,
                    recipe={k: v for k, v in stamps.manifest.recipe.items() if k in _PATHLESS},
                )
                for role, sets in inputs.sets.items()
                for stamps, fingerprint in zip(sets, self.plan.inputs[role], strict=True)
            ),
        )

    def digest(self) -> str:
        """A few letters that tell it from other searches."""
        described = self.plan.model_dump_json() + repr(self.task.inputs.annotations())
        return sha256(described.encode()).hexdigest()[:8]

    def data(self, cache: MockCache, search: SearchFolder | None = None) -> TaskData:
        """With the twin, if the plan has one and there is a `search` to keep it."""
        data = self.task.data(self.plan, cache)
        if self.plan.twins and search:
            return self.task.with_twin(data, self.plan, cache, search.twin_folder)
        return data

    def announcement(self, name: str) -> str:
        grid = self.task.grid
        scale = f" of {grid.pixel_scale:.3g}″" if grid.pixel_scale else ""
        return (
            f"Search {name}: {self.plan.methods_in_brief} for the {self.task.name} task, on "
            f"{grid.size} px{scale} in {','.join(grid.bands)}."
        )


def trainings(plan: SearchPlan) -> list[float]:
    """Roughly the seconds that each of its models takes one core."""
    sources = [] if "start" in plan.inputs else plan.sources.values()
    settings = [*sources, *plan.twins.values(), *[next(iter(plan.bases.values()))] * plan.trials]
    return [_SECONDS_PER_STAMP * each.steps * each.batch_size for each in settings]


def open_inputs(
    hosts: StampSetLike | Sequence[StampSetLike] = (),
    negatives: StampSetLike | Sequence[StampSetLike] = (),
    source: StampSetLike | None = None,
    target: StampSetLike | None = None,
    instrument: str | Path | None = None,
    bands: str | Sequence[str] | None = None,
) -> Inputs:
    return Inputs(
        hosts=tuple(open_sets(hosts)),
        negatives=tuple(open_sets(negatives)),
        source=None if source is None else StampSet.open(source),
        target=None if target is None else StampSet.open(target),
        instrument=None if instrument is None else str(instrument),
        bands=split_bands(bands),
    )


def open_start(start: Ensemble | str | Path, workspace: Workspace) -> Ensemble:
    """An ensemble; or a search's source models, or with none of those what it returned.

    A fine-tuning gives its result, as its source models are the finder before the real lenses.
    """
    if isinstance(start, Ensemble) or locate(start).is_dir() or start in built_in_names():
        return Ensemble.load(start)
    search = SearchFolder.finished(workspace, str(start))
    if (sources := search.sources()) and not search.card.plan.fine_tunes:
        return assemble([search], members=[trial.name for trial in sources])
    return Ensemble.load(search.result_folder)


def _starting_models(start: Ensemble) -> StartingModels:
    origin, names, card = str(start.source or "ensemble"), start.member_names, start.card
    if len({model.card.grid for model in start.members}) > 1:
        raise UserError(f"--start {origin}: its models differ in bands, size or scale.")
    short = [name.removeprefix(SOURCE_PREFIX) for name in names]
    models = dict(
        zip(short if len(set(short)) == len(names) else names, start.members, strict=True)
    )
    return StartingModels(origin, models, card.training, card.invented_positions, card.validation)
