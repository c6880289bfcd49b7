"""Patches of an image, with the pixels that cannot be trusted marked."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from astropy.io import fits

from lenstune.errors import UserError
from lenstune.storage.files import unpacker
from lenstune.storage.places import borrowed, require_visible
from lenstune.survey.gaps import constant_fill, is_plain_sky
from lenstune.survey.images.conventions import softening
from lenstune.survey.images.extensions import no_room_to_unpack, stop_on_shortage
from lenstune.survey.images.frames import Frame, Layer
from lenstune.survey.images.layouts import EVERY_BIT
from lenstune.survey.images.planes import Box, astropy_alone, open_plane
from lenstune.survey.statuses import UNREADABLE

__all__ = ["FramePixels", "OpenFiles", "UnreadableImageError", "check_mask_bits"]

# A softened value of 20 is 10⁸ times the noise.
MAX_SOFTENED = 20


class UnreadableImageError(Exception):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{UNREADABLE}: {path.name}")


def check_mask_bits(mask_bits: int | None) -> None:
    if mask_bits is not None and not 0 <= mask_bits < 2**63:
        raise UserError(f"--mask-bits is a sum of powers of 2 below 2^63, and not {mask_bits}.")


class _Values:
    """The pixels of one layer, with the header's scaling applied."""

    def __init__(self, hdu: fits.ImageHDU, layer: Layer) -> None:
        self._stored = open_plane(hdu, layer.plane)
        self._scale, self._zero = hdu.header.get("BSCALE", 1), hdu.header.get("BZERO", 0)
        self._blank = hdu.header.get("BLANK") if hdu.header["BITPIX"] > 0 else None
        self._softening = None if layer.role == "mask" else softening(hdu.header)

    def read(self, box: Box) -> np.ndarray:
        values = self._stored[box]
        if self._scale != 1 or self._zero != 0 or self._blank is not None:
            scaled = values * float(self._scale) + self._zero
            values = np.where(values == self._blank, np.nan, scaled)
        return _unsoftened(values, *self._softening) if self._softening else values


def _unsoftened(values: np.ndarray, scale: float, offset: float) -> np.ndarray:
    size = np.abs(values)
    # A script that has turned the image into flux may have left the cards in its header.
    if np.count_nonzero(size > MAX_SOFTENED) > np.count_nonzero(size <= MAX_SOFTENED):
        return values
    known = np.where(size <= MAX_SOFTENED, values.astype(float), np.nan)
    return offset + 2 * scale * np.sinh(known * np.log(10) / 2.5)


class OpenFiles(ExitStack):
    """Opens each FITS file once, for all the frames in it, until its block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._files: dict[Path, fits.HDUList] = {}

    def values(self, layer: Layer) -> _Values:
        if layer.path not in self._files:
            require_visible(layer.path.parent, "the images")
            path = self._unpacked(self.enter_context(borrowed(layer.path)))
            with astropy_alone():
                hdus = fits.open(path, memmap=True, do_not_scale_image_data=True)
            self._files[layer.path] = self.enter_context(hdus)
        with astropy_alone():
            return _Values(self._files[layer.path][layer.hdu], layer)

    def _unpacked(self, path: Path) -> Path:
        """A gzip or bzip2 stream cannot be read out of order, and may not fit in memory."""
        if (opener := unpacker(path)) is None:
            return path
        try:
            folder = self.enter_context(TemporaryDirectory(prefix="lenstune-"))
        except OSError as error:
            raise no_room_to_unpack(path, error) from error
        with opener(path) as packed, (copy := Path(folder, "image.fits")).open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        return copy


class FramePixels:
    """`mask_bits` replaces the bits of each mask that mark a pixel as unusable."""

    def __init__(self, frame: Frame, files: OpenFiles, mask_bits: int | None = None) -> None:
        self.frame = frame
        self._files, self._mask_bits = files, mask_bits
        self._planes: dict[Layer, _Values] = {}

    def patch(self, left: int, bottom: int, width: int, height: int) -> np.ndarray:
        """Float32 pixels, NaN where they are off the image, blank, masked or unweighted."""
        rows = slice(max(bottom, 0), min(bottom + height, self.frame.shape[0]))
        columns = slice(max(left, 0), min(left + width, self.frame.shape[1]))
        if rows.start >= rows.stop or columns.start >= columns.stop:
            return np.full((height, width), np.nan, np.float32)
        inside = self._marked((rows, columns))
        if inside.shape == (height, width):
            return inside
        patch = np.full((height, width), np.nan, np.float32)
        y, x = rows.start - bottom, columns.start - left
        patch[y : y + inside.shape[0], x : x + inside.shape[1]] = inside
        return patch

    def read(self, layer: Layer, box: Box) -> np.ndarray:
        """The values of the image, or of its weights or mask, with nothing marked."""
        if not layer.intact:
            raise UnreadableImageError(layer.path)
        try:
            with stop_on_shortage(layer.path):
                if layer not in self._planes:
                    self._planes[layer] = self._files.values(layer)
                return self._planes[layer].read(box)
        except UserError:
            raise
        except Exception as error:  # CFITSIO's decompressors raise a private class of their own
            raise UnreadableImageError(layer.path) from error

    def _marked(self, box: Box) -> np.ndarray:
        pixels = np.array(self.read(self.frame.science, box), np.float32, order="C")
        if not is_plain_sky(pixels):
            pixels[np.isinf(pixels)] = np.nan
            # A picture is flat wherever its stretch clips it.
            if not self.frame.stretch:
                pixels[constant_fill(pixels)] = np.nan
        for layer in self.frame.quality:
            pixels[self._unusable(layer, self.read(layer, box))] = np.nan
        return pixels

    def _unusable(self, layer: Layer, values: np.ndarray) -> np.ndarray:
        if layer.role == "mask":
            bits = layer.fatal_bits if self._mask_bits is None else self._mask_bits
            # A blank has none of a survey's own bits, and some surveys store good pixels so.
            blank = EVERY_BIT if layer.fatal_bits == EVERY_BIT else 0
            whole = np.nan_to_num(values, nan=blank) if values.dtype.kind == "f" else values
            return whole.astype(np.int64) & bits != 0
        return ~((values > 0) & (values < layer.no_data_variance))
