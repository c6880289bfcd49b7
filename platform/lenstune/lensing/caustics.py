"""Where an isothermal ellipsoid with shear magnifies without limit."""

import math

import numpy as np

from lenstune.lensing.deflections import through_halo
from lenstune.lensing.scene import Halo

__all__ = ["caustic_radius", "tangential_curves"]

_ANGLES = np.linspace(0, np.pi, 180, endpoint=False)


def caustic_radius(halo: Halo) -> float:
    """The distance from the centre to the tangential caustic's farthest cusp."""
    return float(np.hypot(*tangential_curves(halo)[1]).max())


def tangential_curves(halo: Halo) -> tuple[np.ndarray, np.ndarray]:
    """Half of the critical curve and of the caustic, each as (x and y, points). The rest is −that.

    The critical curve has 2 kappa (1 - gamma cos 2(phi - phi_gamma)) = 1 - gamma^2.
    """
    radius, q, angle, shear, shear_angle = halo
    psi = np.hypot(q * np.cos(_ANGLES - angle), np.sin(_ANGLES - angle))
    sheared = (1 - shear * np.cos(2 * (_ANGLES - shear_angle))) / (1 - shear**2)
    critical = radius * math.sqrt(q) / psi * sheared
    x, y = (critical * np.array([np.cos(_ANGLES), np.sin(_ANGLES)])).astype(np.float32)
    source_x, source_y, stretch = np.empty((3, len(x)), np.float32)
    through_halo(x, y, (source_x, source_y, stretch), np.array(halo, dtype=float))
    return np.array([x, y]), np.array([source_x, source_y])
