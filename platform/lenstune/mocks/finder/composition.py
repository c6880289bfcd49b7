"""Putting arcs on galaxies (Petrillo et al. 2019, section 2.2)."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from lenstune.errors import UserError
from lenstune.lensing.kernels.ray_tracing import Sampling
from lenstune.lensing.kernels.spread_tracing import add_galaxies
from lenstune.lensing.kernels.vector_math import compiled
from lenstune.lensing.noise import brightest, standard_normals, with_noise
from lenstune.lensing.psf import Blur, fine_size
from lenstune.lensing.scene import Sersic
from lenstune.mocks.finder.arcs import arc_colours, ranks_following
from lenstune.mocks.finder.artefacts import add_artefacts
from lenstune.mocks.finder.contrast import arc_snr, contrast_at
from lenstune.mocks.finder.groups import Group
from lenstune.mocks.finder.host_pool import HostPool, Hosts, central_peak
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.finder.seeing import blurs_for, flux_per_electron
from lenstune.mocks.priors import Generators, for_each, log_uniform, uniform
from lenstune.stamps.stamp_set import SplitOrHalf, StampSet
from lenstune.stamps.writing import Stamps

__all__ = ["Composer", "add_light", "choose_contaminants", "orient"]

_SAMPLING = Sampling(depth=3, coarseness=1.0, spread=0.5)
# Neighbours' wings are left out where they fall below this share of the noise.
_FAINTEST = 0.02
_PART = 64
# The widest ring whose arcs mostly lie inside a field, as a share of its half-width.
_IN_VIEW = 0.85


class Composer:
    """Fresh training stamps from stored arcs and hosts, using only the rows of one split.

    For a network that sees only the share `field` of a stamp's width, wider rings are left out.
    Without `groups`, no stamp gets a group's galaxies.
    """

    def __init__(
        self,
        recipe: FinderRecipe,
        *,
        arcs: StampSet,
        hosts: Sequence[StampSet],
        negatives: Sequence[StampSet] = (),
        split: SplitOrHalf,
        by_kind: bool = True,
        field: float = 1.0,
        groups: bool = True,
    ) -> None:
        _check_arcs(recipe, arcs, split)
        if not hosts:
            raise UserError("Arcs need at least one set of hosts.")
        self.recipe, self._arcs, self._rows = recipe, arcs, arcs.rows(split)
        self._colours = arc_colours(arcs.table, recipe.grid.bands)
        self._pool = HostPool(recipe, hosts, negatives, split, by_kind)
        if field < 1:
            radii = arcs.table["einstein_radius"][self._rows]
            reach = _IN_VIEW * field * recipe.grid.size * recipe.pixel_scale / 2
            self._rows = self._rows[radii <= max(reach, np.percentile(radii, 10))]
        if recipe.lens.follows_host:
            self._rows = self._rows[np.argsort(arcs.table["einstein_radius"][self._rows])]
        self._groups = None
        if groups and "member_x" in arcs.table.colnames:
            self._groups = {row: Group.of_row(arcs.table[row]) for row in self._rows.tolist()}

    def compose(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """float32 stamps of (labels, bands, y, x), each in its own host's units."""
        return self._compose(labels, rng)[0]

    def described(self, labels: np.ndarray, rng: np.random.Generator) -> Stamps:
        """The same stamps, with a row for each that names its host and its arc."""
        pixels, places, rows, drawn = self._compose(labels, rng)
        table, arcs = self._pool.describe(places), self._arcs.table
        table["label"] = labels
        table["arc_id"] = np.where(labels == 1, arcs["id"][rows], -1)
        table["einstein_radius"] = np.where(labels == 1, arcs["einstein_radius"][rows], np.nan)
        for name in ("contrast", "arc_snr", "host_snr", "artefacts"):
            table[name] = drawn[name]
        return Stamps(pixels, table)

    def injected(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Arcs of the test split, with no group or artefact."""
        is_lens, stamps = np.ones(_PART, bool), []
        for _ in range(0, count, _PART):
            places = self._pool.choose(~is_lens, rng)
            hosts, rows = self._pool.read(places), rng.choice(self._arcs.rows("test"), _PART)
            colours = self._colours[rows]
            add_light(self.recipe, hosts, is_lens, self._arcs.pixels[rows], colours, colours, rng)
            stamps.append(hosts.pixels)
        return np.concatenate(stamps)[:count]

    def _compose(
        self, labels: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        is_lens = np.asarray(labels) == 1
        places = self._pool.choose(choose_contaminants(self.recipe, is_lens, rng), rng)
        hosts = self._pool.read(places)
        return hosts.pixels, places, *self.add_to(hosts, is_lens, self._pool.ranks[places], rng)

    def add_to(
        self, hosts: Hosts, is_lens: np.ndarray, ranks: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Make stamps of hosts with these `ranks` in brightness. Returns their arcs' rows, and the
        values drawn. A non-lens gets the galaxies of an arc's group too, but not the arc."""
        recipe, rows = self.recipe, rng.choice(self._rows, (2, len(is_lens)))
        if correlation := recipe.lens.follows_host:
            places = ranks_following(ranks, correlation, rng) * len(self._rows)
            rows[0] = self._rows[np.minimum(places.astype(int), len(self._rows) - 1)]
        arcs = self._arcs.pixels[rows[0, is_lens]]
        if recipe.may_turn_hosts:
            orient(hosts.pixels, rng)
        turns, groups = orient(arcs, rng), []
        if self._groups:
            codes = rng.integers(8, size=len(is_lens))
            codes[is_lens] = turns
            groups = [self._groups[r].oriented(c) for r, c in zip(rows[0], codes, strict=True)]
        colours, field_colours = self._colours[rows[0, is_lens]], self._colours[rows[1]]
        drawn = add_light(recipe, hosts, is_lens, arcs, colours, field_colours, rng, groups=groups)
        return rows[0], drawn | {"artefacts": add_artefacts(recipe, hosts, rng)}


def choose_contaminants(recipe: FinderRecipe, is_lens: np.ndarray, rng: Generators) -> np.ndarray:
    mix, draws = (
        recipe.contaminants,
        np.array([own.random() for own in for_each(len(is_lens), rng)]),
    )
    return draws < np.where(is_lens, mix.lens, mix.non_lens)


def orient(stamps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Put each stamp, in place, in one of the 8 orientations that need no interpolation."""
    orientations = rng.integers(8, size=len(stamps))
    for stamp, code in zip(stamps, orientations.tolist(), strict=True):
        for plane in stamp:
            _orient(plane.T.copy() if code & 4 else plane.copy(), code, plane)
    return orientations


@compiled
def _orient(image: np.ndarray, code: int, mirrored: np.ndarray) -> None:
    last = len(image) - 1
    for y in range(len(image)):
        source, target = image[last - y if code & 2 else y], mirrored[y]
        for x in range(len(image)):
            target[x] = source[np.uint64(last - x if code & 1 else x)]


def add_light(
    recipe: FinderRecipe,
    hosts: Hosts,
    is_lens: np.ndarray,
    arcs: np.ndarray,
    colours: np.ndarray,
    field_colours: np.ndarray,
    rng: Generators,
    *,
    groups: Sequence[Group] = (),
    photon_noise: bool = True,
) -> dict[str, Any]:
    """Add neighbours to all hosts and an arc to each lens, in place, and return the values drawn.

    `arcs` and their `colours` have a row for each lens. `field_colours` has one for each host,
    which half of its neighbours take; the others take the host's own colour. So do the members of
    the `groups`, of which there is one for each host, or none.
    """
    rngs, scale, spacing = for_each(len(is_lens), rng), recipe.pixel_scale, recipe.spacing
    reference = recipe.grid.bands.index(recipe.reference_band)
    # In units of each host's peak, so that squares of fluxes near 1e-20 stay within float32.
    peaks = central_peak(hosts.pixels, scale).astype(float)
    unit = peaks[:, [reference]]
    noise, seeing = hosts.noise / unit, hosts.seeing[:, reference].tolist()
    electron, no_sky = flux_per_electron(recipe, noise), np.zeros(noise.shape[1])
    palettes = np.stack(
        [np.maximum(peaks / unit, 0), field_colours / field_colours[:, [reference]]], axis=1
    )

    neighbours = [_draw_neighbours(recipe, *each) for each in zip(seeing, rngs, strict=True)]
    members = [group.galaxies(seeing[k], scale, rngs[k]) for k, group in enumerate(groups)]
    members = members or [[]] * len(rngs)
    crowded = [k for k in range(len(rngs)) if neighbours[k] or members[k]]
    own_colours, swapped = palettes[:, :1].copy(), [k for k in crowded if rngs[k].random() < 0.5]
    palettes[swapped] = palettes[swapped, ::-1]
    lenses = {
        k: (arc, colour / colour[reference], rngs[k].random())
        for k, arc, colour in zip(np.flatnonzero(is_lens).tolist(), arcs, colours, strict=True)
    }
    lit = sorted({*crowded, *lenses})
    normals = _normals(rng, hosts.pixels.shape, lit) if photon_noise and lit else None

    contrast, snr = np.zeros((2, len(is_lens)))
    for k, blur in zip(lit, blurs_for(recipe, hosts.seeing[lit]), strict=True):
        parts = []
        if neighbours[k] or members[k]:
            galaxies = (members[k], own_colours[k]), (neighbours[k], palettes[k])
            parts.append(blur(_sharp_galaxies(galaxies, noise[k] / scale**2, blur, spacing)))
        if k in lenses:
            arc, colour, share = lenses[k]
            blurred = blur(_resized(arc[0].astype(np.float32, copy=False), blur.padded_size))
            colour = colour / brightest(blurred[reference])
            in_sigmas = blurred[reference] * np.float32(colour[reference] / noise[k, reference])
            contrast[k] = contrast_at(share, recipe, in_sigmas)
            snr[k] = arc_snr(in_sigmas * np.float32(contrast[k]))
            blurred *= (contrast[k] * colour).astype(np.float32)[:, None, None]
            parts.append(blurred)
        light = reduce(iadd, parts)
        if normals:
            light = with_noise(light, no_sky, electron[k], next(normals))
        light *= np.float32(unit[k, 0])
        hosts.pixels[k] += light
    return {
        "contrast": contrast,
        "arc_snr": snr,
        "host_snr": 1 / noise[:, reference],
        "neighbours": neighbours,
        "palettes": palettes,
    }


def _normals(rng: Generators, shape: tuple[int, ...], places: list[int]) -> Iterator[np.ndarray]:
    """For the stamps at these `places` of a batch."""
    if isinstance(rng, np.random.Generator):
        return map(standard_normals(rng, shape).__getitem__, places)
    return (standard_normals(rng[place], shape[1:]) for place in places)


@compiled
def _resized(arc: np.ndarray, size: int) -> np.ndarray:
    """An arc with the margin that its host's seeing needs. A wider margin repeats its edge."""
    resized, extra = np.empty((size, size), np.float32), (size - len(arc)) // 2
    added, cut = max(extra, 0), max(-extra, 0)
    for y in range(size):
        source, target = arc[min(max(y - extra, 0), len(arc) - 1), cut:], resized[y, added:]
        for x in range(size - 2 * added):
            target[x] = source[x]
        for x in range(added):
            resized[y, x], resized[y, size - 1 - x] = source[0], source[-1]
    return resized


def _check_arcs(recipe: FinderRecipe, arcs: StampSet, split: SplitOrHalf) -> None:
    if missing := [band for band in recipe.grid.bands if f"flux_{band}" not in arcs.table.colnames]:
        raise UserError(f"{arcs} has no arcs in band {', '.join(missing)}.")
    margin = arcs.grid.size - fine_size(recipe.grid.size, recipe.fineness)
    scale = arcs.grid.known_scale(str(arcs))
    if margin < 0 or margin % 2 or not math.isclose(scale, recipe.spacing, rel_tol=1e-6):
        raise UserError(
            f"{arcs} holds arcs for another size, pixel scale or seeing than the recipe's."
        )
    if not len(arcs.rows(split)):
        raise UserError(f"{arcs} has no arc in the {split} split. Make more arcs.")


def _draw_neighbours(recipe: FinderRecipe, seeing: float, rng: np.random.Generator) -> list[Sersic]:
    """Galaxies around a host whose peak is 1, so that a companion is not learnt as an arc."""
    priors, scale = recipe.neighbours, recipe.pixel_scale
    neighbours, width = [], recipe.grid.size * scale
    for _ in range(rng.poisson(uniform(rng, priors.density) * (width / 60) ** 2)):
        x, y = width * (rng.random() - 0.5), width * (rng.random() - 0.5)
        if math.hypot(x, y) < priors.clearance:
            continue
        radius = log_uniform(rng, priors.radius)
        # Flux over peak, for a Moffat PSF and for an exponential profile, summed as Gaussians'.
        area = (1.45 * seeing**2 + 3.5 * radius**2) / scale**2
        shape = uniform(rng, (0.35, 1)), uniform(rng, (0, math.pi)), uniform(rng, (0.6, 2.5))
        neighbours.append(Sersic(x, y, radius, *shape, area * log_uniform(rng, priors.contrast)))
    return neighbours


def _sharp_galaxies(
    kinds: Sequence[tuple[list[Sersic], np.ndarray]], noise: np.ndarray, blur: Blur, spacing: float
) -> np.ndarray:
    """(bands, y, x) of the fine grid. The galaxies of a kind take its rows of colours in turn.

    `noise` is a pixel's in each band, over its area in square arcsec.
    """
    image = np.zeros((len(noise), blur.padded_size, blur.padded_size), np.float32)
    for galaxies, colours in kinds:
        if galaxies:
            faintest = _FAINTEST / (colours / noise).max()
            add_galaxies(image, galaxies, colours, spacing, _SAMPLING, faintest)
    return image
