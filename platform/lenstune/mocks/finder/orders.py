"""The sets of mocks that a finder needs."""

from collections.abc import Sequence
from functools import partial
from math import floor, inf, prod

import numpy as np

from lenstune.errors import UserError, log
from lenstune.imaging.composite import has_colour
from lenstune.mocks.finder.arcs import ArcMocks, arc_grid
from lenstune.mocks.finder.host_pool import assumed_seeing, check_hosts, check_mix, own_seeing
from lenstune.mocks.finder.hosts import HostMocks
from lenstune.mocks.finder.lenses import FinderMocks, PictureMocks
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.finder.seeing import ZERO_POINT
from lenstune.mocks.orders import MockOrder, cost, made_by
from lenstune.settings import Preset
from lenstune.stamps.classes import FINDER_CLASSES
from lenstune.stamps.instrument import load_instrument
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.stamp_set import StampSet

__all__ = [
    "arc_order",
    "finder_recipe",
    "grid_within",
    "host_order",
    "lens_order",
    "picture_order",
    "sampling_for",
]

# Of an instrument's seeing. The arcs' grid for the instrument still resolves hosts this sharp.
_RESOLVED = 0.75
# In pixels. No grid of the arcs resolves a narrower PSF.
_LEAST_FWHM = 1.15


def arc_order(recipe: FinderRecipe, count: int, seed: int) -> MockOrder:
    parts = {"instrument", "grid", "engine", "host_seeing", "lens", "groups", "source", "blobs"}
    made = made_by("arcs", recipe.model_dump(mode="json", include=parts), count, seed)
    manifest = Manifest(grid=arc_grid(recipe), instrument=recipe.instrument, recipe=made)
    return MockOrder(partial(ArcMocks, recipe, seed), manifest, cost(recipe.engine, 2e-3))


def host_order(recipe: FinderRecipe, count: int, seed: int) -> MockOrder:
    parts = {"instrument", "grid", "host_seeing", "hosts"}
    made = made_by("hosts", recipe.model_dump(mode="json", include=parts), count, seed)
    manifest = Manifest(
        grid=recipe.grid, instrument=recipe.instrument, zero_point=ZERO_POINT, recipe=made
    )
    seconds = 4e-4 + 2e-8 * prod(recipe.grid.shape)
    return MockOrder(partial(HostMocks, recipe, seed), manifest, seconds)


def lens_order(
    recipe: FinderRecipe,
    count: int,
    seed: int,
    hosts: Sequence[StampSet] = (),
    negatives: Sequence[StampSet] = (),
) -> MockOrder:
    """Lenses and non-lenses. With real stamps each mock is in its own host's units."""
    for stamps in (*hosts, *negatives):
        check_hosts(recipe, stamps)
    check_mix(recipe, hosts, negatives)
    for note in assumed_seeing(recipe, [*hosts, *negatives]):
        log.warning(note)
    made = made_by("finder", recipe.model_dump(mode="json"), count, seed)
    manifest = Manifest(
        grid=recipe.grid,
        instrument=recipe.instrument,
        zero_point=None if hosts or negatives else ZERO_POINT,
        classes=FINDER_CLASSES,
        recipe=made | {"hosts": [*map(str, hosts)], "negatives": [*map(str, negatives)]},
    )
    return MockOrder(partial(FinderMocks, recipe, seed, hosts, negatives), manifest, _cost(recipe))


def picture_order(recipe: FinderRecipe, count: int, seed: int, alpha: float) -> MockOrder:
    """Synthetic lenses and non-lenses, as HumVI composites with the stretch `alpha`."""
    if not has_colour(recipe.grid.bands):
        raise UserError("--pictures needs three --bands from blue to red, as in g,r,i.")
    if not 0 < alpha < inf:
        raise UserError(f"--pictures needs a stretch above 0, such as 0.09, and not {alpha:g}.")
    made = made_by("finder", recipe.model_dump(mode="json"), count, seed) | {"alpha": float(alpha)}
    manifest = Manifest(grid=recipe.grid, encoding="display", classes=FINDER_CLASSES, recipe=made)
    return MockOrder(partial(PictureMocks, recipe, seed, alpha), manifest, _cost(recipe))


def finder_recipe(
    preset: Preset, instrument: str | None, bands: tuple[str, ...] | None
) -> FinderRecipe:
    return FinderRecipe.preset(preset, load_instrument(instrument or "kids"), bands)


def grid_within(recipe: FinderRecipe, sets: Sequence[StampSet]) -> dict[str, float]:
    """The changes that give it a grid which all of these stamps can be brought to."""
    if not sets:
        return {}
    # Pixels finer than the stamps' own would add cost and no detail.
    scales = [stamps.grid.known_scale(str(stamps)) for stamps in sets]
    sharper = sampling_for(recipe, sets)
    coarsest = min([recipe.pixel_scale, *(seeing / _LEAST_FWHM for seeing in sharper.values())])
    scale = max(coarsest, *scales)
    fields = [stamps.grid.size * each for stamps, each in zip(sets, scales, strict=True)]
    wanted = round(recipe.grid.size * recipe.pixel_scale / scale)
    size = min(wanted, floor(min(fields) / scale + 1e-6))
    # An even difference in size makes the cut an exact crop, which leaves the noise alone.
    size -= (sets[0].grid.size - size) % 2
    return {"grid.size": size, "grid.pixel_scale": scale} | sharper


def sampling_for(recipe: FinderRecipe, sets: Sequence[StampSet]) -> dict[str, float]:
    """The change that lets arcs resolve the seeing of these stamps, if they need one."""
    columns = (own_seeing(stamps, band) for stamps in sets for band in recipe.grid.bands)
    usual = [float(np.nanmedian(seeing)) for seeing in columns if not np.isnan(seeing).all()]
    expected = min(band.seeing or inf for band in recipe.bands.values())
    return {"host_seeing": min(usual)} if usual and min(usual) < _RESOLVED * expected else {}


def _cost(recipe: FinderRecipe) -> float:
    return cost(recipe.engine, 1.2e-3 + 3e-8 * prod(recipe.grid.shape))
