"""How bright an arc is made against its host, and the S/N that this gives it."""

import math

import numpy as np

from lenstune.lensing.kernels.vector_math import compiled
from lenstune.mocks.finder.recipe import FinderRecipe

__all__ = ["arc_snr", "contrast_at"]

_FAINTEST = 1e-20


def arc_snr(image: np.ndarray) -> float:
    """The flux in the pixels above 1σ over the sky's noise in them, or 0 if there are none."""
    above = image[image > 1]
    return float(above.sum()) / math.sqrt(max(len(above), 1))


def contrast_at(share: float, recipe: FinderRecipe, image: np.ndarray) -> float:
    """The contrast that this `share` of the prior's draws lie below.

    `image` is the noiseless arc with a contrast of 1, in units of the sky's noise.
    """
    (faintest, brightest), least = recipe.contrast, 0.0
    if recipe.min_arc_snr and brightest:
        least = _least_factor(np.sort(image, axis=None), recipe.min_arc_snr)
    span = min(recipe.contrast_span, brightest / faintest) if faintest else recipe.contrast_span
    low, high = max(faintest, least), max(brightest, span * least)
    if recipe.log_contrast and brightest:
        return float(low * (high / low) ** share)
    return low + (high - low) * share


@compiled
def _least_factor(rising: np.ndarray, snr: float) -> float:
    """Times this or more, an image whose sorted pixels are `rising` has that S/N.

    While just its k brightest pixels are above 1σ, the S/N is in proportion to the factor. A pixel
    that joins them can lower it, so the answer lies in the last such stretch that starts short.
    """
    short, short_flux, flux = 0, 0.0, 0.0
    for k in range(1, len(rising) + 1):
        value = max(rising[-k], _FAINTEST)
        flux += value
        if k * (snr * value) ** 2 > flux**2:
            short, short_flux = k, flux
    if not short:
        return 1 / max(rising[-1], _FAINTEST)
    needed = snr * math.sqrt(short) / short_flux
    return needed if short == len(rising) else min(needed, 1 / max(rising[-short - 1], _FAINTEST))
