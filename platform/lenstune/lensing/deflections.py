"""The lens equation, beta = theta - alpha(theta), for arrays of rays.

`through_halo` starts the rays, and each other function takes its own deflection from them. `rays`
holds their x and y in the source plane, and their stretch: a bound on how much wider a small
patch around a ray is there than in the image.
"""

import math

import numpy as np

from lenstune.lensing.kernels.lanes import loader, repeater
from lenstune.lensing.kernels.vector_math import atan2, compiled, f32, inlined, log
from lenstune.lensing.kernels.wide_lanes import WIDTH, load, repeated, store
from lenstune.lensing.scene import FIELD_PERIOD

__all__ = ["field_table", "through_field", "through_halo", "through_line", "through_points"]

Rays = tuple[np.ndarray, np.ndarray, np.ndarray]
Triple = tuple[float, float, float]

# In arcsec squared. It keeps a ray that hits a singularity finite, and moves no other.
_SOFTENING = f32(1e-14)

_load_four, _repeated_four = loader(4), repeater(4)


@compiled
def through_halo(x: np.ndarray, y: np.ndarray, rays: Rays, halo: np.ndarray) -> None:
    """A singular isothermal ellipsoid (Kormann et al. 1994) and an external shear.

    Along the ellipsoid's axes, with e^2 = 1 - q^2 and psi^2 = q^2 x^2 + y^2,
    alpha = theta_E sqrt(q) / e * (atan(e x / psi), atanh(e y / psi)).
    """
    source_x, source_y, stretch = rays
    radius, q, angle, shear, shear_angle = halo
    if radius == shear == 0:
        for i in range(len(x)):
            source_x[i], source_y[i], stretch[i] = x[i], y[i], 1
        return
    g1, g2 = f32(shear * math.cos(2 * shear_angle)), f32(shear * math.sin(2 * shear_angle))
    strength, least = f32(radius * math.sqrt(q)), f32(1 + shear)
    if q > 0.99999:
        for i in range(len(x)):
            pull = strength / np.sqrt(x[i] * x[i] + y[i] * y[i] + _SOFTENING)
            source_x[i] = x[i] - (pull + g1) * x[i] - g2 * y[i]
            source_y[i] = y[i] - (pull - g1) * y[i] - g2 * x[i]
            stretch[i] = least + max(pull - f32(2), f32(0))
        return
    cos, sin, e, q2 = (
        f32(math.cos(angle)),
        f32(math.sin(angle)),
        f32(np.sqrt(1 - q * q)),
        f32(q * q),
    )
    for i in range(len(x)):
        u, v = cos * x[i] + sin * y[i], cos * y[i] - sin * x[i]
        psi = np.sqrt(q2 * u * u + v * v + _SOFTENING)
        along = strength / e * atan2(e * u, psi)
        across = strength / e * f32(0.5) * log((psi + e * v) / (psi - e * v))
        source_x[i] = x[i] - (cos * along - sin * across) - g1 * x[i] - g2 * y[i]
        source_y[i] = y[i] - (sin * along + cos * across) + g1 * y[i] - g2 * x[i]
        stretch[i] = least + max(strength / psi - f32(2), f32(0))


@compiled
def through_points(x: np.ndarray, y: np.ndarray, rays: Rays, points: np.ndarray) -> None:
    """alpha = theta_E^2 d / |d|^2 for each point mass, where d is the offset from it."""
    source_x, source_y, stretch = rays
    terms = np.empty((len(points), 3), np.float32)
    for k in range(len(points)):
        terms[k, 0], terms[k, 1], terms[k, 2] = points[k, 0], points[k, 1], points[k, 2] ** 2
    # Rays stay in registers past all points, since storing them costs as much as deflecting them.
    whole = len(x) - len(x) % (2 * WIDTH)
    for i in range(0, whole, 2 * WIDTH):
        j = i + WIDTH
        first, second = _loaded(rays, i), _loaded(rays, j)
        x1, y1, x2, y2, soft = load(x, i), load(y, i), load(x, j), load(y, j), repeated(_SOFTENING)
        for k in range(len(terms)):
            point = repeated(terms[k, 0]), repeated(terms[k, 1]), repeated(terms[k, 2])
            first, second = _past(x1, y1, first, point, soft), _past(x2, y2, second, point, soft)
        for part in range(3):
            store(rays[part], i, first[part])
            store(rays[part], j, second[part])
    for k in range(len(terms)):
        one = terms[k, 0], terms[k, 1], terms[k, 2]
        for i in range(whole, len(x)):
            ray = source_x[i], source_y[i], stretch[i]
            source_x[i], source_y[i], stretch[i] = _past(x[i], y[i], ray, one, _SOFTENING)


