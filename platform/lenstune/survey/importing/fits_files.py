"""Stamps that users bring ready cut, as FITS files."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from lenstune.errors import UserError
from lenstune.imaging.composite import by_wavelength
from lenstune.stamps.checksums import files_checksum, pixels_checksum
from lenstune.stamps.grid import MAX_STAMP_SIZE, Grid
from lenstune.stamps.manifest import Encoding
from lenstune.survey.cutting import Cutter
from lenstune.survey.images import conventions
from lenstune.survey.images.frames import Frame, FrameFinder
from lenstune.survey.images.index import common_zero_point
from lenstune.survey.images.pixels import FramePixels, OpenFiles, UnreadableImageError
from lenstune.survey.images.strays import with_strays
from lenstune.survey.importing.arrays import RawStamps

__all__ = ["read_fits_stamps"]


def read_fits_stamps(
    files: Sequence[Path],
    bands: Sequence[str] | None,
    encoding: Encoding | None,
    zero_point: float | None,
    scale: float | None = None,
) -> RawStamps:
    """Files whose names differ only in the band are one stamp. A WCS turns it north up.

    `zero_point` is that of the files that state none. By default, headers give the `encoding`,
    and the first stamp's WCS the `scale`.
    """
    found = _frames(files, bands)
    encoding = encoding or _stated_encoding(found)
    objects = _objects([_as_encoded(frame, encoding, zero_point) for frame in found])
    first = next(iter(objects.values()))
    names = tuple(bands or by_wavelength(list(first)))
    stamps = [_in_order(frames, names, first) for frames in objects.values()]
    if max((model := stamps[0][0]).shape) > MAX_STAMP_SIZE:
        raise UserError(
            f"{model.path} is wider than the limit of {MAX_STAMP_SIZE} pixels for a stamp. Give a "
            "catalogue, and such files as its --images."
        )
    if model.astrometry and scale is None:
        scale = float(f"{model.astrometry.pixel_scale:.4g}")
    values = {"bands": names, "size": model.shape[0], "pixel_scale": scale}
    zero_point = common_zero_point([frame for frames in stamps for frame in frames])
    cutter = Cutter(Grid.parse(values, str(model.path)), zero_point)
    positions = np.array([_middle(frames[0]) for frames in stamps])

    def planes(index: int, plane: Callable[[FramePixels], np.ndarray]) -> np.ndarray:
        try:
            with OpenFiles() as opened:
                return np.stack([plane(FramePixels(frame, opened)) for frame in stamps[index]])
        except UnreadableImageError as error:
            raise UserError(f"{error}. Replace it, or move it out of the folder.") from error

    def read(index: int) -> np.ndarray:
        return planes(index, lambda image: _plane(image, positions[index], cutter))

    def checksum(index: int) -> str:
        if model.astrometry:
            return files_checksum(frame.path for frame in stamps[index])
        return pixels_checksum(planes(index, lambda image: image.patch(0, 0, *model.shape)))

    return RawStamps(
        len(stamps),
        read,
        checksum,
        encoding,
        files=[frames[0].path for frames in stamps],
        bands=names,
        pixel_scale=scale,
        zero_point=zero_point,
        positions=positions,
    )


def _frames(files: Sequence[Path], bands: Sequence[str] | None) -> list[Frame]:
    finder = FrameFinder(bands)
    frames: list[Frame] = []
    for path in files:
        try:
            frames += finder.frames(path)
        except OSError as error:
            cause = str(error).removeprefix(f"{path.name}: ")
            raise UserError(f"Cannot read {path}: {cause}") from error
    if not frames:
        raise UserError(f"{files[0].parent} holds no science images.")
    return with_strays(frames, finder, files)


def _stated_encoding(frames: Sequence[Frame]) -> Encoding:
    picture = next((frame for frame in frames if frame.stretch), None)
    if picture and (flux := next((frame for frame in frames if not frame.stretch), None)):
        raise UserError(
            f"{picture.path} is a stretched picture ({picture.stretch}), and {flux.path} is flux. "
            "Import them apart, or say what both hold with --encoding."
        )
    return "display" if picture else "linear"


def _as_encoded(frame: Frame, encoding: Encoding, zero_point: float | None) -> Frame:
    if encoding == "display":
        return replace(frame, stretch=frame.stretch or "--encoding display", zero_point=None)
    own = zero_point if frame.zero_point is None else frame.zero_point
    return replace(frame, stretch=None, zero_point=own)


def _objects(found: Sequence[Frame]) -> dict[tuple[object, ...], dict[str, Frame]]:
    objects: dict[tuple[object, ...], dict[str, Frame]] = defaultdict(dict)
    for path, in_file in groupby(found, lambda frame: frame.path):
        frames = list(in_file)
        for number, frame in enumerate(frames):
            band = frame.band or ("grey" if len(frames) == 1 else f"band{number + 1}")
            name = [word for word in conventions.product_name(path) if word != band]
            if band in (known := objects[path.parent, *name]):
                raise UserError(f"{known[band].path} and {path} both hold one stamp's band {band}.")
            known[band] = replace(frame, band=band)
    return objects


def _in_order(
    frames: dict[str, Frame], bands: Sequence[str], first: dict[str, Frame]
) -> list[Frame]:
    if missing := [band for band in bands if band not in frames]:
        raise UserError(
            f"{next(iter(frames.values())).path} has no band {', '.join(missing)}. "
            f"It has: {', '.join(frames)}."
        )
    model = first[bands[0]]
    for frame in (frames[band] for band in bands):
        if frame.shape != (model.shape[0], model.shape[0]):
            raise UserError(
                f"{frame.path} is {frame.shape[1]} × {frame.shape[0]} px, and every stamp must be "
                f"{model.shape[0]} px square. `platform cutouts` cuts them to size."
            )
        if (frame.astrometry is None) != (model.astrometry is None):
            raise UserError(f"Only one of {frame.path} and {model.path} has a WCS.")
    return [frames[band] for band in bands]


def _middle(frame: Frame) -> np.ndarray:
    if frame.astrometry is None:
        return np.full(2, np.nan)
    return np.ravel(frame.astrometry.to_sky((np.array([frame.shape]) - 1) / 2))


def _plane(image: FramePixels, position: np.ndarray, cutter: Cutter) -> np.ndarray:
    """The pixels as they are stored, unless a WCS shows that they are not on the wanted grid."""
    size, frame = cutter.grid.size, image.frame
    if frame.astrometry is not None:
        [centre], [per_arcsec] = frame.astrometry.locate(position[:1], position[1:])
        jacobian = per_arcsec * cutter.grid.known_scale("The stamp")
        # North differs by a fraction of a degree across a tile, which is not worth a resampling.
        turned = np.abs(jacobian - np.eye(2)).max() > 0.02
        if turned or np.abs(centre - (size - 1) / 2).max() > 0.1:
            plane, _, filled = cutter.plane(image, centre, jacobian)
            if plane is None:
                return np.full((size, size), np.nan, np.float32)
            if filled:
                plane[_gaps(image, centre, jacobian, size)] = np.nan
            return plane
    return image.patch(0, 0, size, size) * np.float32(cutter.flux_factor(frame))


def _gaps(image: FramePixels, centre: np.ndarray, jacobian: np.ndarray, size: int) -> np.ndarray:
    """The pixels of a turned stamp that had no data, so that they count as filled."""
    from scipy import ndimage

    offsets = np.indices((size, size))[::-1] - (size - 1) / 2
    x, y = centre[:, None, None] + np.tensordot(jacobian, offsets, 1)
    missing = np.isnan(image.patch(0, 0, size, size))
    return ndimage.map_coordinates(missing, [y, x], order=0, mode="grid-constant", cval=True)
