"""The ready-cut stamps that a table was scored on, read again and checked against it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from lenstune.catalogues.catalogue import read_catalogue
from lenstune.catalogues.columns import as_text, listing
from lenstune.errors import UserError
from lenstune.imaging.composite import by_wavelength
from lenstune.imaging.resampling import conform
from lenstune.review.objects import ScoredObjects, row_positions
from lenstune.review.scored_pixels import MapBatches, Recut, ScoredPixels
from lenstune.scoring.score_table import USUAL_FIELD
from lenstune.stamps.grid import Grid
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.stamp_set import StampSet
from lenstune.stamps.writing import new_set
from lenstune.survey.importing.sources import StampSource, files_like, parts_in_memory
from lenstune.survey.stamp_table import stamp_table
from lenstune.survey.statuses import OK, refuse_if_none_usable, skipped_rows

__all__ = ["StampPixels"]


class StampPixels(ScoredPixels):
    """`grid`, `zero_point` and `instrument` are the stamps' own."""

    def __init__(self, objects: ScoredObjects, stamps: StampSet | np.ndarray | Path) -> None:
        scored = objects.card.stamps
        assert scored is not None
        if "image" not in objects.catalogue.table.colnames:
            raise UserError(f"{objects} has lost its column image. Give the table with it.")
        self._objects, self._stamps, self._scored = objects, stamps, scored
        self._names = as_text(objects.catalogue.table["image"])[objects.rows]
        self.source = str(stamps) if isinstance(stamps, Path) else objects.card.catalogue
        self.has_scale = scored.grid.pixel_scale is not None
        self.pixel_scale = scored.grid.pixel_scale or USUAL_FIELD / scored.grid.size
        self.grid = scored.grid.model_copy(update={"pixel_scale": self.pixel_scale})
        self.bands, self.widest = by_wavelength(self.grid.bands), self.grid.size * self.pixel_scale
        self.encoding, self.zero_point = scored.encoding, scored.zero_point
        self.instrument = scored.instrument

    def check_bands(self, bands: Iterable[str]) -> None:
        self.grid.band_indices(tuple(bands), self.source)

    def size_for(self, width: float) -> int:
        return self.grid.size - 2 * max(0, round((self.widest - width) / self.pixel_scale / 2))

    def cut(
        self, places: np.ndarray, grid: Grid, map_batches: MapBatches | None = None
    ) -> Iterator[Recut]:
        if not self.has_scale and grid.pixel_scale is None:
            grid = grid.model_copy(update={"pixel_scale": self.widest / grid.size})
        area = np.float32(((grid.pixel_scale or self.pixel_scale) / self.pixel_scale) ** 2)
        largest = max(grid, self.grid, key=lambda each: np.prod(each.shape))
        # Neighbours in an array's file are read faster together.
        names = self._names[places]
        order = np.lexsort((names, np.strings.str_len(names)))
        for some in parts_in_memory(len(places), largest):
            part = self._read(places[order[some]], grid.bands)
            pixels = conform(part.pixels, self.grid, grid, self.source)
            pixels = pixels * area if self.encoding == "linear" else pixels
            yield replace(part, rows=order[some], pixels=pixels)

    def stamp_set(
        self,
        rows: Table,
        output: Path | None,
        bands: tuple[str, ...],
        size: int | None,
        recipe: Mapping[str, Any],
        map_batches: MapBatches,
        classes: tuple[str, ...] = (),
    ) -> StampSet:
        """They are whole by default."""
        size = size or self.grid.size
        grid = Grid(bands=bands, size=size, pixel_scale=self.pixel_scale)
        nowhere = [] if np.isfinite(row_positions(rows)[0]).any() else ["ra", "dec"]
        listed = read_catalogue(
            rows[[n for n in rows.colnames if n not in nowhere]], needs_positions=False
        )
        places = self._objects.of_rows(rows)
        status, filled = np.empty(len(rows), object), np.zeros(len(rows), np.float32)
        stored = grid.model_copy(update={"pixel_scale": self._scored.grid.pixel_scale})
        with new_set(output, stored, len(rows)) as stamps:
            parts = []
            for part in self.cut(places, grid):
                status[part.rows], filled[part.rows] = part.status, part.filled
                stamps.add(part.pixels[part.status == OK])
                parts.append(part.rows[part.status == OK])
            refuse_if_none_usable(status, self.source)
            kept = np.concatenate(parts)
            measured = {"filled_fraction": filled[kept]}
            if classes:
                measured["label"] = np.asarray(rows["label"])[kept]
            manifest = Manifest(
                grid=stored,
                encoding=self.encoding,
                instrument=self.instrument,
                zero_point=self.zero_point,
                classes=classes,
                recipe={**recipe, "stamps": self.source},
            )
            table = stamp_table(listed, kept, measured, size * self.pixel_scale, 0)
            return stamps.finish(manifest, table, skipped_rows(status, listed.ids))

    def _read(self, places: np.ndarray, bands: Sequence[str]) -> Recut:
        """On their own grid, and judged by those `bands`. A row with no score keeps its reason."""
        objects, count = self._objects, len(places)
        pixels = np.zeros((count, *self.grid.shape), np.float32)
        status = objects.status[objects.rows[places]].astype(object)
        filled = np.zeros(count, np.float32)
        if (named := self._names[places] != "").any():
            names = self._names[places[named]].tolist()
            source, indices = self._find(names)
            changed = source.checksums(indices) != objects.checksums[places[named]]
            if changed.any() or source.grid.shape != self.grid.shape:
                raise self._fault(np.array(names)[changed].tolist() or names, "changed")
            batch = source.read(indices, bands)
            pixels[named], status[named], filled[named] = batch.pixels, batch.status, batch.filled
            if None not in (self.zero_point, source.zero_point):
                pixels *= 10 ** (0.4 * (self.zero_point - source.zero_point))  # type: ignore[operator]
        return Recut(np.arange(count), pixels, status, filled, self.zero_point)

    def _find(self, names: Sequence[str]) -> tuple[StampSource, np.ndarray]:
        """What holds the stamps with these cells in the column `image`, and their places in it."""
        if all(map(str.isdecimal, names)):
            source = self._stack
            if gone := [name for name in names if int(name) >= len(source)]:
                raise self._fault(gone, "gone")
            return source, np.array(names).astype(int)
        if gone := [name for name in names if name not in self._files]:
            raise self._fault(gone, "gone")
        assert isinstance(self._stamps, Path)
        assert self._scored.reading is not None
        files, wanted = list(self._files.values()), [self._files[name] for name in names]
        source = StampSource.of_files(self._stamps, files, self._scored.reading, set(wanted))
        index_of = {file: index for index, file in enumerate(source.raw.files)}
        if gone := [name for name in names if self._files[name] not in index_of]:
            raise self._fault(gone, "changed")
        return source, np.array([index_of[file] for file in wanted])

    @cached_property
    def _stack(self) -> StampSource:
        if self._scored.reading is None or isinstance(self._stamps, StampSet):
            return StampSource.of_set(StampSet.open(self._stamps))  # type: ignore[arg-type]
        return StampSource.open(self._stamps, self._scored.reading)

    @cached_property
    def _files(self) -> dict[str, Path]:
        name = next(filter(None, self._names.tolist()))
        return files_like(self._stamps, name) if isinstance(self._stamps, Path) else {}

    def _fault(self, names: Sequence[str], fate: str) -> UserError:
        which = f"stamp {names[0]} has" if len(names) == 1 else f"stamps {listing(names, 3)} have"
        return UserError(
            f"{self.source}: the {which} {fate} since {self._objects} was scored. Point to the "
            "scored stamps with --images, or score these again."
        )
