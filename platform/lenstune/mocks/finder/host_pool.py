"""Drawing hosts for arcs from stamp sets, real or synthetic."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from astropy.table import Table

from lenstune.errors import UserError
from lenstune.imaging.resampling import conform
from lenstune.mocks.finder.distant import moved_away
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.finder.sky_noise import sky_noise
from lenstune.mocks.priors import log_uniform
from lenstune.stamps.classes import FINDER_CLASSES, is_lens_name
from lenstune.stamps.sphere import SAME_OBJECT, near_any
from lenstune.stamps.stamp_set import SplitOrHalf, StampSet

__all__ = [
    "HostPool",
    "Hosts",
    "assumed_seeing",
    "central_peak",
    "check_hosts",
    "check_mix",
    "own_seeing",
]

# The side in arcsec of the square in which a galaxy has its peak: 8 pixels of KiDS.
_CENTRE = 1.6
# The radius in arcsec within which its brightness is measured.
_APERTURE = 2.0
_HARDLY_MOVED = 1.4
_CHUNK = 256
_MAX_BYTES_HELD = 256 * 2**20


@dataclass(frozen=True)
class Hosts:
    """Galaxies of (stamps, bands, y, x), with the seeing and the sky's noise of (stamps, bands)."""

    pixels: np.ndarray
    seeing: np.ndarray
    noise: np.ndarray


