"""The stamps of a score table's objects: to look at, as negatives, or as a labelled set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self, get_args

import numpy as np
from astropy.table import Table

from lenstune.errors import UserError, log
from lenstune.review.grading.ballots import Rule
from lenstune.review.grading.deck import ListedStamp
from lenstune.review.objects import ScoredObjects, row_positions
from lenstune.review.scored_images import check_recut, find_pixels
from lenstune.review.scored_pixels import MapBatches, ScoredPixels
from lenstune.stamps.checksums import CHECKSUM
from lenstune.stamps.classes import FINDER_CLASSES
from lenstune.stamps.grid import Grid, split_bands
from lenstune.stamps.sphere import near_any
from lenstune.stamps.stamp_set import Split, StampSet
from lenstune.storage.outputs import check_free_space
from lenstune.storage.workspace import Workspace
from lenstune.survey.row_choice import EXCLUSION_RADIUS
from lenstune.survey.statuses import OK

__all__ = ["GradedStamps", "carried_columns", "labelled_rows", "negative_rows"]

_LEAST_SIZE = 8
_CARRIED = ("id", "name", "ra", "dec", "score", "n_yes", "n_maybe", "n_no", CHECKSUM)


@dataclass(frozen=True)
class GradedStamps:
    """`grid` is for people: the finder's field, in all of the images' bands at their own scale.

    Ready-cut stamps are shown whole.
    """

    objects: ScoredObjects
    workspace: Workspace
    map_batches: MapBatches
    images: ScoredPixels
    grid: Grid
    size: int | None

    @classmethod
    def find(
        cls,
        objects: ScoredObjects,
        workspace: Workspace,
        map_batches: MapBatches,
        source: str | Path | None,
        bands: str | Sequence[str] | None,
        size: int | None,
        zero_point: float | None,
    ) -> Self:
        """What is None is as it was in the scoring run."""
        if size is not None and size < _LEAST_SIZE:
            raise UserError(f"--size is {size}. Give at least {_LEAST_SIZE} pixels.")
        card, bands = objects.card, split_bands(bands)
        needed, bands = bands or card.grid.bands, bands or card.bands
        images = find_pixels(objects, source, bands, zero_point, needed=needed)
        shown = bands or images.bands
        images.check_bands(shown)
        scale = images.scale_in(shown)
        field = card.grid.size * (card.grid.pixel_scale or scale)
        usual = card.stamps.grid.size if card.stamps else round(field / scale) | 1
        if size and card.stamps and size > usual:
            raise UserError(f"--size is {size}, and the stamps of {objects} have {usual} pixels.")
        if size and card.stamps:
            # Only with the same margin on each side are they cropped with no resampling.
            size += (usual - size) % 2
        grid = Grid.parse({"bands": shown, "size": size or usual, "pixel_scale": scale}, "--size")
        return cls(objects, workspace, map_batches, images, grid, size)

    def items(self, count: int, mocks: int, seeing: float | None) -> list[ListedStamp]:
        """For the page: that many `mocks`, and those of the best `count` that have a picture."""
        items = list(self._mock_items(count, mocks, seeing)) if mocks else []
        pixels, status = self.cut(np.arange(count))
        if lost := np.count_nonzero(status != OK):
            log.warning(
                "warning: %d candidates have no picture in any band, and are left out.", lost
            )
        return items + [ListedStamp(n, pixels[n]) for n in np.flatnonzero(status == OK).tolist()]

    def cut(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The stamps of these objects, in a file that ends with the process, and their statuses.

        An object that fails in a band that the finder did not use keeps the bands that it has.
        What could not be cut is NaN.
        """
        # Not the system's temporary folder, which is often held in memory.
        shape, folder = (len(places), *self.grid.shape), self.workspace.grading
        folder.mkdir(parents=True, exist_ok=True)
        check_free_space(folder / "stamps", 4 * prod(shape), f"{len(places):,} stamps")
        with TemporaryFile(dir=folder) as file:
            stamps = np.memmap(file, np.float32, "w+", shape=shape)
        status = self._fill(stamps, places, np.arange(len(places)), self.grid.bands)
        failed = np.flatnonzero(status != OK)
        stamps[failed], as_scored = np.nan, np.full(len(places), OK, object)
        for band in self.grid.bands if len(self.grid.bands) > 1 and len(failed) else ():
            own = self._fill(stamps, places, failed, (band,))
            status[failed[own == OK]] = OK
            if band in self.objects.card.grid.bands:
                as_scored[failed[own != OK]] = own[own != OK]
        faults = np.where(status == OK, as_scored, status)
        check_recut(self.objects, places, faults, self.images, ", or change --size")
        return stamps, status

    def write_negatives(self, output: Path, rows: Table, rejected: int) -> tuple[StampSet, str]:
        """Returns the set, and what to tell the user."""
        stamps = self.cut_set(output, rows, self.size, "rejected by all")
        splits = ", ".join(f"{len(stamps.rows(split)):,} {split}" for split in get_args(Split))
        told = f"{_told(stamps, rows)} ({splits})"
        if near := rejected - len(rows):
            told += f"\n  {near:,} more are left out, as a possible lens is within "
            told += f"{EXCLUSION_RADIUS:g}″"
        return stamps, f"Negatives, for `platform tune finder` as --negatives: {told}"

    def write_labelled(self, output: Path, rows: Table, rule: Rule) -> tuple[StampSet, str]:
        stamps = self.cut_set(output, rows, self.size, f"{rule} rule", FINDER_CLASSES)
        told = f"{_told(stamps, rows)} ({stamps.table['label'].sum():,} lenses)"
        return stamps, f"Labelled set, for `platform evaluate`: {told}"

    def cut_set(
        self,
        output: Path | None,
        table: Table,
        size: int | None,
        selection: str,
        classes: tuple[str, ...] = (),
    ) -> StampSet:
        """The objects in `table`, whose `label` indexes all of the `classes`."""
        recipe = {"command": "grades", "scores": self.objects.origin, "selection": selection}
        bands, run = self.grid.bands, self.map_batches
        return self.images.stamp_set(table, output, bands, size, recipe, run, classes)

    def _mock_items(self, listed: int, count: int, seeing: float | None) -> Iterator[ListedStamp]:
        # The simulator takes a while to import.
        from lenstune.review.grading.mock_lenses import choose_hosts, paint_mocks

        objects, grid = self.objects, self.grid
        hosts = choose_hosts(objects, listed, count, grid.size * grid.known_scale("The stamps"))
        if len(hosts) < count:
            raise UserError(
                f"Each mock needs a galaxy that is on no other stamp, and {objects} has "
                f"{len(hosts):,} such. Lower --mocks, or shorten the list."
            )
        table = Table({"ra": objects.ra[hosts], "dec": objects.dec[hosts]})
        if objects.card.stamps:
            table[CHECKSUM] = objects.checksums[hosts]
        return paint_mocks(self.cut_set(None, table, grid.size, "hosts"), objects, seeing)

    def _fill(
        self, stamps: np.ndarray, places: np.ndarray, rows: np.ndarray, bands: Sequence[str]
    ) -> np.ndarray:
        grid = self.grid.model_copy(update={"bands": tuple(bands)})
        planes = self.grid.band_indices(grid.bands, self.images.source)
        status = np.empty(len(rows), object)
        for cut in self.images.cut(places[rows], grid, self.map_batches):
            status[cut.rows], usable = cut.status, cut.status == OK
            stamps[np.ix_(rows[cut.rows[usable]], planes)] = cut.pixels[usable]
        return status


