"""Cutting a stamp set from survey images, and measuring their seeing and depth on the way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from lenstune.catalogues.catalogue import Catalogue
from lenstune.errors import UserError
from lenstune.stamps.grid import MAX_STAMP_SIZE, Grid
from lenstune.stamps.instrument import Band, Instrument
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.shards import ShardedPixels
from lenstune.stamps.sphere import SAME_OBJECT, friends_of_friends
from lenstune.stamps.stamp_set import StampSet
from lenstune.stamps.writing import new_set
from lenstune.storage.places import locate
from lenstune.survey.cutting import Cut, Cutter
from lenstune.survey.images.frames import Layer
from lenstune.survey.images.index import ImageIndex
from lenstune.survey.images.pixels import FramePixels, check_mask_bits
from lenstune.survey.planning import Batch, CuttingPlan, plan_cuts
from lenstune.survey.row_choice import draw_sample
from lenstune.survey.seeing import SAMPLE_PIXELS, is_measurable, measure_frame, stamps_seeing
from lenstune.survey.stamp_table import number_classes, read_labels, stamp_table
from lenstune.survey.statuses import OK, refuse_if_none_usable, skipped_rows

__all__ = ["cut_set"]

DEFAULT_FIELD = 20.2  # arcsec: the 101 pixels of 0.2″ of Petrillo et al.


def cut_set(
    objects: Catalogue,
    images: str | Path,
    output: Path | None,
    map_batches: Callable[..., Iterable[Any]],
    recipe: Mapping[str, Any],
    *,
    size: int | None = None,
    bands: Sequence[str] | None = None,
    pixel_scale: float | None = None,
    zero_point: float | None = None,
    mask_bits: int | None = None,
    label_column: str | None = None,
    classes: tuple[str, ...] = (),
    status: np.ndarray | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> StampSet:
    """A stamp for each usable row, or for a `sample` of those that lie on the images.

    `status` gives a reason for each row that is not wanted. With `classes`, the labels are places
    in them. The manifest's recipe is `recipe`, with the images and the mask bits.
    """
    if size is not None and size > MAX_STAMP_SIZE:
        raise UserError(f"--size {size} is past the limit of {MAX_STAMP_SIZE} pixels.")
    check_mask_bits(mask_bits)
    if not isinstance(images, str | Path):
        raise UserError(f"--images is one file, folder or glob, and not {type(images).__name__}.")
    status = np.full(len(objects), OK, object) if status is None else status
    labels = read_labels(objects, label_column, wanted := status == OK)
    survey = ImageIndex.find(str(images), bands, zero_point)
    survey = survey.only(bands or survey.bands)
    grid = _grid(survey, bands, size, pixel_scale)
    plan, status = _plan(objects, status, survey, grid)
    if sample is not None:
        plan, status = _plan(objects, draw_sample(status, sample, seed), survey, grid)
    refuse_if_none_usable(status, objects.name)

    filled = np.zeros(len(objects), np.float32)
    quality = np.full((len(objects), len(grid.bands), 2), np.nan)
    with new_set(output, grid, plan.count) as stamps:
        results = map_batches(
            partial(_cut_and_measure, Cutter(grid, plan.zero_point, mask_bits)),
            plan.batches,
            seconds=plan.cutting_seconds(grid),
            description="Cutting",
        )
        for (cut, found), batch in zip(results, plan.batches, strict=True):
            status[batch.rows], filled[batch.rows] = cut.status, cut.filled
            quality[batch.rows] = found
            stamps.add(cut.pixels[cut.status == OK])
        refuse_if_none_usable(status, objects.name)

        rows = np.concatenate([batch.rows[status[batch.rows] == OK] for batch in plan.batches])
        measured = {"filled_fraction": filled[rows]}
        if labels is not None and classes:
            measured["label"] = labels[rows].astype(int)
        elif labels is not None:
            classes, indices = number_classes(labels[wanted])
            measured["label"] = indices[np.searchsorted(np.flatnonzero(wanted), rows)]
        groups = friends_of_friends(objects.ra[rows], objects.dec[rows], SAME_OBJECT)
        if groups.max() + 1 < len(rows):
            measured["object_group"] = groups + 1
        for band, seeing in zip(grid.bands, quality[rows, :, 0].T, strict=True):
            if np.isfinite(seeing).any():
                measured[f"seeing_{band}"] = seeing
        scale = grid.known_scale("")
        field = grid.size * scale
        if any(map(is_measurable, survey.frames)):
            by_band = quality[rows].transpose(1, 2, 0)
            typical = [Band(seeing=_median(fwhm), depth=_median(depth)) for fwhm, depth in by_band]
        else:
            apart = _stamps_apart(stamps.pixels, objects.ra[rows], objects.dec[rows], field)
            typical = [Band(seeing=seeing) for seeing in stamps_seeing(apart, scale)]
        instrument = Instrument(
            name=output.resolve().name if output else "survey",
            pixel_scale=scale,
            bands=dict(zip(grid.bands, typical, strict=True)),
        )
        source = {
            "images": str(locate(images).absolute()),
            "mask_bits": mask_bits and int(mask_bits),
        }
        manifest = Manifest(
            grid=grid,
            instrument=instrument,
            zero_point=plan.zero_point,
            classes=classes,
            recipe={**recipe, **source},
        )
        table = stamp_table(objects, rows, measured, field, seed, wanted)
        return stamps.finish(manifest, table, skipped_rows(status, objects.ids))


def _cut_and_measure(cutter: Cutter) -> Callable[[Batch], tuple[Cut, np.ndarray]]:
    """With each cut come the seeing and depth of its stamps' images, as (rows, bands, 2)."""
    measured: dict[Layer, Band] = {}

    def measure(image: FramePixels) -> None:
        if image.frame.science not in measured:
            measured[image.frame.science] = measure_frame(image)

    def work(batch: Batch) -> tuple[Cut, np.ndarray]:
        cut = cutter(batch, measure)
        used, choices = np.unique(cut.choices, return_inverse=True)
        found = [measured[batch.frames[number].science] for number in used]
        quality = np.array([[band.seeing, band.depth] for band in found], float)
        return cut, quality[choices]

    return work


