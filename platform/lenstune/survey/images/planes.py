"""Rectangles of one FITS image as they are stored, with no more of the file read than they need.

With astropy's `section` alone, cutting stamps takes six times as long from a plain image, and four
times from a small one that is compressed in rows.
"""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from math import ceil, prod
from threading import RLock
from typing import Any

import numba
import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from lenstune.lensing.kernels.vector_math import primitive

__all__ = ["Box", "astropy_alone", "open_plane"]

CACHE_BYTES = 64 * 2**20
# Each call to astropy costs as much as decompressing about this many pixels.
_BLOCK_PIXELS = 2**18

# Rows and columns, which lie inside the image.
type Box = tuple[slice, slice]

_ASTROPY = RLock()
_pread: Any = numba.types.ExternalFunction(
    "pread", numba.intp(numba.intc, numba.uintp, numba.uintp, numba.int64)
)


@contextmanager
def astropy_alone() -> Iterator[None]:
    """Neither warning filters nor CFITSIO's decompressors are safe in two threads at once."""
    with _ASTROPY, warnings.catch_warnings(action="ignore", category=AstropyWarning):
        yield


def open_plane(hdu: fits.ImageHDU, plane: tuple[int, ...]) -> "np.ndarray | _Plain | _Compressed":
    """`plane` indexes the axes before (y, x). Index the result by a `Box` while the file's open."""
    if isinstance(hdu, fits.CompImageHDU):
        return _Compressed(hdu, plane)
    return hdu.data[plane] if hdu.fileinfo()["file"].compression else _Plain(hdu, plane)


class _Plain:
    """Read row by row. A memory map would also load the pages around each, and keep them all."""

    def __init__(self, hdu: fits.ImageHDU, plane: tuple[int, ...]) -> None:
        place, bits = hdu.fileinfo(), hdu.header["BITPIX"]
        self._file = place["file"]._file.fileno()
        self._type = np.dtype(f"{'f' if bits < 0 else 'u' if bits == 8 else 'i'}{abs(bits) // 8}")
        self._row_bytes = hdu.shape[-1] * self._type.itemsize
        if os.fstat(self._file).st_size < place["datLoc"] + prod(hdu.shape[:-1]) * self._row_bytes:
            raise OSError("the file is truncated")
        first_row = int(np.ravel_multi_index((*plane, 0), hdu.shape[:-1]))
        self._start = place["datLoc"] + first_row * self._row_bytes

    def __getitem__(self, box: Box) -> np.ndarray:
        stored = np.empty([side.stop - side.start for side in box], self._type)
        start = self._start + box[0].start * self._row_bytes + box[1].start * self._type.itemsize
        if not _read_rows(self._file, start, self._row_bytes, stored.view(f"u{stored.itemsize}")):
            raise OSError("the file could not be read")
        return stored


@numba.njit(cache=True, nogil=True)
def _read_rows(file: int, start: int, step: int, rows: np.ndarray) -> bool:
    """Into the processor's own order of bytes, which NumPy is several times slower to reach."""
    length = rows.shape[1] * rows.itemsize
    for number in range(len(rows)):
        row = rows[number]
        if _pread(file, row.ctypes.data, length, start + number * step) != length:
            return False
        for x in range(len(row)):
            row[x] = _from_big_endian(row[x])
    return True


@primitive
def _from_big_endian(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_alike = value.bitwidth == 8 or sys.byteorder == "big"
        return arguments[0] if is_alike else builder.bswap(arguments[0])

    return value(value), emit


class _Compressed:
    """The latest blocks of tiles are kept, so stamps read in order of y decompress each once."""

    def __init__(self, hdu: fits.CompImageHDU, plane: tuple[int, ...]) -> None:
        height, width = (int(side) for side in hdu.tile_shape[-2:])
        width *= ceil(256 / width)
        height *= ceil(min(32, _BLOCK_PIXELS / width) / height)

        @lru_cache(max(4, CACHE_BYTES // (4 * height * width)))
        def block(y: int, x: int) -> np.ndarray:
            top, right = hdu.shape[-2:]
            with astropy_alone():
                return hdu.section[*plane, y : min(y + height, top), x : min(x + width, right)]

        self._block, self._shape = block, (height, width)

    def __getitem__(self, box: Box) -> np.ndarray:
        down, across = (
            [
                (at, slice(max(side.start - at, 0), side.stop - at))
                for at in range(side.start // step * step, side.stop, step)
            ]
            for side, step in zip(box, self._shape, strict=True)
        )
        return np.block([[self._block(y, x)[rows, part] for x, part in across] for y, rows in down])
