"""Putting a search together with Ray, or without it, and with MLflow."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from math import inf
from typing import TYPE_CHECKING, cast

from lenstune.cluster.batches import ray_pays
from lenstune.cluster.connection import cluster_address
from lenstune.cluster.feeders import with_feeders
from lenstune.cluster.local import services
from lenstune.cluster.mocks import cached_mocks
from lenstune.cluster.proposals import propose
from lenstune.ensemble.ensemble import Ensemble
from lenstune.errors import log
from lenstune.searches.display import trial_table
from lenstune.searches.folder import SearchFolder
from lenstune.searches.held_out_stamps import keep_stamps
from lenstune.searches.members import choose_members
from lenstune.searches.planned import PlannedSearch, trainings
from lenstune.searches.queue import TrialQueue, run_here
from lenstune.searches.stages import Stages, needs_folds
from lenstune.searches.summary import summarise
from lenstune.searches.trial import TrialWork
from lenstune.storage.workspace import Workspace, WorkspaceLike
from lenstune.tasks.task import TaskData
from lenstune.variables import variable

if TYPE_CHECKING:
    from lenstune.tracking.searches import SearchLog

__all__ = ["logged", "open_stages", "prepared", "run_search"]


def run_search(
    planned: PlannedSearch,
    name: str,
    workspace: Workspace,
    ray: bool | None = None,
    retry: bool = True,
) -> SearchFolder:
    """Run the trials that the search of that name still lacks, and then test its best model.

    Without `retry`, a search that has ended stays as it is, failed trials and all.
    """
    search, plan = SearchFolder.named(workspace, name), planned.plan
    with search.running(planned.card(name)):
        if search.outcome() and not retry:
            return search
        kept = sum(trial.is_candidate for trial in search.trials())
        resuming = f" Resuming, with {kept} finished models kept." * bool(kept)
        log.info(planned.announcement(name) + resuming)
        for note in planned.assumptions:
            log.warning(note)
        if planned.start and not (search.start_folder.is_dir() and search.trials()):
            planned.start.save(search.start_folder)
        folds = plan.cross_fit and needs_folds(search)
        with logged(workspace, search) as runs:
            if search.outcome() and kept >= plan.models and not (folds and search.lacks_folds()):
                return search
            data = prepared(planned, workspace, ray, search)
            if twin := search.twin():
                log.info(twin.summary())
            with open_stages(search, data, runs, ray) as stages:
                stages.train_sources()
                stages.train_on_twin()
                stages.search_trials(propose)
                keep_stamps(search, data)
                members = choose_members([search])
                if folds:
                    stages.cross_fit(members)
            outcome, plots = summarise(search, data, members, runs.run)
            runs.log_summary(outcome, plots)
            runs.register(Ensemble.load(search.result_folder))
            search.conclude(outcome)
    return search


def prepared(
    planned: PlannedSearch,
    workspace: WorkspaceLike = None,
    ray: bool | None = None,
    search: SearchFolder | None = None,
) -> TaskData:
    """The search's data, with its stored mocks made."""
    with _allowing(ray):
        return planned.data(partial(cached_mocks, workspace=Workspace.at(workspace)), search)


@contextmanager
def logged(workspace: Workspace, search: SearchFolder) -> Iterator["SearchLog"]:
    """The search's parent run in MLflow, which ends as finished, failed or killed."""
    # MLflow takes seconds to import, which a mistake in the command should not wait for.
    from lenstune.tracking.searches import SearchLog
    from lenstune.tracking.store import check_store, plain_failures

    check_store(workspace)
    with plain_failures():
        runs = SearchLog(workspace, search)
        try:
            runs.open()
            if ui := services.ClusterStatus.of(workspace).services["mlflow"].url:
                # What goes down a pipe, or through `ray job submit`, is often saved in a log.
                page = runs.page(ui)
                link = services.ui_link(workspace, page) if sys.stdout.isatty() else page
                log.info(f"In MLflow: {link}")
            yield runs
        except BaseException as error:
            # A full disk fails this too, and the first error says more.
            with suppress(Exception):
                runs.close("FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        runs.close("FINISHED")


@contextmanager
def open_stages(
    search: SearchFolder, data: TaskData, runs: "SearchLog", ray: bool | None
) -> Iterator[Stages]:
    """Each change of a trial is recorded, logged and shown."""
    if ray is None:
        ray = _uses_ray(trainings(search.card.plan), runs.workspace)
    run = partial(_on_ray, runs.workspace) if ray else run_here
    with trial_table(search) as show, _allowing(ray):
        yield Stages(search, data, run, [runs.log_trial, show])


def _allowing(ray: bool | None) -> AbstractContextManager[object]:
    """Without Ray, stored mocks too are made in this process."""
    return variable("LENSTUNE_WORKERS", "0") if ray is False else nullcontext()


def _uses_ray(seconds: Sequence[float], workspace: Workspace) -> bool:
    """A cluster that is running is used, however few `seconds` each training takes."""
    if cluster_address(workspace):
        return ray_pays(inf, max(len(seconds), 2), workspace)
    return ray_pays(sum(seconds), len(seconds), workspace)


def _on_ray(workspace: Workspace, queue: TrialQueue) -> None:
    from lenstune.cluster.search import run_on_ray

    fed = partial(with_feeders, cast(TrialWork, queue.work))
    run_on_ray(replace(queue, work=fed), workspace)
