"""The fast engine: the flux that a scene sends into each pixel, before the PSF."""

from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import product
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

    With `blocks`, the first cells are 2 × 2 pixels, and one that is fine enough shares its flux
    among them. The steps that this leaves vanish under a PSF several pixels wide.
    """

    subdivision: int = 1
    depth: int = 0
    coarseness: float = 0.5
    blocks: bool = False


def render(scene: Scene, size: int, pixel_scale: float, sampling: Sampling) -> np.ndarray:
    """A float32 image of (size, size), in the units of the sources' `flux`."""
    arrays, cell = _as_arrays(scene), pixel_scale / sampling.subdivision
    if _in_blocks(size, sampling):
        x, y = _pixel_centres(size // 2, 2 * pixel_scale)
        flux, coarse = _sample(x, y, 2 * pixel_scale, sampling.coarseness, arrays)
        x, y = _quarters(x, y, coarse, pixel_scale)
        pixels = _integrate(x, y, pixel_scale, sampling.depth, sampling.coarseness, arrays)
        return _spread(flux.reshape(size // 2, -1), coarse, pixels)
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
        if _in_blocks(size, sampling):
            block_x, block_y = _pixel_centres(size // 2, 2 * pixel_scale)
            coarse = _sample(block_x, block_y, 2 * cell, sampling.coarseness, arrays)[1]
            block = pixels // size // 2 * (size // 2) + pixels % size // 2
            split = np.isin(block, coarse)
            shared = [block_x[block], block_y[block], np.full(len(x), cell**2), pixels]
            group.append(np.compress(~split, shared, axis=1))
            x, y, pixels = x[split], y[split], pixels[split]
        for _ in range(sampling.depth):
            coarse = _sample(x, y, cell, sampling.coarseness, arrays)[1]
            group.append(np.delete([x, y, np.full(len(x), cell**2), pixels], coarse, axis=1))
            cell /= 2
            (x, y), pixels = _quarters(x, y, coarse, cell), np.repeat(pixels[coarse], 4)
        yield np.hstack([*group, [x, y, np.full(len(x), cell**2), pixels]])


def _in_blocks(size: int, sampling: Sampling) -> bool:
    return sampling.blocks and sampling.subdivision == 1 and size % 2 == 0


def _as_arrays(scene: Scene) -> tuple[np.ndarray, ...]:
    return (
        np.array(scene.halo, dtype=float),
        np.ascontiguousarray(scene.points, dtype=float),
        np.array(scene.lines, dtype=float).reshape(-1, len(LineMass._fields)),
        scene.random_field,
        profile_terms(np.array(scene.sources, dtype=float).reshape(-1, len(Sersic._fields))),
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
def _spread(blocks: np.ndarray, split: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """An image from the flux of 2 × 2 `blocks`, and the four `pixels` of each that was `split`."""
    side = len(blocks)
    image = np.empty((2 * side, 2 * side), np.float32)
    for row in range(2 * side):
        line, fluxes = image[row], blocks[row // 2]
        for column in range(side):
            line[2 * column] = line[2 * column + 1] = fluxes[column] * f32(0.25)
    for k in range(len(split)):
        row, column = int(split[k] // side), int(split[k] % side)
        for corner in range(4):
            image[2 * row + corner // 2, 2 * column + corner % 2] = pixels[4 * k + corner]
    return image


@compiled
def _quarters(
    x: np.ndarray, y: np.ndarray, chosen: np.ndarray, cell: float
) -> tuple[np.ndarray, np.ndarray]:
    """The centres of the four cells of side `cell` that make up each chosen one."""
    new_x, new_y = np.empty(4 * len(chosen), np.float32), np.empty(4 * len(chosen), np.float32)
    for k in range(len(chosen)):
        for corner in range(4):
            new_x[4 * k + corner] = x[chosen[k]] + f32((corner % 2 - 0.5) * cell)
            new_y[4 * k + corner] = y[chosen[k]] + f32((corner // 2 - 0.5) * cell)
    return new_x, new_y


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
    flux, coarse, count = np.zeros(len(x), np.float32), np.empty(len(x), np.uint32), 0
    scratch = np.empty((5, _CHUNK), np.float32)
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
            detail[i] -= limit * stretch[i] * stretch[i]
        for i in range(n):
            if detail[i] < 0:
                coarse[count] = start + i
                count += 1
    return flux, coarse[:count]
