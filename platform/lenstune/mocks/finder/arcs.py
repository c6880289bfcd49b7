"""Lensed sources for the finder (Petrillo et al. 2019, section 2.1.3)."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import batched, zip_longest
from typing import Any

import numpy as np
import scipy
from astropy.table import Table

from lenstune.lensing.caustics import caustic_radius, tangential_curves
from lenstune.lensing.kernels.ray_tracing import Sampling
from lenstune.lensing.psf import fine_size
from lenstune.lensing.random_field import random_deflections
from lenstune.lensing.scene import Halo, Scene, Sersic
from lenstune.mocks.engines import renderer
from lenstune.mocks.finder.colours import Colours
from lenstune.mocks.finder.groups import NO_GROUP, Group, draw_group
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.priors import (
    BLOB_VALUES,
    TOGETHER,
    Stream,
    draw_blobs,
    log_uniform,
    random_stream,
    splits,
    tabulate,
    uniform,
)
from lenstune.stamps.grid import Grid
from lenstune.stamps.writing import Stamps

__all__ = ["ArcMocks", "arc_colours", "arc_grid", "ranks_following"]

_HALF_TURN = (0.0, math.pi)
_STORED_PEAK = 2.0**15
# The widest ring of a group, as a share of the stamp's half-width.
_ROOM = 0.8


def arc_grid(recipe: FinderRecipe) -> Grid:
    """One band of the fine grid, with a margin from which the PSF brings light into the stamp."""
    margin = recipe.psf_reach(max(band.seeing or 1.0 for band in recipe.bands.values()))
    size = fine_size(recipe.grid.size + 2 * int(margin), recipe.fineness)
    values = {"bands": (recipe.reference_band,), "size": size, "pixel_scale": recipe.spacing}
    return Grid.parse(values, "grid.size is too large for the finer grid of the arcs")


def arc_colours(table: Table, bands: Sequence[str]) -> np.ndarray:
    """Each arc's flux in each band, relative to that in the band of its pixels."""
    return np.column_stack([table[f"flux_{band}"] for band in bands])


def ranks_following(ranks: np.ndarray, correlation: float, rng: np.random.Generator) -> np.ndarray:
    """Values that are uniform from 0 to 1 as `ranks` are, and go with them (a Gaussian copula)."""
    scatter = math.sqrt(1 - correlation**2) * rng.standard_normal(len(ranks))
    normals = scipy.special.ndtri(np.clip(ranks, 1e-4, 1 - 1e-4))
    return scipy.special.ndtr(correlation * normals + scatter)


