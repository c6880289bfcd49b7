"""Fine-tuning a finder on real lenses."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lenstune.cluster.batches import map_batches
from lenstune.cluster.runner import run_search
from lenstune.ensemble.ensemble import CONTENTS, Ensemble
from lenstune.errors import UserError
from lenstune.review.grading.ballots import Rule
from lenstune.scoring.score_table import ScoresLike
from lenstune.searches.fine_tuning import planned_fine_tuning
from lenstune.searches.planned import open_inputs
from lenstune.settings import Preset, flatten
from lenstune.stamps.stamp_set import StampSet, StampSetLike
from lenstune.storage.outputs import check_replaceable
from lenstune.storage.places import locate
from lenstune.storage.workspace import Workspace, WorkspaceLike
from lenstune.workflows.search import Search

__all__ = ["finetune"]


def finetune(
    ensemble: Ensemble | str | Path,
    output: str | Path | None = None,
    *,
    lenses: StampSetLike | None = None,
    negatives: StampSetLike | Sequence[StampSetLike] = (),
    grades: ScoresLike | None = None,
    rule: Rule = "conservative",
    store: str | Path | None = None,
    images: str | Path | None = None,
    hosts: StampSetLike | Sequence[StampSetLike] = (),
    instrument: str | Path | None = None,
    preset: Preset = "quick",
    trials: int | None = None,
    experiment: str | None = None,
    settings: Mapping[str, Any] | None = None,
    ray: bool | None = None,
    workspace: WorkspaceLike = None,
) -> Search:
    """Train a finder further on real `lenses` and `negatives`, with mock arcs still in the mix.

    Returns the search. Its `ensemble()` is the new finder, which is also saved to `output`, and its
    `results` have the cross-validated figures from before and after.

    grades: a score table that has been graded, in place of both sets. Its lenses are the candidates
        by that `rule`, and its negatives those that every grader rejected.
    store, images: where its grades and its images or stamps are, if they have moved.
    hosts: more galaxies to put mock arcs on, besides the negatives.
    instrument: for the mocks, if it is not the one that the finder was trained for.
    The rest are as for `tune`. By default each member has one trial, or three with many lenses.
    """
    workspace, start = Workspace.at(workspace), Ensemble.load(ensemble)
    if output is not None:
        check_replaceable(locate(output), CONTENTS)
    inputs = open_inputs(hosts, negatives, instrument=instrument)
    if grades is not None and lenses is None and not inputs.negatives:
        from lenstune.review.grading.graded_sets import graded_sets

        run = partial(map_batches, workspace=workspace)
        lenses, rejects = graded_sets(grades, rule, start.grid, workspace, run, store, images)
        inputs = open_inputs(hosts, rejects, instrument=instrument)
    elif grades is None and (store or images):
        raise UserError("--store and --images are for --grades.")
    elif grades is not None or lenses is None or not (inputs.negatives or inputs.hosts):
        raise UserError("Give either --lenses and --negatives, or --grades.")
    changes = flatten(settings or {}) | ({} if trials is None else {"trials": trials})
    planned = planned_fine_tuning(start, StampSet.open(lenses), inputs, preset, changes)
    # More grades are other inputs, so by default they make another search.
    name = experiment or f"finetune-{preset}-{planned.digest()}"
    search = Search(run_search(planned, name, workspace, ray), workspace)
    if output is not None:
        search.ensemble().save(output)
    return search
