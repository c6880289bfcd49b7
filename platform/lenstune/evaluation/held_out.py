"""The final evaluation, on test splits that chose nothing. Only here are target labels read."""

from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lenstune.imaging.resampling import conform
from lenstune.metrics.classification import Metric, accuracy, macro_auc
from lenstune.metrics.intervals import bootstrap, proportion
from lenstune.searches.records import Verdict
from lenstune.stamps.stamp_set import StampSet
from lenstune.training.finder import FinderData
from lenstune.training.substructure import CLASSES, SubstructureData
from lenstune.training.task import Labelled
from lenstune.training.unlabelled import Unlabelled

__all__ = ["Contender", "HeldOut", "Judgement", "held_out", "judge"]

_METRICS: dict[str, Metric] = {"accuracy": accuracy, "auc": macro_auc}


@dataclass(frozen=True)
class HeldOut:
    """Test sets by name. `survey` is a finder's target as it is, with no arcs and no labels."""

    labelled: dict[str, Labelled]
    survey: np.ndarray | None = None


@dataclass(frozen=True)
class Contender:
    title: str
    trial: str
    predict: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Judgement:
    """`probabilities` are keyed by test set, then by the model's title."""

    verdicts: tuple[Verdict, ...]
    probabilities: Mapping[str, Mapping[str, np.ndarray]]


def held_out(data: SubstructureData | FinderData, limit: int) -> HeldOut:
    if isinstance(data, FinderData):
        sets = {"source": data.fixed_mocks("test", limit)}
        if data.target is None:
            return HeldOut(sets)
        sets = {"target with arcs": data.fixed_mocks("test", limit, on_target=True)} | sets
        return HeldOut(sets, Unlabelled(data.target, "test", data.recipe.grid).spread(limit))

    def test_split(path: Path) -> Labelled | None:
        stamps = StampSet.open(path)
        if "label" not in stamps.table.colnames or set(stamps.classes) != set(CLASSES):
            return None
        rows = np.sort(np.random.default_rng(0).permutation(stamps.rows("test"))[:limit])
        ours = np.array([CLASSES.index(name) for name in stamps.classes])
        labels = ours[np.asarray(stamps.table["label"][rows])]
        if len(np.unique(labels)) < len(CLASSES):
            return None
        return Labelled(
            conform(stamps.pixels[rows], stamps.grid, data.recipe.grid, str(path)), labels
        )

    paths = {"target": data.target, "source": data.source}
    return HeldOut(
        {name: split for name, path in paths.items() if path and (split := test_split(path))}
    )


def judge(contenders: list[Contender], tests: HeldOut) -> Judgement:
    verdicts, probabilities = [], {name: dict[str, np.ndarray]() for name in tests.labelled}

    def add(who: Contender, **values: Any) -> None:
        verdicts.append(Verdict(model=who.title, trial=who.trial, **values))

    for name, test in tests.labelled.items():
        hosts = None if test.groups is None else len(np.unique(test.groups))
        for who in contenders:
            predicted = probabilities[name][who.title] = who.predict(test.pixels)
            figures = {
                key: astuple(bootstrap(metric, test.labels, predicted, test.groups))
                for key, metric in _METRICS.items()
            }
            add(who, test_set=name, stamps=len(test.labels), hosts=hosts, figures=figures)
    if tests.survey is not None:
        for who in contenders:
            share = astuple(proportion(who.predict(tests.survey)[:, 1] > 0.5))
            add(who, test_set="target", stamps=len(tests.survey), figures={"lens_share": share})
    return Judgement(tuple(verdicts), probabilities)
