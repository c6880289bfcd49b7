"""Cutting a stamp set from survey images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np

from lenstune.cluster.batches import map_batches
from lenstune.errors import UserError
from lenstune.outputs import check_replaceable
from lenstune.stamps.grid import Grid
from lenstune.stamps.instrument import Band, Instrument
from lenstune.stamps.manifest import CONTENTS, Manifest
from lenstune.stamps.stamp_set import StampSet
from lenstune.stamps.writing import finish_set, staged_set, write_shard
from lenstune.survey.catalogue import Catalogue, Columns, read_catalogue
from lenstune.survey.cutting import Cut, Cutter
from lenstune.survey.images import Images
from lenstune.survey.planning import Batch, plan_cuts
from lenstune.survey.seeing import measure_frame
from lenstune.survey.sky import near_any
from lenstune.survey.stamp_table import class_indices, read_labels, shard_tables, stamp_table
from lenstune.survey.statuses import OK, describe_statuses, refuse_if_none_usable

__all__ = ["make_cutouts"]

DEFAULT_FIELD = 20.2  # arcsec: the 101 pixels of 0.2″ of Petrillo et al.
EXCLUSION_RADIUS = 5.0  # arcsec


def make_cutouts(
    catalogue: Path,
    images: str,
    output: Path,
    *,
    size: int | None = None,
    bands: Sequence[str] | None = None,
    pixel_scale: float | None = None,
    zero_point: float | None = None,
    mask_bits: int | None = None,
    columns: Columns | None = None,
    label_column: str | None = None,
    exclude: Sequence[Path] = (),
    sample: int | None = None,
    seed: int = 0,
) -> StampSet:
    """Write a stamp for each usable row, or for a `sample`, leaving out those in `exclude`."""
    check_replaceable(output, CONTENTS)
    objects = read_catalogue(catalogue, columns)
    labels = read_labels(objects, label_column)
    survey = Images.find(str(images), bands, zero_point)
    survey = survey.only(bands or survey.bands)
    grid = _grid(survey, bands, size, pixel_scale)
    passed_over = _passed_over(objects, exclude, sample, seed)
    plan = plan_cuts(np.where(passed_over == OK, objects.ra, np.nan), objects.dec, survey, grid)
    status = np.where(passed_over == OK, plan.status, passed_over)
    refuse_if_none_usable(status, str(catalogue))

    filled = np.zeros(len(objects), np.float32)
    quality = np.full((len(objects), len(grid.bands), 2), np.nan)
    shards: list[np.ndarray] = []
    with staged_set(output, grid, plan.count) as folder:
        results = map_batches(
            partial(_cut_and_measure, Cutter(grid, plan.zero_point, mask_bits)),
            plan.batches,
            seconds=plan.cutting_seconds(grid),
            description="Cutting",
        )
        for result, batch in zip(results, plan.batches, strict=True):
            status[batch.rows], filled[batch.rows] = result.cut.status, result.cut.filled
            quality[batch.rows] = result.quality
            if (usable := result.cut.status == OK).any():
                write_shard(folder, len(shards), result.cut.pixels[usable])
                shards.append(batch.rows[usable])
        refuse_if_none_usable(status, str(catalogue))

        rows = np.concatenate(shards)
        measured = {"filled_fraction": filled[rows]}
        classes: tuple[str, ...] = ()
        if labels is not None:
            classes, indices = class_indices(labels)
            measured["label"] = indices[rows]
        for band, seeing in zip(grid.bands, quality[rows, :, 0].T, strict=True):
            if np.isfinite(seeing).any():
                measured[f"seeing_{band}"] = seeing
        table = stamp_table(objects, rows, measured, grid.size * grid.known_scale(""), seed)
        manifest = Manifest(
            grid=grid,
            instrument=_instrument(output.resolve().name, grid, quality[rows]),
            zero_point=plan.zero_point,
            classes=classes,
            recipe={
                "command": "cutouts",
                "catalogue": str(Path(catalogue).absolute()),
                "images": str(Path(images).expanduser().absolute()),
                "mask_bits": mask_bits,
                "exclude": [str(path.absolute()) for path in exclude],
                "sample": sample,
                "seed": seed,
            },
        )
        finish_set(folder, manifest, shard_tables(table, shards))
    stamps = StampSet.open(output)
    _print_summary(stamps, output, status)
    return stamps


@dataclass(frozen=True)
class _Measured:
    """`quality` is (rows, bands, 2): the seeing and depth of each stamp's images, or NaN."""

    cut: Cut
    quality: np.ndarray


def _cut_and_measure(cutter: Cutter) -> Callable[[Batch], _Measured]:
    def work(batch: Batch) -> _Measured:
        found = [measure_frame(frame, cutter.mask_bits) for frame in batch.frames]
        quality = np.array([[band.seeing, band.depth] for band in found], float)
        return _Measured(cutter(batch), quality[batch.choices])

    return work


def _grid(
    survey: Images, bands: Sequence[str] | None, size: int | None, pixel_scale: float | None
) -> Grid:
    if pixel_scale is None:
        pixel_scale = survey.pixel_scale
    if size is None and pixel_scale > 0:
        size = ceil(DEFAULT_FIELD / pixel_scale - 0.05) // 2 * 2 + 1
    values = {"bands": bands or survey.bands, "size": size or 0, "pixel_scale": pixel_scale}
    return Grid.parse(values, "The stamps")


def _passed_over(
    objects: Catalogue, exclude: Sequence[Path], sample: int | None, seed: int
) -> np.ndarray:
    """Why the user does not want each row, or `ok`."""
    status = np.full(len(objects), OK, object)
    for path in exclude:
        known = read_catalogue(path)
        positions = np.column_stack([known.ra, known.dec])
        status[near_any(objects.ra, objects.dec, positions, EXCLUSION_RADIUS)] = f"in {path.name}"
    if sample is not None:
        if sample < 1:
            raise UserError("--sample must be at least 1.")
        shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(status == OK))
        status[shuffled[sample:]] = "not in the sample"
    return status


def _instrument(name: str, grid: Grid, quality: np.ndarray) -> Instrument:
    def median(values: np.ndarray) -> float | None:
        return float(np.nanmedian(values)) if np.isfinite(values).any() else None

    bands = {
        band: Band(seeing=median(quality[:, index, 0]), depth=median(quality[:, index, 1]))
        for index, band in enumerate(grid.bands)
    }
    return Instrument(name=name, pixel_scale=grid.known_scale(""), bands=bands)


def _print_summary(stamps: StampSet, output: Path, status: np.ndarray) -> None:
    grid = stamps.grid
    print(f"{len(stamps):,} stamps of {grid.size} px at {grid.pixel_scale}″ a pixel: {output}")
    assert stamps.manifest.instrument is not None
    for name, band in stamps.manifest.instrument.bands.items():
        seeing = f"seeing {band.seeing:.2f}″" if band.seeing else "too few stars to measure seeing"
        depth = f", depth {band.depth:.1f} (5σ in 2″)" if band.depth is not None else ""
        print(f"  {name}: {seeing}{depth}")
    print(describe_statuses(status, np.asarray(stamps.table["filled_fraction"]), "left out"))
