"""Distances in flat ΛCDM with H0 = 70 km/s/Mpc and Ωm = 0.3."""

import math
from functools import cache

import numpy as np
from astropy import constants, units

__all__ = ["MAX_REDSHIFT", "einstein_radius"]

MAX_REDSHIFT = 10.0

_STEPS = 10_000
_ARCSEC = units.rad.to(units.arcsec)
_MPC_PER_SOLAR_MASS = (4 * constants.G * constants.M_sun / constants.c**2).to_value(units.Mpc)


def einstein_radius(mass: float, lens_redshift: float, source_redshift: float) -> float:
    """Radius in arcsec of the ring that encloses `mass` solar masses.

    theta_E^2 = 4 G M D_ls / (c^2 D_l D_s)
    """
    lens, source = _comoving_distance(lens_redshift), _comoving_distance(source_redshift)
    efficiency = (1 + lens_redshift) * (source - lens) / (lens * source)
    return _ARCSEC * math.sqrt(_MPC_PER_SOLAR_MASS * mass * efficiency)


def _comoving_distance(redshift: float) -> float:
    if not 0 <= redshift <= MAX_REDSHIFT:
        raise ValueError(f"the redshift {redshift:g} is not between 0 and {MAX_REDSHIFT:g}")
    place, distances = redshift * _STEPS / MAX_REDSHIFT, _distance_table()
    step = min(int(place), _STEPS - 1)
    return distances[step] + (place - step) * (distances[step + 1] - distances[step])


@cache
def _distance_table() -> list[float]:
    """D = c / H0 times the integral of dz / E(z), in Mpc, by the midpoint rule."""
    step = MAX_REDSHIFT / _STEPS
    expansion = np.sqrt(0.3 * (1 + step * (np.arange(_STEPS) + 0.5)) ** 3 + 0.7)
    hubble_distance = constants.c.to_value(units.km / units.s) / 70
    return [0.0, *(hubble_distance * step * np.cumsum(1 / expansion)).tolist()]
