"""Finding the science images in FITS files, with their weights and masks, from headers alone."""

import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from math import prod
from pathlib import Path

from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from lenstune.errors import UserError
from lenstune.storage.places import borrowed
from lenstune.survey import conventions
from lenstune.survey.astrometry import Astrometry
from lenstune.survey.conventions import Role
from lenstune.survey.files import FITS_SUFFIXES, content_suffix, unpacker
from lenstune.survey.shortages import stop_on_shortage
from lenstune.survey.truncation import ends_after

__all__ = ["CUT_SHORT", "DAMAGE", "MAX_IMAGE_SIDE", "Frame", "FrameFinder", "Layer"]

MAX_IMAGE_SIDE = 200_000
MAX_PLANES = 64
# A compression tile is unpacked whole. Surveys' are a row, or a few hundred pixels square.
MAX_TILE_PIXELS = 8192**2

CUT_SHORT = "it is truncated, or one of its headers is damaged"
# What astropy and its decompressors raise on a damaged file.
DAMAGE = (OSError, ValueError, TypeError, KeyError, EOFError, zlib.error, fits.VerifyError)


@dataclass(frozen=True)
class Layer:
    """One plane of pixels in a file. `plane` indexes the axes before (y, x).

    A file that is not `intact` may have lost a mask or weights, so none of its pixels is used.
    """

    path: Path
    hdu: int
    plane: tuple[int, ...]
    role: Role
    fatal_bits: int = -1
    intact: bool = True


@dataclass(frozen=True)
class Frame:
    """One band of one piece of sky. `quality` holds its weights, variances and masks."""

    science: Layer
    quality: tuple[Layer, ...]
    shape: tuple[int, int]
    band: str | None
    zero_point: float | None
    astrometry: Astrometry | None

    @property
    def path(self) -> Path:
        return self.science.path

    @property
    def sky(self) -> Astrometry:
        if self.astrometry is None:
            raise UserError(
                f"{self.path} has no sky coordinates (WCS) in its header. "
                "Use `platform import-stamps` for stamps that are already centred."
            )
        return self.astrometry


@dataclass(frozen=True)
class _Extension:
    path: Path
    index: int
    shape: tuple[int, ...]
    headers: tuple[fits.Header, fits.Header]
    role: Role | None
    intact: bool = True

    @property
    def planes(self) -> list[tuple[int, ...]]:
        if len(self.shape) == 2:
            return [()]
        return [(*[0] * (len(self.shape) - 3), plane) for plane in range(self.shape[-3])]


class FrameFinder:
    """`bands` names the planes, or the extensions, of a file that does not name its own."""

    def __init__(self, bands: Sequence[str] | None) -> None:
        self._bands = tuple(bands or ())
        self._beside: dict[Path, dict[tuple[str, ...], list[Path]]] = {}

    def frames(self, path: Path) -> list[Frame]:
        if conventions.name_role(path) != "science":
            return []
        extensions = _extensions(path)
        science = [each for each in extensions if each.role in ("science", None)]
        if extensions and not science and not extensions[0].intact:
            raise OSError(f"{path.name}: {CUT_SHORT}")
        outside = [_extensions(file, needs_image=True) for file in self._quality_files(path)]
        frames: list[Frame] = []
        for number, image in enumerate(science):
            quality = _own_quality(image, science, extensions)
            quality += [_counterpart(image, number, other) for other in outside]
            frames += _planes(image, quality)
        if len(self._bands) == 1 and all(len(image.planes) == 1 for image in science):
            return [replace(frame, band=frame.band or self._bands[0]) for frame in frames]
        if len(self._bands) == len(frames) and not any(frame.band for frame in frames):
            return [replace(f, band=band) for f, band in zip(frames, self._bands, strict=True)]
        return frames

    def _quality_files(self, path: Path) -> list[Path]:
        """Weights and masks beside `path`, even where the user's glob leaves them out."""
        if path.parent not in self._beside:
            products = self._beside.setdefault(path.parent, defaultdict(list))
            for file in sorted(path.parent.iterdir()):
                is_fits = content_suffix(file) in FITS_SUFFIXES and not file.name.startswith(".")
                if is_fits and conventions.name_role(file) not in ("science", "other"):
                    products[conventions.product_name(file)].append(file)
        beside, name = self._beside[path.parent], conventions.product_name(path)
        # Legacy's one maskbits file serves all of a brick's bands.
        brick = tuple(word for word in name if word != conventions.band_in_name(path))
        shared = [file for file in beside[brick] if "maskbits" in conventions.name_words(file)]
        return list(dict.fromkeys(beside[name] + shared))


