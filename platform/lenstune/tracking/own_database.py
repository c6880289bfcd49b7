"""Writing a finished run straight into the workspace's own MLflow database.

Importing MLflow takes longer than scoring a small catalogue, and making its tables longer still.
"""

import json
import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock

from lenstune.storage.copies import own_folder, scratch
from lenstune.storage.outputs import staged_file, write_text
from lenstune.storage.workspace import Workspace

__all__ = ["FinishedRun", "insert_run", "is_ready"]

# The revision of MLflow's tables that this file is written for, and the longest value they take.
SCHEMA = "a8f7c2d654e9"
_LONGEST_PARAMETER = 6000


@dataclass(frozen=True)
class FinishedRun:
    """`documents` are its artifacts, each to be written as JSON under its name."""

    experiment: str
    name: str
    tags: Mapping[str, str]
    parameters: Mapping[str, Any]
    figures: Mapping[str, float]
    documents: Mapping[str, dict[str, Any]]


def is_ready(workspace: Workspace, experiment: str) -> bool:
    """Whether `insert_run` would do just what MLflow does. A new workspace gets its database.

    It would not if the workspace has moved, the tables are others, or the experiment is deleted.
    """
    workspace.root.mkdir(parents=True, exist_ok=True)
    # MLflow's own clients make the tables under the same lock.
    with FileLock(workspace.database.with_suffix(".lock")):
        if not workspace.database.exists():
            _begin(workspace)
    with _transaction(workspace.database) as database:
        if database.execute("SELECT version_num FROM alembic_version").fetchall() != [(SCHEMA,)]:
            return False
        query = "SELECT lifecycle_stage, artifact_location, workspace FROM experiments WHERE name=?"
        found = database.execute(query, [experiment]).fetchall()
        return found in ([], [("active", workspace.artifacts.as_uri(), "default")])


def insert_run(workspace: Workspace, run: FinishedRun) -> str:
    """Returns its ID."""
    own, now = {"run_uuid": uuid4().hex}, int(time.time() * 1000)
    artifacts = workspace.artifacts / own["run_uuid"] / "artifacts"
    for name, document in run.documents.items():
        write_text(artifacts / name, json.dumps(document, indent=2))
    with _transaction(workspace.database) as database:

        def insert(table: str, **row: object) -> None:
            columns, blanks = ", ".join(row), ", ".join("?" * len(row))
            database.execute(f"INSERT INTO {table} ({columns}) VALUES ({blanks})", [*row.values()])

        query = "SELECT experiment_id FROM experiments WHERE name = ?"
        if not database.execute(query, [run.experiment]).fetchone():
            insert(
                "experiments",
                name=run.experiment,
                artifact_location=workspace.artifacts.as_uri(),
                lifecycle_stage="active",
                creation_time=now,
                last_update_time=now,
            )
        insert(
            "runs",
            **own,
            **dict.fromkeys(("source_name", "entry_point_name", "source_version"), ""),
            name=run.name,
            source_type="UNKNOWN",
            user_id="unknown",
            status="FINISHED",
            start_time=now,
            end_time=now,
            lifecycle_stage="active",
            artifact_uri=artifacts.as_uri(),
            experiment_id=database.execute(query, [run.experiment]).fetchone()[0],
        )
        for key, text in {**run.tags, "mlflow.runName": run.name}.items():
            insert("tags", **own, key=key, value=text)
        for key, value in run.parameters.items():
            insert("params", **own, key=key, value=str(value)[:_LONGEST_PARAMETER])
        for key, value in run.figures.items():
            for table in ("metrics", "latest_metrics"):
                insert(table, **own, key=key, value=value, timestamp=now, step=0, is_nan=False)
    return own["run_uuid"]


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        database.execute("BEGIN IMMEDIATE")
        yield database


def _begin(workspace: Workspace) -> None:
    """Copy the empty database, which each version of MLflow makes once on this machine."""
    empty = own_folder("mlflow") / f"empty-{version('mlflow')}.db"
    if not empty.exists():
        from lenstune.tracking.store import open_store

        with scratch() as folder, staged_file(empty) as staging:
            open_store(new := Workspace(folder / "home"))
            shutil.copyfile(new.database, staging)
    with staged_file(workspace.database) as staging:
        shutil.copyfile(empty, staging)
        with _transaction(staging) as database:
            # MLflow's default experiment points to the directory in which it was made.
            here = workspace.artifacts.as_uri()
            database.execute("UPDATE experiments SET artifact_location = ?", [here])
