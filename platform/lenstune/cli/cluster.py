"""`platform cluster start | status | stop`."""

from typing import Annotated

import typer

from lenstune.cli.running import new_app

__all__ = ["app"]

app = new_app("A local Ray head and the MLflow UI, for `ray job submit`.")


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

    start_cluster(ray_port, mlflow_port)


@app.command()
def status() -> None:
    """Show what runs. Exits with 0 if both do, 3 if neither was started, and otherwise 1."""
    from lenstune.workflows.cluster import cluster_status

    raise typer.Exit(cluster_status())


@app.command()
def stop() -> None:
    """End what `start` began in this workspace, running jobs too."""
    from lenstune.workflows.cluster import stop_cluster

    stop_cluster()
