"""Reading patches of an image, and no more of its file than they need."""

import bz2
import gzip
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from io import BufferedIOBase
from itertools import product
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from scipy import ndimage

from lenstune.survey.frames import Frame, Layer

__all__ = ["FramePixels", "OpenFiles", "UnreadableImageError", "open_files"]

CACHE_BYTES = 128 * 2**20
_UNPACKERS: dict[str, Callable[[Path], BufferedIOBase]] = {
    ".gz": gzip.GzipFile,
    ".bz2": bz2.BZ2File,
}


class UnreadableImageError(Exception):
    def __init__(self, path: Path) -> None:
        super().__init__(f"unreadable image: {path.name}")


class _Plane:
    """The pixels of one layer. Compressed tiles are kept, so each is decompressed only once."""

    def __init__(self, hdu: fits.ImageHDU, layer: Layer) -> None:
        self._hdu, self._plane = hdu, layer.plane
        self._scale, self._zero = hdu.header.get("BSCALE", 1), hdu.header.get("BZERO", 0)
        self._blank = hdu.header.get("BLANK") if hdu.header["BITPIX"] > 0 else None
        self._block_shape = None
        if isinstance(hdu, fits.CompImageHDU):
            height, width = (int(side) for side in hdu.tile_shape[-2:])
            self._block_shape = (height * ceil(32 / height), width * ceil(256 / width))
            blocks = max(4, CACHE_BYTES // (4 * self._block_shape[0] * self._block_shape[1]))
            self._block = lru_cache(blocks)(self._decompress)

    def read(self, rows: range, columns: range) -> np.ndarray:
        stored = self._stored(rows, columns)
        if self._scale == 1 and self._zero == 0 and self._blank is None:
            return stored
        return np.where(stored == self._blank, np.nan, stored * float(self._scale) + self._zero)

    def _stored(self, rows: range, columns: range) -> np.ndarray:
        if self._block_shape is None:
            return self._hdu.data[
                *self._plane, rows.start : rows.stop, columns.start : columns.stop
            ]
        height, width = self._block_shape
        down = range(rows.start // height, rows[-1] // height + 1)
        across = range(columns.start // width, columns[-1] // width + 1)
        pieces = {
            (j, i): self._block(j, i)[
                max(rows.start - j * height, 0) : rows.stop - j * height,
                max(columns.start - i * width, 0) : columns.stop - i * width,
            ]
            for j, i in product(down, across)
        }
        return np.block([[pieces[j, i] for i in across] for j in down])

    def _decompress(self, j: int, i: int) -> np.ndarray:
        assert self._block_shape is not None
        (height, width), (top, right) = self._block_shape, self._hdu.shape[-2:]
        rows = slice(j * height, min((j + 1) * height, top))
        return self._hdu.section[*self._plane, rows, i * width : min((i + 1) * width, right)]


class OpenFiles:
    """Opens each FITS file once, for all the frames in it."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._files: dict[Path, fits.HDUList] = {}

    def plane(self, layer: Layer) -> _Plane:
        if layer.path not in self._files:
            hdus = fits.open(self._unpacked(layer.path), memmap=True, do_not_scale_image_data=True)
            self._files[layer.path] = self._stack.enter_context(hdus)
        return _Plane(self._files[layer.path][layer.hdu], layer)

    def _unpacked(self, path: Path) -> Path:
        """A gzip or bzip2 stream cannot be read out of order, and may not fit in memory."""
        if (opener := _UNPACKERS.get(path.suffix.lower())) is None:
            return path
        copy = Path(self._stack.enter_context(TemporaryDirectory(prefix="lenstune-"))) / path.stem
        with opener(path) as packed, copy.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        return copy


@contextmanager
def open_files() -> Iterator[OpenFiles]:
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyWarning)
        yield OpenFiles(stack)


class FramePixels:
    """`mask_bits` replaces the bits of each mask that mark a pixel as unusable."""

    def __init__(self, frame: Frame, files: OpenFiles, mask_bits: int | None = None) -> None:
        self.frame = frame
        self._files, self._mask_bits = files, mask_bits
        self._planes: dict[Layer, _Plane] = {}

    def patch(self, left: int, bottom: int, width: int, height: int) -> np.ndarray:
        """Float32 pixels, NaN where they are off the image, blank, masked or unweighted."""
        patch = np.full((height, width), np.nan, np.float32)
        rows = range(max(bottom, 0), min(bottom + height, self.frame.shape[0]))
        columns = range(max(left, 0), min(left + width, self.frame.shape[1]))
        if rows and columns:
            inside = patch[
                rows.start - bottom : rows.stop - bottom, columns.start - left : columns.stop - left
            ]
            inside[:] = self._read(self.frame.science, rows, columns)
            inside[_padding(inside) | np.isinf(inside)] = np.nan
            for layer in self.frame.quality:
                inside[self._unusable(layer, self._read(layer, rows, columns))] = np.nan
        return patch

    def _read(self, layer: Layer, rows: range, columns: range) -> np.ndarray:
        try:
            if layer not in self._planes:
                self._planes[layer] = self._files.plane(layer)
            return self._planes[layer].read(rows, columns)
        except Exception as error:  # CFITSIO's decompressors raise a private class of their own
            raise UnreadableImageError(layer.path) from error

    def _unusable(self, layer: Layer, values: np.ndarray) -> np.ndarray:
        if layer.role == "mask":
            bits = layer.fatal_bits if self._mask_bits is None else self._mask_bits
            return np.nan_to_num(values, nan=-1).astype(np.int64) & bits != 0
        return ~(np.isfinite(values) & (values > 0))


def _padding(pixels: np.ndarray) -> np.ndarray:
    """Stacking programs write exact zeros where there was no exposure, which noise never does."""
    zero = pixels == 0
    if zero.all():
        return zero
    if np.count_nonzero(zero) < 9 or not (pixels < 0).any():
        return np.zeros_like(zero)
    return ndimage.binary_opening(zero, np.ones((3, 3)))
