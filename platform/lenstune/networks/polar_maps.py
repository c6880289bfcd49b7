"""The maps that `polar.UnrollGalaxy` makes, without torch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from lenstune.imaging.preprocessing import asinh, smoothed

__all__ = ["ANGLES", "RADII", "UNROLLINGS", "Unrolling"]

RADII, ANGLES = 24, 48


@dataclass(frozen=True)
class Unrolling:
    """Lengths are shares of the stamp's half-width. Each cell is the mean of `fineness`² points.

    `centring` is the reach and the power of `polar.galaxy_centre`. With `colours`, a stamp in
    several bands also gets the maps of `polar.off_colour`.
    """

    innermost: float
    outermost: float
    centring: tuple[float, int]
    fineness: int
    colours: bool

    def channels(self, bands: int) -> int:
        return (3 + (self.colours and bands > 1)) * bands + 1

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """From preprocessed stamps to (stamps, channels, angle, radius)."""
        count, bands, size, _ = images.shape
        light = np.empty((count, bands, ANGLES, RADII), np.float32)
        centres = (self._centres(images) + 1) * (size / 2) - 0.5
        _sample(np.ascontiguousarray(images), centres, self._points * (size / 2), light)
        steps = self._steps.reshape(RADII, -1).mean(axis=1, dtype=np.float32)
        channels = [
            light / 2,
            2 * (light - np.roll(light, ANGLES // 2, axis=2)),
            2 * (light - np.einsum("sbar->sbr", light)[:, :, None] / ANGLES),
            np.broadcast_to(2 * steps - 1, (count, 1, ANGLES, RADII)),
        ]
        if self.colours and bands > 1:
            channels.append(1.5 * _off_colour(light))
        return np.concatenate(channels, axis=1)

    @cached_property
    def _steps(self) -> np.ndarray:
        return np.linspace(0, 1, RADII * self.fineness)

    @cached_property
    def _points(self) -> np.ndarray:
        """As (x or y, point of the cell, cell)."""
        steps, fineness = self._steps, self.fineness
        radii = self.innermost + (self.outermost - self.innermost) * (steps + steps**2) / 2
        turns = (np.arange(ANGLES * fineness) + (1 - fineness) / 2) / (ANGLES * fineness)
        points = np.multiply.outer([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)], radii)
        cells = points.reshape(2, ANGLES, fineness, RADII, fineness).transpose(0, 2, 4, 1, 3)
        return np.ascontiguousarray(cells.reshape(2, fineness**2, -1), np.float32)

    def _centres(self, images: np.ndarray) -> np.ndarray:
        (reach, power), size = self.centring, images.shape[-1]
        axis = (2 * np.arange(1, size - 1, dtype=np.float32) + 1) / size - 1
        farness = ((axis[:, None] ** 2 + axis**2) / (2 * reach**2)) ** power
        # Pixels this far out have no weight in single precision, however bright they are.
        spread = 4 * np.nan_to_num(images.max() - images.min(), nan=np.inf)
        edge = int(np.argmax(farness.min(axis=0) - farness.min() < spread + 45))
        near, inner = slice(edge, size - edge), slice(edge, size - 2 - edge)
        logs = 4 * smoothed(images[..., near, near].mean(axis=1)) - farness[inner, inner]
        weight = np.exp(logs - logs.max(axis=(1, 2), keepdims=True), dtype=float)
        moments = [np.einsum(way, weight, axis[inner]) for way in ("syx,x->s", "syx,y->s")]
        return (np.column_stack(moments) / weight.sum(axis=(1, 2))[:, None]).astype(np.float32)


# For each network that scores without torch.
UNROLLINGS = {
    "polar": Unrolling(0.05, 0.85, centring=(0.12, 1), fineness=1, colours=False),
    "wide-polar": Unrolling(0.03, 0.98, centring=(0.05, 3), fineness=2, colours=True),
}


def _off_colour(light: np.ndarray) -> np.ndarray:
    growing = np.exp(light.clip(-12, 12))
    flux = (growing - 1 / growing) / 2
    colour = np.einsum("sbar->sbr", flux)[..., 1:5].mean(axis=2) / ANGLES
    colour = colour.clip(min=0)[..., None, None] + 1e-3
    colour /= np.linalg.norm(colour, axis=1, keepdims=True)
    return asinh(flux - colour * (colour * flux).sum(axis=1, keepdims=True))


@njit(cache=True, nogil=True, fastmath={"contract"})
def _sample(images: np.ndarray, centres: np.ndarray, points: np.ndarray, light: np.ndarray) -> None:
    """Bilinear, in pixels. Past its edge, an image repeats its last pixel."""
    count, bands, size, _ = images.shape
    _, per_cell, cells = points.shape
    corners, fractions = np.empty(cells, np.uint32), np.empty((2, cells), np.float32)
    zero, last, share = np.float32(0), np.float32(size - 1), np.float32(1 / per_cell)
    right, above = np.uint64(1), np.uint64(size)
    for stamp in range(count):
        centre_x, centre_y = centres[stamp, 0], centres[stamp, 1]
        if np.isnan(centre_x + centre_y):
            light[stamp] = np.nan
            continue
        light[stamp] = 0
        for point in range(per_cell):
            for cell in range(cells):
                x = min(max(centre_x + points[0, point, cell], zero), last)
                y = min(max(centre_y + points[1, point, cell], zero), last)
                left = min(np.floor(x), last - np.float32(1))
                bottom = min(np.floor(y), last - np.float32(1))
                corners[cell] = np.int32(bottom * np.float32(size) + left)
                fractions[0, cell], fractions[1, cell] = x - left, y - bottom
            for band in range(bands):
                image, total = images[stamp, band].ravel(), light[stamp, band].ravel()
                for cell in range(cells):
                    at, across = np.uint64(corners[cell]), fractions[0, cell]
                    lower = image[at] + across * (image[at + right] - image[at])
                    at += above
                    upper = image[at] + across * (image[at + right] - image[at])
                    total[cell] += share * (lower + fractions[1, cell] * (upper - lower))