def central_peak(pixels: np.ndarray, pixel_scale: float) -> np.ndarray:
    """The brightest pixel near the centre, which a neighbouring star cannot be."""
    size = pixels.shape[-1]
    edge = max(0, min(round((size - _CENTRE / pixel_scale) / 2), (size - 1) // 2))
    return pixels[..., edge : size - edge, edge : size - edge].max(axis=(-2, -1))


def check_hosts(recipe: FinderRecipe, stamps: StampSet) -> None:
    """Refuse a set that cannot give stamps on the recipe's grid, without reading its pixels."""
    if stamps.manifest.encoding != "linear":
        raise UserError(f"{stamps} holds pictures, and arcs can be added only to linear flux.")
    if any(map(is_lens_name, stamps.classes)) or stamps.is_labelled_with(FINDER_CLASSES):
        raise UserError(
            f"{stamps} has the class lens, or 1, and its lenses would count as non-lenses. "
            "Use a set with no known lens in it."
        )
    stamps.grid.known_scale(str(stamps))
    conform(np.empty((0, *stamps.grid.shape)), stamps.grid, recipe.grid, str(stamps))


def check_mix(
    recipe: FinderRecipe, hosts: Sequence[StampSet], negatives: Sequence[StampSet]
) -> None:
    """Refuse real negatives that would tell the classes apart just by being real."""
    if negatives and not hosts and recipe.contaminants.lens != recipe.contaminants.non_lens:
        raise UserError(
            "With --negatives and no --hosts, being real or synthetic would give a stamp's class "
            "away. Add --hosts, or make contaminants.lens equal to contaminants.non_lens."
        )


def assumed_seeing(recipe: FinderRecipe, sets: Sequence[StampSet]) -> list[str]:
    """A line for each set and band whose seeing has to be taken from the recipe's instrument."""
    return [
        f"{stamps} has no seeing in {band}, so arcs on it get {recipe.instrument.name}'s "
        f"{recipe.seeing(band):.2f}″. If that is wrong, describe your survey with --instrument."
        for stamps in sets
        for band in recipe.grid.bands
        if np.isnan(own_seeing(stamps, band)).any()
    ]


def own_seeing(stamps: StampSet, band: str) -> np.ndarray:
    """In arcsec: each row's, or else the whole set's, or else NaN."""
    seeing = np.full(len(stamps), np.nan)
    if (name := f"seeing_{band}") in stamps.table.colnames:
        try:
            seeing = np.ma.asarray(stamps.table[name], object).filled(np.nan).astype(float)
        except ValueError as error:
            raise UserError(
                f"{stamps}: the column {name} must be numbers, in arcsec, or empty: {error}."
            ) from None
    instrument = stamps.manifest.instrument
    usual = instrument.bands.get(band) if instrument else None
    known = np.isfinite(seeing) & (seeing > 0)
    return np.where(known, seeing, usual.seeing if usual and usual.seeing else np.nan)


class HostPool:
    """The LRGs and the contaminants of one split, mixed for each class as the recipe says.

    Contaminants are the `negatives`, and with `by_kind` the `hosts` whose `kind` is not `lrg`.
    `ranks` run from 0 for the faintest galaxy of a set to 1 for its brightest.
    """

    def __init__(
        self,
        recipe: FinderRecipe,
        hosts: Sequence[StampSet],
        negatives: Sequence[StampSet],
        split: SplitOrHalf,
        by_kind: bool = True,
    ) -> None:
        for stamps in (*hosts, *negatives):
            check_hosts(recipe, stamps)
        self._recipe = recipe
        self._sets = [_HostSet(recipe, stamps, split, by_kind) for stamps in hosts]
        distance = recipe.contaminants.distance
        self._sets += [_HostSet(recipe, stamps, split, by_kind, distance) for stamps in negatives]
        if split == "calibration":
            # Two sets that hold one galaxy may halve their validation splits in different places.
            taken = np.vstack([s.positions[s.rows("selection")] for s in (*hosts, *negatives)])
            for part in self._sets:
                ra, dec = part.stamps.positions[part.rows].T
                part.usable &= ~near_any(ra, dec, taken, SAME_OBJECT)
        self._starts = np.cumsum([0, *(len(part.rows) for part in self._sets)])
        self.seeing = np.concatenate([part.seeing for part in self._sets])
        self.ranks = np.concatenate([part.ranks for part in self._sets])
        self._noise = np.concatenate([part.noise for part in self._sets])
        lrgs = [part.is_lrg & (place < len(hosts)) for place, part in enumerate(self._sets)]
        self._lrgs = self._cumulative(lrgs)
        self._contaminants = self._cumulative([~chosen for chosen in lrgs])
        if not self._lrgs.any() and not self._contaminants.any():
            names = ", ".join(map(str, (*hosts, *negatives)))
            raise UserError(
                f"{names}: there is no usable galaxy in the {split} split. Cut more, over more sky."
            )

    def choose(self, contaminant: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Places in the pool. Where it has only LRGs or only contaminants, they serve as both."""
        if not self._lrgs.any() or not self._contaminants.any():
            contaminant = np.full(len(contaminant), self._contaminants.any())
        draws = rng.random(len(contaminant))
        return np.where(
            contaminant,
            np.searchsorted(self._contaminants, draws * self._contaminants[-1], side="right"),
            np.searchsorted(self._lrgs, draws * self._lrgs[-1], side="right"),
        )

    def read(self, places: np.ndarray) -> Hosts:
        pixels = np.empty((len(places), *self._recipe.grid.shape), np.float32)
        owners = np.searchsorted(self._starts, places, side="right") - 1
        for owner in np.unique(owners):
            pixels[owners == owner] = self._sets[owner].read(
                places[owners == owner] - self._starts[owner]
            )
        return Hosts(pixels, self.seeing[places], self._noise[places])

    def origin(self, place: int) -> tuple[StampSet, int]:
        """The set and the row that a place stands for."""
        owner = np.searchsorted(self._starts, place, side="right") - 1
        return self._sets[owner].stamps, int(self._sets[owner].rows[place - self._starts[owner]])

    def describe(self, places: np.ndarray) -> Table:
        """A row for each place. `host` is a number that the rows of one galaxy share."""
        origins = [self.origin(place) for place in places.tolist()]
        ra, dec = np.transpose([stamps.positions[row] for stamps, row in origins])
        table = Table({"host": places, "ra": ra, "dec": dec})
        table["host_set"] = [stamps.name for stamps, _ in origins]
        table["host_id"] = [str(stamps.table["id"][row]) for stamps, row in origins]
        for band, seeing in zip(self._recipe.grid.bands, self.seeing[places].T, strict=True):
            table[f"seeing_{band}"] = seeing
        return table

    def _cumulative(self, members: list[np.ndarray]) -> np.ndarray:
        weights = [chosen & part.usable for chosen, part in zip(members, self._sets, strict=True)]
        if self._recipe.contaminants.weighting == "set":
            weights = [chosen / max(chosen.sum(), 1) for chosen in weights]
        return np.cumsum(np.concatenate(weights), dtype=float)


class _HostSet:
    """One set's rows of one split, on the recipe's grid."""

    def __init__(
        self,
        recipe: FinderRecipe,
        stamps: StampSet,
        split: SplitOrHalf,
        by_kind: bool,
        distance: tuple[float, float] = (1, 1),
    ) -> None:
        self.stamps, self.rows = stamps, stamps.rows(split)
        count, table = len(self.rows), stamps.table[self.rows]
        self.is_lrg = np.ones(count, bool)
        # Synthetic hosts say what they are.
        if by_kind and {"kind", "shape"} <= set(table.colnames):
            self.is_lrg = np.asarray(table["kind"], dtype=str) == "lrg"
        self.seeing = np.column_stack([own_seeing(stamps, b)[self.rows] for b in recipe.grid.bands])
        for band, seeing in zip(recipe.grid.bands, self.seeing.T, strict=True):
            if (unknown := np.isnan(seeing)).any():
                seeing[unknown] = recipe.seeing(band)
        self.noise, self.usable = np.empty(self.seeing.shape), np.empty(count, bool)
        small = 4 * count * prod(recipe.grid.shape) <= _MAX_BYTES_HELD
        # Resampling is too slow to repeat for every batch. Plain reading is not.
        held = small or stamps.grid != recipe.grid or distance[1] > 1
        self._held = np.empty((count, *recipe.grid.shape), np.float32) if held else None
        reference = recipe.grid.bands.index(recipe.reference_band)
        bands, flux = stamps.grid.band_indices(recipe.grid.bands, str(stamps)), np.empty(count)
        radii = np.hypot(*(np.indices(recipe.grid.shape[1:]) - (recipe.grid.size - 1) / 2))
        for start in range(0, count, _CHUNK):
            part = slice(start, start + _CHUNK)
            raw = stamps.pixels[self.rows[part]]
            pixels = conform(raw, stamps.grid, recipe.grid, str(stamps))
            self.noise[part] = sky_noise(pixels, recipe.pixel_scale)
            if distance[1] > 1:
                pixels = pixels.copy()
                for k, row in enumerate(self.rows[part]):
                    rng = np.random.default_rng(row)
                    # So near, a galaxy would keep some of its own noise, and gain more.
                    if (factor := log_uniform(rng, distance)) > _HARDLY_MOVED:
                        like = self.seeing[start + k], self.noise[start + k], rng
                        pixels[k] = moved_away(
                            raw[k, bands], stamps.grid, recipe.grid, factor, *like
                        )
            flux[part] = pixels[:, reference, radii * recipe.pixel_scale < _APERTURE].sum(axis=1)
            self.usable[part] = (
                np.isfinite(pixels).all(axis=(1, 2, 3))
                & (self.noise[part] > 0).all(axis=1)
                & (central_peak(pixels[:, reference], recipe.pixel_scale) > 0)
            )
            if self._held is not None:
                self._held[part] = pixels
        self.ranks = (np.argsort(np.argsort(flux)) + 0.5) / max(count, 1)

    def read(self, places: np.ndarray) -> np.ndarray:
        return self.stamps.pixels[self.rows[places]] if self._held is None else self._held[places]
