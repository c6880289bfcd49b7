"""A target domain, as training sees it."""

from functools import cached_property
from pathlib import Path

import numpy as np

from lenstune.errors import UserError
from lenstune.imaging.resampling import conform
from lenstune.stamps.grid import Grid
from lenstune.stamps.stamp_set import Split, StampSet

__all__ = ["Unlabelled"]


class Unlabelled:
    """The pixels of one split on a model's grid, and nothing else: no label passes through."""

    def __init__(self, path: Path, split: Split, grid: Grid) -> None:
        stamps = StampSet.open(path)
        self._pixels, self._rows = stamps.pixels, stamps.rows(split)
        self._grids, self._owner = (stamps.grid, grid), str(path)
        if len(self._rows) == 0:
            raise UserError(f"{path} has no stamps in its {split} split. Use a larger set.")

    def __len__(self) -> int:
        return len(self._rows)

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return self._read(rng.choice(self._rows, size, replace=size > len(self)))

    def spread(self, limit: int) -> np.ndarray:
        """At most `limit` stamps, the same each time, from all over the set."""
        return self._read(self._shuffled[:limit])

    @cached_property
    def _shuffled(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(self._rows)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return conform(self._pixels[rows], *self._grids, self._owner)
