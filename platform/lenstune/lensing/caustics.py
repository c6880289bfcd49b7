"""Where an isothermal ellipsoid with shear magnifies without limit."""

import math

import numpy as np

from lenstune.lensing.deflections import through_halo
from lenstune.lensing.kernels.vector_math import compiled
from lenstune.lensing.scene import Halo

__all__ = ["caustic_radius", "tangential_curves"]

_ANGLES = np.linspace(0, np.pi, 180, endpoint=False)
_COS, _SIN = np.cos(_ANGLES), np.sin(_ANGLES)


def caustic_radius(halo: Halo) -> float:
    """The distance from the centre to the tangential caustic's farthest cusp."""
    return float(np.hypot(*tangential_curves(halo)[1]).max())


def tangential_curves(halo: Halo) -> np.ndarray:
    """Half of the critical curve and of the caustic, each as (x and y, points). The rest is −that.

    The critical curve has 2 kappa (1 - gamma cos 2(phi - phi_gamma)) = 1 - gamma^2.
    """
    return _curves(np.array(halo, dtype=float))


@compiled
def _curves(halo: np.ndarray) -> np.ndarray:
    radius, q, angle, shear, shear_angle = halo
    cos, sin = math.cos(angle), math.sin(angle)
    shear_cos, shear_sin = math.cos(shear_angle), math.sin(shear_angle)
    curves = np.empty((2, 2, len(_COS)), np.float32)
    x, y = curves[0, 0], curves[0, 1]
    for i in range(len(x)):
        along, across = _COS[i] * cos + _SIN[i] * sin, _SIN[i] * cos - _COS[i] * sin
        with_shear = 2 * (_COS[i] * shear_cos + _SIN[i] * shear_sin) ** 2 - 1
        sheared = (1 - shear * with_shear) / (1 - shear**2)
        critical = radius * math.sqrt(q / ((q * along) ** 2 + across**2)) * sheared
        x[i], y[i] = critical * _COS[i], critical * _SIN[i]
    through_halo(x, y, (curves[1, 0], curves[1, 1], np.empty(len(x), np.float32)), halo)
    return curves
