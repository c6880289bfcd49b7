"""Writes to an MLflow run that are safe to repeat."""

import time
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from lenstune.settings import flatten
from lenstune.storage.places import borrowed

__all__ = ["delete_twins", "log_figures", "log_folder", "log_settings"]


def delete_twins(client: MlflowClient, experiment: str, query: str, kept: Container[str]) -> None:
    """MLflow repeats a request whose answer was lost, and so can make a run twice."""
    for run in client.search_runs([experiment], query, max_results=50_000):
        if run.info.run_id not in kept:
            client.delete_run(run.info.run_id)


def log_folder(client: MlflowClient, run: str, folder: Path, name: str) -> None:
    with borrowed(folder) as local:
        client.log_artifacts(run, str(local), name)


def log_settings(client: MlflowClient, run: str, settings: Mapping[str, Any]) -> None:
    known = client.get_run(run).data.params
    values = flatten(settings).items()
    client.log_batch(run, params=[Param(k, str(v)) for k, v in values if k not in known])


def log_figures(
    client: MlflowClient,
    run: str,
    figures: Mapping[str, float],
    step: int = 0,
    may_repeat: bool = True,
) -> None:
    """Skips a point that is there already, which MLflow would double."""
    now = int(time.time() * 1000)
    metrics = [
        Metric(name, value, now, step)
        for name, value in figures.items()
        if not may_repeat
        or all(point.step != step for point in client.get_metric_history(run, name))
    ]
    client.log_batch(run, metrics=metrics)
