"""The priors that are fitted, and mocks that range over all that they may be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from astropy.table import Table

from lenstune.mocks.orders import MockOrder, cost, made_by
from lenstune.mocks.priors import Stream, random_stream, splits
from lenstune.mocks.substructure.optics import AIRY_WIDTH
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import SubstructureMocks
from lenstune.settings import flatten
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.writing import Stamps

__all__ = [
    "PLAIN_TO_SEE",
    "SEEING",
    "SHOWN",
    "Priors",
    "Quantity",
    "quantities",
    "recipe_with",
    "wide_order",
]

# The quantiles of each quantity, by its key, as places from 0 to 1 in its widest range.
type Priors = Mapping[str, np.ndarray]

RING, SEEING = "source.einstein_radius", "source.seeing"
_CLUMPS, _LENS_LIGHT = "source.blobs.count", "source.lens_light.brightness"
# Those that one stamp shows. Any oddity would read as clumps, or as a halo's or a source's shape.
PLAIN_TO_SEE = (RING, "source.snr", SEEING, "source.noise_correlation", _LENS_LIGHT)
SHOWN = (RING, "source.snr", SEEING, _LENS_LIGHT, "galaxy.radius", _CLUMPS)
# The share of the wide mocks that lack each effect, as a target may well.
_SHARE_WITHOUT = 0.45


@dataclass(frozen=True)
class Quantity:
    """A prior at `key` in the recipe, which is fitted as that many `quantiles`.

    Its value rises through `widest` as this `power` of its place there. An effect is off at the
    place `off`, and a quantity means nothing while the one that it `needs` is off.
    """

    key: str
    title: str
    unit: str
    widest: tuple[float, float]
    power: float = 1.0
    quantiles: int = 2
    off: float | None = None
    needs: str | None = None

    def at(self, places: np.ndarray) -> np.ndarray:
        low, high = self.widest
        return low + (high - low) * places.clip(0, 1) ** self.power

    def values(self, places: np.ndarray) -> Any:
        """As the recipe takes them."""
        values = [float(f"{value:.4g}") for value in self.at(places)]
        if self.key == _CLUMPS:
            return [round(value) for value in values]
        return values[0] if len(values) == 1 else values

    def nearest(self, places: np.ndarray) -> np.ndarray:
        """The nearest places that a recipe can hold."""
        return np.round(places * self.widest[1]) / self.widest[1] if self.key == _CLUMPS else places

    def places(self, recipe: SubstructureRecipe) -> np.ndarray:
        (low, high), values = self.widest, self.given(recipe)
        shares = np.linspace(0, 1, self.quantiles), np.linspace(0, 1, len(values))
        return ((np.interp(*shares, values) - low) / (high - low)).clip(0, 1) ** (1 / self.power)

    def given(self, recipe: SubstructureRecipe) -> tuple[float, ...]:
        """The recipe's quantiles, or what stands for them where it has none."""
        implied = {
            RING: recipe.einstein_radii,
            SEEING: (AIRY_WIDTH * recipe.psf_first_zero,) * 2,
            "source.halo_axis_ratio": recipe.halo.axis_ratio,
        }
        own = flatten(recipe.model_dump())[self.key]
        return tuple(np.atleast_1d(implied[self.key] if own is None else own).tolist())


