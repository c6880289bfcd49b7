"""The fast engine: the flux that a scene sends into each pixel, before the PSF."""

from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from lenstune.lensing.deflections import through_field, through_halo, through_line, through_points
from lenstune.lensing.light import add_sersic, profile_terms
from lenstune.lensing.scene import LineMass, Scene, Sersic
from lenstune.lensing.vector_math import compiled, f32

__all__ = ["Sampling", "cells", "render"]

# Rays go through the lens in chunks whose working arrays fit the first-level cache.
_CHUNK = 768


class Sampling(NamedTuple):
    """Each pixel starts as `subdivision` squared cells, with a ray through the centre of each.

    A cell is quartered, up to `depth` times, while its width in the source plane exceeds
    `coarseness` times the length over which the light changes there. That length shrinks toward
    the centre of every profile, so a cusp or a blob far smaller than a pixel is found and summed.

    `blocks` holds a coarseness for cells of 2 × 2 pixels, then of 4 × 4, and so on. The widest
    come first, and one that is fine enough shares its flux among its pixels. The steps that this
    leaves must vanish under the PSF.
    """

    subdivision: int = 1
    depth: int = 0
    coarseness: float = 0.5
    blocks: tuple[float, ...] = ()


def render(scene: Scene, size: int, pixel_scale: float, sampling: Sampling) -> np.ndarray:
    """A float32 image of (size, size), in the units of the sources' `flux`."""
    arrays, cell = _as_arrays(scene), pixel_scale / sampling.subdivision
    if blocks := _usable_blocks(size, sampling):
        side = size >> len(blocks)
        x, y = _pixel_centres(side, cell := pixel_scale * size / side)
        coarseness = np.fromiter((*blocks[::-1], sampling.coarseness), float)
        return _from_blocks(x, y, side, cell, sampling.depth, coarseness, arrays)
    parts = (
        _integrate(x, y, cell, sampling.depth, sampling.coarseness, arrays)
        for x, y in _first_cells(size, pixel_scale, sampling.subdivision)
    )
    return reduce(np.add, parts).reshape(size, size)


