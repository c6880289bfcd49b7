"""How to run a Ray head on loopback, so that a bare `ray job submit` works."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from time import sleep

from ray._common.utils import get_default_ray_temp_dir, reset_ray_address, try_to_create_directory
from ray._private.utils import read_ray_address, write_ray_address

from lenstune.cluster.connection import limited_cores
from lenstune.cluster.gpus import only_working_gpus
from lenstune.cluster.local.ports import LOOPBACK, free_port
from lenstune.storage.workspace import Workspace
from lenstune.variables import variable

__all__ = ["advertise", "head_command", "head_environment", "runs_a_job", "withdraw"]


def head_command(workspace: Workspace, family: str, port: int, dashboard_port: int) -> list[str]:
    """It makes a private folder for Ray's logs. Those of jobs hold all that they print."""
    # Ray opens the folder that it is given to everyone, so the one above it is closed.
    closed = Path(f"{get_default_ray_temp_dir()}-{family}")
    closed.mkdir(mode=0o700, parents=True)
    cores = limited_cores()
    return [
        *(sys.executable, "-m", "lenstune.cluster.head", str(workspace.cluster)),
        *(f"--node-ip-address={LOOPBACK}", f"--port={port}"),
        *("--include-dashboard=true", f"--dashboard-host={LOOPBACK}"),
        f"--dashboard-port={dashboard_port}",
        # Ray's defaults for these are fixed ports, which a second cluster would find taken.
        f"--dashboard-agent-listen-port={free_port()}",
        *("--min-worker-port=0", "--max-worker-port=0"),
        # A job joins the cluster that last wrote its address in this folder, so none is shared.
        f"--temp-dir={closed / 'ray'}",
        *([f"--num-cpus={cores}"] if cores else []),
        "--no-monitor",
    ]


def head_environment(workspace: Workspace) -> dict[str, str]:
    """Jobs inherit this, whatever the environment of `ray job submit`."""
    other_cluster = ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS")
    return {
        **{name: value for name, value in os.environ.items() if name not in other_cluster},
        **only_working_gpus(),
        # For the `#!/usr/bin/env python` of a job, when this environment is not activated.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "LENSTUNE_HOME": str(workspace.root),
        "PYTHONUNBUFFERED": "1",
        "RAY_AUTH_MODE": "token",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


def runs_a_job(url: str) -> bool:
    """Whether an empty job succeeds. The dashboard answers some seconds before one would."""
    from ray.job_submission import JobStatus, JobSubmissionClient

    with suppress(OSError, RuntimeError):
        # The client prefers this variable, and then RAY_ADDRESS, to any address that it is given.
        with variable("RAY_API_SERVER_ADDRESS", url):
            client = JobSubmissionClient(url)
        # It is left in the list of jobs. If it were deleted, Ray would bring it back as failed.
        job = client.submit_job(entrypoint="true", submission_id=f"start-check-{token_hex(4)}")
        for _ in range(300):
            if (status := client.get_job_status(job)).is_terminal():
                return status == JobStatus.SUCCEEDED
            sleep(0.2)
    return False


def advertise(address: str) -> None:
    """Make `address` the one that `ray job submit` prefers on this machine, as `ray start` does."""
    # The file may be another user's. Jobs can still be sent with --address.
    with suppress(PermissionError):
        try_to_create_directory(get_default_ray_temp_dir())
        write_ray_address(address)


def withdraw(address: str) -> None:
    with suppress(PermissionError):
        if read_ray_address() == address:
            reset_ray_address()
