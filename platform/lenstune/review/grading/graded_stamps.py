"""The stamps of a score table's objects: to look at, as negatives, or as a labelled set."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self, get_args

import numpy as np
from astropy.table import Table

from lenstune.catalogues.catalogue import read_catalogue
from lenstune.errors import UserError, log
from lenstune.review.grading.ballots import Rule
from lenstune.review.grading.deck import ListedStamp
from lenstune.review.objects import ScoredObjects
from lenstune.review.scored_images import check_recut, find_images
from lenstune.stamps.classes import FINDER_CLASSES
from lenstune.stamps.grid import Grid, split_bands
from lenstune.stamps.sphere import near_any
from lenstune.stamps.stamp_set import Split, StampSet
from lenstune.storage.outputs import check_free_space
from lenstune.storage.workspace import Workspace
from lenstune.survey.cut_sets import cut_set
from lenstune.survey.cutting import Cutter
from lenstune.survey.images.index import ImageIndex, common_zero_point
from lenstune.survey.planning import plan_cuts
from lenstune.survey.row_choice import EXCLUSION_RADIUS
from lenstune.survey.statuses import OK

__all__ = ["GradedStamps", "labelled_rows", "negative_rows"]

_LEAST_SIZE = 8
_CARRIED = ("id", "name", "ra", "dec", "score", "n_yes", "n_maybe", "n_no")


@dataclass(frozen=True)
class GradedStamps:
    """`grid` is for people: the finder's field, in all of the images' bands at their own scale."""

    objects: ScoredObjects
    workspace: Workspace
    map_batches: Callable[..., Iterable[Any]]
    images: ImageIndex
    grid: Grid
    size: int | None
    zero_point: float | None

    @classmethod
    def find(
        cls,
        objects: ScoredObjects,
        workspace: Workspace,
        map_batches: Callable[..., Iterable[Any]],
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
        zero_point = card.zero_point if zero_point is None else zero_point
        images = find_images(objects, needed, source, bands, zero_point)
        images = images.only(bands or images.bands)
        field = card.grid.size * card.grid.known_scale(str(objects))
        values = {
            "bands": bands or images.bands,
            "size": size or round(field / images.pixel_scale) | 1,
            "pixel_scale": images.pixel_scale,
        }
        grid = Grid.parse(values, "--size")
        return cls(objects, workspace, map_batches, images, grid, size, zero_point)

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
        """What `platform cutouts` makes of `table`, whose `label` indexes all of the `classes`."""
        return cut_set(
            read_catalogue(table, name=f"the list for {output or 'the mocks'}"),
            self.images.source,
            output,
            self.map_batches,
            {"command": "grades", "scores": self.objects.origin, "selection": selection},
            size=size,
            bands=self.grid.bands,
            pixel_scale=self.grid.pixel_scale,
            zero_point=self.zero_point,
            mask_bits=self.objects.card.mask_bits,
            classes=classes,
        )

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
        return paint_mocks(self.cut_set(None, table, grid.size, "hosts"), objects, seeing)

    def _fill(
        self, stamps: np.ndarray, places: np.ndarray, rows: np.ndarray, bands: Sequence[str]
    ) -> np.ndarray:
        grid = self.grid.model_copy(update={"bands": tuple(bands)})
        planes = self.grid.band_indices(grid.bands, self.images.source)
        ra, dec = self.objects.ra[places[rows]], self.objects.dec[places[rows]]
        plan = plan_cuts(ra, dec, self.images, grid)
        cutter = Cutter(grid, common_zero_point(self.images.frames), self.objects.card.mask_bits)
        cuts = self.map_batches(
            lambda: cutter, plan.batches, seconds=plan.cutting_seconds(grid), description="Cutting"
        )
        status = plan.status.copy()
        for cut, batch in zip(cuts, plan.batches, strict=True):
            status[batch.rows], usable = cut.status, cut.status == OK
            stamps[np.ix_(rows[batch.rows[usable]], planes)] = cut.pixels[usable]
        return status


def negative_rows(merged: Table, elsewhere: np.ndarray) -> Table:
    """A catalogue may list a lens's arc or companion too, and its stamp would show the lens.

    `elsewhere` has the positions of possible lenses that have no row in the table.
    """
    ra, dec, rejected = (np.asarray(merged[name]) for name in ("ra", "dec", "rejected"))
    possible = np.vstack([np.column_stack([ra, dec])[~rejected], elsewhere])
    if not (safe := rejected & ~near_any(ra, dec, possible, EXCLUSION_RADIUS)).any():
        raise UserError(
            "--negatives: no candidate has been rejected by all who graded it, and lies more than "
            f"{EXCLUSION_RADIUS:g}″ from those that have not."
        )
    return _carried(merged[safe])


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
    rows = _carried(merged[decided])
    rows["label"], rows["split"] = lens[decided].astype(int), "test"
    return rows


def _carried(merged: Table) -> Table:
    return merged[[name for name in _CARRIED if name in merged.colnames]]


def _told(stamps: StampSet, rows: Table) -> str:
    lost = len(rows) - len(stamps)
    advice = f", less {lost:,} that cannot be cut: see --images, --bands and --size"
    return f"{stamps.path}\n  {len(rows):,} stamps{advice * bool(lost)}"