class ArcMocks:
    """Noiseless arcs before the PSF, spread on `arc_grid`.

    A source has one colour throughout, so the other bands are the table's `flux_<band>` times
    these pixels. Composition sets an arc's brightness, so those for storing are scaled to fit
    float16. Otherwise the main source has unit flux before lensing.
    """

    sampling = Sampling(depth=11, coarseness=0.85, spread=0.35)

    def __init__(self, recipe: FinderRecipe, seed: int, stream: Stream = Stream.ARCS) -> None:
        self.recipe, self.seed, self.grid = recipe, seed, arc_grid(recipe)
        self._stream, self._render = stream, renderer(recipe.engine)
        self._spacing = recipe.spacing
        self._colours = Colours(recipe.bands, recipe.reference_band)
        self._fluxes = [f"flux_{band}" for band in recipe.grid.bands]

    def __call__(self, indices: Sequence[int]) -> Stamps:
        parts = [self.several(some) for some in batched(indices, TOGETHER)]
        pixels = np.concatenate([pixels for pixels, _, _ in parts])
        rows = [row for _, _, some in parts for row in some]
        pixels *= _STORED_PEAK / np.abs(pixels).max(axis=(1, 2, 3), keepdims=True, initial=1e-30)
        return Stamps(
            pixels.astype(np.float16),
            tabulate(rows, id=np.array(indices, np.int64), split=splits(indices)),
        )

    def several(
        self, indices: Sequence[int], ranks: Sequence[float | None] = ()
    ) -> tuple[np.ndarray, np.ndarray, list[dict[str, Any]]]:
        """The pixels, colours and rows of these arcs. See `draw` for the `ranks`."""
        pixels, rows = np.empty((len(indices), *self.grid.shape), np.float32), []
        # All are drawn first, because rendering evicts the interpreter from the processor's caches.
        drawn = [self.draw(index, rank) for index, rank in zip_longest(indices, ranks)]
        for place, (scene, row) in enumerate(drawn):
            pixels[place] = self._about_the_host(scene, row.get("halo_x", 0), row.get("halo_y", 0))
            flux = sum(source.flux for source in scene.sources)
            rows.append(row | {"magnification": float(pixels[place].sum()) / flux})
        colours = [[row[name] for name in self._fluxes] for row in rows]
        return pixels, np.reshape(colours, (len(rows), len(self._fluxes))), rows

    def _about_the_host(self, scene: Scene, halo_x: float, halo_y: float) -> np.ndarray:
        """A scene has its halo at the origin, so a wider one is rendered and cut."""
        size, spacing = self.grid.size, self._spacing
        x, y = round(halo_x / spacing), round(halo_y / spacing)
        margin = max(abs(x), abs(y))
        image = self._render(scene, size + 2 * margin, spacing, self.sampling)
        return image[margin - y : margin - y + size, margin - x : margin - x + size]

    def one(self, index: int | None) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """The pixels, colours and row of one arc, or of none with blank values in its row."""
        pixels, colours, rows = self.several([] if index is None else [index])
        return pixels, colours, rows[0] if rows else self.blank_row

    @cached_property
    def blank_row(self) -> dict[str, Any]:
        blanks: dict[type, Any] = {list: [], int: 0}
        row = self.draw(0)[1] | {"magnification": 0.0}
        return {name: blanks.get(type(value), math.nan) for name, value in row.items()}

    def field_colour(self, rng: np.random.Generator) -> np.ndarray:
        """The relative fluxes, as (1, bands), of an unlensed galaxy drawn like the sources."""
        colour = self._draw_colour(rng)
        return np.array([[colour[name] for name in self._fluxes]])

    def draw(self, index: int, rank: float | None = None) -> tuple[Scene, dict[str, Any]]:
        """`rank` places its Einstein radius among the prior's, from 0 to 1. Groups rank highest."""
        rng, lens = random_stream(self.seed, self._stream, index), self.recipe.lens
        radius, group = self._draw_group(rank, rng)
        halo = Halo(
            einstein_radius=group.halo_radius(radius),
            axis_ratio=uniform(rng, lens.axis_ratio),
            angle=uniform(rng, _HALF_TURN),
            shear=uniform(rng, lens.shear),
            shear_angle=uniform(rng, _HALF_TURN),
        )
        caustic = caustic_radius(halo)
        main, colour = self._draw_source(caustic, rng), self._draw_colour(rng)
        points = group.point_masses()
        if (share := self.recipe.source.on_caustic) and rng.random() < share:
            main = _on_the_caustic(main, halo, points, rng)
        blobs = draw_blobs(self.recipe.blobs, main, rng)
        if lens.field_variance[1]:
            variance = log_uniform(rng, lens.field_variance)
            field = random_deflections(variance, lens.field_slope, rng)
            scene = Scene((main, *blobs), halo, points, random_field=field)
        else:
            scene, variance = Scene((main, *blobs), halo, points), 0.0
        row: dict[str, Any] = halo._asdict() | {
            "einstein_radius": radius,
            "caustic_radius": caustic,
            "field_variance": variance,
        }
        row |= {f"source_{name}": getattr(main, name) for name in Sersic._fields[:-1]}
        row |= colour | {"blob_count": len(blobs)}
        for name in BLOB_VALUES:
            row[f"blob_{name}"] = [getattr(blob, name) for blob in blobs]
        return scene, row | (group.row() if self.recipe.groups.share else {})

    def group(self, index: int, rank: float | None = None) -> Group:
        """That of the arc which `draw` gives."""
        return self._draw_group(rank, random_stream(self.seed, self._stream, index))[1]

    def _draw_group(self, rank: float | None, rng: np.random.Generator) -> tuple[float, Group]:
        """And the Einstein radius of the whole lens."""
        own_rank = rng.random()
        radius, in_group = self._einstein_radius(own_rank if rank is None else rank)
        if not in_group:
            return radius, NO_GROUP
        return radius, draw_group(self.recipe.groups, radius, self._spacing, rng)

    def _einstein_radius(self, rank: float) -> tuple[float, bool]:
        """And whether it is a group's."""
        recipe, alone = self.recipe, 1 - self.recipe.groups.share
        if rank < alone or alone == 1:
            low, high = recipe.lens.einstein_radius
            return low * (high / low) ** (rank / alone), False
        room = _ROOM * recipe.grid.size * recipe.pixel_scale / 2
        low, high = (min(end, room) for end in recipe.groups.einstein_radius)
        return low * (high / low) ** ((rank - alone) / (1 - alone)), True

    def _draw_source(self, caustic: float, rng: np.random.Generator) -> Sersic:
        priors = self.recipe.source
        radius = log_uniform(rng, priors.radius)
        offset, bearing = (caustic + radius) * math.sqrt(rng.random()), math.tau * rng.random()
        return Sersic(
            x=offset * math.cos(bearing),
            y=offset * math.sin(bearing),
            radius=radius,
            axis_ratio=uniform(rng, priors.axis_ratio),
            angle=uniform(rng, _HALF_TURN),
            sersic_index=uniform(rng, priors.sersic_index),
            flux=1.0,
        )

    def _draw_colour(self, rng: np.random.Generator) -> dict[str, float]:
        priors, bands = self.recipe.source, self.recipe.grid.bands
        redshift, age = uniform(rng, priors.redshift), uniform(rng, priors.age)
        reddening = abs(rng.normal(0, priors.dust))
        model = self._colours.star_forming(redshift, age, reddening).tolist()
        magnitudes = [each + priors.magnitude_scatter * uniform(rng, (-1, 1)) for each in model]
        reference = magnitudes[bands.index(self.recipe.reference_band)]
        fluxes = [10 ** (0.4 * (reference - each)) for each in magnitudes]
        row = {"source_redshift": redshift, "source_age": age, "source_reddening": reddening}
        return row | dict(zip(self._fluxes, fluxes, strict=True))


def _on_the_caustic(
    source: Sersic, halo: Halo, points: np.ndarray, rng: np.random.Generator
) -> Sersic:
    """Within about its own radius of a point of it, which the `points` move as they do its ray."""
    curves = tangential_curves(halo)
    critical, caustic = rng.choice([-1, 1]) * curves[..., rng.integers(curves.shape[-1])]
    apart = critical - points[:, :2]
    # Beside a point mass, the ray is not on a critical curve of the halo at all.
    squares = np.maximum((apart**2).sum(axis=1), points[:, 2] ** 2)
    x, y = caustic - (points[:, 2] ** 2 / squares) @ apart + rng.normal(0, source.radius / 2, 2)
    return source._replace(x=float(x), y=float(y))
