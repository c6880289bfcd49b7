"""Reading parts of an object, such as the headers of a tile, without fetching the rest."""

import io
from collections.abc import Callable
from typing import Any

__all__ = ["RangeReader"]


class RangeReader(io.RawIOBase):
    """`fetch` gives the bytes in an HTTP range."""

    def __init__(self, size: int, fetch: Callable[[str], bytes]) -> None:
        self._size, self._fetch, self._place = size, fetch, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = (0, self._place, self._size)[whence] + offset
        return self._place

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(self._size)

    def _take(self, count: int) -> bytes:
        if (end := min(self._place + count, self._size)) <= self._place:
            return b""
        data = self._fetch(f"bytes={self._place}-{end - 1}")
        self._place += len(data)
        return data
