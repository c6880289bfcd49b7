"""Making a stamp set from stamps that are already cut."""

from collections.abc import Mapping, Sequence
from itertools import batched, chain
from math import prod
from pathlib import Path
from typing import Any, get_args

import numpy as np
from astropy.table import Table

from lenstune.catalogues.catalogue import CatalogueLike, Columns, catalogue_origin
from lenstune.errors import UserError, log
from lenstune.imaging.composite import by_wavelength
from lenstune.imaging.stretches import named_stretch
from lenstune.progress import track
from lenstune.stamps.grid import Grid, in_arcsec, split_bands
from lenstune.stamps.instrument import Band, Instrument
from lenstune.stamps.manifest import Encoding, Manifest
from lenstune.stamps.splits import absent_classes, whole_number
from lenstune.stamps.stamp_set import StampSet
from lenstune.stamps.writing import new_set
from lenstune.storage.files import FITS_SUFFIXES, content_suffix, find_files
from lenstune.survey.gaps import mend_stamp
from lenstune.survey.importing.arrays import (
    PICTURE_SUFFIXES,
    RawStamps,
    from_array,
    read_array,
    read_files,
    unstretched,
)
from lenstune.survey.importing.fits_files import read_fits_stamps
from lenstune.survey.importing.rows import folder_labels, stamp_rows
from lenstune.survey.planning import BATCH_BYTES
from lenstune.survey.seeing import stamps_seeing
from lenstune.survey.stamp_table import (
    check_labels,
    number_classes,
    read_labels,
    stamp_table,
)
from lenstune.survey.statuses import OK, refuse_if_none_usable, skipped_rows

__all__ = ["import_set"]

ASSUMED_FIELD = 30.0  # arcsec, to keep neighbours in one split when the pixel scale is unknown
UNREAD_PICTURES = (".tif", ".tiff", ".gif", ".bmp", ".webp")


