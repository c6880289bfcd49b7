"""Finding a score table's images or stamps again, and naming what has gone."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lenstune.catalogues.columns import as_text, listing
from lenstune.errors import UserError, log
from lenstune.review.objects import ScoredObjects
from lenstune.review.scored_pixels import ScoredPixels
from lenstune.review.stamp_pixels import StampPixels
from lenstune.review.survey_pixels import SurveyPixels
from lenstune.storage.files import FITS_SUFFIXES, find_files
from lenstune.storage.places import locate, matching
from lenstune.survey.images.conventions import tile_name
from lenstune.survey.images.frames import FrameFinder
from lenstune.survey.images.index import ImageIndex
from lenstune.survey.images.strays import with_strays
from lenstune.survey.planning import plan_cuts
from lenstune.survey.statuses import OK

__all__ = ["check_recut", "find_pixels", "tiles_of"]


def find_pixels(
    objects: ScoredObjects,
    source: str | Path | None = None,
    bands: Sequence[str] | None = None,
    zero_point: float | None = None,
    places: np.ndarray | None = None,
    needed: Sequence[str] | None = None,
) -> ScoredPixels:
    """The survey images or the stamps. What is None is as it was in the scoring run.

    They must have the `needed` bands, by default the finder's. With `places`, only the objects
    there are sure to be found.
    """
    card = objects.card
    if card.stamps:
        if zero_point is not None:
            raise UserError(f"The stamps of {objects} are read as scored. Leave out --zero-point.")
        stamps = locate(source) if source else objects.stamps_in_memory
        pixels = StampPixels(objects, locate(_source(objects)) if stamps is None else stamps)
        pixels.check_bands(bands or ())
        return pixels
    index = None
    if places is not None and zero_point is None:
        index = tiles_of(objects, places, str(source) if source else None, bands)
    index = index or _find_images(objects, needed or card.grid.bands, source, bands, zero_point)
    return SurveyPixels(objects, index, card.zero_point if zero_point is None else zero_point)


def _find_images(
    objects: ScoredObjects,
    needed: Sequence[str],
    source: str | Path | None,
    bands: Sequence[str] | None,
    zero_point: float | None = None,
) -> ImageIndex:
    """They must have the `needed` bands. What is None is as it was in the scoring run."""
    source, card = str(source or _source(objects)), objects.card
    try:
        zero_point = card.zero_point if zero_point is None else zero_point
        images = ImageIndex.find(source, bands or card.bands, zero_point)
        images.only(needed)
    except UserError as error:
        raise UserError(f"{error} Point to the images of {objects} with --images.") from None
    return images


def check_recut(
    objects: ScoredObjects,
    places: np.ndarray,
    status: np.ndarray,
    images: ScoredPixels,
    advice: str = "",
) -> None:
    """Warn of objects whose `status` in the scored bands is a fault, or fail if all have one."""
    if not len(lost := np.flatnonzero(status != OK)):
        return
    table, rows = objects.catalogue.table, objects.rows[places]
    names = as_text(table["image"][rows[lost]]).tolist() if "image" in table.colnames else []
    files = list(dict.fromkeys(filter(None, names)))
    fault = (
        f"{len(lost):,} of the {len(rows):,} candidates can no longer be cut from "
        f"{images.source} ({status[lost[0]]}). "
        + (f"They were scored on {listing(files, 3)}. " if files else "")
        + f"Point to the scored images with --images{advice}."
    )
    if len(lost) == len(rows):
        raise UserError(fault)
    log.warning("warning: %s", fault)


def tiles_of(
    objects: ScoredObjects, places: np.ndarray, source: str | None, bands: Sequence[str] | None
) -> ImageIndex | None:
    """The images, less the tiles that scored none of these objects, as headers are slow to read.

    It is None unless what is left is sound, and covers all the objects in all its bands.
    """
    card, table, source = objects.card, objects.catalogue.table, source or _source(objects)
    if "image" not in table.colnames:
        return None
    names = as_text(table["image"])
    if not (others := _tiles(names) - _tiles(names[objects.rows[places]])):
        return None
    finder = FrameFinder(bands or card.bands)
    try:
        files = find_files(source, FITS_SUFFIXES, "images")
        paths = [path for path in files if tile_name(path) not in others]
        frames = [frame for path in paths for frame in finder.frames(path) if frame.astrometry]
        frames = with_strays(frames, finder, paths)
        if not all(frame.band and frame.science.intact for frame in frames):
            return None
        frames = [
            replace(f, zero_point=card.zero_point) if f.zero_point is None else f for f in frames
        ]
        images, ra, dec = ImageIndex(source, tuple(frames)), objects.ra[places], objects.dec[places]
        for band in {*images.bands, *card.grid.bands}:
            grid = card.grid.model_copy(update={"bands": (band,)})
            if (plan_cuts(ra, dec, images, grid).status != OK).any():
                return None
    except (UserError, OSError):
        return None
    return images


def _source(objects: ScoredObjects) -> str:
    """Where the scored images are now."""
    card = objects.card
    if not card.images:
        raise UserError(
            f"The stamps of {objects} were only in memory. Save the stamp set, or the array as a "
            ".npy file, and point to that with --images."
        )
    moved = [objects.path.parent / card.images_from_table] if objects.path else []
    for place in (locate(card.images), *moved):
        if place.exists() or matching(place):
            return str(place)
    raise UserError(
        f"The {'stamps' if card.stamps else 'images'} of {objects} are no longer at {card.images}. "
        "Point to them with --images."
    )


def _tiles(cells: np.ndarray) -> set[tuple[str, ...]]:
    names = (name for cell in set(cells.tolist()) for name in cell.split())
    return {tile_name(Path(re.sub(r"\[\d+\]$", "", name))) for name in names}
