"""Colours from simple model spectra, redshifted through an instrument's filters."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from importlib.resources import files
from itertools import chain

import numpy as np
from astropy.table import Table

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
        filters = tuple((name, band.filter or _FILTERS[name]) for name, band in bands.items())
        magnitudes = _magnitudes(filters)
        magnitudes = magnitudes - magnitudes[..., [list(bands).index(reference)]]
        self._star_forming, self._passive = magnitudes[:-1], magnitudes[-1]
        self._dust = np.array([EXTINCTION[band] - EXTINCTION[reference] for band in bands])

    def star_forming(self, redshift: float, age: float, reddening: float = 0.0) -> np.ndarray:
        """`age` runs from 0, a starburst, to 1, an early spiral. `reddening` is E(B-V)."""
        template = self._star_forming[round(age * (len(_AGES) - 1))]
        return template[_nearest(redshift)] + reddening * self._dust

    def passive(self, redshift: float) -> np.ndarray:
        return self._passive[_nearest(redshift)]


def _nearest(redshift: float) -> int:
    return round(redshift * (len(_REDSHIFTS) - 1) / MAX_REDSHIFT)


@lru_cache(maxsize=8)
def _magnitudes(filters: tuple[tuple[str, str], ...]) -> np.ndarray:
    """Of (spectra, redshifts, bands), for each of _AGES and last for old stars alone."""
    weights, rest = _filter_weights(filters), _WAVELENGTHS / (1 + _REDSHIFTS[:, None])
    seen = weights.any(axis=1)
    rest, passed, weights = rest[:, seen], _transmission(rest)[:, seen], weights[seen]
    spectra = chain(_star_forming(rest), [_old_stars(rest)])
    return -2.5 * np.log10([(spectrum * passed) @ weights for spectrum in spectra])


def _star_forming(rest: np.ndarray) -> Iterator[np.ndarray]:
    """For each of _AGES, f_nu of young stars, with a Balmer break and lines, and of old ones.

    The five coefficients of age are fitted to the colours of Petrillo et al.'s sources.
    """
    width, below_break, old = 20, 1 - _above_break(rest), _old_stars(rest)
    lines = sum(strength * np.exp(-0.5 * ((rest - at) / width) ** 2) for at, strength in _LINES)
    for age in _AGES:
        young = (rest / 5500) ** (2 * age - 0.78) * (1 - 0.35 * age * below_break)
        emission = (1 - 0.8 * age) / (width * np.sqrt(2 * np.pi)) * lines
        yield young * (1 + emission) + 16.7 * age**3.7 * old


def _old_stars(rest: np.ndarray) -> np.ndarray:
    """f_nu of a 4800 K black body with a 4000 Å break, near 1 at 5500 Å."""
    scale = 1.4388e8 / 4800
    planck = (5500 / rest) ** 3 * np.expm1(scale / 5500) / np.expm1(scale / rest)
    return planck * (0.6 + 0.4 * _above_break(rest))


def _above_break(rest: np.ndarray) -> np.ndarray:
    return (1 + np.tanh((rest - 3850) / 160)) / 2


def _transmission(rest: np.ndarray) -> np.ndarray:
    """The Lyman-α forest (Madau 1995) and the Lyman limit."""
    forest = np.exp(-0.0036 * (_WAVELENGTHS / 1216) ** 3.46)
    return np.where(rest < 1216, forest, 1) * (rest > 912)


def _filter_weights(filters: tuple[tuple[str, str], ...]) -> np.ndarray:
    """Weights of (wavelengths, bands) for f_nu. Counting photons, they are even in ln(lambda)."""
    curves = []
    for band, name in filters:
        # The files are read here, as `speclite.filters` takes long to import.
        own = files("speclite") / "data" / "filters" / f"{name}.ecsv"
        try:
            table = Table.read(name if name.endswith(".ecsv") else str(own), format="ascii.ecsv")
            wavelengths = table["wavelength"].quantity.to_value("Angstrom")
            curves.append(np.interp(_WAVELENGTHS, wavelengths, table["response"], 0, 0))
        except (ValueError, KeyError, OSError):
            raise UserError(f"Band {band}: speclite has no filter {name}.") from None
        if (np.diff(wavelengths) <= 0).any() or curves[-1].min() < 0:
            raise UserError(
                f"Band {band}: the filter {name} needs rising wavelengths and no negative response."
            )
        if max(curves[-1][0], curves[-1][-1]) >= 0.01 * curves[-1].max():
            raise UserError(f"Band {band}: the filter {name} is not within 0.3–2.2 µm.")
    return np.transpose(curves) / np.sum(curves, axis=1)
