"""Running a search, or resuming it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lenstune.cluster.runner import run_search
from lenstune.ensemble.ensemble import Ensemble
from lenstune.mocks.orders import read_priors_file
from lenstune.searches.planned import PlannedSearch, open_inputs, open_start
from lenstune.settings import Preset, flatten
from lenstune.stamps.stamp_set import StampSetLike
from lenstune.storage.workspace import Workspace, WorkspaceLike
from lenstune.workflows.search import Search

__all__ = ["tune"]


def tune(
    space: str | Path,
    *,
    preset: Preset = "quick",
    trials: int | None = None,
    experiment: str | None = None,
    settings: Mapping[str, Any] | None = None,
    mocks: str | Path | None = None,
    task: str | None = None,
    instrument: str | Path | None = None,
    bands: str | Sequence[str] | None = None,
    hosts: StampSetLike | Sequence[StampSetLike] = (),
    negatives: StampSetLike | Sequence[StampSetLike] = (),
    source: StampSetLike | None = None,
    target: StampSetLike | None = None,
    start: Ensemble | Search | str | Path | None = None,
    ray: bool | None = None,
    workspace: WorkspaceLike = None,
) -> Search:
    """Search the settings in `space`, test the best model, and record every trial in MLflow.

    `space` is a YAML file, or a built-in one such as "finder", "supervised" or "adapt". `settings`
    change its values, as in `{"steps": 500, "augment.zoom": 1.2}`. A finder puts mock arcs on the
    galaxies in `hosts`, and `negatives` are real contaminants. `source` holds labelled stamps to
    take the place of mocks, and `target` stamps to adapt to, whose labels choose nothing. `start`
    is an ensemble, or a search, to go on from. `mocks` is a file of priors, as `fit_mocks` writes.

    The same `experiment` with the same arguments resumes it. Trials run on Ray Tune where that
    pays. With `ray=False` they run in this process, one after another, and leave the same records.
    """
    workspace = Workspace.at(workspace)
    if isinstance(start, Search):
        start = open_start(start.name, start.workspace)
    priors = {f"mocks.{key}": value for key, value in read_priors_file(mocks).items()}
    planned = PlannedSearch.of(
        space,
        preset,
        task,
        priors | flatten(settings or {}) | ({} if trials is None else {"trials": trials}),
        open_inputs(hosts, negatives, source, target, instrument, bands),
        None if start is None else open_start(start, workspace),
    )
    if experiment is None:
        experiment = "-".join(dict.fromkeys([Path(space).stem.lower(), planned.task.name, preset]))
    return Search(run_search(planned, experiment, workspace, ray), workspace)
