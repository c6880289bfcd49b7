"""The end of a search: choose a model, and only then look at the test splits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from lenstune.ensemble.calibration import LEAST_PER_CLASS
from lenstune.ensemble.ensemble import Ensemble
from lenstune.evaluation.plots import gallery, roc_curves
from lenstune.evaluation.predictions import (
    CONTENTS,
    SOURCE_MODEL,
    SOURCE_ONLY,
    ComparedModel,
    Predictions,
)
from lenstune.imaging.paper import Plot
from lenstune.metrics.classification import Metric, accuracy, macro_auc
from lenstune.metrics.intervals import bootstrap, proportion
from lenstune.networks.model import CARD, Model, ModelCard
from lenstune.searches.cross_validation import cross_validated, remarks_on_fine_tuning
from lenstune.searches.folder import SearchFolder
from lenstune.searches.members import assemble
from lenstune.searches.records import SOURCE_PREFIX, HeldOutFigures, SearchResult, Trial
from lenstune.stamps.classes import LENS
from lenstune.storage.outputs import staged_folder
from lenstune.tasks.classification import TWIN
from lenstune.tasks.splits import FOLDS
from lenstune.tasks.task import HeldOutSets, TaskData
from lenstune.twin.card import MATCHING_AUC
from lenstune.twin.telling_apart import tell_apart

__all__ = [
    "RETURNED",
    "compared_model",
    "keep_predictions",
    "method_title",
    "oracle_choice",
    "remarks_on_the_models",
    "summarise",
]

type Predictor = Callable[[np.ndarray], np.ndarray]

# The title of the model that a search returns, among its verdicts.
RETURNED = "returned, 8 orientations"
_METRICS: dict[str, Metric] = {"accuracy": accuracy, "auc": macro_auc}
_LEARNT_AUC = 0.75


@dataclass(frozen=True)
class _TestedModel:
    """`before` predicts as the model did that this one started from."""

    title: str
    trial: str
    predict: Predictor
    before: Predictor | None = None


def summarise(
    search: SearchFolder, data: TaskData, members: Sequence[str], run: str
) -> tuple[SearchResult, dict[str, Plot]]:
    """Save what the search returns, and test it. `members` are those of its own ensemble."""
    chosen, start, plan = search.ranked()[0], search.start(), search.card.plan
    returned = members if start else [chosen.name]
    result = best = assemble([search], members=returned)
    best.save(search.best_folder)

    shown = _before_and_after(search)
    models = {t.name: Model.load(search.model_folder(t.name)) for t in shown.values()}
    predicts = {name: model.predict for name, model in models.items()}
    tested = [
        _TestedModel(title, trial.name, predicts[trial.name], predicts.get(trial.start or ""))
        for title, trial in shown.items()
    ]
    before = start.predict if start else None
    if start:
        unchanged = " + ".join(trial.name for trial in search.sources())
        tested.append(_TestedModel("the start, unchanged", unchanged, start.predict))
    elif plan.sources:
        before = partial(models[chosen.source].predict, orientations=8)
    tested.append(_TestedModel(RETURNED, " + ".join(returned), best.predict, before))
    if plan.finds_lenses:
        result = best if start else assemble([search], members=members)
        result.save(search.ensemble_folder)
        tested.append(_TestedModel("ensemble for scoring", " + ".join(members), result.predict))
    tests = data.held_out(plan.data.test)
    verdicts, probabilities = _judge(tested, tests)
    remarks = [*remarks_on_the_models(search), *_remarks_on_the_result(search, result)]
    misleading = list(_remarks_on_the_twin(search, data))
    if start and plan.fine_tunes:
        verdicts += cross_validated(start, result, [data.left_out(fold) for fold in range(FOLDS)])
        remarks += remarks_on_fine_tuning(verdicts)
        if untuned := [name for name in returned if name.startswith(SOURCE_PREFIX)]:
            remarks.append(f"{' and '.join(untuned)} stayed as before, as no trial of it finished.")

    compared = [compared_model(search, trial) for trial in shown.values() or [chosen]]
    if oracle := oracle_choice(search, data):
        compared.append(compared_model(search, oracle).changed({"oracle": True}))
    keep_predictions(search, tests, compared)

    outcome = SearchResult(
        finished=datetime.now(UTC),
        chosen=chosen.name,
        returned=tuple(returned),
        run=run,
        verdicts=tuple(verdicts),
        remarks=(*misleading, *remarks),
        twin_misleads=bool(misleading),
    )
    return outcome, {
        "roc": roc_curves(tests.labelled, probabilities),
        "mocks": gallery(tests.labelled, best.classes, best.grid.bands, best.encoding),
    }


def _before_and_after(search: SearchFolder) -> dict[str, Trial]:
    """Each source model, any twin of it, and the best trial of each method from it."""
    models = {}
    for source in search.sources():
        name = f", {source.name.removeprefix(SOURCE_PREFIX)}" * (len(search.card.plan.sources) > 1)
        models[method_title(source) + name] = source
        twins = [t for t in search.trials() if t.role == "twin" and t.source == source.name]
        for best in (*twins, *search.best_of_each_method(source.name)):
            barred = " (barred)" * bool(best.barred_because)
            models[method_title(best) + name + barred] = best
    return models


def remarks_on_the_models(search: SearchFolder) -> Iterator[str]:
    (best, *others), objectives = search.choosable(), search.objectives()
    top, plan = objectives[best.name], search.card.plan
    if plan.fine_tunes and plan.trials <= len(plan.sources):
        # Each member has its one trial, so the objective chose nothing.
        others = []
    if (twin := search.twin()) and not twin.matches:
        yield f"{twin.verdict()} So a label-free score chose the model, and there is no estimate."
    if cause := best.barred_because:
        yield f"Every model is barred, so do not rely on the result. Of {best.name}: {cause}."
    elif tied := [trial for trial in others if objectives[trial.name] == top]:
        yield (
            f"{len(tied) + 1} models tie at an objective of {top:.3f}, so the search could not "
            "tell their settings apart by it. More or harder validation stamps would."
        )
    yield from _remarks_on_the_folds(search)


def _remarks_on_the_result(search: SearchFolder, result: Ensemble) -> Iterator[str]:
    if (calibration := result.card.calibration) and not calibration.fitted:
        lenses = round(calibration.stamps * calibration.lens_share)
        yield (
            f"The scores are not calibrated. That takes {LEAST_PER_CLASS} stamps of each class, "
            f"and there were {lenses:,} lenses in {calibration.stamps:,}, from half of the "
            "validation split. Bring more lenses, or raise data.test if that half is larger."
        )
    causes = [trial.error for trial in search.trials() if trial.role == "fold" and trial.error]
    if causes and not result.folds:
        yield (
            "Cross-fitting failed, so a lens among the training galaxies would score too low. "
            f"With half of them left out: {causes[0]}"
        )


def _remarks_on_the_twin(search: SearchFolder, data: TaskData) -> Iterator[str]:
    """A difference that the fit's networks miss can still be the one that decides the classes."""
    if (both := data.twin_and_target()) is None:
        return
    trained = next(trial for trial in search.trials() if trial.role == "twin")
    auc = tell_apart(*map(Model.load(search.model_folder(trained.name)).features, both))
    if auc.low >= MATCHING_AUC:
        yield (
            f"The twin passed its test, but {trained.name}, which learnt from it, tells it from "
            f"the target with an AUC of {auc}. So there is no estimate, and the twin may not have "
            "chosen the best model."
        )


