"""The rows of a comparison of methods, and the repeats that give each its spread."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lenstune.errors import UserError
from lenstune.evaluation.predictions import SOURCE_ONLY
from lenstune.methods.batch_norm import norm_layers
from lenstune.networks.model import Model
from lenstune.searches.folder import SearchFolder
from lenstune.searches.plan import SearchPlan
from lenstune.searches.planned import PlannedSearch
from lenstune.searches.records import SOURCE_PREFIX, Trial
from lenstune.searches.stages import Stages
from lenstune.searches.summary import compared_model, keep_predictions, oracle_choice
from lenstune.tasks.task import TaskData
from lenstune.training.settings import TrainingSettings

__all__ = ["BASELINE", "PlannedRow", "Repeats", "comparison_rows", "refuse_unfair", "slug"]

BASELINE = "source-only"
TARGET_LABELS = "target labels"
# Batch statistics have settled long before this many batches.
_STATISTICS_STEPS = 200


@dataclass(frozen=True)
class PlannedRow:
    """One line of the table, and the settings that each of its repeats trains with."""

    network: str
    method: str
    start: str
    settings: TrainingSettings
    oracle: bool = False


def refuse_unfair(searches: Mapping[str, PlannedSearch]) -> None:
    baseline = searches[BASELINE]
    for name, search in searches.items():
        plan = search.plan
        if plan.twins:
            raise UserError(f"{name} trains on a twin, and is no one method. Run it with `tune`.")
        for what in ("sources", "mocks", "data", "seed", "task"):
            if getattr(plan, what) != getattr(baseline.plan, what):
                raise UserError(f"{name} and {BASELINE} differ in {what}. Change both with --set.")
        steps = {base.steps for each in (plan, baseline.plan) for base in each.bases.values()}
        if len(steps) > 1 or "steps" in plan.search:
            raise UserError(f"{name} and {BASELINE} differ in steps. Fix them with --set steps=N.")
    if baseline.plan.trials < len(baseline.plan.sources):
        raise UserError(f"A comparison needs at least {len(baseline.plan.sources)} trials.")
    baseline.task.check_testable()


def comparison_rows(
    network: str, folders: Mapping[str, SearchFolder], data: TaskData
) -> Iterator[PlannedRow]:
    baseline = folders[BASELINE]
    plan = baseline.card.plan

    def row(method: str, trial: Trial, oracle: bool = False) -> PlannedRow:
        # Labels may prefer a trial as it was when it was pruned.
        settings = trial.settings.changed({"steps": trial.curve[-1].step} if oracle else {})
        return PlannedRow(network, method, str(trial.values["source"]), settings, oracle)

    for start, base in plan.bases.items():
        if (best := baseline.best_from(SOURCE_PREFIX + start)) is None:
            raise UserError(f"No trial of {baseline.card.name} from {start} finished.")
        yield row(SOURCE_ONLY, best)
        statistics = {"method": "batch-norm", "steps": min(base.steps, _STATISTICS_STEPS)}
        if norm_layers(Model.load(baseline.model_folder(SOURCE_PREFIX + start)).network):
            yield PlannedRow(network, "batch-norm", start, base.changed(statistics))
    for name, folder in list(folders.items())[1:]:
        winner = folder.best_from()
        assert winner is not None
        yield row(name, winner)
        if chosen := oracle_choice(folder, data):
            yield row(name, chosen, oracle=True)
    if data.oracle():
        for values in plan.first:
            start, settings = str(values["source"]), plan.trial_settings(TARGET_LABELS, values)
            flips = settings.model_copy(update={"augment": TrainingSettings().augment})
            yield PlannedRow(network, TARGET_LABELS, start, flips, oracle=True)


class Repeats:
    """Each row trained again from each seed, source model and all. They have their own `plan`."""

    def __init__(
        self,
        plan: SearchPlan,
        sources: Mapping[str, TrainingSettings],
        rows: Sequence[PlannedRow],
        seeds: int,
    ) -> None:
        def seeded(settings: TrainingSettings, purpose: str, **more: int) -> TrainingSettings:
            return settings.changed({"seed": plan.seed_for(purpose), **more})

        repeats = range(1, seeds + 1)
        # Where target labels choose the winner too, one trial serves both rows.
        distinct: dict[tuple[str, str], Trial] = {}
        self._trials: list[tuple[PlannedRow, int, Trial]] = []
        for seed in repeats:
            for row in rows:
                start = f"{slug(row.network)}-{row.start}-seed-{seed}"
                baseline = row.oracle or row.settings.method in ("supervised", "batch-norm")
                trial = Trial(
                    name=f"{slug(row.method)}{'-oracle' * row.oracle}-{start}",
                    role="baseline" if baseline else "trial",
                    values={"source": start},
                    settings=seeded(row.settings, f"repeat {seed}", evaluations=1),
                )
                key = start, f"{row.method} {trial.settings.model_dump_json()}"
                self._trials.append((row, seed, distinct.setdefault(key, trial)))

        bases = {trial.name: trial.settings for trial in distinct.values()}
        sources = {
            f"{name}-seed-{seed}": seeded(settings, f"source {seed}")
            for seed in repeats
            for name, settings in sources.items()
        }
        fixed = {"method": "comparison", "trials": len(bases), "search": {}, "first": ()}
        self.plan = plan.model_copy(update=fixed | {"sources": sources, "bases": bases})

    def train(self, stages: Stages) -> None:
        stages.train_sources()
        for labelled, data in {False: stages.data, True: stages.data.oracle()}.items():
            stage = {
                t.name: t for row, _, t in self._trials if (row.method == TARGET_LABELS) == labelled
            }
            # Leaving a failed repeat out would flatter its method.
            if failed := stages.train(list(stage.values()), data):
                raise stages.failure(f"{len(failed)} of the repeats failed", failed[0])

    def test(self, stages: Stages) -> None:
        models = [
            compared_model(stages.search, stages.trials[trial.name]).changed(
                {"method": row.method, "start": row.start, "oracle": row.oracle, "seed": seed}
            )
            for row, seed, trial in self._trials
        ]
        keep_predictions(stages.search, stages.data.held_out(self.plan.data.test), models)


def slug(name: str) -> str:
    return re.sub(r"\W+", "-", name).lower()
