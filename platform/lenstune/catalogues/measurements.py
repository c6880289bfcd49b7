"""A catalogue's columns of numbers: their usual names, their units and their missing values."""

import re
from collections import defaultdict
from collections.abc import Sequence
from math import log10

import numpy as np
from astropy import units
from astropy.table import Column, Table

from lenstune.catalogues.columns import named_column, plain_name, text_blocks, text_cells, unit_text
from lenstune.catalogues.formats.text_cells import AMBIGUOUS
from lenstune.catalogues.survey_columns import SURVEYS, Survey
from lenstune.errors import UserError

__all__ = [
    "MAX_COLOUR",
    "NO_MAGNITUDE",
    "SDSS_BANDS",
    "Measurements",
    "is_placeholder",
    "names_a_magnitude",
    "unit_zero_point",
]

SDSS_BANDS = "ugriz"

_LOGICALS = {"true": 1, "t": 1, "false": 0, "f": 0}
_NO_NUMBER = ("", "null")

# Surveys write 99, -99 or -9999 for a magnitude that they could not measure.
NO_MAGNITUDE = 90
# The difference between a magnitude and a 99 is no colour.
MAX_COLOUR = 30

_PLACEHOLDERS = (99, 999, 9999, 99999)
# A correction for dust or for a zero point may have been applied to a placeholder too.
_PLACEHOLDER_SHIFT = 3
_OTHER_WORDS = re.compile(r"maggy|maggies|image(?!rr)|magnif|magnet|magel|magic|damag|flags?$")
_BAND = r"(?:[ugrizyjhkbv]|ks|i[12]|w[1-4]|[fn]uv|vis|[br]p)"
_KIND = r"(?:dered|psf|auto|ap(?:er)?\d*|petro|kron|c?model|iso|tot(?:al)?|ab|vega|m|mpro|0)"
_BY_BAND = re.compile(rf"{_KIND}*{_BAND}{_KIND}*")
# Not every pair of bands joined by an underscore: v_r is a velocity, and r_h a radius.
_COLOUR = re.compile(
    rf"colou?r_(?:\w+_)?{_BAND}_{_BAND}|{_BAND}-{_BAND}|(?:dered_)?(?:[ugri]_[grizy]1?|bp_rp)"
)


class Measurements:
    """`owner` names the file in an error. `surveys` are those whose signs the columns show."""

    def __init__(self, table: Table, owner: str) -> None:
        self.table, self.owner = table, owner
        self._named: dict[str, list[str]] = defaultdict(list)
        for name in table.colnames:
            # In E(B-V), the brackets hold no unit.
            self._named["ebv" if "(b-v)" in name.lower() else plain_name(name)].append(name)
        self.surveys: dict[str, Survey] = {}
        for survey in SURVEYS:
            if survey.name not in self.surveys and self.mentions(*survey.signs):
                self.surveys[survey.name] = survey
                self._add_band_names(survey)

    def __len__(self) -> int:
        return len(self.table)

    def mentions(self, *parts: str) -> bool:
        return any(part in name for part in map(plain_name, parts) for name in self._named)

    def matching(self, *usual: str) -> list[str]:
        return [name for each in usual for name in self._named.get(plain_name(each), [])]

    def find(self, *usual: str, given: str | None = None, option: str = "") -> str | None:
        """The column that was `given`, or else that with the first of the `usual` names."""
        if given:
            return named_column(self.table, given, self.owner)
        return next((self.only(names, option) for n in usual if (names := self.matching(n))), None)

    def only(self, names: Sequence[str], option: str) -> str:
        """The first of some equally good columns, which must hold the same values."""
        first, *others = sorted(names, key=self.table.colnames.index)
        for other in others:
            if not all(map(np.array_equal, *(text_blocks(self.table[n]) for n in (first, other)))):
                cure = f"Choose one with {option}" if option else "Rename or delete one"
                raise UserError(f"{self.owner} has both {first} and {other}, which differ. {cure}.")
        return first

    def numbers(self, name: str, band: str | None = None) -> np.ndarray:
        """Floats, NaN where missing. `band` picks from a column that holds SDSS's five."""
        values = self.fluxes(name, band)
        return np.where(np.abs(values) < missing_beyond(self.table[name], values), values, np.nan)

    def fluxes(self, name: str, band: str | None = None) -> np.ndarray:
        """Like `numbers`, but 99 is a value whatever the column's name."""
        column = self.table[name]
        if band and column.shape[1:] == (len(SDSS_BANDS),):
            column = column[:, SDSS_BANDS.index(band)]
        if column.ndim != 1:
            raise UserError(f"{self.owner}: {name} has several values in a row. Name another.")
        if column.dtype.kind in "biuf":
            return np.where(np.ma.getmaskarray(column), np.nan, np.asarray(column, float))
        return self._parsed(name, column)

    def _add_band_names(self, survey: Survey) -> None:
        for plain, names in list(self._named.items()):
            for other, band in survey.bands.items():
                if plain.endswith(other):
                    self._named.setdefault(plain.removesuffix(other) + band, names)

    def _parsed(self, name: str, column: Column) -> np.ndarray:
        values = np.full(len(column), np.nan)
        is_ambiguous = column.meta.get(AMBIGUOUS)
        for row, cell in enumerate(text_cells(column)):
            if is_ambiguous and "." in cell:
                raise UserError(
                    f"{self.owner}: {name} has {cell} in row {row + 1}, in a file with decimal "
                    "commas. Use one decimal mark throughout, and no mark between thousands."
                )
            if cell not in _NO_NUMBER:
                values[row] = self._number(cell, name, row)
        return values

    def _number(self, cell: str, name: str, row: int) -> float:
        try:
            return float(_LOGICALS.get(cell.lower(), cell))
        except ValueError:
            raise UserError(
                f"{self.owner}: {name} has {cell!r} in row {row + 1}. Write a plain number with "
                "a decimal point, or leave the cell empty."
            ) from None