def _remarks_on_the_folds(search: SearchFolder) -> Iterator[str]:
    """A copy that kept under half of its model's lead over chance did not learn."""
    aucs = {t.name: t.curve[-1].figures.get("source_auc", 0) for t in search.trials() if t.finished}
    for trial in search.ranked():
        copies = [trial.without_fold(fold).name for fold in range(FOLDS)]
        own, worst = aucs[trial.name], min(aucs.get(name, 1) for name in copies)
        if own > _LEARNT_AUC and worst - 0.5 < (own - 0.5) / 2:
            yield (
                f"{trial.name} has an AUC of {own:.2f}, but only {worst:.2f} with half of the "
                "training galaxies left out. Their scores are poor: train with more steps or hosts."
            )


def _judge(
    tested: Sequence[_TestedModel], tests: HeldOutSets
) -> tuple[list[HeldOutFigures], Mapping[str, Mapping[str, np.ndarray]]]:
    """The verdicts, and the probabilities by test set and then by each model's title."""
    verdicts, probabilities = [], {name: dict[str, np.ndarray]() for name in tests.labelled}

    def add(who: _TestedModel, **values: Any) -> None:
        verdicts.append(HeldOutFigures(model=who.title, trial=who.trial, **values))

    for name, test in tests.labelled.items():
        hosts = None if test.groups is None else len(np.unique(test.groups))
        predictors = {p for who in tested for p in (who.predict, who.before) if p}
        predicted = {predict: predict(test.pixels) for predict in predictors}
        for who in tested:
            own = probabilities[name][who.title] = predicted[who.predict]
            measures = {key: (metric, own) for key, metric in _METRICS.items()}
            if who.before:
                measures["gain"] = _gain, np.stack([own, predicted[who.before]], axis=1)
            figures = {
                key: astuple(bootstrap(metric, test.labels, values, test.groups))
                for key, (metric, values) in measures.items()
            }
            add(who, test_set=name, stamps=len(test.labels), hosts=hosts, figures=figures)
    if tests.survey is not None:
        for who in tested:
            share = astuple(proportion(who.predict(tests.survey)[:, LENS] > 0.5))
            add(who, test_set="target", stamps=len(tests.survey), figures={"lens_share": share})
    return verdicts, probabilities