def quantities(start: SubstructureRecipe) -> list[Quantity]:
    """Their widest ranges follow the field and the pixels, and hold the priors of `start`."""
    pixel, half = start.pixel_scale, start.size * start.pixel_scale / 2
    # The widest ring with the furthest source must still lie within the stamp.
    offset = max(min(half / 4, 0.99 * half - start.einstein_radii[-1]), start.galaxy.offset[1])
    ring = min(0.5, (half - offset) / 2), 0.99 * (half - offset)
    smoothing = min(1.2 * pixel, half / 9)
    light = "source.lens_light"
    each = [
        Quantity(RING, "Einstein radius", "″", ring, quantiles=9),
        Quantity("source.snr", "S/N of the ring's peak", "", (3, 100), power=2, quantiles=9),
        Quantity("sky_electrons", "sky", " e⁻", (10, 10_000), power=4, quantiles=1),
        Quantity(SEEING, "seeing", "″", (1.5 * pixel, max(half / 4, 3 * pixel)), quantiles=5),
        Quantity("source.psf_axis_ratio", "PSF's axis ratio", "", (0.6, 1), off=1, needs=SEEING),
        Quantity("source.noise_correlation", "noise's correlation", "″", (0, smoothing), off=0),
        Quantity(_LENS_LIGHT, "lens light's peak over the ring's", "", (0, 5), power=2, off=0),
        Quantity(
            f"{light}.radius", "lens light's radius", "″", (half / 16, half / 2), needs=_LENS_LIGHT
        ),
        Quantity(
            f"{light}.sersic_index", "lens light's Sérsic index", "", (1, 6), needs=_LENS_LIGHT
        ),
        Quantity("source.halo_axis_ratio", "halo's axis ratio", "", (0.5, 1), off=1),
        Quantity("halo.shear", "shear", "", (0, 0.35)),
        Quantity("galaxy.offset", "source's offset", "″", (0, offset)),
        Quantity("galaxy.radius", "source's radius", "″", (0.15, 1.3)),
        Quantity("galaxy.axis_ratio", "source's axis ratio", "", (0.3, 1)),
        Quantity("galaxy.sersic_index", "source's Sérsic index", "", (0.7, 3)),
        Quantity(_CLUMPS, "clumps", "", (0, 8), off=0),
        Quantity("source.blobs.flux", "clump's share of the flux", "", (0, 0.2), needs=_CLUMPS),
    ]
    return [
        replace(one, widest=(min(one.widest[0], given[0]), max(one.widest[1], given[-1])))
        for one, given in ((one, one.given(start)) for one in each)
    ]


def recipe_with(
    start: SubstructureRecipe, fitted: Sequence[Quantity], priors: Priors, airy: bool
) -> SubstructureRecipe:
    """`start` with these priors. With `airy` it has that PSF, in place of any seeing."""
    changes = {one.key: one.values(priors[one.key]) for one in fitted if one.key in priors}
    if airy:
        changes |= {SEEING: None, "source.psf_axis_ratio": 1}
    return start.changed(changes, "The fitted mocks")


def wide_order(start: SubstructureRecipe, count: int, seed: int) -> MockOrder:
    widest = {one.key: (*one.widest, one.power) for one in quantities(start)}
    made = made_by("wide", start.model_dump(mode="json") | {"widest": widest}, count, seed)
    seconds = cost(start.engine, 1e-3 + 1e-7 * start.size**2)
    return MockOrder(
        partial(_WideMocks, start, seed), Manifest(grid=start.grid, recipe=made), seconds
    )


class _WideMocks:
    """Each has its own value of every quantity. The table holds their places, or NaN for one that
    means nothing there, and whether the PSF is an `airy` pattern."""

    def __init__(self, start: SubstructureRecipe, seed: int) -> None:
        self._start, self._seed, self._quantities = start, seed, quantities(start)

    def __call__(self, indices: Sequence[int]) -> Stamps:
        pixels, rows = zip(*map(self._one, indices), strict=True)
        table = Table(list(rows))
        table["id"], table["split"] = indices, splits(indices)
        return Stamps(np.concatenate(pixels), table)

    def _one(self, index: int) -> tuple[np.ndarray, dict[str, float]]:
        rng = random_stream(self._seed, Stream.WIDE_PRIORS, index)
        airy = rng.random() < _SHARE_WITHOUT
        priors, row, off = {}, {"airy": float(airy)}, {SEEING} if airy else set()
        for one in self._quantities:
            place = rng.random()
            if one.off is not None and rng.random() < _SHARE_WITHOUT:
                place = one.off
                off.add(one.key)
            priors[one.key] = np.full(min(one.quantiles, 2), place)
            row[one.key] = np.nan if one.needs in off or (airy and one.key == SEEING) else place
        recipe = recipe_with(self._start, self._quantities, priors, airy)
        return SubstructureMocks(recipe, self._seed).training_batch([2**36 + index])[0], row
