"""Cutting stamps: centred on the object, north up and east left, on one flux scale."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from lenstune.errors import UserError
from lenstune.imaging.resampling import reach, warp
from lenstune.stamps.grid import Grid
from lenstune.survey.gaps import FLAT, fill_gaps, judge_gaps
from lenstune.survey.images.frames import Frame
from lenstune.survey.images.pixels import FramePixels, OpenFiles, UnreadableImageError
from lenstune.survey.planning import NOWHERE, Batch
from lenstune.survey.statuses import OK
from lenstune.survey.strips import pixels_for_stamps

__all__ = ["Cut", "Cutter"]

MAX_PATCH_SIDE = 4096
_NOT_TRIED = ""
_NUDGE = 1e-3

type Visit = Callable[[FramePixels], None] | None


@dataclass(frozen=True)
class Cut:
    """Stamps for the rows of a batch. Only those whose status is `ok` have meaningful pixels.

    `filled` is the share of each stamp that was filled in, in its worst band. `choices` is
    (rows, bands), and indexes the batch's frames: those that the pixels came from.
    """

    pixels: np.ndarray
    status: np.ndarray
    filled: np.ndarray
    choices: np.ndarray


@dataclass(frozen=True)
class Cutter:
    """Stamps hold flux per pixel at `zero_point`, or in the images' own unit if that is None."""

    grid: Grid
    zero_point: float | None = None
    mask_bits: int | None = None

    def __call__(self, batch: Batch, visit: Visit = None) -> Cut:
        """A band that fails is tried on its spare frames, and else keeps its first reason.

        `visit` sees each frame while its file is open.
        """
        shape = batch.choices.shape
        # Until the end, it has a status and a filled share for each row and band.
        planes = Cut(
            np.zeros((len(batch.rows), *self.grid.shape), np.float32),
            np.full(shape, _NOT_TRIED, object),
            np.zeros(shape, np.float32),
            batch.choices.copy(),
        )
        for choices in (batch.choices, *batch.spares):
            wanted = np.where(planes.status == OK, NOWHERE, choices)
            in_file = defaultdict(list)
            for number in np.unique(wanted[wanted != NOWHERE]).tolist():
                in_file[batch.frames[number].path].append(number)
            for numbers in in_file.values():
                self._cut_file(batch, numbers, wanted, planes, visit)
        first_fault = (planes.status != OK).argmax(axis=1)
        status = planes.status[np.arange(len(first_fault)), first_fault]
        return Cut(planes.pixels, status, planes.filled.max(axis=1), planes.choices)

    def plane(
        self, image: FramePixels, centre: np.ndarray, jacobian: np.ndarray
    ) -> tuple[np.ndarray | None, str, float]:
        """One band of one stamp, if it is usable, with its status and its filled share."""
        size = self.grid.size
        (a, b), (c, d) = jacobian.tolist()
        half = ceil(max(abs(a) + abs(b), abs(c) + abs(d)) * size / 2) + reach(jacobian)
        if 2 * half > MAX_PATCH_SIDE:
            raise UserError(
                f"A stamp would span {2 * half:,} pixels of {image.frame.path}, past the limit of "
                f"{MAX_PATCH_SIDE:,}. Check the pixel scale, which is in arcsec."
            )
        # A centre between two pixels goes the same way on the sky, however the image is stored.
        x, y = centre.tolist()
        left, bottom = round(x + _NUDGE * (a + b)) - half, round(y + _NUDGE * (c + d)) - half
        patch = image.patch(left, bottom, 2 * half + 1, 2 * half + 1)
        corner = np.array([left, bottom])
        centre = centre - corner
        area = abs(a * d - b * c)
        status, filled = OK, 0.0
        if np.isnan(lowest := patch.min()):
            down, across = np.divmod(np.flatnonzero(np.isnan(patch)), len(patch))
            offsets = np.linalg.inv(jacobian) @ (np.array([across, down]) - centre[:, None])
            status, filled = judge_gaps(offsets / size, area**-0.5 / size)
            if status != OK:
                return None, _name_edge(status, centre + corner, image.frame, half), filled
            lowest = (patch := fill_gaps(patch, jacobian)).min()
        if lowest == patch[0, 0] == patch.max():
            return None, FLAT, filled
        gain = np.float32(area * self.flux_factor(image.frame))
        return warp(patch, centre, jacobian, size) * gain, status, filled

    def _cut_file(
        self, batch: Batch, numbers: Sequence[int], wanted: np.ndarray, planes: Cut, visit: Visit
    ) -> None:
        with OpenFiles() as files:
            for number in numbers:
                stamps, bands = np.nonzero(wanted == number)
                frame = batch.frames[number]
                centres, jacobians = frame.sky.locate(batch.ra[stamps], batch.dec[stamps])
                scale = self.grid.known_scale("The stamp")
                side = self.grid.size * scale / frame.sky.pixel_scale
                image = pixels_for_stamps(frame, files, self.mask_bits, centres[:, 1], side)
                found = self._cut_frame(image, centres, jacobians * scale)
                if visit is not None:
                    visit(image)
                for n, (plane, status, filled) in found.items():
                    at = stamps[n], bands[n]
                    if plane is not None:
                        planes.pixels[at], planes.choices[at] = plane, number
                    if plane is not None or planes.status[at] == _NOT_TRIED:
                        planes.status[at], planes.filled[at] = status, filled

    def _cut_frame(
        self, image: FramePixels, centres: np.ndarray, jacobians: np.ndarray
    ) -> dict[int, tuple[np.ndarray | None, str, float]]:
        upwards = np.argsort(centres[:, 1]).tolist()
        try:
            return {n: self.plane(image, centres[n], jacobians[n]) for n in upwards}
        except UnreadableImageError as error:
            return dict.fromkeys(upwards, (None, str(error), 0.0))

    def flux_factor(self, frame: Frame) -> float:
        if self.zero_point is None or frame.zero_point is None:
            return 1.0
        return 10 ** (0.4 * (self.zero_point - frame.zero_point))


def _name_edge(status: str, centre: np.ndarray, frame: Frame, half: int) -> str:
    margin = min(*centre, *(frame.shape[::-1] - centre))
    return "too near the edge of the image" if margin < 0.7 * half else status
