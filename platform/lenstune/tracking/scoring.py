"""The record of a scoring run. MLflow is imported only where `own_database` cannot serve."""

import os
import sqlite3
from contextlib import suppress
from typing import Any
from uuid import uuid4

from lenstune.errors import UserError
from lenstune.settings import flatten
from lenstune.storage.workspace import Workspace
from lenstune.tracking.own_database import FinishedRun, insert_run, is_ready

__all__ = ["check_recording", "log_scoring"]

EXPERIMENT = "scoring"


def check_recording(workspace: Workspace) -> None:
    """Fail now, and not after the work."""
    if not _can_insert(workspace):
        from lenstune.tracking.store import check_store

        check_store(workspace)


def log_scoring(
    workspace: Workspace, name: str, parameters: dict[str, Any], counts: dict[str, int]
) -> str:
    """Record a finished run, with its number of rows for each status, and return its ID.

    The scores may have taken hours, so a store that has gone away costs only the record.
    """
    run = FinishedRun(
        EXPERIMENT,
        # MLflow takes a name of up to 250 characters.
        name=name[:250],
        tags={"role": "scoring", "scoring_id": uuid4().hex},
        parameters=flatten(parameters),
        figures={"rows": sum(counts.values()), "scored": counts["ok"]},
        # A status can name a file, and not every file name is a valid name for a metric.
        documents={"statuses.json": counts},
    )
    with suppress(UserError, OSError, sqlite3.Error):
        return (insert_run if _can_insert(workspace) else _log_by_client)(workspace, run)
    return ""


def _can_insert(workspace: Workspace) -> bool:
    """A workspace that is at fault is left to MLflow's client, for which that is explained."""
    if os.environ.get("MLFLOW_TRACKING_URI") or workspace.on_s3 or "?" in str(workspace.root):
        return False
    with suppress(UserError, OSError, sqlite3.Error):
        return is_ready(workspace, EXPERIMENT)
    return False


def _log_by_client(workspace: Workspace, run: FinishedRun) -> str:
    from lenstune.tracking.runs import delete_twins, log_figures, log_settings
    from lenstune.tracking.store import experiment_id, open_store, plain_failures

    with plain_failures():
        client = open_store(workspace)
        experiment = experiment_id(client, workspace, run.experiment)
        own = client.create_run(experiment, tags=dict(run.tags), run_name=run.name).info.run_id
        delete_twins(client, experiment, f"tags.scoring_id = '{run.tags['scoring_id']}'", [own])
        log_settings(client, own, run.parameters)
        for name, document in run.documents.items():
            client.log_dict(own, document, name)
        log_figures(client, own, run.figures)
        client.set_terminated(own)
        return own
