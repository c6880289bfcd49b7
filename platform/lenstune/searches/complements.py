"""What a finder is worth beside the others, so that a search seeks ones that differ."""

from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean

import numpy as np

from lenstune.ensemble.calibration import PlattScale, pooled
from lenstune.metrics.classification import low_false_positive_recall
from lenstune.searches.folder import PREDICTIONS, SearchFolder
from lenstune.searches.records import Trial

__all__ = ["worth_as_members", "worth_in_pairs"]

PARTNERS = 3


def worth_as_members(search: SearchFolder) -> Callable[[Sequence[Trial]], dict[str, float]]:
    """Judges each complete trial, in a search for new finders that learn from mock arcs."""
    plan = search.card.plan
    worth = worth_in_pairs(lambda name: search.target_predictions(name).astype(float))

    def judge(trials: Sequence[Trial]) -> dict[str, float]:
        if not plan.finds_lenses or plan.sources or len(trials) < len(plan.first):
            return {}
        names = [trial.name for trial in trials if trial.state == "complete"]
        kept = all((search.trial_folder(name) / PREDICTIONS).is_file() for name in names)
        return worth(names) if kept else {}

    return judge


def worth_in_pairs(
    predictions: Callable[[str], np.ndarray],
) -> Callable[[Sequence[str]], dict[str, float]]:
    """Gives each named finder its mean recall in a pair with each of the best few others.

    A copy of the best finder adds nothing to it, so one that errs elsewhere can be worth more.
    A search asks before every trial, so each finder and each pair is judged only once.
    """
    predictions = cache(predictions)

    @cache
    def alone(name: str) -> float:
        return _recall(predictions(name))

    @cache
    def scaled(name: str) -> np.ndarray:
        own = predictions(name)
        return PlattScale.fit(_labels(own), own)(own)

    @cache
    def paired(name: str, other: str) -> float:
        return _recall(pooled(np.stack([scaled(name), scaled(other)])))

    def worth(names: Sequence[str]) -> dict[str, float]:
        if len(names) < 2:
            return {}
        best = sorted(names, key=alone, reverse=True)[: PARTNERS + 1]
        partners = {name: [each for each in best if each != name][:PARTNERS] for name in names}
        return {name: fmean(paired(name, other) for other in partners[name]) for name in names}

    return worth


def _recall(probabilities: np.ndarray) -> float:
    return low_false_positive_recall(_labels(probabilities), probabilities)


def _labels(probabilities: np.ndarray) -> np.ndarray:
    """Fixed mocks are non-lenses and lenses in turn."""
    return np.arange(len(probabilities)) % 2
