"""Missing pixels: when a stamp can do without them, and what stands in for them."""

import numpy as np
from scipy import ndimage

from lenstune.survey.statuses import OK

__all__ = ["FLAT", "fill_gaps", "judge_gaps", "mend_stamp"]

FLAT = "every pixel is the same"
MAX_FILLED = 0.25
# As shares of the stamp's width: 0.6″ and 3″ of a 20″ stamp, which holds the galaxy and its arcs.
CORE_RADIUS = 0.03
ARC_RADIUS = 0.15
# A pixel with less than this share of good neighbours lies in a wide gap.
WIDE_GAP_COVER = 0.25


def judge_gaps(offsets: np.ndarray, pixel_width: float) -> tuple[str, float]:
    """A status, and the share of the stamp that is missing.

    `offsets` holds (x, y) of each missing pixel from the stamp's centre. It and `pixel_width` are
    in units of the stamp's width.
    """
    inside = offsets[np.abs(offsets).max(axis=1) < 0.5 - 1e-6]
    radii = np.hypot(*inside.T)
    share = min(1.0, len(inside) * pixel_width**2)
    share_of_arcs = np.count_nonzero(radii < ARC_RADIUS) * pixel_width**2 / (np.pi * ARC_RADIUS**2)
    if (radii < max(CORE_RADIUS, pixel_width)).any() or share_of_arcs > MAX_FILLED:
        return "centre is blank or masked", share
    return ("too many blank or masked pixels" if share > MAX_FILLED else OK), share


def fill_gaps(image: np.ndarray) -> np.ndarray:
    """Each NaN becomes the mean of its neighbours, which fades to noisy sky in a wide gap.

    A smooth fill would lower the stamp's measured noise, which is a finder's unit of flux.
    """
    good = np.isfinite(image)
    low, sky = np.percentile(image[good], [15.87, 50])
    light = ndimage.gaussian_filter(np.where(good, image - sky, 0), 1.0, mode="constant")
    cover = ndimage.gaussian_filter(good.astype(np.float32), 1.0, mode="constant")
    noise = np.random.default_rng(0).normal(0, sky - low, image.shape) * (cover < WIDE_GAP_COVER)
    return np.where(good, image, sky + light / (cover + 0.01) + noise).astype(np.float32)


def mend_stamp(stamp: np.ndarray) -> tuple[str, float]:
    """Fill the gaps of a (bands, y, x) stamp in place. Returns its status and its filled share."""
    size, filled = stamp.shape[-1], 0.0
    for plane in stamp:
        if (gaps := ~np.isfinite(plane)).any():
            status, share = judge_gaps((np.argwhere(gaps) - (size - 1) / 2) / size, 1 / size)
            filled = max(filled, share)
            if status != OK:
                return status, filled
            plane[:] = fill_gaps(plane)
    return (FLAT if (stamp == stamp[:, :1, :1]).all() else OK), filled