def import_set(
    source: Path | np.ndarray,
    output: Path | None,
    *,
    bands: str | Sequence[str] | None,
    pixel_scale: float | None,
    table: CatalogueLike | Mapping[str, Any] | None,
    encoding: Encoding | None,
    zero_point: float | None,
    seeing: float | None,
    seed: int,
    columns: Columns | None = None,
    label_column: str | None = None,
    stretch: str | None = None,
) -> StampSet:
    """The usable stamps of an array, or of a folder with a subfolder for each class."""
    if encoding not in (None, *get_args(Encoding)):
        raise UserError(f"--encoding is linear or display, and not {encoding}.")
    bands, path = split_bands(bands), str(source) if isinstance(source, Path) else "The array"
    undone = None if stretch is None else named_stretch(stretch)
    if undone and encoding == "linear":
        raise UserError("--stretch is for pictures, and --encoding says flux. Give only one.")
    if isinstance(source, Path):
        raw, origin = _open(source, bands, encoding, zero_point), str(source.absolute())
    else:
        raw, origin = from_array(source, path, encoding), "an array in memory"
    seed = whole_number(seed, "--seed", 0)
    listed = None if table is None or isinstance(table, Mapping) else catalogue_origin(table)
    recipe = {"command": "import-stamps", "path": origin, "table": listed, "seed": seed}
    if undone:
        raw, bands = unstretched(raw, undone, path), bands or undone.bands
        zero_point = undone.zero_point if zero_point is None else zero_point
        recipe["stretch"] = stretch
    rows = stamp_rows(raw, table, columns)
    if label_column and table is None:
        raise UserError("--label-column names a column of --table, and none was given.")
    labels, by_folder = read_labels(rows, label_column), False
    if labels is None and isinstance(source, Path) and source.is_dir():
        labels, by_folder = folder_labels(source, raw.files), True
    elif labels is None and raw.labels is not None:
        check_labels(labels := raw.labels, f"{path}: the array of labels")
    classes: tuple[str, ...] = ()
    if labels is not None:
        classes, indices = number_classes(labels, by_value=not by_folder)
    if len(classes) == 1:
        raise UserError(
            f"{path if table is None else rows.name} has the single class {classes[0]}. Add stamps "
            "of another class, or rename the labels to import stamps without them."
        )
    grid, channels = _grid(raw, bands, in_arcsec(pixel_scale), path)

    status = np.full(raw.count, OK, object)
    filled = np.zeros(raw.count, np.float32)
    step = max(1, BATCH_BYTES // (4 * prod(grid.shape)))
    with new_set(output, grid, raw.count) as stamps:
        for batch in track(batched(range(raw.count), step), "Importing", -(-raw.count // step)):
            pixels = np.stack([_channels(raw, index, channels, path) for index in batch])
            for index, stamp in zip(batch, pixels, strict=True):
                status[index], filled[index] = mend_stamp(stamp)
            stamps.add(pixels[status[list(batch)] == OK, :, :: -1 if raw.top_down else 1])
        refuse_if_none_usable(status, path)

        kept = np.flatnonzero(status == OK)
        if len(kept) < raw.count and not isinstance(source, Path):
            log.warning(
                "warning: %d of the array's %d stamps are left out, so the set's rows are not the "
                "array's. Match them by `table['id']`, and see `skipped` for the reasons.",
                *(raw.count - len(kept), raw.count),
            )
        measured = {"filled_fraction": filled[kept]}
        if classes:
            measured["label"] = indices[kept]
        field = grid.size * grid.pixel_scale if grid.pixel_scale else ASSUMED_FIELD
        # In a stretched picture, a star's width at half maximum is not the seeing.
        sample = stamps.pixels[:step] if raw.encoding == "linear" else None
        if raw.rgb and len(grid.bands) == 3:
            recipe["red_green_blue"] = ", ".join(by_wavelength(grid.bands)[::-1])
        name = output.resolve().name if output else "survey"
        values = {
            "grid": grid,
            "encoding": raw.encoding,
            "instrument": _instrument(name, grid, sample, in_arcsec(seeing)),
            "zero_point": zero_point if raw.zero_point is None else raw.zero_point,
            "classes": classes,
            "recipe": recipe,
        }
        described = stamp_table(rows, kept, measured, field, seed)
        if classes:
            _warn_of_absent_classes(described, classes)
        return stamps.finish(
            Manifest.parse(values, path), described, skipped_rows(status, rows.ids)
        )


def _warn_of_absent_classes(table: Table, classes: Sequence[str]) -> None:
    splits, labels = np.asarray(table["split"], str), np.asarray(table["label"])
    if absent := absent_classes(splits, labels, classes):
        log.warning(
            "warning: a search cannot train on these labels, as %s. A class needs three stamps "
            "that do not overlap, and a given split column is kept.",
            "; ".join(absent),
        )


def _open(
    path: Path, bands: Sequence[str] | None, encoding: Encoding | None, zero_point: float | None
) -> RawStamps:
    if path.is_file() and path.suffix.lower() in (".npy", ".npz"):
        return read_array(path, encoding)
    kinds = (FITS_SUFFIXES, PICTURE_SUFFIXES, (".npy",))
    files = find_files(path, [*chain(*kinds), *UNREAD_PICTURES], "stamps")
    # Passing over them would lose stamps, or a whole class, without a word.
    if unread := [file for file in files if content_suffix(file) in UNREAD_PICTURES]:
        raise UserError(f"{unread[0]} is not a PNG or JPEG picture. Convert it, or move it away.")
    kind = next((kind for kind in kinds if content_suffix(files[0]) in kind), None)
    if kind is None:
        raise UserError(f"{path}: give a .npy or .npz file, or a folder of stamps.")
    if strays := [file for file in files if content_suffix(file) not in kind]:
        raise UserError(f"{path} mixes kinds of file: {files[0].name} and {strays[0].name}.")
    if kind == FITS_SUFFIXES:
        return read_fits_stamps(files, bands, encoding, zero_point)
    return read_files(files, encoding)


def _channels(raw: RawStamps, index: int, channels: list[int], path: str) -> np.ndarray:
    stamp = raw.read(index)
    if len(channels) < len(stamp) and not np.array_equal(stamp[1:], stamp[:-1], equal_nan=True):
        owner = raw.files[index] if raw.files else f"Stamp {index + 1} of {path}"
        raise UserError(f"{owner} is in colour, and --bands names one band. Name three.")
    return stamp[channels]


def _grid(
    raw: RawStamps, bands: Sequence[str] | None, pixel_scale: float | None, path: str
) -> tuple[Grid, list[int]]:
    """The grid of the set, and the stored channel that holds each of its bands."""
    first = raw.read(0)
    count, size, _ = first.shape
    if raw.pixel_scale and pixel_scale and abs(pixel_scale / raw.pixel_scale - 1) > 0.01:
        raise UserError(
            f"{path} has {raw.pixel_scale}″ pixels by its WCS, not {pixel_scale}″. Leave out "
            "--pixel-scale, or resample with `platform cutouts`."
        )
    unnamed = ["grey"] if count == 1 else [f"band{number + 1}" for number in range(count)]
    names = tuple(raw.bands or bands or (["blue", "green", "red"] if raw.rgb else unnamed))
    if raw.rgb and len(names) == 1 and (first == first[0]).all():
        channels = [0]
    elif len(names) != count:
        raise UserError(f"{path} has {count} bands, and --bands names {len(names)}.")
    elif raw.rgb:
        channels = [2 - by_wavelength(names).index(name) for name in names]
    else:
        channels = list(range(count))
    values = {"bands": names, "size": size, "pixel_scale": raw.pixel_scale or pixel_scale}
    return Grid.parse(values, path), channels


def _instrument(
    name: str, grid: Grid, sample: np.ndarray | None, seeing: float | None
) -> Instrument | None:
    """With the `seeing` that was given, or else that of the stars in the `sample` of stamps."""
    if grid.pixel_scale is None:
        return None
    bands = dict.fromkeys(grid.bands, Band.parse({"seeing": seeing}, "--seeing"))
    if seeing is None and sample is not None:
        widths = stamps_seeing(sample, grid.pixel_scale)
        # A band with too few stars is more like the others than like any named survey.
        if measured := [width for width in widths if width]:
            for band, width in zip(grid.bands, widths, strict=True):
                bands[band] = Band(seeing=width or round(float(np.median(measured)), 3))
    return Instrument(name=name, pixel_scale=grid.pixel_scale, bands=bands)