def cells(scene: Scene, size: int, pixel_scale: float, sampling: Sampling) -> Iterator[np.ndarray]:
    """The cells that `render` sums, in groups. The rows of each are x, y, area and flat pixel."""
    arrays = _as_arrays(scene)
    for x, y in _first_cells(size, pixel_scale, sampling.subdivision):
        cell, pixels, group = pixel_scale / sampling.subdivision, np.arange(size * size), []
        for level, coarseness in reversed([*enumerate(_usable_blocks(size, sampling), 1)]):
            side, width = size >> level, pixel_scale * 2**level
            block = (pixels // size >> level) * side + (pixels % size >> level)
            block_x, block_y = _pixel_centres(side, width)
            split = np.isin(block, _sample(block_x, block_y, width, coarseness, arrays)[1])
            shared = [block_x[block], block_y[block], np.full(len(x), cell**2), pixels]
            group.append(np.compress(~split, shared, axis=1))
            x, y, pixels = x[split], y[split], pixels[split]
        for _ in range(sampling.depth):
            coarse = _sample(x, y, cell, sampling.coarseness, arrays)[1]
            group.append(np.delete([x, y, np.full(len(x), cell**2), pixels], coarse, axis=1))
            cell /= 2
            (x, y), pixels = _quarters(x, y, coarse, cell), np.repeat(pixels[coarse], 4)
        yield np.hstack([*group, [x, y, np.full(len(x), cell**2), pixels]])


def _usable_blocks(size: int, sampling: Sampling) -> tuple[float, ...]:
    """Those of the blocks that tile the image."""
    halvings = (size & -size).bit_length() - 1
    return sampling.blocks[:halvings] if sampling.subdivision == 1 else ()


def _as_arrays(scene: Scene) -> tuple[np.ndarray, ...]:
    return (
        np.fromiter(scene.halo, float),
        np.ascontiguousarray(scene.points, dtype=float),
        np.fromiter(chain(*scene.lines), float).reshape(-1, len(LineMass._fields)),
        scene.random_field,
        profile_terms(np.fromiter(chain(*scene.sources), float).reshape(-1, len(Sersic._fields))),
    )


def _first_cells(
    size: int, pixel_scale: float, subdivision: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each of a pixel's sub-pixels, where it lies in every pixel."""
    x, y = _pixel_centres(size, pixel_scale)
    steps = [((step + 0.5) / subdivision - 0.5) * pixel_scale for step in range(subdivision)]
    for dx, dy in product(steps, steps):
        yield x + dx if dx else x, y + dy if dy else y


@lru_cache(maxsize=8)
def _pixel_centres(size: int, pixel_scale: float) -> tuple[np.ndarray, np.ndarray]:
    axis = ((np.arange(size) - (size - 1) / 2) * pixel_scale).astype(np.float32)
    return np.tile(axis, size), np.repeat(axis, size)


@compiled
def _integrate(
    x: np.ndarray,
    y: np.ndarray,
    cell: float,
    depth: int,
    coarseness: float,
    arrays: tuple[np.ndarray, ...],
) -> np.ndarray:
    """The flux in each square of side `cell` centred on (x, y)."""
    flux, coarse = _sample(x, y, cell, coarseness, arrays)
    owners = coarse
    for level in range(depth):
        if len(coarse) == 0:
            break
        cell /= 2
        x, y = _quarters(x, y, coarse, cell)
        parts, coarse = _sample(x, y, cell, coarseness, arrays)
        if level == 0:
            for owner in owners:
                flux[owner] = 0
        if level < depth - 1:
            for i in coarse:
                parts[i] = 0
        for k in range(len(owners)):
            flux[owners[k]] += parts[4 * k] + parts[4 * k + 1] + parts[4 * k + 2] + parts[4 * k + 3]
        parents, owners = owners, np.empty_like(coarse)
        for k in range(len(coarse)):
            owners[k] = parents[coarse[k] // 4]
    return flux


@compiled
def _from_blocks(
    x: np.ndarray,
    y: np.ndarray,
    side: int,
    cell: float,
    depth: int,
    coarseness: np.ndarray,
    arrays: tuple[np.ndarray, ...],
) -> np.ndarray:
    """An image that starts as `side` squared blocks, with a `coarseness` for each width in turn."""
    flux, split = _sample(x, y, cell, coarseness[0], arrays)
    image = flux.reshape(side, side)
    for level in range(1, len(coarseness)):
        image, cell = _doubled(image), cell / 2
        x, y = _quarters(x, y, split, cell)
        if level < len(coarseness) - 1:
            flux, split = _sample(x, y, cell, coarseness[level], arrays)
        else:
            flux = _integrate(x, y, cell, depth, coarseness[level], arrays)
        per_arcsec, middle = f32(1 / cell), f32(len(image) / 2)
        for k in range(len(flux) // 4):
            row, column = int(y[4 * k] * per_arcsec + middle), int(x[4 * k] * per_arcsec + middle)
            corners = flux[4 * k], flux[4 * k + 1], flux[4 * k + 2], flux[4 * k + 3]
            for corner in range(4):
                place = np.uint64(row + corner // 2), np.uint64(column + corner % 2)
                image[place] = corners[corner]
    return image


@compiled
def _doubled(image: np.ndarray) -> np.ndarray:
    """Each pixel's flux shared among four."""
    side = len(image)
    doubled = np.empty((2 * side, 2 * side), np.float32)
    for row in range(side):
        fluxes, lower, upper = image[row], doubled[2 * row], doubled[2 * row + 1]
        for column in range(side):
            share = fluxes[column] * f32(0.25)
            lower[2 * column] = lower[2 * column + 1] = share
            upper[2 * column] = upper[2 * column + 1] = share
    return doubled


@compiled
def _quarters(
    x: np.ndarray, y: np.ndarray, chosen: np.ndarray, cell: float
) -> tuple[np.ndarray, np.ndarray]:
    """The centres of the four cells of side `cell` that make up each chosen one."""
    new_x, new_y = np.empty((len(chosen), 4), np.float32), np.empty((len(chosen), 4), np.float32)
    step = f32(cell / 2)
    for k in range(len(chosen)):
        left, right = x[chosen[k]] - step, x[chosen[k]] + step
        low, high = y[chosen[k]] - step, y[chosen[k]] + step
        new_x[k, 0], new_x[k, 1], new_x[k, 2], new_x[k, 3] = left, right, left, right
        new_y[k, 0], new_y[k, 1], new_y[k, 2], new_y[k, 3] = low, low, high, high
    return new_x.reshape(-1), new_y.reshape(-1)


@compiled
def _sample(
    x: np.ndarray,
    y: np.ndarray,
    cell: float,
    coarseness: float,
    arrays: tuple[np.ndarray, ...],
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's flux by its central ray, and the indices of those that are too coarse."""
    halo, points, lines, field, light = arrays
    flux, coarse, count = np.zeros(len(x), np.float32), np.empty(len(x) + 1, np.uint32), 0
    scratch, flags = np.empty((5, _CHUNK), np.float32), np.empty(_CHUNK + 8, np.uint8)
    groups = flags.view(np.uint64)
    area, limit = f32(cell * cell), f32((cell / coarseness) ** 2)
    for start in range(0, len(x), _CHUNK):
        stop = min(start + _CHUNK, len(x))
        chunk_x, chunk_y, brightness, n = (
            x[start:stop],
            y[start:stop],
            flux[start:stop],
            stop - start,
        )
        source_x, source_y, stretch = rays = scratch[0][:n], scratch[1][:n], scratch[2][:n]
        through_halo(chunk_x, chunk_y, rays, halo)
        through_points(chunk_x, chunk_y, rays, points)
        for k in range(len(lines)):
            through_line(chunk_x, chunk_y, rays, lines[k], cell)
        if field.size:
            through_field(chunk_x, chunk_y, rays, field)
        detail = scratch[3][:n]
        detail[:] = 1e30
        for k in range(len(light)):
            add_sersic(source_x, source_y, light[k], brightness, detail, scratch[4][:n])
        for i in range(n):
            brightness[i] *= area
            flags[i] = detail[i] < limit * stretch[i] * stretch[i]
        flags[n : n + 8] = 0
        # Coarse cells come in runs, so most groups of eight have none and are passed at a glance.
        for group in range((n + 7) // 8):
            if groups[group]:
                for i in range(8 * group, 8 * group + 8):
                    coarse[np.uint64(count)] = start + i
                    count += flags[np.uint64(i)]
    return flux, coarse[:count]
