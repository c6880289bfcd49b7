"""`platform cluster start | status | stop`."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from lenstune.cli.running import new_app
from lenstune.storage.workspace import Workspace

__all__ = ["app"]

app = new_app("A local Ray head and the MLflow UI, for `ray job submit`.")

_FIRST_JOB = "jobs/tune_adda.py"


@app.command()
def start(
    ray_port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port of Ray's dashboard and job server.")
    ] = 8265,
    mlflow_port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port of the MLflow UI.")
    ] = 5000,
) -> None:
    """Start both on loopback. Jobs run in the current directory."""
    from lenstune.workflows.cluster import start_cluster

    print(start_cluster(ray_port=ray_port, mlflow_port=mlflow_port))
    print(f"\nNext: ray job submit {_FIRST_JOB}", *_advice(), sep="\n  ")


@app.command()
def status() -> None:
    """Show what runs. Exits with 0 if both do, 3 if neither was started, and otherwise 1."""
    from lenstune.cluster.local.services import refuse_another_machine
    from lenstune.workflows.cluster import cluster_status

    print(cluster := cluster_status())
    if not cluster.running:
        refuse_another_machine(cluster.workspace)
        first = "`platform cluster stop`, then " if "not answering" in cluster.states else ""
        print(f"\nRun {first}`platform cluster start`.")
        raise typer.Exit(3 if cluster.states <= {"stopped", "external"} else 1)


@app.command()
def stop() -> None:
    """End what `start` began in this workspace, running jobs too."""
    from lenstune.workflows.cluster import stop_cluster

    stopped = stop_cluster(workspace := Workspace.at())
    print("Stopped the cluster." if stopped else f"No cluster was started in {workspace.root}.")


def _advice() -> list[str]:
    """What would keep the next command from working as printed."""
    advice = []
    if "UV_RUN_RECURSION_DEPTH" in os.environ:
        advice.append("Put `uv run` before it, unless the environment is activated.")
    elif not shutil.which("ray"):
        advice.append(f"`ray` is not on your PATH. It is in {Path(sys.executable).parent}.")
    if not Path(_FIRST_JOB).exists():
        advice.append("That job is in a checkout of lenstune. Here, use `platform tune adda`.")
    if os.environ.get("RAY_ADDRESS"):
        advice.append("Unset RAY_ADDRESS first: jobs and commands go to the cluster that it names.")
    return advice
