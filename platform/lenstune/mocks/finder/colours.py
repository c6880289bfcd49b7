"""Colours from simple model spectra, redshifted through an instrument's filters."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from lenstune.errors import UserError
from lenstune.lensing.dust import EXTINCTION
from lenstune.stamps.instrument import Band

__all__ = ["MAX_REDSHIFT", "Colours"]

MAX_REDSHIFT = 3.0

_FILTERS = {band: f"sdss2010-{band}" for band in "ugriz"} | {"y": "lsst2023-y"}
_FILTERS |= {band: f"Euclid-{band.upper()}" for band in ("vis", "j", "h")}
# From 2,900 Å to 2.2 µm.
_WAVELENGTHS = 2900 * (11_500 / 2900) ** (np.arange(735) / 499)
_REDSHIFTS = np.linspace(0, MAX_REDSHIFT, 151)
_AGES = np.linspace(0, 1, 21)

# Rest wavelength and equivalent width, in angstroms: Lyα, [O II], Hβ, [O III] and Hα.
_LINES = ((1216, 20), (3727, 50), (4861, 20), (5007, 70), (6563, 200))


class Colours:
    """AB magnitudes in each band, less the magnitude in the `reference` band."""

    def __init__(self, bands: Mapping[str, Band], reference: str) -> None:
        if len(bands) == 1:
            self._star_forming = np.zeros((len(_AGES), len(_REDSHIFTS), 1))
            self._passive, self._dust = np.zeros((len(_REDSHIFTS), 1)), np.zeros(1)
            return
        weights, place = _filter_weights(bands), list(bands).index(reference)
        rest = _WAVELENGTHS / (1 + _REDSHIFTS[:, None])
        spectra = [*(_star_forming(rest, age) for age in _AGES), _old_stars(rest)]
        magnitudes = -2.5 * np.log10((np.array(spectra) * _transmission(rest)) @ weights)
        magnitudes -= magnitudes[..., [place]]
        self._star_forming, self._passive = magnitudes[:-1], magnitudes[-1]
        self._dust = np.array([EXTINCTION[band] - EXTINCTION[reference] for band in bands])

    def star_forming(self, redshift: float, age: float, reddening: float = 0.0) -> np.ndarray:
        """`age` runs from 0, a starburst, to 1, an early spiral. `reddening` is E(B-V)."""
        template = self._star_forming[round(age * (len(_AGES) - 1))]
        return template[_nearest(redshift)] + reddening * self._dust

    def passive(self, redshift: float) -> np.ndarray:
        return self._passive[_nearest(redshift)]


def _nearest(redshift: float) -> int:
    return round(redshift / _REDSHIFTS[1])


def _star_forming(rest: np.ndarray, age: float) -> np.ndarray:
    """f_nu of young stars, with a Balmer break and emission lines, and of an old population.

    The five coefficients of age are fitted to the colours of Petrillo et al.'s sources.
    """
    young = (rest / 5500) ** (2 * age - 0.78) * (1 - 0.35 * age * (1 - _above_break(rest)))
    width = 20
    lines = sum(strength * np.exp(-0.5 * ((rest - at) / width) ** 2) for at, strength in _LINES)
    emission = (1 - 0.8 * age) * lines / (width * np.sqrt(2 * np.pi))
    return young * (1 + emission) + 16.7 * age**3.7 * _old_stars(rest)


def _old_stars(rest: np.ndarray) -> np.ndarray:
    """f_nu of a 4800 K black body with a 4000 Å break, near 1 at 5500 Å."""
    scale = 1.4388e8 / 4800
    planck = (5500 / rest) ** 3 * np.expm1(scale / 5500) / np.expm1(scale / rest)
    return planck * (0.6 + 0.4 * _above_break(rest))


def _above_break(rest: np.ndarray) -> np.ndarray:
    return expit((rest - 3850) / 80)


def _transmission(rest: np.ndarray) -> np.ndarray:
    """The Lyman-α forest (Madau 1995) and the Lyman limit."""
    forest = np.exp(-0.0036 * (_WAVELENGTHS / 1216) ** 3.46)
    return np.where(rest < 1216, forest, 1) * (rest > 912)


def _filter_weights(bands: Mapping[str, Band]) -> np.ndarray:
    """Weights of (wavelengths, bands) for f_nu. Counting photons, they are even in ln(lambda)."""
    from speclite.filters import load_filter

    curves = []
    for name, band in bands.items():
        try:
            curves.append(load_filter(band.filter or _FILTERS[name])(_WAVELENGTHS))
        except (ValueError, RuntimeError, OSError):
            raise UserError(f"Band {name}: speclite has no filter {band.filter}.") from None
        if max(curves[-1][0], curves[-1][-1]) >= 0.01 * curves[-1].max():
            raise UserError(f"Band {name}: the filter {band.filter} is not within 0.3–2.2 µm.")
    return np.transpose(curves) / np.sum(curves, axis=1)
