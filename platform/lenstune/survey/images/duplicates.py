"""Images of one band and one piece of sky, between which there is no ground to choose."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from lenstune.errors import UserError
from lenstune.stamps.sphere import ARCSEC, neighbour_tree, unit_vectors
from lenstune.survey.images.frames import Frame
from lenstune.survey.images.pixels import FramePixels, OpenFiles, UnreadableImageError

__all__ = ["without_duplicates"]

# Narrower images may be cutouts of neighbouring objects, which overlap by any amount.
TILE_SIDE = 1000
MAX_WIDTH_RATIO = 1.5
# The share of its width by which the smaller of two duplicate tiles may stick out of the larger.
MAX_OVERHANG = 0.1
_SAMPLE_SIDE = 64


def without_duplicates(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    """Drops copies, and refuses two products of one tile, such as a stack and a detection image."""
    kept: dict[tuple[object, ...], tuple[Frame, np.ndarray]] = {}
    for frame in frames:
        height, width = frame.shape
        points = np.array([[0, 0], [width, height], [(width - 1) / 2, (height - 1) / 2]])
        sky = np.column_stack(frame.sky.to_sky(points))
        footprint = (frame.band, frame.shape, *sky[:2].ravel().round(7))
        first, _ = kept.setdefault(footprint, (frame, sky[2]))
        if first is not frame:
            if _quality(frame) > _quality(first):
                kept[footprint] = frame, sky[2]
            elif not _quality(frame) <= _quality(first):
                raise _refusal(first, frame, "weights or masks")
            if not _look_alike(first, frame):
                raise _refusal(first, frame, "pixels")
    placed = [(frame, centre) for frame, centre in kept.values() if np.isfinite(centre).all()]
    for first, second in _nearly_coincident(placed):
        if not (_same_scale(first, second) and _look_alike(first, second)):
            raise _refusal(first, second, "pixels")
        if _quality(first) != _quality(second):
            raise _refusal(first, second, "weights or masks")
    return tuple(frame for frame, _ in kept.values())


def _nearly_coincident(placed: Sequence[tuple[Frame, np.ndarray]]) -> Iterator[tuple[Frame, Frame]]:
    """Tiles that cover much the same sky, and cutouts with one centre but two pixel scales."""
    if len(placed) < 2:
        return
    frames, positions = zip(*placed, strict=True)
    centres = unit_vectors(*np.transpose(positions)) / ARCSEC
    widths = np.array([prod(frame.shape) ** 0.5 * frame.sky.pixel_scale for frame in frames])
    tiles = np.array([min(frame.shape) >= TILE_SIDE for frame in frames])
    reach = widths * np.where(tiles, MAX_OVERHANG + (MAX_WIDTH_RATIO - 1) / 2, 0.02)
    for small, near in enumerate(neighbour_tree(centres).query_ball_point(centres, reach)):
        for large in near:
            first, second, ratio = frames[small], frames[large], widths[large] / widths[small]
            if (ratio, large) <= (1, small) or ratio > MAX_WIDTH_RATIO or first.band != second.band:
                continue
            shift = np.linalg.norm(centres[small] - centres[large]) / widths[small]
            if tiles[small]:
                if shift <= MAX_OVERHANG + (ratio - 1) / 2:
                    yield first, second
            elif not _same_scale(first, second):
                yield first, second


def _same_scale(first: Frame, second: Frame) -> bool:
    return abs(first.sky.pixel_scale / second.sky.pixel_scale - 1) < 0.01


def _quality(frame: Frame) -> set[str]:
    return {layer.role for layer in frame.quality}


def _look_alike(first: Frame, second: Frame) -> bool:
    """Whether both hold the same values at the middle of `first`."""
    middle = np.array([first.shape[::-1]]) // 2
    there = second.sky.to_pixels(*first.sky.to_sky(middle)).round().astype(int)
    try:
        with OpenFiles() as files:
            a, b = (
                FramePixels(frame, files).patch(x, y, _SAMPLE_SIDE, _SAMPLE_SIDE)
                for frame, [[x, y]] in ((first, middle.tolist()), (second, there.tolist()))
            )
    except UnreadableImageError:
        return False
    if not (known := np.isfinite(a + b)).any():
        return bool(np.isnan(a).all() and np.isnan(b).all())
    a, b = a[known], b[known]
    # Lossy compression changes a copy by a small part of the noise.
    return bool(np.abs(a - b).sum() <= 0.2 * np.abs(a - np.median(a)).sum())


def _refusal(first: Frame, second: Frame, difference: str) -> UserError:
    return UserError(
        f"{first.path}[{first.science.hdu}] and {second.path}[{second.science.hdu}] both cover "
        f"the same sky in band {first.band}, with different {difference}. Narrow --images to one "
        "of them, or state each one's band (FILTER) or kind (EXTNAME) in its header."
    )
