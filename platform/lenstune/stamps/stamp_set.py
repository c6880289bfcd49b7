"""A stamp set, stored or in memory."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from io import BufferedIOBase, BytesIO
from itertools import batched
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

from lenstune.errors import UserError, spelled, suggestion
from lenstune.stamps.checksums import CHECKSUM, pixels_checksum
from lenstune.stamps.classes import class_places
from lenstune.stamps.grid import Grid
from lenstune.stamps.manifest import MANIFEST, TABLE, Encoding, Manifest, shard_name
from lenstune.stamps.shards import ShardedPixels
from lenstune.stamps.table_file import read_astropy_parquet
from lenstune.storage.places import locate, on_disk

__all__ = ["Split", "SplitOrHalf", "StampSet", "StampSetLike", "Stamps", "open_sets"]

Split = Literal["train", "validation", "test"]
# A finder is chosen on one half of the validation split, and calibrated on the other.
SplitOrHalf = Split | Literal["selection", "calibration"]

_STAMPS_IN_MEMORY = 1024

type StampSetLike = StampSet | str | Path


@dataclass(frozen=True, eq=False)
class Stamps:
    """Stamps in memory: pixels of (stamps, bands, y, x), and a row for each."""

    pixels: np.ndarray
    table: Table


@dataclass(frozen=True, repr=False)
class StampSet:
    """Stamps in a folder, or in memory if `path` is None.

    `pixels` is (stamps, bands, y, x), and `table` has a row for each stamp. The table always has
    `id` and `split`. Where they are known it has `ra` and `dec` in degrees, `label` as an index
    into `classes`, and `seeing_<band>` in arcsec. Rows that are marked in `left_out` belong to no
    split. A set that has just been made lists in `skipped` the `row`, `id` and `reason` of each
    input that gave no stamp.
    """

    path: Path | None
    manifest: Manifest
    left_out: np.ndarray | None = field(default=None, compare=False, kw_only=True)
    skipped: Table | None = field(default=None, compare=False, kw_only=True)
    in_memory: Stamps | None = field(default=None, kw_only=True)
    # By row. A field, so that copies with other rows left out need not read the pixels again.
    _hashed: dict[int, str] = field(default_factory=dict, compare=False, kw_only=True)

    @classmethod
    def open(cls, path: StampSetLike) -> "StampSet":
        """The set in a folder. One that is already a set is returned as it is."""
        if isinstance(path, StampSet):
            return path
        if isinstance(path, np.ndarray):
            raise UserError("An array is not yet a stamp set. Pass it to StampSet.from_array.")
        folder = locate(path)
        return cls(folder.resolve(), Manifest.read(folder / MANIFEST))

    @staticmethod
    def from_array(
        pixels: ArrayLike,
        *,
        bands: str | Sequence[str] | None = None,
        pixel_scale: float | None = None,
        labels: ArrayLike | None = None,
        ra: ArrayLike | None = None,
        dec: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        seeing: float | None = None,
        zero_point: float | None = None,
        encoding: Encoding | None = None,
        seed: int = 0,
    ) -> "StampSet":
        """A set in memory, from (stamps, y, x), (stamps, bands, y, x) or (stamps, y, x, bands).

        Flux has row 0 at the bottom, as in FITS, and a picture (`encoding="display"`, the default
        for 8 bits) at the top. `pixel_scale` and `seeing` are in arcsec. `labels`, `ra`, `dec` and
        `ids` have a value for each stamp. Small gaps of NaN are filled in. A stamp with more is
        left out with a warning, so match results by `table["id"]`: by default the array's index.
        """
        from lenstune.survey.importing.stamp_sets import import_set

        given = {"id": ids, "ra": ra, "dec": dec, "label": labels}
        columns = {name: values for name, values in given.items() if values is not None}
        return import_set(
            np.asanyarray(pixels),
            None,
            bands=bands,
            pixel_scale=pixel_scale,
            table=columns or None,
            encoding=encoding,
            zero_point=zero_point,
            seeing=seeing,
            seed=seed,
        )

    def save(self, path: str | Path) -> "StampSet":
        """Write the set and its contact sheet to a folder, and return the stored set."""
        from lenstune.stamps.writing import save_set

        return save_set(self, locate(path))

    def __len__(self) -> int:
        return sum(self.manifest.shards)

    def __str__(self) -> str:
        return str(self.path or f"<{len(self):,} stamps in memory>")

    def __repr__(self) -> str:
        grid = self.grid
        scale = f" at {grid.pixel_scale:g}″" if grid.pixel_scale else ""
        kind = "stamps" if self.manifest.encoding == "linear" else "pictures"
        parts = [f"{len(self):,} {kind} of {grid.size} px{scale} in {','.join(grid.bands)}"]
        if self.classes:
            parts.append(f"classes {', '.join(self.classes[:6])}{', …' * (len(self.classes) > 6)}")
        parts.append(str(self.path or "in memory"))
        if self.skipped:
            reasons = Counter(self.skipped["reason"].tolist()).most_common(3)
            listed = ", ".join(f"{spelled(reason):.80} ({count:,})" for reason, count in reasons)
            parts.append(f"{len(self.skipped):,} skipped: {listed}")
        return f"<StampSet: {'; '.join(parts)}>"

    def __getstate__(self) -> dict[str, Any]:
        """A worker reads a stored set for itself."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"skipped": None}

    @cached_property
    def name(self) -> str:
        """The folder's name, or a word that tells one set in memory from another."""
        if self.path is not None:
            return self.path.name
        sample = self.pixels[:: len(self) // 16 + 1]
        return f"unsaved-{zlib.crc32(sample.tobytes(), len(self)):08x}"

    @property
    def grid(self) -> Grid:
        """The stamps' `bands`, their `size` in pixels, and their `pixel_scale` in arcsec."""
        return self.manifest.grid

    @property
    def classes(self) -> tuple[str, ...]:
        """The names that the column `label` indexes. A set with no labels has none."""
        return self.manifest.classes

    @property
    def are_mocks(self) -> bool:
        return "mocks" in self.manifest.recipe

    @cached_property
    def pixels(self) -> ShardedPixels:
        """Float32 (stamps, bands, y, x), with row 0 at the bottom. Index it to get an array."""
        source = self.in_memory.pixels if self.in_memory else self._folder
        return ShardedPixels(source, self.manifest.shards, self.grid.shape)

    @cached_property
    def table(self) -> Table:
        """A row for each stamp, in the order of `pixels`. Sort a copy, and never this table."""
        return self.in_memory.table if self.in_memory else self._read_table()

    def columns(self, *names: str) -> Table:
        """Those of these columns that the table has, without reading the rest of it."""
        if self.in_memory or "table" in vars(self):
            return self.table[[name for name in self.table.colnames if name in names]]
        return self._read_table(names)

    def labels(self, classes: Sequence[str]) -> np.ndarray:
        """Each stamp's place in `classes`, such as an ensemble's, whatever the set's own order."""
        if not self.is_labelled_with(classes):
            has = f"the classes {', '.join(self.classes)}" if self.classes else "no labels"
            raise UserError(
                f"{self} has {has}, where {', '.join(classes)} are needed. Give the stamps "
                "those names, in a column `label` or as subfolders."
            )
        return np.take(class_places(self.classes, classes), self.table["label"])  # type: ignore[arg-type]

    def is_labelled_with(self, classes: Sequence[str]) -> bool:
        return "label" in self.table.colnames and class_places(self.classes, classes) is not None

    def rows(self, part: SplitOrHalf) -> np.ndarray:
        """The row numbers of the "train", "validation" or "test" split."""
        if part in ("selection", "calibration"):
            # In pairs, as the classes of mocks alternate.
            return self.half(self.rows("validation"), second=part == "calibration", pair=2)
        if part not in get_args(Split):
            raise UserError(f"There is no split {part}. {suggestion(part, get_args(Split))}")
        chosen = np.asarray(self.table["split"], dtype=str) == part
        return np.flatnonzero(chosen if self.left_out is None else chosen & ~self.left_out)

    def half(self, rows: np.ndarray, second: bool, pair: int = 1) -> np.ndarray:
        """By declination, so that overlapping stamps stay together; or else `pair` at a time."""
        # Complex numbers sort by declination, and then by right ascension.
        places = self.positions[rows] @ [1j, 1]
        later = np.arange(len(rows)) // pair % 2 == 1
        placed = np.isfinite(places)
        if len(distinct := np.unique(places[placed])) > 1:
            later[placed] = places[placed] > distinct[(len(distinct) - 1) // 2]
        return rows[later == second]

    @cached_property
    def positions(self) -> np.ndarray:
        """RA and Dec as (stamps, 2), with NaN where they are not known."""
        if not {"ra", "dec"} <= set(self.table.colnames):
            return np.full((len(self), 2), np.nan)
        return np.column_stack([np.ma.filled(self.table[name], np.nan) for name in ("ra", "dec")])

    def checksums(self, rows: np.ndarray | None = None) -> np.ndarray:
        """For all or some `rows`: that of the stamp as it was brought, or else of its pixels."""
        rows = np.arange(len(self)) if rows is None else rows
        found = np.full(len(rows), "", object)
        if CHECKSUM in self.table.colnames:
            found[:] = np.ma.filled(self.table[CHECKSUM][rows].astype(str), "")
        found[found == ""] = self._pixel_checksums(rows[found == ""])
        return found.astype(str)

    def both_checksums(self, rows: np.ndarray | None = None) -> np.ndarray:
        """As (stamps, 2): of each as it was brought, and of the pixels that it has here.

        They differ once a stretch is undone or a gap is filled, and it may come again as either.
        """
        rows = np.arange(len(self)) if rows is None else rows
        return np.column_stack([self.checksums(rows), self._pixel_checksums(rows)])

    def fingerprint(self) -> str:
        """A hash of the pixels, the splits and their meaning. It does not read the labels."""
        digest = hashlib.sha256((self.grid.model_dump_json() + self.manifest.encoding).encode())
        digest.update(" ".join(np.asarray(self.table["split"], dtype=str)).encode())
        for shard in self.shard_files():
            digest.update(hashlib.file_digest(shard, "sha256").digest())
        return digest.hexdigest()[:16]

    def shard_files(self) -> Iterator[BufferedIOBase]:
        """Each pixel file in turn, as it is stored or as it would be."""
        for index, end in enumerate(np.cumsum(self.manifest.shards)):
            if self.in_memory:
                np.save(file := BytesIO(), self.pixels[end - self.manifest.shards[index] : end])
                file.seek(0)
                yield file
            else:
                with on_disk(self._folder / shard_name(index)).open("rb") as stored:
                    yield stored

    def _pixel_checksums(self, rows: np.ndarray) -> np.ndarray:
        for some in batched((n for n in rows.tolist() if n not in self._hashed), _STAMPS_IN_MEMORY):
            hashed = map(pixels_checksum, self.pixels[list(some)])
            self._hashed.update(zip(some, hashed, strict=True))
        return np.array([self._hashed[row] for row in rows.tolist()], str)

    @property
    def _folder(self) -> Path:
        assert self.path is not None, "A set with no path needs its stamps `in_memory`."
        return self.path

    def _read_table(self, names: Sequence[str] | None = None) -> Table:
        try:
            return read_astropy_parquet(on_disk(self._folder / TABLE), names)
        except (OSError, ValueError) as error:
            raise UserError(f"{self._folder / TABLE} is missing or damaged: {error}") from error


def open_sets(sets: StampSetLike | Sequence[StampSetLike] | None) -> list[StampSet]:
    """One set or path serves where a list is taken."""
    if isinstance(sets, StampSet | str | Path | np.ndarray):
        return [StampSet.open(sets)]
    return [StampSet.open(each) for each in sets or ()]
