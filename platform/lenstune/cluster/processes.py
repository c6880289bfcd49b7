"""Processes that outlive the command that started them."""

from typing import Self

import psutil

from lenstune.settings import Settings

__all__ = ["ProcessIdentity"]


class ProcessIdentity(Settings):
    """A pid alone is not enough: after a crash or a reboot it may be somebody else's."""

    pid: int
    created: float

    @classmethod
    def of(cls, pid: int) -> Self:
        return cls(pid=pid, created=psutil.Process(pid).create_time())

    def find(self) -> psutil.Process | None:
        """The process, if it still runs."""
        try:
            process = psutil.Process(self.pid)
            alive = process.status() != psutil.STATUS_ZOMBIE
            return process if alive and process.create_time() == self.created else None
        except psutil.Error:
            return None
