"""A set's pixels, in files or in memory, indexed as one array."""

import mmap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from lenstune.errors import UserError
from lenstune.stamps.manifest import shard_name
from lenstune.storage.places import on_disk

__all__ = ["ShardedPixels"]


class _Layout(NamedTuple):
    """Where a shard's pixels are. Parsing its header takes longer than reading a few stamps."""

    path: Path
    size: int
    offset: int
    dtype: np.dtype
    order: Literal["C", "F"]


class ShardedPixels:
    """A read-only float32 array of (stamps, bands, y, x). Indexing copies only what it returns."""

    dtype = np.dtype(np.float32)
    ndim = 4

    def __init__(
        self, source: Path | np.ndarray, counts: Sequence[int], stamp: tuple[int, int, int]
    ) -> None:
        self._source = source
        self._files: dict[int, _Layout] = {}
        self._starts = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
        self.shape = (int(self._starts[-1]), *stamp)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<float32 pixels of shape {self.shape}: index them, or take all with [:]>"

    def __getstate__(self) -> dict[str, Any]:
        """Another node has its own copies."""
        return vars(self) | {"_files": {}}

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self[:].astype(dtype or self.dtype, copy=False)

    def __getitem__(self, key: Any) -> np.ndarray:
        first, *rest = key if isinstance(key, tuple) else (key,)
        if first is Ellipsis or first is None or (np.ndim(first) > 1 and not rest):
            return self[:][key]
        rows = np.arange(len(self))[first]
        if isinstance(first, slice):
            return self._read(rows)[(slice(None), *rest)]
        # The same kind of index again, so that it combines with the others as NumPy's would.
        return self._read(rows.ravel())[(np.arange(rows.size).reshape(rows.shape), *rest)]

    def _read(self, rows: np.ndarray) -> np.ndarray:
        if isinstance(self._source, np.ndarray):
            return self._source[rows]
        pixels = np.empty((len(rows), *self.shape[1:]), self.dtype)
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        for shard in np.unique(owners):
            wanted = owners == shard
            pixels[wanted] = self._map(self._source, shard)[rows[wanted] - self._starts[shard]]
        return pixels

    def _map(self, folder: Path, shard: int) -> np.ndarray:
        # Mapped for each read: a map holds a file descriptor, and a set can have thousands.
        shape = (int(self._starts[shard + 1] - self._starts[shard]), *self.shape[1:])
        try:
            if shard not in self._files:
                self._files[shard] = _layout(folder / shard_name(shard), shape)
            path, size, offset, dtype, order = self._files[shard]
            with path.open("rb") as file:
                contents = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError, EOFError) as error:
            name = folder / shard_name(shard)
            raise UserError(f"{name} is missing or damaged. Make the set again.") from error
        if len(contents) != size:
            raise UserError(f"{path} has changed since the set was opened. Open the set again.")
        return np.ndarray(shape, dtype, contents, offset, order=order)


def _layout(shard: Path, shape: tuple[int, ...]) -> _Layout:
    pixels = np.load(path := on_disk(shard), mmap_mode="r")
    if pixels.shape != shape:
        raise UserError(f"{shard} does not match its manifest. Make the set again.")
    size = path.stat().st_size
    return _Layout(path, size, pixels.offset, pixels.dtype, "F" if np.isfortran(pixels) else "C")
