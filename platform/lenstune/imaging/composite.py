"""Pictures of stamps, for people to look at."""

from collections.abc import Sequence

import numpy as np

from lenstune.stamps.manifest import Encoding

__all__ = ["HUMVI_Q", "HUMVI_SCALES", "by_wavelength", "has_colour", "humvi", "picture"]

BLUE_TO_RED = ("u", "g", "r", "vis", "i", "z", "y", "j", "h", "k", "ks")
HUMVI_SCALES = np.array([0.4, 0.6, 1.7]) / 0.9  # red, green and blue, divided by their mean
HUMVI_Q = 1.7
HUMVI_ALPHA = 0.09


def picture(stamp: np.ndarray, bands: Sequence[str], encoding: Encoding = "linear") -> np.ndarray:
    """A stamp of (bands, y, x) as 8-bit (y, x, RGB), with row 0 at the top.

    The stretch is set by the stamp's own noise and peak, so the flux unit does not matter.
    """
    planes = np.nan_to_num(np.asarray(stamp, np.float64), posinf=0, neginf=0)
    planes = planes[[list(bands).index(band) for band in by_wavelength(bands)]]
    red_green_blue = np.stack([planes[-1], _middle(planes), planes[0]])
    if encoding == "display":
        colours = red_green_blue / (255 if red_green_blue.max() > 2 else 1)
    else:
        colours = _stretch(red_green_blue, coloured=len(bands) > 1)
    return np.round(255 * np.clip(colours, 0, 1)).astype(np.uint8).transpose(1, 2, 0)[::-1].copy()


def humvi(red_green_blue: np.ndarray, alpha: float = HUMVI_ALPHA, q: float = HUMVI_Q) -> np.ndarray:
    """HumVI's composite (after Lupton et al. 2004) of (3, y, x) fluxes at zero point 30.

    Each scaled band is multiplied by asinh(α Q I) / (Q I), where I is their sum, not their mean.
    Each is then clipped on its own, so bright pixels saturate to white.
    """
    scaled = red_green_blue * HUMVI_SCALES[:, None, None]
    softened = alpha * q * scaled.sum(axis=0)
    gain = np.divide(np.arcsinh(softened), softened, np.ones_like(softened), where=softened != 0)
    return np.clip(alpha * gain * scaled, 0, 1)


def by_wavelength(bands: Sequence[str]) -> tuple[str, ...]:
    """`bands` from blue to red, or as given if one of them is not a familiar filter."""
    if set(bands) <= set(BLUE_TO_RED):
        return tuple(sorted(bands, key=BLUE_TO_RED.index))
    return tuple(bands)


def has_colour(bands: tuple[str, ...]) -> bool:
    """Whether these are the three bands of a composite, from blue to red."""
    return len(bands) == 3 and bands == by_wavelength(bands)


def _middle(planes: np.ndarray) -> np.ndarray:
    return planes.mean(axis=0) if len(planes) == 2 else planes[len(planes) // 2]


def _stretch(planes: np.ndarray, coloured: bool) -> np.ndarray:
    planes = planes - np.percentile(planes, 30, axis=(1, 2), keepdims=True)
    intensity = np.tensordot(HUMVI_SCALES, planes, 1) if coloured else planes[0]
    quarter = len(intensity) // 4
    peak = intensity[quarter : -quarter or None, quarter : -quarter or None].max()
    # Pixels two apart, as resampling makes neighbours alike.
    noise = 1.048 * np.median(np.abs(intensity[:, 2:] - intensity[:, :-2]))
    knee = max(4 * noise, peak / 200) or 1.0
    white = np.arcsinh(max(peak / knee, 4))
    if not coloured:
        return np.arcsinh(planes / knee) / white
    # The sum of three channels reaches 2.5 at the peak, which keeps some colour in a galaxy's core.
    q = white / 2.5
    return humvi(planes, alpha=1 / (knee * q), q=q)
