"""Lenses with no substructure, CDM subhalos or a vortex (Alexander et al. 2021, section III)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from astropy.table import Table

from lenstune.errors import UserError
from lenstune.lensing.distances import einstein_radius
from lenstune.lensing.kernels.ray_tracing import Sampling
from lenstune.lensing.noise import brightest, electrons_for_snr, observe, observe_correlated
from lenstune.lensing.psf import Blur
from lenstune.lensing.scene import Halo, LineMass, Scene, Sersic
from lenstune.mocks.engines import renderer
from lenstune.mocks.orders import MockOrder, cost, made_by
from lenstune.mocks.priors import (
    BLOB_VALUES,
    Stream,
    draw_blobs,
    quantile,
    ragged,
    random_stream,
    splits,
    uniform,
)
from lenstune.mocks.substructure.optics import Optics
from lenstune.mocks.substructure.recipe import REFERENCE_PIXEL, SubhaloPriors, SubstructureRecipe
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.writing import Stamps

__all__ = ["CLASSES", "SubstructureMocks", "substructure_order", "twin_order"]

CLASSES = ("none", "subhalos", "vortex")

_TURN = (0.0, 2 * math.pi)
# A lens galaxy has a sharper centre than any source, and only there needs the deepest cells.
_LENS_LIGHT_SAMPLING = Sampling(depth=6, coarseness=1.0, spread=0.5)


class SubstructureMocks:
    """Mock `i` has the label `i % 3`, and depends only on the recipe, the seed and `i`.

    Pixels are sky-subtracted electrons.
    """

    def __init__(self, recipe: SubstructureRecipe, seed: int) -> None:
        self.recipe, self.seed = recipe, seed
        self.optics = Optics(recipe)
        self._pixel_area = (recipe.pixel_scale / REFERENCE_PIXEL) ** 2
        self._stream = Stream.SOURCE_DOMAIN if recipe.domain == "source" else Stream.TARGET_DOMAIN
        domain, halo, galaxy = recipe.domain_priors, recipe.halo, recipe.galaxy
        ranges = [domain.lens_redshift, domain.source_redshift, (0.0, 1.0)]
        ranges += [domain.halo_axis_ratio or halo.axis_ratio, _TURN, halo.shear, _TURN]
        ranges += [galaxy.offset, _TURN]
        ranges += [galaxy.radius, galaxy.axis_ratio, _TURN, galaxy.sersic_index]
        self._lows, self._spans = np.array(ranges)[:, 0], np.ptp(ranges, axis=1)
        self._render = renderer(recipe.engine)
        self._observing = _observing_ranges(recipe)

    def __call__(self, indices: Sequence[int]) -> Stamps:
        pixels, rows = self._make(indices, strength=1.0)
        return Stamps(pixels, _table(indices, rows))

    def training_batch(
        self, indices: Sequence[int], strength: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pixels and labels, with the substructure `strength` times as massive."""
        return self._make(indices, strength)[0], np.asarray(indices, dtype=np.int64) % len(CLASSES)

    def scene(self, index: int) -> Scene:
        return self._draw(index, 1.0)[0]

    def blurred(self, scene: Scene, seeing: float = math.nan) -> np.ndarray:
        """The noiseless image, in the units of the sources' flux."""
        return self._through(self.optics.blur(seeing), scene, self.optics.sampling)

    def exposure(self, blurred: np.ndarray, snr: float) -> tuple[np.ndarray, float]:
        """The expected electrons of an image whose peak has this S/N, and those of the sky."""
        gain, sky = self._gain_and_sky(blurred, snr)
        return blurred * np.float32(gain), sky

    def _through(self, blur: Blur, scene: Scene, sampling: Sampling) -> np.ndarray:
        spacing = self.recipe.pixel_scale / blur.fineness
        return blur(self._render(scene, blur.padded_size, spacing, sampling))

    def _gain_and_sky(self, blurred: np.ndarray, snr: float) -> tuple[float, float]:
        sky = self.recipe.sky_electrons
        peak = electrons_for_snr(snr, sky) * self._pixel_area
        return peak / brightest(blurred), sky * self._pixel_area

    def _make(
        self, indices: Sequence[int], strength: float
    ) -> tuple[np.ndarray, list[dict[str, Any]]]:
        pixels = np.empty((len(indices), 1, self.recipe.size, self.recipe.size), np.float32)
        # All are drawn first, because rendering evicts the interpreter from the processor's caches.
        drawn = [self._draw(index, strength) for index in indices]
        for place, (scene, row, rng) in enumerate(drawn):
            pixels[place, 0] = self._observed(scene, row, rng)
        return pixels, [row for _, row, _ in drawn]

    def _observed(self, scene: Scene, row: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
        """The S/N is the ring's own, as it would be with no lens light."""
        shape = row.get("psf_axis_ratio", 1.0), row.get("psf_angle", 0.0)
        blur = self.optics.blur(row["seeing"], *shape)
        light = self._through(blur, scene, self.optics.sampling)
        gain, sky = self._gain_and_sky(light, row["snr"])
        if brightness := row.get("lens_light_brightness"):
            halo, index = scene.halo, row["lens_light_sersic_index"]
            galaxy = Sersic(0, 0, row["lens_light_radius"], halo.axis_ratio, halo.angle, index, 1)
            lens = self._through(blur, Scene((galaxy,)), _LENS_LIGHT_SAMPLING)
            light = light + lens * np.float32(brightness * brightest(light) / brightest(lens))
        if correlation := row.get("noise_correlation"):
            return observe_correlated(light, sky, rng, gain, correlation / self.recipe.pixel_scale)
        return observe(light, sky, rng, gain)

    def _draw(
        self, index: int, strength: float
    ) -> tuple[Scene, dict[str, Any], np.random.Generator]:
        recipe, kind = self.recipe, CLASSES[index % len(CLASSES)]
        rng = random_stream(self.seed, self._stream, index)
        shares, domain = rng.random(len(self._lows)), recipe.domain_priors
        drawn = (self._lows + self._spans * shares).tolist()
        (lens, source, snr), shape, (offset, bearing, *light) = drawn[:3], drawn[3:7], drawn[7:]
        snr, ring = quantile(domain.snr, snr), einstein_radius(recipe.halo.mass, lens, source)
        if domain.einstein_radius:
            ring, lens, source = quantile(domain.einstein_radius, shares[0]), math.nan, math.nan
        galaxy = Sersic._make((offset * math.cos(bearing), offset * math.sin(bearing), *light, 1.0))

        fraction, points, masses, vortex = 0.0, np.empty((0, 3)), np.empty(0), None
        if kind == "subhalos":
            points, masses = _draw_subhalos(recipe.subhalos, rng)
            fractions = masses * (strength / recipe.halo.mass)
            points[:, 2], fraction = ring * np.sqrt(fractions), float(fractions.sum())
        elif kind == "vortex":
            fraction = strength * uniform(rng, recipe.vortex.mass_fraction)
            x, y = rng.normal(0, recipe.vortex.scatter, 2).tolist()
            length, angle = uniform(rng, recipe.vortex.length), uniform(rng, _TURN)
            vortex = LineMass(x, y, length, angle, ring * math.sqrt(fraction))
        if fraction >= 1:
            raise UserError(
                f"The substructure of mock {index} outweighs halo.mass. Make it lighter."
            )

        # An isothermal halo's mass within a fixed radius is proportional to its Einstein radius.
        halo = Halo(ring * (1 - fraction), *shape)
        seeing = quantile(domain.seeing, rng.random()) if domain.seeing else math.nan
        blobs = draw_blobs(domain.blobs, galaxy, rng) if domain.blobs.count[1] else ()
        scene = Scene((galaxy, *blobs), halo, points, (vortex,) if vortex else ())
        row: dict[str, Any] = {"lens_redshift": lens, "source_redshift": source, "snr": snr}
        row |= {"seeing": seeing, "einstein_radius": ring, "mass_fraction": fraction}
        row |= {"scene": scene, "mass": masses}
        if self._observing:
            # From a generator of their own, so that a mock is otherwise the same with them or not.
            own = np.random.Generator(np.random.SFC64(shares.view(np.uint64)))
            row |= {name: uniform(own, ends) for name, ends in self._observing.items()}
        return scene, row, rng


def _observing_ranges(recipe: SubstructureRecipe) -> dict[str, tuple[float, float]]:
    """Of the PSF's shape, the noise's correlation and the lens light, if any of them is on."""
    domain = recipe.domain_priors
    light, correlation = domain.lens_light, domain.noise_correlation
    if domain.psf_axis_ratio[0] == 1 and not (correlation[1] or light.brightness[1]):
        return {}
    ranges = {"psf_axis_ratio": domain.psf_axis_ratio, "psf_angle": domain.psf_angle}
    return ranges | {"noise_correlation": correlation} | {f"lens_light_{k}": v for k, v in light}


def _draw_subhalos(
    priors: SubhaloPriors, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of x, y and a place for the Einstein radius; and the masses."""
    offsets, bearings, quantiles = rng.random((3, rng.poisson(priors.mean_count)))
    offsets = priors.offset[0] + (priors.offset[1] - priors.offset[0]) * offsets
    points = np.empty((len(offsets), 3))
    points[:, 0] = offsets * np.cos(2 * np.pi * bearings)
    points[:, 1] = offsets * np.sin(2 * np.pi * bearings)
    return points, priors.masses(quantiles)


def _table(indices: Sequence[int], rows: list[dict[str, Any]]) -> Table:
    ids, scenes = np.asarray(indices, dtype=np.int64), [row.pop("scene") for row in rows]
    masses = [row.pop("mass") for row in rows]
    columns = {"id": ids, "label": ids % len(CLASSES), "split": splits(indices, len(CLASSES))}
    columns |= {name: np.array([row[name] for row in rows]) for name in rows[0]}
    no_vortex = (math.nan,) * len(LineMass._fields)
    for prefix, names, values in (
        ("halo", Halo._fields, [scene.halo for scene in scenes]),
        ("galaxy", Sersic._fields[:-1], [scene.sources[0] for scene in scenes]),
        ("vortex", LineMass._fields, [(*scene.lines, no_vortex)[0] for scene in scenes]),
    ):
        for name, column in zip(names, np.array(values).T, strict=False):
            columns[f"{prefix}_{name}"] = column
    columns["subhalo_count"] = np.array([len(scene.points) for scene in scenes])
    columns["subhalo_x"] = ragged([scene.points[:, 0] for scene in scenes])
    columns["subhalo_y"] = ragged([scene.points[:, 1] for scene in scenes])
    columns["subhalo_mass"] = ragged(masses)
    columns["blob_count"] = np.array([len(scene.sources) - 1 for scene in scenes])
    for name in BLOB_VALUES:
        values = [[getattr(blob, name) for blob in scene.sources[1:]] for scene in scenes]
        columns[f"blob_{name}"] = ragged(values)
    return Table(columns, copy=False)


def substructure_order(recipe: SubstructureRecipe, count: int, seed: int) -> MockOrder:
    made = made_by("substructure", recipe.model_dump(mode="json"), count, seed)
    manifest = Manifest(grid=recipe.grid, classes=CLASSES, recipe=made)
    seconds = cost(recipe.engine, 3.5e-4 + 8e-9 * recipe.size**2)
    return MockOrder(partial(SubstructureMocks, recipe, seed), manifest, seconds)


def twin_order(recipe: SubstructureRecipe, count: int, seed: int) -> MockOrder:
    """Half validate and half test. Training renders its own, so none is kept for that."""
    order = substructure_order(recipe, count, seed)
    manifest = order.manifest.changed({"recipe.mocks": "twin"})
    return replace(order, make_mocks=partial(_HeldOutMocks, recipe, seed), manifest=manifest)


class _HeldOutMocks(SubstructureMocks):
    def __call__(self, indices: Sequence[int]) -> Stamps:
        stamps = super().__call__(indices)
        later = np.asarray(indices) // len(CLASSES) % 2
        stamps.table["split"] = np.where(later, "test", "validation")
        return stamps
