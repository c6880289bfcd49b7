"""Connecting this process to Ray."""

import logging
import os
import signal
import socket
import sys
import threading
from typing import Any
from unittest.mock import DEFAULT, patch
from urllib.parse import urlsplit

from lenstune.cluster.environment import muted_stderr
from lenstune.cluster.local.processes import reaped
from lenstune.cluster.local.record import started_address
from lenstune.errors import UserError
from lenstune.storage.workspace import Workspace, WorkspaceLike
from lenstune.variables import variable

__all__ = [
    "cluster_address",
    "connect",
    "in_ray_worker",
    "is_connected",
    "leave",
    "limited_cores",
    "usable_cores",
]


def connect(workspace: WorkspaceLike = None) -> None:
    """Join the cluster at `cluster_address`, or start a private Ray that ends with this process."""
    import ray

    if not ray.is_initialized():
        if address := cluster_address(workspace):
            _join(address)
        else:
            _start_private()


def leave(address: str) -> None:
    """Ray ends a process whose cluster has gone, even if it is a notebook's kernel."""
    if is_connected() and (ray := sys.modules["ray"]).get_runtime_context().gcs_address == address:
        ray.shutdown()


def cluster_address(workspace: WorkspaceLike = None) -> str | None:
    """RAY_ADDRESS, or else the address of the workspace's own cluster if that is alive."""
    return os.environ.get("RAY_ADDRESS") or started_address(Workspace.at(workspace))


def is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def in_ray_worker() -> bool:
    """Whether this is an actor or a trial, and not the driver."""
    if not is_connected():
        return False
    import ray

    return ray.get_runtime_context().worker.mode == ray.WORKER_MODE


def usable_cores() -> int:
    """The cores that this process may run on, which `taskset` or Slurm can limit."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def limited_cores() -> int | None:
    """`num_cpus` for a new Ray, which by itself sees a container's quota but not the affinity."""
    return None if usable_cores() == os.cpu_count() else usable_cores()


def _join(address: str) -> None:
    cure = "Set RAY_ADDRESS to the HOST:PORT of a running Ray head, or unset it to work locally."
    if address.startswith(("http://", "https://")):
        raise UserError(f"RAY_ADDRESS names a dashboard, which takes only `ray job`. {cure}")
    try:
        if address not in ("auto", "local"):
            # Ray itself tries a dead address for minutes.
            parts = urlsplit(address if "://" in address else f"//{address}")
            socket.create_connection((parts.hostname, parts.port or 0), timeout=10).close()
        _init(address=address)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot join the Ray cluster at {address}: {error}. {cure}") from None


def _start_private() -> None:
    from lenstune.cluster.gpus import only_working_gpus

    os.environ.update(only_working_gpus())
    # Even with no dashboard, Ray starts its API server, whose one task is then to ask cloud
    # metadata servers where it runs. The two monitors only slow the start. No setting stops them.
    unwanted = dict.fromkeys(["start_api_server", "start_monitor", "start_log_monitor"], DEFAULT)
    with (
        patch.multiple("ray._private.node.Node", **unwanted),
        # A notebook may have imported Ray before this package could set the switch for loopback.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # After `kill -9`, Ray's agents would spend a minute trying to report it to a dead head.
        reaped(),
    ):
        _init(
            # Without "local", Ray would join any cluster that it finds on this machine.
            address="local",
            include_dashboard=False,
            num_cpus=limited_cores(),
        )


def _init(**options: Any) -> None:
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    # Ray's C++ core and its relay of the raylet's notices both write straight to the terminal.
    level = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
    with (
        muted_stderr(),
        variable("RAY_BACKEND_LOG_LEVEL", level),
        patch("ray._private.worker.listen_error_messages"),
    ):
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    # Ray's own handler prints a stack dump.
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)