@inlined
def _loaded(rays: Rays, i: int) -> Triple:
    return load(rays[0], i), load(rays[1], i), load(rays[2], i)


@inlined
def _past(x: float, y: float, ray: Triple, point: Triple, softening: float) -> Triple:
    """`point` is x, y and theta_E^2. The values are all numbers or all lanes."""
    dx, dy = x - point[0], y - point[1]
    pull = point[2] / (dx * dx + (dy * dy + softening))
    return ray[0] - pull * dx, ray[1] - pull * dy, ray[2] + pull


@compiled
def through_line(x: np.ndarray, y: np.ndarray, rays: Rays, line: np.ndarray, cell: float) -> None:
    """A uniform segment of length L, seen from patches of side `cell`.

    Along it alpha = theta_E^2 / L * ln(d1 / d2), from the distances to its ends. Across it
    alpha = theta_E^2 / L times the angle that it subtends, which jumps by 2 pi on the segment.
    """
    source_x, source_y, stretch = rays
    x0, y0, half = f32(line[0]), f32(line[1]), f32(line[2] / 2)
    cos, sin = f32(math.cos(line[3])), f32(math.sin(line[3]))
    mass, density = f32(line[4] ** 2), f32(line[4] ** 2 / line[2])
    near, jump = f32(0.71 * cell), f32(2 * np.pi * density / cell)
    # Short loops, as for the light. `dot` and `cross` are products of the offsets from the ends.
    scratch = np.empty((3, len(x)), np.float32)
    along, dot, cross = scratch[0], scratch[1], scratch[2]
    for i in range(len(x)):
        dx, dy = x[i] - x0, y[i] - y0
        u, v = cos * dx + sin * dy, cos * dy - sin * dx
        behind = (u + half) * (u + half) + v * v + _SOFTENING
        ahead = (u - half) * (u - half) + v * v + _SOFTENING
        along[i] = behind / ahead
        dot[i], cross[i] = (u + half) * (u - half) + v * v, f32(2) * half * v
        torn = (abs(v) < near) & (abs(u) < half + near)
        stretch[i] += mass / np.sqrt(behind * ahead) + (jump if torn else f32(0))
    for i in range(len(x)):
        along[i] = density * f32(0.5) * log(along[i])
    for i in range(len(x)):
        cross[i] = density * atan2(cross[i], dot[i])
    for i in range(len(x)):
        source_x[i] -= cos * along[i] - sin * cross[i]
        source_y[i] -= sin * along[i] + cos * cross[i]


@compiled
def field_table(field: np.ndarray) -> np.ndarray:
    """A map of (2, n, n) as (n + 1, n + 1, 2), which ends with its first row and column again."""
    side = field.shape[1]
    if side == 0:
        return np.empty((0, 0, 2), np.float32)
    table = np.empty((side + 1, side + 1, 2), np.float32)
    for row in range(side + 1):
        line, along, up = table[row].reshape(-1), field[0, row % side], field[1, row % side]
        for column in range(side):
            line[2 * column], line[2 * column + 1] = along[column], up[column]
        line[-2], line[-1] = along[0], up[0]
    return table


@compiled
def through_field(x: np.ndarray, y: np.ndarray, rays: Rays, table: np.ndarray) -> None:
    """A periodic map's `field_table`, interpolated bilinearly. The map's side is a power of two."""
    source_x, source_y, _ = rays
    side = len(table) - 1
    per_arcsec, pitch = f32(side / FIELD_PERIOD), 2 * (side + 1)
    places, scratch = np.empty(len(x), np.uint32), np.empty(6 * len(x), np.float32)
    across, up, sides = scratch[: len(x)], scratch[len(x) : 2 * len(x)], scratch[2 * len(x) :]
    for i in range(len(x)):
        u, v = x[i] * per_arcsec, y[i] * per_arcsec
        column, row = np.floor(u), np.floor(v)
        across[i], up[i] = u - column, v - row
        places[i] = (np.int32(row) & (side - 1)) * pitch + 2 * (np.int32(column) & (side - 1))
    # Both deflections on the left and the right of a ray lie together, and are read as one.
    for i in range(len(x)):
        below, above = _load_four(table, places[i]), _load_four(table, places[i] + pitch)
        store(sides, 4 * i, below + _repeated_four(up[i]) * (above - below))
    for i in range(len(x)):
        source_x[i] -= sides[4 * i] + across[i] * (sides[4 * i + 2] - sides[4 * i])
        source_y[i] -= sides[4 * i + 1] + across[i] * (sides[4 * i + 3] - sides[4 * i + 1])
