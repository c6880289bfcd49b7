"""The local cluster: a Ray head and the MLflow UI that outlive the command that starts them."""

import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from socket import gethostname
from time import monotonic, sleep
from typing import Literal, Self

from filelock import FileLock

from lenstune.cluster.connection import leave
from lenstune.cluster.local import ray_service
from lenstune.cluster.local.ports import LOOPBACK, answers, check_free, free_port
from lenstune.cluster.local.processes import end_family, launch
from lenstune.cluster.local.record import ServiceName, ServiceRecord
from lenstune.errors import UserError
from lenstune.storage.workspace import Workspace
from lenstune.tracking.access import HEALTH_PATH, external_ui, with_token

__all__ = ["ClusterStatus", "ServiceStatus", "refuse_another_machine", "start", "stop", "ui_link"]

_TITLES: dict[ServiceName, str] = {"ray": "Ray dashboard", "mlflow": "MLflow UI"}

_HEALTH_PATHS = {"ray": "/api/gcs_healthz", "mlflow": HEALTH_PATH}
_START_SECONDS = 180


@dataclass(frozen=True)
class ServiceStatus:
    state: Literal["running", "external", "not answering", "dead", "stopped", "elsewhere"]
    url: str | None
    log: Path


@dataclass(frozen=True)
class ClusterStatus:
    """A notebook shows it without MLflow's token, which would be saved with the notebook."""

    workspace: Workspace
    services: dict[ServiceName, ServiceStatus]

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        return cls(workspace, {name: _status(workspace, name) for name in _TITLES})

    @property
    def states(self) -> set[str]:
        return {service.state for service in self.services.values()}

    @property
    def running(self) -> bool:
        return self.states <= {"running", "external"}

    @property
    def mlflow_link(self) -> str | None:
        """With the token, which a browser needs the first time."""
        url = self.services["mlflow"].url
        return url and ui_link(self.workspace, url, private=True)

    def __repr__(self) -> str:
        lines = []
        for name, service in self.services.items():
            trouble = f"(see {service.log})" * (service.state in ("dead", "not answering"))
            link = service.url and ui_link(self.workspace, service.url)
            details = filter(None, [service.state, link, trouble])
            lines.append(f"{_TITLES[name]:<15}{'  '.join(details)}")
        return "\n".join([*lines, f"{'Workspace':<15}{self.workspace.root}"])


def start(workspace: Workspace, ray_port: int, mlflow_port: int) -> bool:
    """Start each service that is not running, and say whether there was any.

    Returns once Ray has run a job and the UI answers. A failure ends all that this call began.
    """
    workspace.cluster.mkdir(parents=True, exist_ok=True)
    with _lock(workspace), ExitStack() as undo:
        refuse_another_machine(workspace)
        missing = _clear_missing(workspace)
        ports = {"ray": ray_port, "mlflow": mlflow_port}
        if len({ports[name] for name in missing}) < len(missing):
            raise UserError(f"--ray-port and --mlflow-port are both {ray_port}. Change one.")
        for name in missing:
            check_free(ports[name], f"--{name}-port", lowest=1)

        records = {}
        for name in missing:
            undo.callback(_end, workspace, name)
            records[name] = _launch(workspace, name, ports[name])
            records[name].save(workspace, name)
        for name, record in records.items():
            _wait_until_ready(name, record, _log(workspace, name))
        if (head := ServiceRecord.find(workspace, "ray")) and head.ray_address:
            ray_service.advertise(head.ray_address)
        undo.pop_all()
    return bool(missing)


def stop(workspace: Workspace) -> bool:
    """End all that `start` began, running jobs too, and say whether it had begun anything."""
    if not workspace.cluster.is_dir():
        return False
    with _lock(workspace):
        refuse_another_machine(workspace)
        ended = [_end(workspace, name) for name in _TITLES]
    return any(ended)


def refuse_another_machine(workspace: Workspace) -> None:
    """Its services would be taken for dead and forgotten, and would run on with no way to stop."""
    for name in _TITLES:
        if (record := ServiceRecord.find(workspace, name)) and record.is_elsewhere():
            raise UserError(
                f"This workspace's cluster was started on {record.host}. Use it there, or end it "
                "there with `platform cluster stop`. If that machine has gone, delete the .json "
                f"files in {workspace.cluster}."
            )


def ui_link(workspace: Workspace, page: str, private: bool = False) -> str:
    """The link to print for a `page` of MLflow. Only the workspace's own UI takes its token."""
    record = ServiceRecord.find(workspace, "mlflow")
    own = record is not None and f"{page}/".startswith(f"{record.url}/")
    return with_token(workspace, page, private) if own else page


def _status(workspace: Workspace, name: ServiceName) -> ServiceStatus:
    log = _log(workspace, name)
    if (record := ServiceRecord.find(workspace, name)) is None:
        url = external_ui() if name == "mlflow" else None
        return ServiceStatus("external" if url else "stopped", url, log)
    if record.process.find() is None:
        return ServiceStatus("elsewhere" if record.is_elsewhere() else "dead", None, log)
    healthy = answers(record.port, _HEALTH_PATHS[name])
    return ServiceStatus("running" if healthy else "not answering", record.url, log)


def _clear_missing(workspace: Workspace) -> list[ServiceName]:
    """The services to start, with whatever a crash left of them ended."""
    missing = []
    for name, service in ClusterStatus.of(workspace).services.items():
        if service.state == "not answering":
            raise UserError(
                f"The {_TITLES[name]} was started, but does not answer at {service.url}. "
                "Run `platform cluster stop` first."
            )
        if service.state in ("dead", "stopped"):
            _end(workspace, name)
            missing.append(name)
    return missing


def _launch(workspace: Workspace, name: ServiceName, port: int) -> ServiceRecord:
    family, address = token_hex(4), None
    if name == "ray":
        address = f"{LOOPBACK}:{(head_port := free_port())}"
        command = ray_service.head_command(workspace, family, head_port, port)
        environment = ray_service.head_environment(workspace)
    else:
        from lenstune.tracking.store import open_store

        # The store is made first, so that no job races the server.
        open_store(workspace)
        command = [sys.executable, "-m", "lenstune.tracking.guard", LOOPBACK, str(port)]
        environment = {**os.environ, "LENSTUNE_HOME": str(workspace.root)}
        environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    process = launch(command, environment, _log(workspace, name), family)
    return ServiceRecord(
        family=family, process=process, port=port, ray_address=address, host=gethostname()
    )


def _wait_until_ready(name: ServiceName, record: ServiceRecord, log: Path) -> None:
    deadline = monotonic() + _START_SECONDS
    while not (
        answers(record.port, _HEALTH_PATHS[name])
        and (name != "ray" or ray_service.runs_a_job(record.url))
    ):
        if record.process.find() is None:
            last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise UserError(f"The {_TITLES[name]} did not start: {last_words} (see {log}).")
        if monotonic() > deadline:
            raise UserError(f"The {_TITLES[name]} was not ready in {_START_SECONDS} s (see {log}).")
        sleep(0.2)


def _end(workspace: Workspace, name: ServiceName) -> bool:
    if (record := ServiceRecord.find(workspace, name)) is None:
        return False
    if record.ray_address:
        leave(record.ray_address)
        ray_service.withdraw(record.ray_address)
    end_family(record.family, record.process)
    ServiceRecord.path(workspace, name).unlink()
    return True


def _lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.cluster / "lock")


def _log(workspace: Workspace, name: ServiceName) -> Path:
    return workspace.cluster / f"{name}.log"
