"""Synthetic galaxies as a survey would see them, for users who have no real stamps."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import iadd, mul
from typing import Any

import numpy as np

from lenstune.lensing.noise import standard_normals, with_noise
from lenstune.lensing.psf import Blur
from lenstune.mocks.finder.colours import Colours
from lenstune.mocks.finder.galaxies import GALAXY_KINDS, Canvas
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.finder.seeing import blurs_for, draw_conditions, flux_of, flux_per_electron
from lenstune.mocks.priors import TOGETHER, Stream, random_stream, splits, tabulate, uniform
from lenstune.stamps.writing import Stamps

__all__ = ["HostMocks", "add_noise"]

# Factors on the redshift, as resolved discs of this brightness are nearer than LRGs.
_NEARER = {"spiral": 0.5, "ring": 0.5, "clumpy": 0.5, "barred": 0.5, "star": 0.0}


class HostMocks:
    """Finished stamps at ZERO_POINT. Even indices are LRGs, and odd ones contaminants.

    Each kind has its own shape values, which the table holds as `name=value` text in `shape`.
    """

    def __init__(self, recipe: FinderRecipe, seed: int, stream: Stream = Stream.HOSTS) -> None:
        self.recipe, self.seed, self._stream = recipe, seed, stream
        for band in recipe.grid.bands:
            recipe.seeing(band)
        self._colours, self._spacing = Colours(recipe.bands, recipe.reference_band), recipe.spacing

    def __call__(self, indices: Sequence[int]) -> Stamps:
        pixels, rows = np.empty((len(indices), *self.recipe.grid.shape), np.float32), []
        for start in range(0, len(indices), TOGETHER):
            some = indices[start : start + TOGETHER]
            rows += self.fill(pixels[start : start + TOGETHER], some, [i % 2 == 1 for i in some])
        return Stamps(
            pixels, tabulate(rows, id=np.array(indices, np.int64), split=splits(indices, 2))
        )

    def fill(
        self, stamps: Iterable[np.ndarray], indices: Sequence[int], contaminants: Sequence[bool]
    ) -> list[dict[str, Any]]:
        """Write these hosts, of which some are to be `contaminants`, and return their rows."""
        recipe = self.recipe
        rngs = [random_stream(self.seed, self._stream, index) for index in indices]
        drawn = [draw_conditions(recipe, rng) for rng in rngs]
        conditions = np.reshape(drawn, (len(rngs), 3, len(recipe.grid.bands)))
        seeing, _, noise = conditions.swapaxes(0, 1)
        names = [f"{name}_{b}" for name in ("seeing", "depth", "noise") for b in recipe.grid.bands]
        variance, electron = noise**2, flux_per_electron(recipe, noise)
        blurs, rows = blurs_for(recipe, seeing), []
        for k, (stamp, rng) in enumerate(zip(stamps, rngs, strict=True)):
            light, row = self._galaxy(blurs[k], rng, contaminants[k])
            stamp[:] = with_noise(
                light, variance[k], electron[k], standard_normals(rng, light.shape)
            )
            rows.append(row | dict(zip(names, conditions[k].ravel().tolist(), strict=True)))
        return rows

    def galaxy(
        self, seeing: np.ndarray, rng: np.random.Generator, *, contaminant: bool
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """One galaxy of (bands, y, x), blurred but noiseless."""
        (blur,) = blurs_for(self.recipe, seeing[None])
        return self._galaxy(blur, rng, contaminant)

    def _galaxy(
        self, blur: Blur, rng: np.random.Generator, contaminant: bool
    ) -> tuple[np.ndarray, dict[str, Any]]:
        priors = self.recipe.hosts
        kind = priors.kinds.draw(rng) if contaminant else "lrg"
        canvas = Canvas(blur.padded_size, self._spacing, priors, rng)
        magnitude, redshift = uniform(rng, priors.magnitude), uniform(rng, priors.redshift)
        redshift *= _NEARER.get(kind, 1.0)
        colours = {
            "old": self._colours.passive(redshift),
            "young": self._colours.star_forming(redshift, canvas.draw("age", 0.1, 0.6)),
        }
        layers = GALAXY_KINDS[kind](canvas)
        fluxes = flux_of(magnitude + np.array([colours[layer.stars] for layer in layers]))
        fluxes = fluxes.astype(np.float32)[..., None, None]
        if len(layers) == 1:
            # Blurring one image for all the bands is quicker.
            light = blur(layers[0].light)
            light *= fluxes[0]
        else:
            light = blur(reduce(iadd, map(mul, fluxes, (layer.light for layer in layers))))
        shape = " ".join([f"{name}={value:.4g}" for name, value in canvas.values.items()])
        return light, {"kind": kind, "magnitude": magnitude, "redshift": redshift, "shape": shape}


def add_noise(
    recipe: FinderRecipe, light: np.ndarray, noise: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`light` of (bands, y, x) with the sky's `noise` in each band, and its own photon noise."""
    normals = standard_normals(rng, light.shape)
    return with_noise(light, noise**2, flux_per_electron(recipe, noise), normals)
