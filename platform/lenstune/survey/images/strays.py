"""Finding the image of a weight map or mask that is not beside it under the same name."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lenstune.errors import log
from lenstune.stamps.sphere import ARCSEC, neighbour_tree, unit_vectors
from lenstune.survey.images.astrometry import Astrometry
from lenstune.survey.images.conventions import tile_name
from lenstune.survey.images.extensions import Extension
from lenstune.survey.images.frames import Frame, FrameFinder, Layer

if TYPE_CHECKING:
    from scipy.spatial import KDTree

__all__ = ["with_strays"]

# In pixels, between the corners of two images on one grid.
MAX_SHIFT = 0.5


def with_strays(frames: Sequence[Frame], finder: FrameFinder, paths: Sequence[Path]) -> list[Frame]:
    """`frames`, which `finder` found in `paths`, with all the weights and masks that are theirs."""
    owners, completed, unused = _Owners(frames), list(frames), []
    for path, extensions in finder.strays(paths).items():
        found: list[tuple[int, Layer]] = []
        with suppress(OSError):
            # With no WCS, nothing says which image a later extension would belong to.
            placed = [each for each in extensions if each.astrometry()] or extensions[:1]
            found = [pair for each in placed for pair in owners.of(each)]
        for number, layer in found:
            frame = completed[number]
            completed[number] = replace(frame, quality=(*frame.quality, layer))
        if not found:
            unused.append(path)
    if frames and (given := sorted(set(unused) & set(paths))):
        log.warning(
            "warning: %d weight or mask files, such as %s, match no image and are not used. Each "
            "needs its image's pixel grid and band, or its name and a word such as wei or msk.",
            *(len(given), given[0].name),
        )
    return completed


class _Owners:
    """Frames, looked up by their pixel grid on the sky or else by their name."""

    def __init__(self, frames: Sequence[Frame]) -> None:
        self._frames = frames

    def of(self, stray: Extension) -> list[tuple[int, Layer]]:
        """The number of each frame that `stray` describes, with the plane of it that does."""
        sky, found = stray.astrometry(), []
        numbers = self._on_grid(sky, stray.shape) if sky else self._named_like(stray)
        # Simulated stamps may all have one WCS.
        if not self._one_a_band(numbers):
            numbers = list(set(numbers) & set(self._named_like(stray)))
        for number in numbers:
            frame = self._frames[number]
            for plane, band in zip(stray.planes, stray.bands(), strict=True):
                serves_any = len(stray.planes) == 1 or plane == frame.science.plane
                is_its = band == frame.band if band and frame.band else serves_any
                if is_its and frame.shape == stray.shape[-2:]:
                    found.append((number, Layer.of_quality(stray, plane, frame.band)))
        return found

    def _on_grid(self, sky: Astrometry, shape: tuple[int, ...]) -> list[int]:
        corners = np.nan_to_num(_corners(sky, shape))
        return self._grids.query_ball_point(corners, MAX_SHIFT * sky.pixel_scale * ARCSEC, np.inf)

    def _named_like(self, stray: Extension) -> list[int]:
        """In any band or folder, if that leaves one tile. A bare `mask.fits` is its folder's."""
        name, folder = tile_name(stray.path), stray.path.parent
        keys = [(folder, name), (None, name)] if name else [(folder, None)]
        numbers = next((self._names[key] for key in keys if key in self._names), [])
        tiles = {(f.path.parent, tile_name(f.path)) for f in (self._frames[n] for n in numbers)}
        return numbers if len(tiles) == 1 and self._one_a_band(numbers) else []

    def _one_a_band(self, numbers: Sequence[int]) -> bool:
        frames = [self._frames[number] for number in numbers]
        return len({(frame.band, frame.science.plane) for frame in frames}) == len(frames)

    @cached_property
    def _grids(self) -> "KDTree":
        corners = [
            _corners(frame.sky, frame.shape) if frame.astrometry else np.full(9, np.nan)
            for frame in self._frames
        ]
        # No unit vector is near 2, so nothing matches a frame that has no place on the sky.
        return neighbour_tree(np.nan_to_num(corners, nan=2))

    @cached_property
    def _names(self) -> dict[tuple[object, ...], list[int]]:
        names: dict[tuple[object, ...], list[int]] = defaultdict(list)
        for number, frame in enumerate(self._frames):
            name, folder = tile_name(frame.path), frame.path.parent
            for key in ((folder, name), (None, name), (folder, None)):
                names[key].append(number)
        return names


def _corners(sky: Astrometry, shape: tuple[int, ...]) -> np.ndarray:
    """Three of them, as unit vectors end to end."""
    height, width = shape[-2:]
    return unit_vectors(*sky.to_sky(np.array([[0, 0], [width, 0], [0, height]]))).ravel()
