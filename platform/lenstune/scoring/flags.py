"""Flags: what a stamp's own pixels say against trusting its score."""

from collections import Counter
from collections.abc import Sequence
from enum import IntFlag, auto

import numpy as np

from lenstune.imaging.sky import sky_and_noise
from lenstune.scoring.trails import has_trail

__all__ = ["Flag", "count_flags", "flag_words", "levels_and_noise", "pixel_flags"]

# Every stamp is binned to this many cells a side, so the work hardly grows with its size.
CELLS = 25
# In arcsec: where the central galaxy's peak is sought, and where a neighbour can hide an arc.
CORE, REACH = 0.8, 6.0
# A bright neighbour's brightest square arcsecond, over the central galaxy's.
BRIGHTER = 3.0
# The rise of a steep sky across the stamp, over the noise of a pixel.
STEEP = 3.0
# In a band that lacks the galaxy, its peak is near a pixel's noise, and its S/N below this share
# of that in its best band. Real red galaxies have 0.1 or more in g, and may have nothing in u.
ABSENT = 0.04
# The S/N at which a galaxy should show in every band.
PLAIN = 10.0


class Flag(IntFlag):
    TRAIL = auto()
    BRIGHT_NEIGHBOUR = auto()
    POOR_SEEING = auto()
    GRADIENT = auto()
    MISSING_BAND = auto()

    @property
    def words(self) -> str:
        """As in `trail, bright neighbour`."""
        return ", ".join(str(flag.name).lower().replace("_", " ") for flag in self)


def flag_words(flags: np.ndarray) -> np.ndarray:
    kinds, places = np.unique(flags, return_inverse=True)
    return np.array([Flag(kind).words for kind in kinds.tolist()], object)[places]


def count_flags(flags: np.ndarray) -> dict[str, int]:
    """The rows that have each flag, the commonest first."""
    counts = Counter({flag.words: int(np.count_nonzero(flags & flag)) for flag in Flag})
    return dict((+counts).most_common())


def pixel_flags(pixels: np.ndarray, bands: Sequence[str], pixel_scale: float) -> np.ndarray:
    """All but `POOR_SEEING`, for (stamps, bands, y, x). Each band may have a unit of its own."""
    if not len(pixels):
        return np.zeros(0, np.uint8)
    size = pixels.shape[-1]
    count = min(CELLS, size)
    cells = _box_means(pixels, (np.arange(count) - (count - 1) / 2) * size / count, size / count)
    sky, noise = levels_and_noise(pixels)
    trails = has_trail(cells)
    core, around = _peaks(pixels, pixel_scale) - sky
    signal = np.divide(core, noise, out=np.zeros_like(core), where=noise > 0)

    # In another band, a blue arc can outshine its lens. And a trail is no neighbour.
    deepest = np.arange(len(pixels)), np.where(trails, -np.inf, signal).argmax(axis=1)
    outshone = (around > BRIGHTER * np.maximum(core, noise)) & ~trails
    blank = np.ptp(cells, axis=(-2, -1)) <= 1e-5 * np.abs(sky)
    blank |= (noise == 0) & (noise > 0).any(axis=1, keepdims=True)
    best = signal.max(axis=1, keepdims=True)
    absent = (signal < np.minimum(1.5, ABSENT * best)) & (best > PLAIN) & (np.array(bands) != "u")
    # A trail along an edge swells the noise.
    absent &= ~trails
    steep = (_sky_rise(cells) > STEEP * noise) & (noise > 0) & ~trails
    return (
        Flag.TRAIL * trails.any(axis=1)
        | Flag.BRIGHT_NEIGHBOUR * outshone[deepest]
        | Flag.GRADIENT * steep.any(axis=1)
        | Flag.MISSING_BAND * (blank | absent).any(axis=1)
    ).astype(np.uint8)


def levels_and_noise(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each plane, as a finder measures them, and whatever the slope of the sky."""
    # A slope cancels in the sum of a stamp and itself turned by half a circle.
    level, noise = sky_and_noise(pixels + pixels[..., ::-1, ::-1])
    return level[..., 0, 0] / 2, noise[..., 0, 0] / 2**0.5


def _box_means(pixels: np.ndarray, offsets: np.ndarray, width: float) -> np.ndarray:
    """In squares of this width, at these offsets from the centre on both axes, all in pixels."""
    places = np.arange(pixels.shape[-1]) - (pixels.shape[-1] - 1) / 2
    overlap = np.clip((width + 1) / 2 - np.abs(places - offsets[:, None]), 0, min(width, 1))
    weights = (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)
    return weights @ pixels @ np.ascontiguousarray(weights.T)


def _peaks(pixels: np.ndarray, pixel_scale: float) -> np.ndarray:
    """The brightest square arcsecond of the central galaxy, and of all that is within reach."""
    offsets = np.arange(-REACH, REACH + 0.25, 0.5)
    offsets = offsets[np.abs(offsets) < pixels.shape[-1] * pixel_scale / 2]
    boxes = _box_means(pixels, offsets / pixel_scale, 1 / pixel_scale)
    radii = np.hypot(offsets, offsets[:, None])
    return np.array([boxes[..., radii <= radius].max(axis=-1) for radius in (CORE, REACH)])


def _sky_rise(cells: np.ndarray) -> np.ndarray:
    """Across the stamp, from cells on opposite sides of it."""
    # The central galaxy is the same when turned by half a circle, and a slope is the opposite.
    odd, count = cells - cells[..., ::-1, ::-1], cells.shape[-1]
    near = np.arange(0, count // 4, 2)
    across = (count / (count - 1 - 2 * near)).astype(np.float32)
    rises = []
    for sides in (odd[..., near], odd.swapaxes(-2, -1)[..., near]):
        # The mean of mirrored rows has none of the slope along the other axis.
        slopes = (sides + sides[..., ::-1, :])[..., : count // 2 + 1, :] * across / 2
        rises.append(_median(slopes.reshape(*cells.shape[:2], -1)))
    return np.hypot(*rises)


def _median(values: np.ndarray) -> np.ndarray:
    # NumPy sorts short rows several times faster than it finds their medians.
    return np.sort(values)[..., values.shape[-1] // 2]
