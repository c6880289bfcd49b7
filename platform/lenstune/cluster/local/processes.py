"""Families of processes: those that outlive their command, and those that must not."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from time import monotonic, sleep
from typing import Self

import psutil

from lenstune.settings import Settings
from lenstune.variables import variable

__all__ = ["ProcessIdentity", "end_family", "launch", "reaped"]

# Every descendant inherits this variable, and so can be found after its parent has crashed.
_FAMILY = "LENSTUNE_PROCESS_FAMILY"
_GRACE_SECONDS = 3.0


class ProcessIdentity(Settings):
    """A pid alone is not enough: after a crash or a reboot it may be somebody else's."""

    pid: int
    created: float

    @classmethod
    def of(cls, pid: int) -> Self:
        return cls(pid=pid, created=psutil.Process(pid).create_time())

    def find(self) -> psutil.Process | None:
        """The process, if it still runs."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            # Linux dates a process from its boot time, which moves when the clock is corrected.
            if abs(process.create_time() - self.created) < 2 and _runs(process):
                return process
        return None


def _family_marks(family: str) -> dict[str, str]:
    """The environment variables that make a new process a member of `family`."""
    # Ray renames its processes, and by default the new name overwrites their visible environment.
    return {_FAMILY: family, "SPT_NOENV": "1"}


def launch(
    command: Sequence[str], environment: Mapping[str, str], log: Path, family: str
) -> ProcessIdentity:
    """Start `command` apart from this terminal, as a member of `family`."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            env={**environment, **_family_marks(family)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    return ProcessIdentity.of(process.pid)


@contextmanager
def reaped() -> Iterator[None]:
    """Processes started in the block, and their descendants, end even if this one is killed."""
    family = token_hex(8)
    # The writing end is never closed, so the reaper's input ends exactly when this process does.
    reading, _ = os.pipe()
    subprocess.Popen(
        [sys.executable, "-m", __name__, family],
        stdin=reading,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.close(reading)
    with ExitStack() as stack:
        for name, value in _family_marks(family).items():
            stack.enter_context(variable(name, value))
        yield


def end_family(family: str, root: ProcessIdentity | None = None) -> None:
    """End `root`, its descendants, and every other member of `family`."""
    members = _members(family, {process} if root and (process := root.find()) else set())
    for process in members:
        with suppress(psutil.Error):
            process.terminate()
    deadline = monotonic() + _GRACE_SECONDS
    while any(map(_runs, members)) and monotonic() < deadline:
        sleep(0.1)
    # A process stuck on a dead network disk outlasts even SIGKILL, so this wait has an end too.
    deadline += _GRACE_SECONDS
    while (members := _members(family, members)) and monotonic() < deadline:
        for process in members:
            with suppress(psutil.Error):
                process.kill()
        sleep(0.1)


def _members(family: str, known: set[psutil.Process]) -> set[psutil.Process]:
    members = set(known)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(_FAMILY) == family:
                members.add(process)
    for process in list(members):
        with suppress(psutil.Error):
            members.update(process.children(recursive=True))
    return {process for process in members if _runs(process) and process.pid != os.getpid()}


def _runs(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    sys.stdin.read()
    end_family(sys.argv[1])
