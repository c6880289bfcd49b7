"""Right ascensions and declinations, from numbers or from sexagesimal text."""

import re
from typing import Literal

import numpy as np
from astropy import units
from astropy.table import Column

from lenstune.errors import UserError
from lenstune.survey.columns import as_text

__all__ = ["Axis", "degrees"]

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
        values = np.array([_parse(text, axis, factor, where) for text in as_text(column).tolist()])
    if axis == "ra":
        return np.where(np.abs(values) <= 360, values, np.nan) % 360
    return np.where(np.abs(values) <= 90, values, np.nan)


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