def names_a_magnitude(name: str) -> bool:
    plain = plain_name(name)
    return _says_magnitude(plain) or bool(_BY_BAND.fullmatch(plain))


def missing_beyond(column: Column, values: np.ndarray) -> float:
    """The size from which this column's `values` stand for a missing measurement, or infinity."""
    plain, sizes = plain_name(column.name), np.abs(values[np.isfinite(values)])
    if _COLOUR.fullmatch(column.name.lower()):
        return MAX_COLOUR
    if _says_magnitude(plain) or _says_magnitude(unit_text(column).lower().replace("mmag", "")):
        return NO_MAGNITUDE
    # A column called y or r_kron may be in pixels, and then its large values are of all sizes.
    if _BY_BAND.fullmatch(plain) and is_placeholder(sizes[sizes >= NO_MAGNITUDE]).all():
        return NO_MAGNITUDE
    return np.inf


def is_placeholder(values: np.ndarray) -> np.ndarray:
    sizes = np.abs(values)
    near = [np.abs(sizes - placeholder) < _PLACEHOLDER_SHIFT for placeholder in _PLACEHOLDERS]
    return np.any([*near, sizes > max(_PLACEHOLDERS)], axis=0)


def _says_magnitude(text: str) -> bool:
    return "mag" in text and not _OTHER_WORDS.search(text)


def unit_zero_point(text: str, pixel_scale: float | None = None) -> float | None:
    """The AB magnitude of 1 in the unit that `text` names, if that is a flux."""
    # Astropy is slow to refuse a unit, and each of a million cutouts may state one.
    if not re.search("jy|jansky|hz|magg|mgy", text.lower()):
        return None
    text = re.sub(r"(?i)/pix(el)?$", "", text.strip())
    if re.search("magg|mgy", text.lower()):
        text = text.lower().replace("maggies", "maggy")
    text = text.replace("nanojansky", "nJy").replace("microJy", "uJy")
    if not isinstance(unit := units.Unit(text, parse_strict="silent"), units.UnitBase):
        return None
    if unit.is_equivalent("mgy"):
        return 2.5 * log10(units.mgy.to(unit))
    if pixel_scale and unit.is_equivalent("Jy/sr"):
        unit = units.Unit(unit * (pixel_scale * units.arcsec) ** 2)
    return 8.9 - 2.5 * log10(unit.to("Jy")) if unit.is_equivalent("Jy") else None
