"""How to serve the MLflow UI for a workspace."""

import os
import sys
from urllib.parse import urlsplit

from lenstune.workspace import Workspace

__all__ = ["HEALTH_PATH", "external_ui", "server_command", "server_environment"]

HEALTH_PATH = "/health"


def external_ui() -> str | None:
    """The server that MLFLOW_TRACKING_URI names, without its password. It has a UI of its own."""
    parts = urlsplit(os.environ.get("MLFLOW_TRACKING_URI", ""))
    if parts.scheme not in ("http", "https"):
        return None
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def server_command(workspace: Workspace, host: str, port: int) -> list[str]:
    return [
        *(sys.executable, "-m", "mlflow", "server"),
        *(f"--host={host}", f"--port={port}", "--workers=1"),
        *("--no-serve-artifacts", f"--default-artifact-root={workspace.artifacts.as_uri()}"),
    ]


def server_environment(workspace: Workspace) -> dict[str, str]:
    """The environment for `server_command`. Makes the store, so that no job races the server."""
    from lenstune.tracking.store import open_store

    return {
        **os.environ,
        # Not an argument, since a database's address may hold a password that `ps` would show.
        "MLFLOW_BACKEND_STORE_URI": open_store(workspace).tracking_uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