def _gain(labels: np.ndarray, pairs: np.ndarray) -> float:
    """In accuracy, of the first of two models that are resampled together."""
    return accuracy(labels, pairs[:, 0]) - accuracy(labels, pairs[:, 1])


def oracle_choice(search: SearchFolder, data: TaskData) -> Trial | None:
    """The adapted model that target labels would choose, pruned ones included. It is a baseline."""
    adapted = [trial for trial in search.trials() if trial.is_candidate and trial.start]
    if not adapted or (labels := data.oracle_labels()) is None:
        return None
    return max(adapted, key=lambda trial: accuracy(labels, search.target_predictions(trial.name)))


def compared_model(search: SearchFolder, trial: Trial) -> ComparedModel:
    card = ModelCard.read(search.model_folder(trial.name) / CARD)
    start = trial.source if trial.role == "source" or trial.start else ""
    return ComparedModel(
        network=card.network,
        method=method_title(trial),
        barred=trial.barred_because is not None,
        start=start.removeprefix(SOURCE_PREFIX),
        steps=card.origin.get("steps", 0),
        trial=trial.name,
    )


def method_title(trial: Trial) -> str:
    if trial.role == "source":
        return SOURCE_MODEL
    if trial.settings.method != "supervised":
        return trial.settings.method
    if trial.settings.train_on == "twin":
        return "twin" if trial.role == "twin" else "twin only"
    return SOURCE_ONLY


def keep_predictions(
    search: SearchFolder, tests: HeldOutSets, models: Sequence[ComparedModel]
) -> None:
    """What `platform compare` reads. In the search's folder, they go wherever it is copied."""
    folders = [(model, search.model_folder(model.trial)) for model in models]
    with staged_folder(search.predictions_folder, CONTENTS) as folder:
        # No two searches have the same twin, so it would keep them from being compared.
        shared = {name: test for name, test in tests.labelled.items() if name != TWIN}
        Predictions.make(search.card.name, shared, folders).save(folder)
