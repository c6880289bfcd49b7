"""Images of a synthetic sky, in which a few of the galaxies are lenses."""

import math
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from astropy.io import fits
from astropy.table import Table

from lenstune.mocks.finder.arcs import ArcMocks
from lenstune.mocks.finder.composition import add_light, choose_contaminants
from lenstune.mocks.finder.host_pool import Hosts
from lenstune.mocks.finder.hosts import HostMocks, add_noise
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.finder.seeing import ZERO_POINT, draw_conditions
from lenstune.mocks.priors import Stream, random_stream, tabulate, uniform

if TYPE_CHECKING:
    from astropy.wcs import WCS

__all__ = ["SurveyTiles", "SyntheticSurvey", "Tile"]

_CELLS_A_SIDE = 10
_TILES_A_ROW = 100
# In degrees: from one seed's survey to the next, and the region in which one seed's surveys start.
_RA_STEP, _RA_RANGE, _DEC_RANGE = 137.508, (150.0, 180.0), (-30.0, 30.0)

# A cell is this much wider than a stamp, and fades to sky in a rim that no stamp reaches.
_CELL_WIDTH, _RIM = 1.5, 0.2


@dataclass(frozen=True)
class SyntheticSurvey:
    """A folder of FITS `images`, with a `catalogue` whose `is_lens` says which are lenses."""

    CONTENTS: ClassVar = ("catalogue.fits", "images/synthetic-*.fits")

    path: Path

    @property
    def catalogue(self) -> Path:
        return self.path / "catalogue.fits"

    @property
    def images(self) -> Path:
        return self.path / "images"


@dataclass(frozen=True)
class Tile:
    """`pixels` is (bands, y, x) at ZERO_POINT, and `seeing` has a value for each band."""

    pixels: np.ndarray
    wcs: "WCS"
    seeing: np.ndarray
    catalogue: Table


