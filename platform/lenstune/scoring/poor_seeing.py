"""Which rows lie on images that are blurrier than any that a finder was trained on."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from lenstune.ensemble.ensemble import Ensemble
from lenstune.scoring.flags import levels_and_noise
from lenstune.scoring.sampling import seeing_of
from lenstune.scoring.shift import BLURRIER
from lenstune.survey.cutting import Cut, Cutter
from lenstune.survey.images.frames import Frame
from lenstune.survey.images.pixels import FramePixels, OpenFiles
from lenstune.survey.seeing import is_measurable
from lenstune.survey.statuses import OK

__all__ = ["blurred_on_images", "seeing_limits"]

# In units of the noise. A fainter source can seem sharp by chance.
LEAST_PEAK = 20
# An image is sharp enough if this share of its stamps show so. Fewer may be cosmic rays.
SHARP_SHARE = 0.1


def seeing_limits(finder: Ensemble) -> dict[str, float]:
    """In arcsec, for each band whose seeing in training is on record."""
    spans = [item for each in finder.card.references for item in each.seeing.items()]
    return {
        band: BLURRIER * max(high for name, (_, high) in spans if name == band) for band, _ in spans
    }


def blurred_on_images(
    cut: Cut, frames: Sequence[Frame], cutter: Cutter, limits: dict[str, float]
) -> np.ndarray:
    """Measuring an image's stars takes longer than scoring its galaxies.

    But nothing is sharper than a star, so that is done only if its stamps show nothing sharp.
    """
    blurred, usable = np.zeros(len(cut.status), bool), cut.status == OK
    for band, limit in limits.items():
        place = cutter.grid.bands.index(band)
        for number in np.unique(cut.choices[usable, place]).tolist():
            if not is_measurable(frames[number]):
                continue
            rows = usable & (cut.choices[:, place] == number)
            planes, radius = cut.pixels[rows, place], limit / 2 / cutter.grid.known_scale("A stamp")
            if _has_sharp_source(planes, *levels_and_noise(planes), radius).mean() < SHARP_SHARE:
                blurred[rows] |= _seeing(frames[number], cutter.mask_bits) > limit
    return blurred


def _seeing(frame: Frame, mask_bits: int | None) -> float:
    with OpenFiles() as files:
        return seeing_of(FramePixels(frame, files, mask_bits)) or np.nan


@njit(cache=True, nogil=True)
def _has_sharp_source(
    planes: np.ndarray, sky: np.ndarray, noise: np.ndarray, radius: float
) -> np.ndarray:
    """Whether a source falls to half of its peak within `radius` pixels, on both axes."""
    count, size, _ = planes.shape
    # As for a Gaussian, at the nearest whole number of pixels.
    step = max(1, round(radius))
    share = 0.5 ** ((step / radius) ** 2)
    found = np.zeros(count, np.bool_)
    for n in range(count):
        plane, least = planes[n], sky[n] + LEAST_PEAK * noise[n]
        for y in range(step, size - step):
            for x in range(step, size - step):
                if plane[y, x] > least:
                    across = plane[y, x - step] + plane[y, x + step]
                    along = plane[y - step, x] + plane[y + step, x]
                    found[n] |= max(across, along) / 2 - sky[n] < share * (plane[y, x] - sky[n])
    return found
