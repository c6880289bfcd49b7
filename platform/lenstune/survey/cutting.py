"""Cutting stamps: centred on the object, north up and east left, on one flux scale."""

from collections import defaultdict
from dataclasses import dataclass
from math import ceil

import numpy as np

from lenstune.errors import UserError
from lenstune.imaging.resampling import reach, warp
from lenstune.stamps.grid import Grid
from lenstune.survey.frames import Frame
from lenstune.survey.gaps import FLAT, fill_gaps, judge_gaps
from lenstune.survey.pixels import FramePixels, UnreadableImageError, open_files
from lenstune.survey.planning import Batch
from lenstune.survey.statuses import OK

__all__ = ["Cut", "Cutter"]

MAX_PATCH_SIDE = 4096


@dataclass(frozen=True)
class Cut:
    """Stamps for the rows of a batch. Only those whose status is `ok` have meaningful pixels.

    `filled` is the share of each stamp that was filled in, in its worst band.
    """

    pixels: np.ndarray
    status: np.ndarray
    filled: np.ndarray


@dataclass(frozen=True)
class Cutter:
    """Stamps hold flux per pixel at `zero_point`, or in the images' own unit if that is None."""

    grid: Grid
    zero_point: float | None = None
    mask_bits: int | None = None

    def __call__(self, batch: Batch) -> Cut:
        count = len(batch.rows)
        cut = Cut(
            np.zeros((count, *self.grid.shape), np.float32),
            np.full(count, OK, object),
            np.zeros(count, np.float32),
        )
        in_file = defaultdict(list)
        for number, frame in enumerate(batch.frames):
            in_file[frame.path].append(number)
        for numbers in in_file.values():
            with open_files() as files:
                for number in numbers:
                    image = FramePixels(batch.frames[number], files, self.mask_bits)
                    self._cut_frame(image, batch, number, cut)
        return cut

    def plane(
        self, image: FramePixels, centre: np.ndarray, jacobian: np.ndarray
    ) -> tuple[np.ndarray | None, str, float]:
        """One band of one stamp, if it is usable, with its status and its filled share."""
        size = self.grid.size
        half = ceil(np.abs(jacobian).sum(axis=1).max() * size / 2) + reach(jacobian)
        if 2 * half > MAX_PATCH_SIDE:
            raise UserError(
                f"A stamp would span {2 * half:,} pixels of {image.frame.path}, past the limit of "
                f"{MAX_PATCH_SIDE:,}. Check the pixel scale, which is in arcsec."
            )
        left, bottom = (round(value) - half for value in centre.tolist())
        patch = image.patch(left, bottom, 2 * half + 1, 2 * half + 1)
        corner = np.array([left, bottom])
        centre = centre - corner
        area = abs(jacobian[0, 0] * jacobian[1, 1] - jacobian[0, 1] * jacobian[1, 0])
        status, filled = OK, 0.0
        if (gaps := np.isnan(patch)).any():
            offsets = (np.argwhere(gaps)[:, ::-1] - centre) @ np.linalg.inv(jacobian).T
            status, filled = judge_gaps(offsets / size, area**-0.5 / size)
            if status != OK:
                return None, _name_edge(status, centre + corner, image.frame, half), filled
            patch = fill_gaps(patch)
        if patch.min() == patch.max():
            return None, FLAT, filled
        gain = np.float32(area * self.flux_factor(image.frame))
        return warp(patch, centre, jacobian, size) * gain, status, filled

    def _cut_frame(self, image: FramePixels, batch: Batch, number: int, cut: Cut) -> None:
        stamps, bands = np.nonzero(batch.choices == number)
        centres, jacobians = image.frame.sky.locate(batch.ra[stamps], batch.dec[stamps])
        jacobians = jacobians * self.grid.known_scale("The stamp")
        try:
            for n in np.argsort(centres[:, 1]):
                if cut.status[stamp := stamps[n]] == OK:
                    plane, cut.status[stamp], filled = self.plane(image, centres[n], jacobians[n])
                    cut.filled[stamp] = max(cut.filled[stamp], filled)
                    if plane is not None:
                        cut.pixels[stamp, bands[n]] = plane
        except UnreadableImageError as error:
            cut.status[stamps] = str(error)

    def flux_factor(self, frame: Frame) -> float:
        if self.zero_point is None or frame.zero_point is None:
            return 1.0
        return 10 ** (0.4 * (self.zero_point - frame.zero_point))


def _name_edge(status: str, centre: np.ndarray, frame: Frame, half: int) -> str:
    margin = min(*centre, *(frame.shape[::-1] - centre))
    return "too near the edge of the image" if margin < 0.7 * half else status