def _grid(
    survey: ImageIndex, bands: Sequence[str] | None, size: int | None, pixel_scale: float | None
) -> Grid:
    if pixel_scale is None:
        pixel_scale = survey.pixel_scale
    if not 0 < pixel_scale < np.inf:
        raise UserError(f"--pixel-scale must be greater than 0 arcsec, and not {pixel_scale}.")
    if size is None:
        size = ceil(DEFAULT_FIELD / pixel_scale - 0.05) // 2 * 2 + 1
    values = {"bands": bands or survey.bands, "size": size, "pixel_scale": pixel_scale}
    return Grid.parse(values, "The stamps")


def _plan(
    objects: Catalogue, status: np.ndarray, survey: ImageIndex, grid: Grid
) -> tuple[CuttingPlan, np.ndarray]:
    """A plan for the rows whose `status` is `ok`, and every row's status after it."""
    plan = plan_cuts(np.where(status == OK, objects.ra, np.nan), objects.dec, survey, grid)
    return plan, np.where(status == OK, plan.status, status)


def _median(values: np.ndarray) -> float | None:
    return float(np.nanmedian(values)) if np.isfinite(values).any() else None


def _stamps_apart(
    pixels: ShardedPixels, ra: np.ndarray, dec: np.ndarray, field: float
) -> np.ndarray:
    """Some stamps that do not overlap, so that no star is counted twice."""
    count = SAMPLE_PIXELS // pixels.shape[-1] ** 2
    groups = friends_of_friends(ra[:count], dec[:count], field)
    return pixels[np.unique(groups, return_index=True)[1]]
