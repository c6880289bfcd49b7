"""Cutting and scoring a plan's batches, except those that an interrupted run has done."""

from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lenstune.ensemble.ensemble import Ensemble
from lenstune.errors import log
from lenstune.scoring.flags import Flag, pixel_flags
from lenstune.scoring.poor_seeing import blurred_on_images, seeing_limits
from lenstune.scoring.resuming import RowScores, SavedBatches, load_batch, save_batch
from lenstune.scoring.sampling import BatchSample, SampleQuota, draw_quotas
from lenstune.scoring.threads import scoring_threads
from lenstune.stamps.classes import LENS
from lenstune.survey.cutting import Cutter
from lenstune.survey.planning import Batch, CuttingPlan
from lenstune.survey.statuses import OK

__all__ = ["MapBatches", "fill_scores", "score_batches"]

# Rough times on one core, which only decide whether to start actors.
SECONDS_PER_POLAR_STAMP = 1e-4
SECONDS_PER_PIXEL_AND_ORIENTATION = 2.5e-7
# A fifth of the work holds the interpreter, so more threads would only wait.
MAX_THREADS = 4

type Work = tuple[Batch, Path, SampleQuota, np.ndarray]
type Result = tuple[RowScores, BatchSample]
type MapBatches = Callable[..., Generator[Any]]


def score_batches(
    plan: CuttingPlan,
    cutter: Cutter,
    finder: Ensemble,
    folds: np.ndarray,
    progress: SavedBatches,
    map_batches: MapBatches,
) -> tuple[RowScores, list[BatchSample]]:
    """A result for every row of the catalogue, and samples for the check for domain shift.

    `folds` says which of the finder's scores each row.
    """
    found = RowScores.empty(plan.status, len(finder.predictors), len(cutter.grid.bands))
    quotas = draw_quotas(plan) if finder.card.references else [SampleQuota()] * len(plan.batches)
    changed, work, samples = progress.begin(), list[Work](), []
    for batch, file, quota in zip(plan.batches, progress.files, quotas, strict=True):
        if earlier := load_batch(file):
            found.fill(batch.rows, earlier[0])
            samples.append(earlier[1])
        else:
            work.append((batch, file, quota, folds[batch.rows]))
    left = CuttingPlan([batch for batch, *_ in work], plan.status, plan.zero_point)
    if changed:
        log.info(f"Changed since the interrupted run: {', '.join(changed)}.")
    if samples:
        log.info(f"Resuming: {plan.count - left.count:,} of {plan.count:,} rows are done.")
    elif changed:
        log.info("Every row is scored again.")

    with scoring_threads(finder, min(len(work), MAX_THREADS)) as threads:
        results = map_batches(
            lambda: partial(_score_batch, finder, cutter),
            work,
            seconds=left.cutting_seconds(cutter.grid) + left.count * _seconds_per_stamp(finder),
            description="Scoring",
            gpu=not finder.is_compiled,
            threads=threads,
        )
        with closing(results):
            for (result, sample), batch in zip(results, left.batches, strict=True):
                found.fill(batch.rows, result)
                samples.append(sample)
    return found, samples


def fill_scores(
    found: RowScores,
    finder: Ensemble,
    folds: np.ndarray,
    predict: Callable[[Ensemble, np.ndarray], np.ndarray],
) -> None:
    """Score each usable row by its fold. `predict` gives an ensemble's members' view of rows."""
    usable = found.status == OK
    for scorer, own in finder.by_fold(folds):
        if len(rows := own[usable[own]]):
            probabilities = predict(scorer, rows)
            found.score[rows] = scorer.combine(probabilities)[:, LENS]
            found.members[rows] = probabilities[..., LENS].T
    found.status[usable & np.isnan(found.score)] = "the ensemble's output is not a number"


def _score_batch(finder: Ensemble, cutter: Cutter, work: Work) -> Result:
    """Cuts, scores and saves in one process, so that few stamps travel between processes."""
    batch, file, quota, folds = work
    # A pool that lost a node starts again from the first result that had not arrived.
    if earlier := load_batch(file):
        return earlier
    cut, sample = quota.cut(cutter, batch)
    scored = RowScores.empty(cut.status, len(finder.predictors), len(cutter.grid.bands))
    scored.filled[:], scored.choices[:] = cut.filled, cut.choices
    fill_scores(scored, finder, folds, lambda each, rows: each.predict_members(cut.pixels[rows]))
    grid, usable = cutter.grid, cut.status == OK
    scored.flags[usable] = pixel_flags(cut.pixels[usable], grid.bands, grid.known_scale("A stamp"))
    blurred = blurred_on_images(cut, batch.frames, cutter, seeing_limits(finder))
    scored.flags[blurred] |= Flag.POOR_SEEING.value
    save_batch(file, scored, sample)
    return scored, sample


def _seconds_per_stamp(finder: Ensemble) -> float:
    per_orientation = SECONDS_PER_PIXEL_AND_ORIENTATION * finder.grid.size**2
    return sum(
        SECONDS_PER_POLAR_STAMP
        if member.is_compiled
        else per_orientation * len(member.model.network.orientations)
        for member in finder.predictors
    )
