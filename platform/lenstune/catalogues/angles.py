"""Right ascensions and declinations, from numbers or from sexagesimal text."""

import re
from typing import Literal

import numpy as np
from astropy import units
from astropy.table import Column, Table

from lenstune.catalogues.columns import as_text, text_cells
from lenstune.errors import UserError

__all__ = ["Axis", "degrees", "join_sexagesimal_parts"]

Axis = Literal["ra", "dec"]

_DECIMAL = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(°|d|deg)?")
_SEXAGESIMAL = re.compile(
    r"(?P<sign>[+-]?)\s*(?P<whole>\d{1,3})\s*(?P<mark>[:hd° ])\s*"
    r"(?P<minutes>[0-5]?\d(?:\.\d*)?)(?:\s*[:m'′ ]\s*(?P<seconds>(?:[0-5]?\d(?:\.\d*)?|60\.?0*))?)?"
    r"\s*(?:s|\"|″|'')?"
)


def degrees(column: Column, axis: Axis, unit: str | None, owner: str) -> np.ndarray:
    """Degrees, or NaN where a cell is empty or is no such angle. Numbers are in `unit`."""
    if column.ndim != 1:
        raise UserError(f"{owner}: {column.name} has several values in a row, so is no position.")
    _refuse_b1950(column, owner)
    try:
        factor = units.Unit(unit or "deg").to(units.deg)
    except ValueError:
        raise UserError(
            f"{owner}: {column.name} is in {unit}, not an angle. Name another with --{axis}-column."
        ) from None
    if column.dtype.kind in "iuf":
        values = np.where(np.ma.getmaskarray(column), np.nan, np.asarray(column, float)) * factor
    else:
        where = f"{owner}: {column.name}"
        values = np.fromiter(
            (_parse(text, axis, factor, where) for text in text_cells(column)), float
        )
    if axis == "ra":
        return np.where(np.abs(values) <= 360, values, np.nan) % 360
    return np.where(np.abs(values) <= 90, values, np.nan)


def join_sexagesimal_parts(table: Table, owner: str) -> None:
    """The journals split a position over RAh, RAm, RAs, DE-, DEd, DEm and DEs. Add degrees."""
    if not {"RAh", "RAm", "DE-", "DEd", "DEm"} <= set(table.colnames):
        return
    _refuse_b1950(table["RAh"], owner)

    def total(*names: str) -> np.ndarray:
        parts = [as_text(table[name]) for name in names if name in table.colnames]
        try:
            values = np.where(np.equal(parts, ""), "nan", parts).astype(float)
        except ValueError as error:
            raise UserError(f"{owner}: {', '.join(names)} must hold numbers: {error}.") from None
        return 60.0 ** -np.arange(len(parts)) @ values

    sign = np.where(np.isin(as_text(table["DE-"]), ["-", "−"]), -1, 1)
    table["RAdeg"] = Column(15 * total("RAh", "RAm", "RAs"), unit="deg")
    table["DEdeg"] = Column(sign * total("DEd", "DEm", "DEs"), unit="deg")


def _refuse_b1950(column: Column, owner: str) -> None:
    """In fifty years, precession has moved the sky by most of a degree."""
    description = column.description or ""
    if re.search(r"\bB?1950\b", description) and not re.search("2000|ICRS", description):
        raise UserError(
            f"{owner}: {column.name} is for the equinox of 1950. Give J2000 positions, such as "
            "the _RAJ2000 and _DEJ2000 that VizieR can add."
        )


def _parse(text: str, axis: Axis, factor: float, where: str) -> float:
    plain = text.lower().translate(str.maketrans("−–,’”\xa0", "--.'\" "))  # noqa: RUF001
    if match := _DECIMAL.fullmatch(plain):
        return float(match[1]) * (1 if match[2] else factor)
    if not (match := _SEXAGESIMAL.fullmatch(plain)):
        return np.nan
    value = int(match["whole"]) + float(match["minutes"]) / 60 + float(match["seconds"] or 0) / 3600
    if axis == "ra" and match["mark"] not in "d°":
        if value > 24:
            raise UserError(
                f"{where} has {text}, which is past 24 hours. Write right ascensions in hours, "
                "minutes and seconds, or in decimal degrees."
            )
        value *= 15
    # The sign belongs to the whole angle: -00 30 00 is half a degree south.
    return -value if match["sign"] == "-" else value
