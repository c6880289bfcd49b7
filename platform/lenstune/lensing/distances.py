"""Distances in flat ΛCDM with H0 = 70 km/s/Mpc and Ωm = 0.3."""

import math
from functools import cache

import numpy as np
from astropy import constants, units

__all__ = ["MAX_REDSHIFT", "einstein_radius"]

MAX_REDSHIFT = 10.0

_ARCSEC = units.rad.to(units.arcsec)
_MPC_PER_SOLAR_MASS = (4 * constants.G * constants.M_sun / constants.c**2).to_value(units.Mpc)


def einstein_radius(mass: float, lens_redshift: float, source_redshift: float) -> float:
    """Radius in arcsec of the ring that encloses `mass` solar masses.

    theta_E^2 = 4 G M D_ls / (c^2 D_l D_s)
    """
    lens, source = np.interp((lens_redshift, source_redshift), *_comoving_distances()).tolist()
    efficiency = (1 + lens_redshift) * (source - lens) / (lens * source)
    return _ARCSEC * math.sqrt(_MPC_PER_SOLAR_MASS * mass * efficiency)


@cache
def _comoving_distances() -> tuple[np.ndarray, np.ndarray]:
    # A table, because one call to astropy takes as long as rendering a mock.
    from astropy.cosmology import FlatLambdaCDM

    redshifts = np.linspace(0, MAX_REDSHIFT, 10_001)
    distances = FlatLambdaCDM(H0=70, Om0=0.3).comoving_distance(redshifts)
    return redshifts, distances.to_value(units.Mpc)