class SurveyTiles:
    """Tiles at the instrument's own pixel scale, each with one seeing and depth in each band.

    Every galaxy has a square cell to itself, where it is composed as a training stamp would be,
    but from random streams that no training set uses.
    """

    def __init__(self, recipe: FinderRecipe, seed: int, count: int, lens_fraction: float) -> None:
        self.recipe, self.seed, self.count = _for_cells(recipe), seed, count
        order = random_stream(seed, Stream.SURVEY_LENSES, 0).permutation(count)
        self._is_lens = order < math.ceil(round(count * lens_fraction, 6))
        self._first_ra, self._first_dec = _own_patch(recipe, seed, count, lens_fraction)
        self._arcs = ArcMocks(self.recipe, seed, Stream.SURVEY_ARCS)
        self._hosts = HostMocks(self.recipe, seed)
        from_edge = 1 - np.abs(np.linspace(-1, 1, self.recipe.grid.size, dtype=np.float32))
        fade = np.sin(np.pi / 2 * np.minimum(from_edge / _RIM, 1)) ** 2
        self._fade = fade * fade[:, None]

    @staticmethod
    def extent(recipe: FinderRecipe, count: int) -> tuple[int, int]:
        """The number of tiles for `count` galaxies, and of pixels in them all."""
        tiles = math.ceil(count / _CELLS_A_SIDE**2)
        return tiles, tiles * (_CELLS_A_SIDE + 1) ** 2 * math.prod(_for_cells(recipe).grid.shape)

    def __call__(self, number: int) -> Tile:
        recipe, cell = self.recipe, self.recipe.grid.size
        rng = random_stream(self.seed, Stream.SURVEY_TILES, number)
        seeing, _, noise = draw_conditions(recipe, rng)
        ids = np.arange(number * _CELLS_A_SIDE**2, min((number + 1) * _CELLS_A_SIDE**2, self.count))
        # Half a cell of empty sky all round, so that larger stamps can be cut too.
        side = (_CELLS_A_SIDE + 1) * cell
        cell_rows, cell_columns = np.divmod(np.arange(len(ids)), _CELLS_A_SIDE)
        lefts, bottoms = cell_columns * cell + cell // 2, cell_rows * cell + cell // 2
        light, rows = np.zeros((len(seeing), side, side), np.float32), []
        for index, left, bottom in zip(ids.tolist(), lefts, bottoms, strict=True):
            galaxy, row = self._cell(index, seeing, noise)
            light[:, bottom : bottom + cell, left : left + cell] = galaxy * self._fade
            rows.append(row)
        wcs = self._wcs(number, side)
        ra, dec = wcs.pixel_to_world_values(lefts + cell // 2, bottoms + cell // 2)
        catalogue = tabulate(rows, ID=ids, RA=ra, DEC=dec, is_lens=self._is_lens[ids])
        return Tile(add_noise(recipe, light, noise, rng), wcs, seeing, catalogue)

    def write(self, number: int, folder: Path) -> Table:
        """A FITS file for each band of one tile. Returns the tile's catalogue."""
        tile = self(number)
        for band, pixels, seeing in zip(
            self.recipe.grid.bands, tile.pixels, tile.seeing, strict=True
        ):
            header = tile.wcs.to_header()
            header["FILTER"] = band
            header["MAGZERO"] = ZERO_POINT, "AB magnitude of a flux of 1"
            header["SEEING"] = round(seeing, 4), "[arcsec] FWHM of the PSF"
            path = folder / f"synthetic-{number:05d}-{band}.fits"
            fits.writeto(path, pixels, header, overwrite=True)
        return tile.catalogue

    def _cell(
        self, index: int, seeing: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, dict[str, Any]]:
        recipe, rng = self.recipe, random_stream(self.seed, Stream.SURVEY_HOSTS, index)
        is_lens = self._is_lens[[index]]
        contaminant = choose_contaminants(recipe, is_lens, rng)[0]
        galaxy, host = self._hosts.galaxy(seeing, rng, contaminant=contaminant)
        arcs, colours, arc = self._arcs.one(index if is_lens[0] else None)
        hosts = Hosts(galaxy[None], seeing[None], noise[None])
        field = self._arcs.field_colour(rng)
        drawn = add_light(recipe, hosts, is_lens, arcs, colours, field, rng, photon_noise=False)
        row = {name: host[name] for name in ("kind", "magnitude")}
        row |= {"einstein_radius": arc["einstein_radius"]}
        return hosts.pixels[0], row | {name: drawn[name][0] for name in ("contrast", "arc_snr")}

    def _wcs(self, number: int, side: int) -> "WCS":
        # Slow to import, and no other mocks need it.
        from astropy.wcs import WCS

        degrees = self.recipe.pixel_scale / 3600
        row, column = divmod(number, _TILES_A_ROW)
        step = 1.05 * side * degrees
        dec = self._first_dec + row * step
        wcs = WCS(naxis=2)
        wcs.wcs.ctype, wcs.wcs.radesys = ["RA---TAN", "DEC--TAN"], "ICRS"
        ra = self._first_ra + column * step / math.cos(math.radians(dec))
        wcs.wcs.crval = [ra % 360, dec]
        wcs.wcs.crpix, wcs.wcs.cdelt = [(side + 1) / 2] * 2, [-degrees, degrees]
        return wcs


def _own_patch(
    recipe: FinderRecipe, seed: int, count: int, lens_fraction: float
) -> tuple[float, float]:
    """Grades and training hosts are known by position, so no two surveys may share their sky."""
    survey = f"{recipe.model_dump_json()} {seed} {count} {float(lens_fraction)}"
    rng = np.random.default_rng(int.from_bytes(sha256(survey.encode()).digest()))
    return uniform(rng, _RA_RANGE) + seed * _RA_STEP, uniform(rng, _DEC_RANGE)


def _for_cells(recipe: FinderRecipe) -> FinderRecipe:
    scale = recipe.instrument.pixel_scale
    size = math.ceil(_CELL_WIDTH * recipe.grid.size * recipe.pixel_scale / scale) | 1
    return recipe.changed({"grid.size": size, "grid.pixel_scale": scale}, "The survey")
