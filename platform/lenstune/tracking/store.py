"""The MLflow store: a server that the user names, or else SQLite in the workspace."""

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from urllib.parse import unquote, urlsplit

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import LifecycleStage
from mlflow.exceptions import MlflowException
from sqlalchemy import URL

from lenstune.errors import UserError
from lenstune.storage.workspace import Workspace
from lenstune.tracking.access import external_ui, read_token, served_at
from lenstune.variables import variable

__all__ = ["check_store", "experiment_id", "open_store", "plain_failures", "tracking_uri"]

# It prints the traceback of each database error that it goes on to raise.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)

# MLflow has no call that changes any of these.
_PATHS = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def tracking_uri(workspace: Workspace) -> str:
    if not (uri := os.environ.get("MLFLOW_TRACKING_URI")) and workspace.on_s3:
        raise UserError(
            f"{workspace.root} is on S3, where MLflow cannot keep its database. Name an MLflow "
            "server in MLFLOW_TRACKING_URI."
        )
    return _admitted(workspace, _without_password(uri)) if uri else _sqlite_uri(workspace)


def open_store(workspace: Workspace) -> MlflowClient:
    """A client for both the runs and the model registry."""
    uri = tracking_uri(workspace)
    if uri != _sqlite_uri(workspace):
        return MlflowClient(uri, registry_uri=uri)
    workspace.root.mkdir(parents=True, exist_ok=True)
    # The first client makes the tables, and processes that race to do so fail.
    with FileLock(workspace.database.with_suffix(".lock")):
        client = MlflowClient(uri, registry_uri=uri)
        _follow_workspace(workspace)
    return client


def check_store(workspace: Workspace) -> None:
    """Fail now, and not after the work. MLflow itself tries a dead server for four minutes."""
    try:
        client = open_store(workspace)
        with variable("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0"):
            client.search_experiments(max_results=1)
    except MlflowException as error:
        if "MLFLOW_TRACKING_URI" not in os.environ:
            raise UserError(f"{workspace.database} cannot be used: {error}") from None
        if error.error_code == "UNAUTHENTICATED":
            raise UserError(
                "The server in MLFLOW_TRACKING_URI refuses this user. Set its password, or its "
                "token in MLFLOW_TRACKING_TOKEN. That of another workspace's UI is in its "
                "cluster/mlflow.token."
            ) from None
        # The error's own text can quote the address with its password.
        raise UserError(
            f"MLFLOW_TRACKING_URI names no MLflow store that answers ({error.error_code}). "
            "Correct it, or unset it to use the workspace's own."
        ) from None


@contextmanager
def plain_failures() -> Iterator[None]:
    """For a store that fails after it has passed `check_store`, and after MLflow's own retries."""
    try:
        yield
    except MlflowException as error:
        # The error's own text can quote the address with its password.
        raise UserError(
            f"MLflow's store has failed ({error.error_code}). Check that it answers and that its "
            "disk has room, and run the command again: finished work is kept."
        ) from None


def experiment_id(client: MlflowClient, workspace: Workspace, name: str) -> str:
    """The ID of the experiment called `name`, which is made or restored if need be."""
    if not name.strip():
        raise UserError("The experiment's name is empty. Give one with --experiment.")
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        # Left alone, a database keeps artifacts under whatever the current directory is.
        local = external_ui() is None
        try:
            return client.create_experiment(name, workspace.artifacts.as_uri() if local else None)
        except MlflowException:
            # Another process may have made it since the look-up.
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    if experiment.lifecycle_stage == LifecycleStage.DELETED:
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def _without_password(uri: str) -> str:
    """MLflow quotes a server's address in its errors, so the password moves to its own variable."""
    parts = urlsplit(uri)
    if (address := external_ui()) and parts.password:
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username or "")
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password)
        uri = os.environ["MLFLOW_TRACKING_URI"] = address
    return uri


def _admitted(workspace: Workspace, uri: str) -> str:
    """Where `uri` names the workspace's own UI, or is the link to it, clients send its token."""
    local = re.fullmatch(r"http://(?:127\.0\.0\.1|localhost):(\d+)/?(?:#.*)?", uri)
    if local and (token := read_token(workspace)) and served_at(workspace, int(local[1])):
        os.environ["MLFLOW_TRACKING_TOKEN"] = token
        # `localhost` can also mean ::1, where the same port may be another user's.
        uri = os.environ["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{local[1]}"
    return uri


def _sqlite_uri(workspace: Workspace) -> str:
    # SQLAlchemy 2.1 escapes the path and 2.0 does not, so it has to write the address itself.
    if "?" in str(workspace.database):
        raise UserError(f"SQLite cannot use {workspace.root}. Choose a LENSTUNE_HOME with no '?'.")
    return URL.create("sqlite", database=str(workspace.database)).render_as_string()


def _follow_workspace(workspace: Workspace) -> None:
    """The database holds absolute paths, which must follow a workspace that is moved or copied."""
    here = workspace.artifacts.as_uri()
    with closing(sqlite3.connect(workspace.database, timeout=60)) as database, database:
        query = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location GLOB ?"
        places = {uri for (uri,) in database.execute(query, ["file://*/artifacts"])}
        for old in places - {here}:
            database.create_function("followed", 1, partial(_followed, old, here))
            for table, column in _PATHS:
                database.execute(f"UPDATE {table} SET {column} = followed({column})")
            database.execute(
                "UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?",
                [here, old],
            )


def _followed(old: str, here: str, uri: str | None) -> str | None:
    """Files that are only at the old place keep their address."""
    if uri is None or not uri.startswith(f"{old}/"):
        return uri
    new = here + uri.removeprefix(old)
    return new if _exists(new) or not _exists(uri) else uri


def _exists(uri: str) -> bool:
    # `Path.exists` fails in a folder that is closed to this user, as a colleague's may be.
    return os.path.exists(unquote(urlsplit(uri).path))  # noqa: PTH110
