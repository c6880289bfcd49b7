"""Reading a stamp set."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from astropy.table import Table

from lenstune.errors import UserError
from lenstune.stamps.grid import Grid
from lenstune.stamps.manifest import MANIFEST, TABLE, Manifest, shard_name
from lenstune.stamps.shards import ShardedPixels
from lenstune.storage.places import locate, on_disk

__all__ = ["Part", "Split", "StampSet"]

Split = Literal["train", "validation", "test"]
# A finder is chosen on one half of the validation split, and calibrated on the other.
Part = Split | Literal["selection", "calibration"]


@dataclass(frozen=True)
class StampSet:
    """A folder of stamps: `pixels` is (stamps, bands, y, x), and `table` has a row for each.

    The table always has `id` and `split`. Where they are known it has `ra` and `dec` in degrees,
    `label` as an index into `classes`, and `seeing_<band>` in arcsec.
    """

    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: str | Path) -> Self:
        folder = locate(path)
        return cls(folder.resolve(), Manifest.read(folder / MANIFEST))

    def __len__(self) -> int:
        return sum(self.manifest.shards)

    @property
    def grid(self) -> Grid:
        return self.manifest.grid

    @property
    def classes(self) -> tuple[str, ...]:
        return self.manifest.classes

    @cached_property
    def pixels(self) -> ShardedPixels:
        return ShardedPixels(self.path, self.manifest.shards, self.grid.shape)

    @cached_property
    def table(self) -> Table:
        try:
            return Table.read(on_disk(self.path / TABLE), format="parquet")
        except (OSError, ValueError) as error:
            raise UserError(f"{self.path / TABLE} is missing or damaged: {error}") from error

    def rows(self, part: Part) -> np.ndarray:
        if part not in ("selection", "calibration"):
            return np.flatnonzero(np.asarray(self.table["split"], dtype=str) == part)
        rows = self.rows("validation")
        # Complex numbers sort by declination, and then by right ascension.
        places = self.positions[rows] @ [1j, 1]
        # By declination, so that overlapping stamps stay together; or in pairs, as mocks alternate.
        second = np.arange(len(rows)) // 2 % 2 == 1
        placed = np.isfinite(places)
        if len(distinct := np.unique(places[placed])) > 1:
            second[placed] = places[placed] > distinct[(len(distinct) - 1) // 2]
        return rows[second == (part == "calibration")]

    @cached_property
    def positions(self) -> np.ndarray:
        """RA and Dec as (stamps, 2), with NaN where they are not known."""
        if not {"ra", "dec"} <= set(self.table.colnames):
            return np.full((len(self), 2), np.nan)
        return np.column_stack([np.ma.filled(self.table[name], np.nan) for name in ("ra", "dec")])

    def fingerprint(self) -> str:
        """A hash of the pixels, the splits and their meaning. It does not read the labels."""
        digest = hashlib.sha256((self.grid.model_dump_json() + self.manifest.encoding).encode())
        digest.update(" ".join(np.asarray(self.table["split"], dtype=str)).encode())
        for index in range(len(self.manifest.shards)):
            with on_disk(self.path / shard_name(index)).open("rb") as shard:
                digest.update(hashlib.file_digest(shard, "sha256").digest())
        return digest.hexdigest()[:16]
