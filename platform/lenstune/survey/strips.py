"""Reading a crowded image in strips, where reading each stamp's own rows would take longer."""

import numpy as np

from lenstune.survey.images.frames import Frame, Layer
from lenstune.survey.images.pixels import FramePixels, OpenFiles
from lenstune.survey.images.planes import Box

__all__ = ["pixels_for_stamps"]

_STRIP_PIXELS = 2**22
# Each request for a row costs as much as copying about this many pixels.
_PIXELS_A_REQUEST = 1000


def pixels_for_stamps(
    frame: Frame, files: OpenFiles, mask_bits: int | None, heights: np.ndarray, side: float
) -> FramePixels:
    """For stamps that span `side` pixels of the frame, and whose centres have these `heights`."""
    rows, width = np.ptp(heights) + side, frame.shape[1]
    quicker = rows * (width + _PIXELS_A_REQUEST) < len(heights) * side * _PIXELS_A_REQUEST
    if quicker and 2 * side * width <= _STRIP_PIXELS:
        return _Strips(frame, files, mask_bits, min(int(heights.max() + side), frame.shape[0]))
    return FramePixels(frame, files, mask_bits)


class _Strips(FramePixels):
    """It keeps the latest strip of whole rows, and reads ahead no further than the row `end`."""

    def __init__(self, frame: Frame, files: OpenFiles, mask_bits: int | None, end: int) -> None:
        super().__init__(frame, files, mask_bits)
        self._end = end
        self._strips: dict[Layer, tuple[int, np.ndarray]] = {}

    def read(self, layer: Layer, box: Box) -> np.ndarray:
        (rows, columns), width = box, self.frame.shape[1]
        bottom, strip = self._strips.get(layer, (0, np.empty(0)))
        if not bottom <= rows.start < rows.stop <= bottom + len(strip):
            bottom = rows.start
            top = max(rows.stop, min(bottom + _STRIP_PIXELS // width, self._end))
            strip = super().read(layer, (slice(bottom, top), slice(0, width)))
            self._strips[layer] = bottom, strip
        return strip[rows.start - bottom : rows.stop - bottom, columns]