def negative_rows(merged: Table, elsewhere: np.ndarray) -> Table:
    """A catalogue may list a lens's arc or companion too, and its stamp would show the lens.

    `elsewhere` has the positions of possible lenses that have no row in the table.
    """
    (ra, dec), rejected = row_positions(merged), np.asarray(merged["rejected"])
    possible = np.vstack([np.column_stack([ra, dec])[~rejected], elsewhere])
    if not (safe := rejected & ~near_any(ra, dec, possible, EXCLUSION_RADIUS)).any():
        raise UserError(
            "--negatives: no candidate has been rejected by all who graded it, and lies more than "
            f"{EXCLUSION_RADIUS:g}″ from those that have not."
        )
    return carried_columns(merged[safe])


def labelled_rows(merged: Table, rule: Rule) -> Table:
    """Every stamp is in the test split, as the set is for judging a finder and not for training."""
    lens = np.asarray(merged[f"lens_{rule}"])
    # An object that someone has kept, and has yet to grade, is not known to be a non-lens.
    decided = lens | ((merged["n_graders"] > 0) & (merged["n_kept"] == 0))
    if lens.sum() in (0, decided.sum()):
        raise UserError(
            f"--labelled needs both classes, and by the {rule} rule {lens.sum():,} of the "
            f"{decided.sum():,} graded objects are lenses. Grade more, or change --rule."
        )
    rows = carried_columns(merged[decided])
    rows["label"], rows["split"] = lens[decided].astype(int), "test"
    return rows


def carried_columns(merged: Table) -> Table:
    return merged[[name for name in _CARRIED if name in merged.colnames]]


def _told(stamps: StampSet, rows: Table) -> str:
    lost = len(rows) - len(stamps)
    advice = f", less {lost:,} that cannot be cut: see --images, --bands and --size"
    return f"{stamps.path}\n  {len(rows):,} stamps{advice * bool(lost)}"
