"""Putting light from between the points of a grid on those points, so that it keeps its place.

Binning moves light to a pixel's centre. Here it is shared among 8 × 8 points with the weights of
Lagrange interpolation, some of them negative. Convolving the result with samples of a smooth kernel
is then the same as interpolating that kernel to where the light really is.
"""

import numpy as np

from lenstune.lensing.kernels.lanes import WIDTH, load, repeated, store
from lenstune.lensing.kernels.vector_math import compiled, f32

__all__ = ["BORDER", "spread"]

BORDER = WIDTH // 2

_PHASES = 512


def _lagrange_weights() -> np.ndarray:
    """For each place between the middle two of WIDTH points, the weight of each point."""
    places, points = np.linspace(0, 1, _PHASES + 1), np.arange(WIDTH) - (BORDER - 1)
    weights = [
        np.prod([(places - other) / (point - other) for other in points if other != point], axis=0)
        for point in points
    ]
    return np.column_stack(weights).astype(np.float32)


_WEIGHTS = _lagrange_weights()


@compiled
def spread(
    canvas: np.ndarray, x: np.ndarray, y: np.ndarray, flux: np.ndarray, spacing: float
) -> None:
    """Add each `flux` at (x, y) to a square float32 grid that has the origin at its centre.

    Light that is not at least BORDER - 1 points inside the outermost is left out.
    """
    side = len(canvas)
    per_arcsec, middle = f32(1 / spacing), f32((side - 1) / 2 - (BORDER - 1))
    places = np.empty((3, len(flux) + 1), np.int32)
    corners, across, up = places[0], places[1], places[2]
    for i in range(len(flux)):
        u, v = x[i] * per_arcsec + middle, y[i] * per_arcsec + middle
        column, row = np.floor(u), np.floor(v)
        inside = (min(u, v) >= 0) & (max(u, v) < f32(side - WIDTH + 1))
        corners[i] = np.int32(row) * side + np.int32(column) if inside else -1
        across[i] = np.int32((u - column) * f32(_PHASES) + f32(0.5))
        up[i] = np.int32((v - row) * f32(_PHASES) + f32(0.5))
    corners[-1] = -1
    # Neighbouring rays mostly reach the same points, so their light is summed in registers first.
    a = b = c = d = e = f = g = h = nothing = repeated(f32(0))
    for i in range(len(flux)):
        if corners[i] < 0:
            continue
        line, k = repeated(flux[i]) * load(_WEIGHTS, across[i] * WIDTH), np.uint64(up[i])
        a, b = a + repeated(_WEIGHTS[k, 0]) * line, b + repeated(_WEIGHTS[k, 1]) * line
        c, d = c + repeated(_WEIGHTS[k, 2]) * line, d + repeated(_WEIGHTS[k, 3]) * line
        e, f = e + repeated(_WEIGHTS[k, 4]) * line, f + repeated(_WEIGHTS[k, 5]) * line
        g, h = g + repeated(_WEIGHTS[k, 6]) * line, h + repeated(_WEIGHTS[k, 7]) * line
        if corners[i + 1] != corners[i]:
            for offset, total in enumerate((a, b, c, d, e, f, g, h)):
                place = corners[i] + offset * side
                store(canvas, place, load(canvas, place) + total)
            a = b = c = d = e = f = g = h = nothing
