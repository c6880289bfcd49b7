"""A lens and the light behind it, as data that any engine can render.

Lengths are in arcsec from the centre of the image. x runs along a row and y up the rows. Angles
are in radians, anticlockwise from the x axis.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

__all__ = ["FIELD_PERIOD", "Halo", "LineMass", "Scene", "Sersic"]

FIELD_PERIOD = 20.2


class Halo(NamedTuple):
    """A singular isothermal ellipsoid at the origin, and the external shear around it."""

    einstein_radius: float = 0.0
    axis_ratio: float = 1.0
    angle: float = 0.0
    shear: float = 0.0
    shear_angle: float = 0.0


class LineMass(NamedTuple):
    """A uniform segment. `einstein_radius` is that of its whole mass gathered in a point."""

    x: float
    y: float
    length: float
    angle: float
    einstein_radius: float


class Sersic(NamedTuple):
    """`radius` is the geometric mean of the half-light ellipse's semi-axes."""

    x: float
    y: float
    radius: float
    axis_ratio: float
    angle: float
    sersic_index: float
    flux: float


@dataclass(frozen=True)
class Scene:
    """`points` has a row of x, y and Einstein radius for each point mass.

    `random_field` holds the x and y deflections, as (2, n, n), of a pattern that repeats every
    FIELD_PERIOD arcsec and has its first sample at the origin.
    """

    sources: tuple[Sersic, ...]
    halo: Halo = field(default_factory=Halo)
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    lines: tuple[LineMass, ...] = ()
    random_field: np.ndarray = field(default_factory=lambda: np.empty((2, 0, 0), np.float32))
