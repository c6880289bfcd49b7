"""What fine-tuning gained, on the real stamps that each fold of the finder never saw."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from functools import partial

import numpy as np

from lenstune.ensemble.ensemble import Ensemble
from lenstune.evaluation.arc_blind import arc_blind_probabilities, arc_blind_traits
from lenstune.metrics.classification import macro_auc, recall_at_false_positive_rate
from lenstune.metrics.intervals import bootstrap
from lenstune.searches.records import HeldOutFigures
from lenstune.stamps.sphere import SAME_OBJECT, near_any
from lenstune.tasks.task import LeftOut

__all__ = ["AFTER", "BEFORE", "BLIND", "REAL", "cross_validated", "remarks_on_fine_tuning"]

REAL = "real stamps"
BEFORE, AFTER, BLIND = "before", "after", "baseline that sees no arc"
_RECALL = partial(recall_at_false_positive_rate, rate=0.05)
# In recall: a fall that is worth a warning.
_FALL = 0.05


def cross_validated(
    start: Ensemble, tuned: Ensemble, left_out: Sequence[LeftOut | None]
) -> Iterator[HeldOutFigures]:
    """The AUC, and the recalls of real lenses and of injected arcs at 5% false positives."""
    folds = [fold for fold in left_out if fold is not None]
    if not tuned.folds or len(folds) < len(left_out):
        return
    scale, scores = tuned.grid.known_scale("The finder"), {}
    pixels = [np.concatenate([fold.pixels, fold.injected]) for fold in folds]
    positions = [np.concatenate([fold.positions, fold.injected_positions]) for fold in folds]
    scores[BEFORE] = [_fairly(start, *each) for each in zip(pixels, positions, strict=True)]
    scores[AFTER] = [model.predict(own) for model, own in zip(tuned.folds, pixels, strict=True)]
    traits = [arc_blind_traits(own, scale) for own in pixels]
    scores[BLIND] = [
        arc_blind_probabilities(theirs[: len(other.labels)], other.labels, own)
        for own, theirs, other in zip(traits, traits[::-1], folds[::-1], strict=True)
    ]
    # 0 is a non-lens, 1 a real lens and 2 an injected arc.
    kinds = np.concatenate([[*fold.labels, *[2] * len(fold.injected)] for fold in folds])
    # Where the start learnt a galaxy and has no fold that did not, neither row would be fair.
    ra, dec = np.concatenate(positions).T
    fair = (start.fold_for(ra, dec) >= 0) | ~near_any(ra, dec, start.card.trained_on, SAME_OBJECT)
    if len(set(kinds[fair])) < 3:
        return
    real, injected = fair & (kinds != 2), fair & (kinds != 1)
    for title, parts in scores.items():
        found = np.concatenate(parts)
        figures = {
            "auc": bootstrap(macro_auc, kinds[real], found[real]),
            "recall": bootstrap(_RECALL, kinds[real], found[real]),
            "injected_recall": bootstrap(_RECALL, kinds[injected] // 2, found[injected]),
        }
        yield HeldOutFigures(
            model=title,
            trial=" + ".join(tuned.member_names) if title == AFTER else "",
            test_set=REAL,
            stamps=int(real.sum()),
            figures={name: astuple(figure) for name, figure in figures.items()},
        )


def remarks_on_fine_tuning(verdicts: Sequence[HeldOutFigures]) -> Iterator[str]:
    figures = {each.model: each.figures for each in verdicts if each.test_set == REAL}
    if not figures:
        yield "The fine-tuning was not cross-validated, so nothing shows that it helped."
        return
    before, after, blind = (
        {name: value[0] for name, value in figures[title].items()}
        for title in (BEFORE, AFTER, BLIND)
    )
    if after["injected_recall"] < before["injected_recall"] - _FALL:
        yield (
            f"It finds {after['injected_recall']:.0%} of injected arcs, down from "
            f"{before['injected_recall']:.0%}, so it may have learnt a shortcut. Bring non-lenses "
            "that are like the lenses in all but the arc, or lower real_share."
        )
    if blind["auc"] >= after["auc"]:
        yield (
            "A baseline that sees no arc tells these lenses from these non-lenses as well as the "
            "finder does, so they do not show that it finds arcs."
        )
    if after["auc"] < before["auc"]:
        yield "It did worse on the real stamps than the finder that it started from."


def _fairly(ensemble: Ensemble, pixels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """A galaxy that it trained on is scored by a fold that did not."""
    probabilities = np.empty((len(pixels), 2))
    for scorer, rows in ensemble.by_fold(ensemble.fold_for(*positions.T)):
        probabilities[rows] = scorer.predict(pixels[rows])
    return probabilities
