"""A team's grades as two stamp sets in memory, for a finder to learn from."""

from dataclasses import replace
from functools import partial
from math import ceil
from pathlib import Path

from lenstune.errors import UserError
from lenstune.review.grading.ballots import Rule, check_rule
from lenstune.review.grading.graded_stamps import GradedStamps, carried_columns, negative_rows
from lenstune.review.grading.graded_table import GradedTable
from lenstune.review.objects import ScoredObjects
from lenstune.review.scored_pixels import MapBatches
from lenstune.scoring.score_table import ScoresLike
from lenstune.stamps.grid import Grid
from lenstune.stamps.stamp_set import StampSet
from lenstune.storage.workspace import Workspace

__all__ = ["graded_sets"]


def graded_sets(
    scores: ScoresLike,
    rule: Rule,
    grid: Grid,
    workspace: Workspace,
    map_batches: MapBatches,
    store: str | Path | None = None,
    images: str | Path | None = None,
) -> tuple[StampSet, StampSet]:
    """The lenses by that rule, and what every grader rejected, in that `grid`'s bands and field."""
    check_rule(rule)
    objects = ScoredObjects(scores)
    graded = GradedTable.open(objects, store, workspace)
    if not (is_lens := graded.merged[f"lens_{rule}"]).any():
        raise UserError(f"By the {rule} rule no graded object is a lens. Grade more.")
    stamps = GradedStamps.find(objects, workspace, map_batches, images, None, None, None)
    # A gap in a band that the finder does not use must not lose it a stamp.
    stamps = replace(stamps, grid=stamps.grid.model_copy(update={"bands": grid.bands}))
    field = grid.size * grid.known_scale("The finder")
    size = ceil(field / stamps.grid.known_scale("The images") - 1e-6) | 1
    # Ready-cut stamps stay whole, and the finder takes its field of them.
    cut = partial(stamps.cut_set, None, size=None if objects.card.stamps else size)
    lenses = cut(carried_columns(graded.merged[is_lens]), selection=f"{rule} rule")
    return lenses, cut(negative_rows(graded.merged, graded.elsewhere), selection="rejected by all")
