"""The columns by which surveys mark stars and bad measurements."""

from dataclasses import dataclass

import numpy as np

from lenstune.catalogues.columns import distinct_text, listing
from lenstune.catalogues.measurements import Measurements
from lenstune.catalogues.survey_columns import SURVEYS, Flag, usual_names
from lenstune.errors import UserError

__all__ = ["Flags", "read_flags"]

_SDSS_TYPES = {"0": "unknown", "3": "galaxy", "6": "star"}
_GALAXIES = ["galaxy", "rex", "dev", "exp", "ser", "comp", "simp"]
_POINTS = ["star", "psf"]
_NO_GALAXIES = [*_POINTS, "qso", "dup", "unknown", "cosmic_ray", "defect", "ghost", "trail", "sky"]


@dataclass(frozen=True)
class Flags:
    """`passes` holds the rows that each cut keeps. `stars` is None where no column marks them."""

    passes: dict[str, np.ndarray]
    stars: np.ndarray | None
    notes: list[str]


def read_flags(rows: Measurements) -> Flags:
    passes: dict[str, np.ndarray] = {}
    stars: list[np.ndarray] = []
    skipped: list[str] = []
    expected = [flag for survey in rows.surveys.values() for flag in survey.flags]
    # In other catalogues, columns with such common names as MASK mean other things.
    anywhere = [flag for survey in SURVEYS for flag in survey.flags if flag.everywhere]
    for flag in dict.fromkeys([*expected, *anywhere]):
        if name := rows.find(f"{flag.column}_R", flag.column):
            values = _whole_numbers(rows, name)
            rule, passing = _cut(flag, np.nan_to_num(values).astype(int))
            passes[f"{name} {rule}"] = np.isfinite(values) & passing
            if flag.stars:
                stars.append(np.isin(values, flag.stars))
        elif flag in expected:
            skipped.append(flag.column)

    notes = [f"Skipped the cuts on {', '.join(skipped)}: no column."] if skipped else []
    for name in rows.matching(*usual_names("classes")):
        if (found := _kinds(rows, name)) is None:
            notes.append(f"Skipped the cut on {name}: its values are not SDSS's or Legacy's.")
        else:
            kinds, kind_of = found
            passes[f"{name} is a galaxy's"] = ~np.isin(kinds, _NO_GALAXIES)[kind_of]
            stars.append(np.isin(kinds, _POINTS)[kind_of])
            if odd := sorted(set(kinds) - {*_GALAXIES, *_NO_GALAXIES, "", "nan"}):
                notes.append(
                    f"Kept as galaxies the unfamiliar values of {name}: {listing(odd, 5)}."
                )
    if not passes and not notes:
        notes.append("Skipped the flag cuts: no column. --where cuts on any other.")
    return Flags(passes, np.any(stars, axis=0) if stars else None, notes)


def _cut(flag: Flag, values: np.ndarray) -> tuple[str, np.ndarray]:
    """The rule in words, and the rows that meet it."""
    if flag.test == "&":
        return f"& {flag.value} = 0", values & flag.value == 0
    passing = values < flag.value if flag.test == "<" else values == flag.value
    return f"{flag.test} {flag.value}", passing


def _whole_numbers(rows: Measurements, name: str) -> np.ndarray:
    """A spreadsheet may have written 12292 as 12.292."""
    values = rows.numbers(name)
    if len(odd := np.flatnonzero(values % 1 > 0)):
        raise UserError(
            f"{rows.owner}: {name} has {values[odd[0]]:g} in row {odd[0] + 1}. Write flags as "
            "whole numbers, with no mark between thousands."
        )
    return values


def _kinds(rows: Measurements, name: str) -> tuple[list[str], np.ndarray] | None:
    """The kinds of object in words, and each row's place among them, if the column says it."""
    if rows.table[name].ndim != 1:
        return None
    values, index = distinct_text(rows.table[name])
    words = [value.lower().removesuffix(".0") for value in values]
    if set(words) <= {*_SDSS_TYPES, "", "nan"} and {"3", "6"} & set(words):
        words = [_SDSS_TYPES.get(word, "") for word in words]
    return (words, index) if {*_GALAXIES, *_POINTS, "qso"} & set(words) else None
