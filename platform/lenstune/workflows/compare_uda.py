"""Methods × networks: a search for each pair, and then each winner again from fresh seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lenstune.cluster.runner import logged, open_stages, prepared, run_search
from lenstune.errors import UserError
from lenstune.searches.comparison import (
    BASELINE,
    PlannedRow,
    Repeats,
    comparison_rows,
    refuse_unfair,
    slug,
)
from lenstune.searches.folder import SearchFolder
from lenstune.searches.plan import budget_of
from lenstune.searches.planned import PlannedSearch, open_inputs, open_start
from lenstune.searches.planning import SHAPE_OF_MODEL
from lenstune.settings import Preset, flatten
from lenstune.stamps.stamp_set import StampSetLike
from lenstune.storage.workspace import Workspace, WorkspaceLike
from lenstune.training.settings import TrainingSettings

__all__ = ["compare_uda"]

METHODS = ("adda", "adamatch", "self-ensemble")
NETWORKS: dict[Preset, tuple[str, ...]] = {
    "smoke": ("plain",),
    "quick": ("plain", "d2"),
    "paper": ("resnet18", "enn"),
}
# One size for all, so that every method sees as many labelled stamps as its baseline.
_BATCH = {"smoke": 12, "quick": 32, "paper": 100}


def compare_uda(
    *,
    methods: str | Sequence[str] = METHODS,
    networks: str | Sequence[str] = (),
    seeds: int = 3,
    preset: Preset = "quick",
    trials: int | None = None,
    experiment: str | None = None,
    settings: Mapping[str, Any] | None = None,
    task: str | None = None,
    instrument: str | Path | None = None,
    bands: str | Sequence[str] | None = None,
    hosts: StampSetLike | Sequence[StampSetLike] = (),
    negatives: StampSetLike | Sequence[StampSetLike] = (),
    source: StampSetLike | None = None,
    target: StampSetLike | None = None,
    ray: bool | None = None,
    workspace: WorkspaceLike = None,
) -> str:
    """Search each of `methods` with each of `networks`, and train the winners from fresh `seeds`.

    `methods` are search spaces, and source-only is always among them. The other arguments are
    those of `tune`. It returns the experiment's name, for `compare`. The same call resumes it.
    """
    workspace, changes = Workspace.at(workspace), flatten(settings or {})
    if "network" in changes or "source.network" in changes:
        raise UserError("--set network: name the networks to compare with --networks.")
    if seeds < 1:
        raise UserError("--seeds must be at least 1.")
    budget = {"trials": budget_of(preset).trials, "batch_size": _BATCH[preset], "cross_fit": False}
    changes = budget | changes | ({} if trials is None else {"trials": trials})
    inputs = open_inputs(hosts, negatives, source, target, instrument, bands)
    spaces = _spaces_by_row(_names(methods) or METHODS)
    planned = {
        network: {
            name: PlannedSearch.of(space, preset, task, changes | {"network": network}, inputs)
            for name, space in spaces.items()
        }
        for network in _names(networks) or NETWORKS[preset]
    }
    for searches in planned.values():
        refuse_unfair(searches)
    baseline = next(iter(planned.values()))[BASELINE]
    experiment = experiment or f"compare-{baseline.task.name}-{preset}"
    comparison = SearchFolder.within(workspace.comparisons, experiment)
    folders = {
        network: {
            m: SearchFolder.named(workspace, f"{experiment}-{slug(network)}-{m}") for m in spaces
        }
        for network in planned
    }

    own = {k: v for k, v in changes.items() if k.split(".")[0] not in ("source", *SHAPE_OF_MODEL)}
    data = prepared(baseline, workspace, ray)
    rows, sources = list[PlannedRow](), dict[str, TrainingSettings]()
    for network, stored in folders.items():
        first = planned[network][BASELINE]
        run_search(first, stored[BASELINE].name, workspace, ray, retry=False)
        start = open_start(stored[BASELINE].name, workspace)
        for name in list(spaces)[1:]:
            search = PlannedSearch.of(spaces[name], preset, task, own, inputs, start)
            run_search(search, stored[name].name, workspace, ray, retry=False)
        rows += comparison_rows(network, stored, data)
        sources |= {f"{slug(network)}-{name}": each for name, each in first.plan.sources.items()}

    repeats = Repeats(baseline.plan, sources, rows, seeds)
    card = baseline.card(experiment, repeats.plan)
    with comparison.running(card), logged(workspace, comparison) as runs:
        with open_stages(comparison, data, runs, ray) as stages:
            repeats.train(stages)
        repeats.test(stages)
        runs.log_predictions()
    return experiment


def _spaces_by_row(methods: Sequence[str]) -> dict[str, str]:
    """The baseline comes first. A space of the user's with its name takes its place."""
    given: dict[str, str] = {}
    for space in (BASELINE if name == "supervised" else name for name in methods):
        if (other := given.setdefault(row := slug(Path(space).stem), space)) != space:
            raise UserError(
                f"--methods: {other} and {space} would both be the row {row}. Rename a file."
            )
    return {BASELINE: BASELINE} | given


def _names(given: str | Sequence[str]) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given
    return [name.strip() for name in names if name.strip()]
