"""What a finder is worth beside the others, so that a search seeks ones that differ."""

from collections.abc import Sequence

import numpy as np

from lenstune.ensemble.selection import worth_in_pairs
from lenstune.searches.folder import PREDICTIONS, SearchFolder
from lenstune.searches.records import Trial

__all__ = ["worth_as_members"]


def worth_as_members(search: SearchFolder, trials: Sequence[Trial]) -> dict[str, float]:
    """Of each complete trial, in a search for new finders that learn from mock arcs."""
    plan = search.card.plan
    if not plan.finds_lenses or plan.sources or len(trials) < len(plan.first):
        return {}
    names = [trial.name for trial in trials if trial.state == "complete"]
    if len(names) < 2 or not all((search.trial_folder(n) / PREDICTIONS).is_file() for n in names):
        return {}
    models = np.stack([search.target_predictions(name) for name in names]).astype(float)
    # Fixed mocks are non-lenses and lenses in turn.
    labels = np.arange(models.shape[1]) % 2
    return dict(zip(names, worth_in_pairs(labels, models), strict=True))
