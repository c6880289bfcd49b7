"""A lock on the store: a small file that its holder keeps rewriting. It compares no clocks."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from time import sleep
from uuid import uuid4

from lenstune.storage.requests import ChangedError, StoreError
from lenstune.storage.s3_path import S3Path

__all__ = ["leased"]

# Seconds between rewrites, and how many can be missed before the holder is taken for dead.
BEAT, MISSES = 1.0, 20


@contextmanager
def leased(path: S3Path, wait: bool) -> Iterator[bool]:
    """Whether this process holds it for the block. With `wait` it outwaits a living holder."""
    lease, done = _Lease(path), Event()
    while not (held := lease.take()) and wait:
        sleep(BEAT)
    if not held:
        yield False
        return
    keeper = Thread(target=lease.keep, args=(done,), daemon=True)
    keeper.start()
    try:
        yield True
    finally:
        done.set()
        keeper.join(5 * BEAT)
        # One that is left behind costs the next holder only a short wait.
        if not keeper.is_alive() and not lease.lost:
            with suppress(StoreError):
                path.unlink()


class _Lease:
    def __init__(self, path: S3Path) -> None:
        self._path, self._holder, self._etag = path, uuid4().hex.encode(), ""
        self.lost = False

    def take(self) -> bool:
        if self._write(IfNoneMatch="*"):
            return True
        try:
            first = self._path.version()
            for _ in range(MISSES):
                sleep(BEAT)
                if self._path.version() != first:
                    return False
        except FileNotFoundError:
            return self.take()
        return self._write(IfMatch=first.etag)

    def keep(self, done: Event) -> None:
        while not done.wait(BEAT) and not self.lost:
            # If the store stays away, the work finds that out for itself.
            with suppress(StoreError):
                self.lost = not self._write(IfMatch=self._etag)
        if self.lost and not done.is_set():
            print(f"error: another process has taken over {self._path.parent}.", file=sys.stderr)
            os.kill(os.getpid(), signal.SIGTERM)

    def _write(self, **condition: str) -> bool:
        body = self._holder + uuid4().hex.encode()
        try:
            self._etag = self._path.call("put_object", Body=body, **condition)["ETag"]
        except (ChangedError, FileNotFoundError):
            # A write whose answer was lost is sent again, and then fails on its own success.
            try:
                etag = self._path.version().etag
                ours = self._path.read_bytes().startswith(self._holder)
            except FileNotFoundError:
                return False
            self._etag = etag
            return ours
        return True
