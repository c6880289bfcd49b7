"""Groups of galaxies about a host: their members, which deflect light as well as give it."""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np

from lenstune.lensing.scene import Sersic
from lenstune.mocks.finder.recipe import GroupPriors
from lenstune.mocks.priors import log_uniform, uniform

__all__ = ["NO_GROUP", "Group", "draw_group"]

# In Einstein radii: how widely members scatter about the halo, and the most that it is off centre.
_SPREAD, _FURTHEST = 0.7, 0.5
# In arcsec: the Einstein radius of a galaxy as bright as the host, and the nearest that one lies.
_OWN_RADIUS, _CLEARANCE = 0.9, 1.2


class Group(NamedTuple):
    """Positions are in arcsec from the host. `contrast` is each member's peak over the host's."""

    halo_x: float
    halo_y: float
    x: np.ndarray
    y: np.ndarray
    contrast: np.ndarray

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> Self:
        members = (np.asarray(row[f"member_{name}"], float) for name in cls._fields[2:])
        return cls(float(row["halo_x"]), float(row["halo_y"]), *members)

    def row(self) -> dict[str, Any]:
        members = {f"member_{name}": getattr(self, name).tolist() for name in self._fields[2:]}
        return {"halo_x": self.halo_x, "halo_y": self.halo_y} | members

    def point_masses(self) -> np.ndarray:
        """The members and the host, about the halo. By Faber and Jackson, σ² goes as √L."""
        if not len(self.x):
            return np.empty((0, 3))
        x, y, contrast = (np.append(*each) for each in zip(self[2:], (0, 0, 1), strict=True))
        return np.column_stack([x - self.halo_x, y - self.halo_y, _OWN_RADIUS * np.sqrt(contrast)])

    def halo_radius(self, einstein_radius: float) -> float:
        """What the galaxies inside the whole group's ring leave for the halo's own."""
        if not len(self.x):
            return einstein_radius
        x, y, own = self.point_masses().T
        inside = float(np.sum(own[np.hypot(x, y) < einstein_radius] ** 2))
        return max(einstein_radius - inside / einstein_radius, einstein_radius / 4)

    def oriented(self, code: int) -> Self:
        """As `composition.orient` turns its arc."""
        halo_x, halo_y, x, y, contrast = self
        if code & 4:
            halo_x, halo_y, x, y = halo_y, halo_x, y, x
        if code & 2:
            halo_y, y = -halo_y, -y
        if code & 1:
            halo_x, x = -halo_x, -x
        return type(self)(halo_x, halo_y, x, y, contrast)

    def galaxies(self, seeing: float, pixel_scale: float, rng: np.random.Generator) -> list[Sersic]:
        """Its light beside a host whose peak is 1: early types, and the glow between them."""
        galaxies = []
        for x, y, contrast in zip(*(values.tolist() for values in self[2:]), strict=True):
            radius = log_uniform(rng, (0.4, 1.4)) * min(contrast, 1) ** 0.3
            shape = uniform(rng, (0.5, 1)), uniform(rng, (0, math.pi)), uniform(rng, (2, 4))
            # Flux over peak, roughly, for such a profile under a Moffat PSF.
            area = 1.45 * seeing**2 + 2.2 * seeing * radius + 0.8 * radius**2
            galaxies.append(Sersic(x, y, radius, *shape, contrast * area / pixel_scale**2))
        if galaxies:
            radius = uniform(rng, (0.6, 1.2)) * fmean(math.hypot(g.x, g.y) for g in galaxies)
            shape = uniform(rng, (0.5, 1)), uniform(rng, (0, math.pi)), 1.0
            flux = log_uniform(rng, (0.005, 0.15)) * 2.2 * (radius / pixel_scale) ** 2
            galaxies.append(Sersic(self.halo_x, self.halo_y, radius, *shape, flux))
        return galaxies


NO_GROUP = Group(0.0, 0.0, *np.empty((3, 0)))


def draw_group(
    priors: GroupPriors, einstein_radius: float, spacing: float, rng: np.random.Generator
) -> Group:
    """Its halo lies on a point of a grid with that `spacing`."""
    away = np.clip(rng.normal(0, priors.miscentring, 2), -_FURTHEST, _FURTHEST)
    halo = spacing * np.round(away * einstein_radius / spacing)
    count = rng.integers(*priors.members, endpoint=True)
    # Half keep to the core, and the others are as likely to lie outside the arc.
    spread = _SPREAD * einstein_radius * np.where(np.arange(count) % 2, 1.3, 0.6)
    x, y = halo[:, None] + rng.normal(0, spread, (2, count))
    outwards = np.maximum(1, _CLEARANCE / np.hypot(x, y))
    contrast = np.array([log_uniform(rng, priors.contrast) for _ in range(count)])
    return Group(float(halo[0]), float(halo[1]), x * outwards, y * outwards, contrast)
