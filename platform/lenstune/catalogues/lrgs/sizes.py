"""Each row's size, and the seeing of its tile."""

import re
from dataclasses import dataclass

import numpy as np
from astropy import units
from pydantic import PositiveFloat

from lenstune.catalogues.columns import distinct_text, plain_name, unit_text
from lenstune.catalogues.measurements import Measurements
from lenstune.catalogues.stellar_locus import flagged_star_width
from lenstune.catalogues.survey_columns import usual_names
from lenstune.errors import UserError
from lenstune.settings import Settings

__all__ = ["SizeColumns", "Sizes", "read_sizes"]

# Half of a star's light lies within this many FWHM, for a Moffat profile of index 3.5.
STAR_RADIUS = 0.604
# Brighter stars are saturated, and fainter ones have noisy sizes.
STAR_MAGNITUDES = (16.0, 21.0)


class SizeColumns(Settings):
    """What is None is found. `size` names half-light radii, in pixels if `pixel_scale` is given.

    `seeing` names a column of FWHMs in arcsec, and `fwhm` is one value for every row.
    """

    size: str | None = None
    pixel_scale: PositiveFloat | None = None
    seeing: str | None = None
    fwhm: PositiveFloat | None = None
    tile: str | None = None


@dataclass(frozen=True)
class Sizes:
    """Half-light diameters and FWHMs in arcsec, NaN where unknown. Both are None with no sizes."""

    notes: list[str]
    diameter: np.ndarray | None = None
    seeing: np.ndarray | None = None


def read_sizes(
    rows: Measurements, given: SizeColumns, r: np.ndarray, stars: np.ndarray | None
) -> Sizes:
    """With no seeing given or listed, each tile's comes from its `stars` of middling `r`."""
    name = rows.find(*usual_names("radii"), given=given.size, option="--size-column")
    if name is None:
        return Sizes(["Skipped the size cut: no column. See --size-column."])
    if (scale := given.pixel_scale or _arcsec_per_unit(rows, name)) is None:
        return Sizes([f"Skipped the size cut: {name} is in pixels. See --pixel-scale."])
    radius = _positive(rows.numbers(name, "r")) * scale
    size = f"size = 2 × {name}" + (f" × {scale:g}″" if scale != 1 else ", in arcsec")
    if given.fwhm and given.seeing:
        raise UserError("Give --seeing or --seeing-column, and not both.")
    if given.fwhm:
        return Sizes([size, f"seeing = {given.fwhm}″"], 2 * radius, np.full(len(rows), given.fwhm))
    if listed := rows.find(*usual_names("seeings"), given=given.seeing, option="--seeing-column"):
        if (factor := _arcsec_per_unit(rows, listed) or given.pixel_scale) is None:
            return Sizes([f"Skipped the size cut: {listed} is in pixels. See --seeing."])
        seeing = _positive(rows.numbers(listed, "r")) * factor
        return Sizes([size, f"seeing = {listed}"], 2 * radius, seeing)

    # By size alone, the most compact galaxies of a catalogue with no stars would pass for stars.
    if stars is None:
        skipped = "Skipped the size cut: no seeing, and no column marks stars. See --seeing."
        return Sizes([size, skipped], 2 * radius, np.full(len(rows), np.nan))
    tile = rows.find(*usual_names("tiles"), given=given.tile, option="--tile-column")
    tile_of = distinct_text(rows.table[tile])[1] if tile else np.zeros(len(rows), int)
    usable = np.isfinite(radius) & (r > STAR_MAGNITUDES[0]) & (r < STAR_MAGNITUDES[1])
    usable = np.flatnonzero(usable & stars)
    usable = usable[np.argsort(tile_of[usable], kind="stable")]
    ends = np.cumsum(np.bincount(tile_of[usable], minlength=tile_of.max() + 1))
    typical = [flagged_star_width(part) for part in np.split(radius[usable], ends[:-1])]
    where = f"each {tile}" if tile else "each file, taken as one tile. See --tile-column"
    seeing = np.array(typical, float)[tile_of] / STAR_RADIUS
    return Sizes([size, f"seeing = that of the stars in {where}"], 2 * radius, seeing)


def _arcsec_per_unit(rows: Measurements, name: str) -> float | None:
    """None for pixels of an unknown size. SExtractor's names tell pixels from degrees."""
    stated, plain = unit_text(rows.table[name]).lower(), plain_name(name)
    unit = units.Unit(
        re.sub(r"(second|minute|degree|radian)s", r"\1", stated), parse_strict="silent"
    )
    if unit.is_equivalent(units.arcsec):
        return float(unit.to(units.arcsec))
    if unit.is_equivalent(units.kpc):
        raise UserError(f"{rows.owner}: {name} is in {unit}, not an angle. Name another column.")
    if re.search(r"pix|px", stated) or re.match(r"fluxradius|fwhmimage|.*image$", plain):
        return next((each.pixel_scale for each in rows.surveys.values() if each.pixel_scale), None)
    return 3600.0 if plain.endswith("world") else 1.0


def _positive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, np.nan)