def _extensions(path: Path, needs_image: bool = False) -> list[_Extension]:
    found: list[_Extension] = []
    intact = False
    try:
        with warnings.catch_warnings(), stop_on_shortage(path):
            warnings.simplefilter("ignore", AstropyWarning)
            with _opened(path) as hdus:
                for index, hdu in enumerate(hdus):
                    if hdu.is_image and len(hdu.shape) >= 2 and min(hdu.shape) > 0:
                        _check_limits(path, hdu.shape, getattr(hdu, "tile_shape", ()))
                        role = conventions.header_role(hdu.header)
                        headers = (hdu.header, hdus[0].header)
                        found.append(_Extension(path, index, hdu.shape, headers, role))
                intact = ends_after(hdus[-1])
    except DAMAGE as error:
        # A truncated image keeps its footprint, so that the rows on it can name the file.
        if not found:
            raise OSError(f"{path.name}: {error}") from error
    if not found and (needs_image or not intact):
        raise OSError(f"{path.name}: {'it holds no image' if intact else CUT_SHORT}")
    if not intact:
        found = [replace(each, intact=False) for each in found]
    # HSC's layout, when the extensions have lost their names.
    if [(e.role, e.headers[0]["BITPIX"] < 0) for e in found] == [(None, f) for f in (1, 0, 1)]:
        return [found[0], replace(found[1], role="mask"), replace(found[2], role="variance")]
    return found


@contextmanager
def _opened(path: Path) -> Iterator[fits.HDUList]:
    """Of a file on S3 that is not packed, only the headers are fetched."""
    if (opener := unpacker(path)) is None:
        with path.open("rb") as stream, fits.open(stream) as hdus:
            yield hdus
        return
    with borrowed(path) as packed:
        # Merely to open a gzip or bzip2 file, astropy unpacks all of its first image.
        with opener(packed) as file:
            header = fits.Header.fromfile(BytesIO(file.read(2880)), endcard=False)
        if shape := tuple(header[f"NAXIS{axis}"] for axis in range(header["NAXIS"], 0, -1)):
            _check_limits(path, shape, ())
        with fits.open(packed) as hdus:
            yield hdus


def _check_limits(path: Path, shape: tuple[int, ...], tile_shape: Sequence[int]) -> None:
    if max(shape[-2:]) > MAX_IMAGE_SIDE:
        raise UserError(
            f"{path} is wider than the limit of {MAX_IMAGE_SIDE:,} pixels. Divide it into tiles."
        )
    if max(shape[:-3], default=1) > 1 or max(shape[:-2], default=1) > MAX_PLANES:
        raise UserError(
            f"{path} has the shape {shape}. An image is (y, x), or (bands, y, x) with "
            f"at most {MAX_PLANES} bands."
        )
    if prod(map(int, tile_shape)) > MAX_TILE_PIXELS:
        raise UserError(
            f"{path} is compressed in pieces larger than the limit of {MAX_TILE_PIXELS:,} pixels. "
            "Unpack it with funpack."
        )


def _own_quality(
    image: _Extension, science: Sequence[_Extension], extensions: Sequence[_Extension]
) -> list[_Extension]:
    """The weights and masks in the image's own file: the n-th of each kind is the n-th image's."""
    peers = [each.index for each in science if each.shape[-2:] == image.shape[-2:]]
    found = []
    for role in ("weight", "variance", "mask"):
        kind = [e for e in extensions if e.role == role and e.shape[-2:] == image.shape[-2:]]
        if len(peers) == 1 or len(kind) == 1:
            found += kind
        elif len(kind) == len(peers):
            found.append(kind[peers.index(image.index)])
    return found


def _counterpart(image: _Extension, number: int, other: Sequence[_Extension]) -> _Extension:
    match = other[min(number, len(other) - 1)]
    if match.shape[-2:] != image.shape[-2:]:
        raise OSError(f"{match.path.name}: its size is not that of {image.path.name}")
    return replace(match, role=conventions.name_role(match.path))


def _planes(image: _Extension, quality: Sequence[_Extension]) -> Iterator[Frame]:
    own, primary = image.headers
    # The primary's WCS says nothing of an extension of another size, such as a PSF.
    sides = [primary.get(key) for key in ("NAXIS2", "NAXIS1")]
    inherits = "CTYPE1" not in own and (not all(sides) or tuple(sides) == image.shape[-2:])
    try:
        astrometry = Astrometry.from_header(primary if inherits else own)
    except (*DAMAGE, MemoryError) as error:  # wcslib reports some bad headers as MemoryError
        raise OSError(f"{image.path.name}: its WCS is invalid") from error
    count = len(image.planes)
    bands: Sequence[str | None] | None
    bands = conventions.cube_bands(own, count) or conventions.cube_bands(primary, count)
    if count == 1 and ((band := conventions.header_band(image.headers)) or not bands):
        bands = [band or conventions.band_in_name(image.path)]
    zero_point = conventions.zero_point(
        image.headers, astrometry.pixel_scale if astrometry else None
    )
    for number, plane in enumerate(image.planes):
        band = bands[number] if bands else None
        layers = tuple(
            Layer(
                each.path,
                each.index,
                each.planes[number if len(each.planes) == count else 0],
                each.role or "weight",
                conventions.fatal_bits(each.path, each.headers[0], band),
                each.intact,
            )
            for each in quality
        )
        science = Layer(image.path, image.index, plane, "science", intact=image.intact)
        height, width = image.shape[-2:]
        yield Frame(science, layers, (height, width), band, zero_point, astrometry)
