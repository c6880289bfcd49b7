"""Finding a table's columns by name, and reading their units and their text."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from astropy.table import Column, Table

from lenstune.catalogues.survey_columns import usual_names
from lenstune.errors import UserError

__all__ = [
    "DEC_NAMES",
    "ID_NAMES",
    "RA_NAMES",
    "as_text",
    "candidates",
    "distinct_text",
    "listing",
    "make_room",
    "named_column",
    "plain_name",
    "stated_unit",
    "text_blocks",
    "text_cells",
    "text_column",
    "unit_text",
]

Tiers = Sequence[Sequence[str]]

# As text, a number takes 128 bytes, so a long column is turned into text in blocks.
_BLOCK_ROWS = 20_000
_BRACKETED = re.compile(r"[(\[](.*?)[)\]]")
_ANGLE_UNITS = {
    "deg": r"deg(rees?)?|°|d:m:s|dms",
    "rad": r"rad(ians?)?",
    "hourangle": r"h|hrs?|hours?|hourangle|h:m:s|hms",
}


def plain_name(name: str) -> str:
    """`name` with no case, punctuation or bracketed unit, so that `R.A. (deg)` is `ra`."""
    # In the journals' tables, DE- is only the sign of the declination.
    name = re.sub(r"^de-$", "de sign", name.strip().lower())
    if "1950" not in name:
        name = _BRACKETED.sub("", name)
    return "_" * name.startswith("_") + re.sub(r"[\W_]", "", name)


def _position_tiers(axis: str) -> Tiers:
    others = ([plain_name(name)] for name in usual_names(f"other_{axis}"))
    return ([plain_name(name) for name in usual_names(axis)], *others)


# A name in an earlier tier wins.
RA_NAMES, DEC_NAMES = _position_tiers("ra"), _position_tiers("dec")
ID_NAMES: Tiers = [[plain_name(name)] for name in usual_names("ids")]


def unit_text(column: Column) -> str:
    """A column's unit, or else what its name has in brackets, which may be no unit at all."""
    in_name = _BRACKETED.findall(column.name) or [""]
    return str(column.unit or in_name[-1])


def stated_unit(column: Column) -> str | None:
    """The unit that a column or its name states, as `deg`, `rad` or `hourangle` where it is one."""
    stated = str(column.unit or "").strip("\"'[]() ")
    ending = re.findall(r"_(rad|radians|hours)$", column.name.lower())
    for text in (stated, *_BRACKETED.findall(column.name), *ending):
        for unit, spellings in _ANGLE_UNITS.items():
            if re.fullmatch(spellings, text.strip().lower()):
                return unit
    return stated or None


def candidates(table: Table, tiers: Tiers) -> list[str]:
    """The columns of the first tier that the table has any of."""
    for tier in tiers:
        if found := [name for name in table.colnames if plain_name(name) in tier]:
            return found
    return []


def named_column(table: Table, name: str, owner: str) -> str:
    """The column that an option names, in any letter case."""
    if name in table.colnames:
        return name
    found = [column for column in table.colnames if column.lower() == name.strip().lower()]
    if len(found) != 1:
        raise UserError(f"{owner} has no column {name}. It has: {listing(table.colnames)}.")
    return found[0]


def listing(names: Sequence[str], limit: int = 30) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def as_text(column: Column) -> np.ndarray:
    """The cells as stripped strings, empty where they are missing. An array becomes JSON."""
    values = np.asarray(column)
    if values.dtype.kind == "O":
        values = np.array(list(map(_cell_text, values.flat)), str).reshape(values.shape)
    elif values.dtype.kind == "S":
        values = np.strings.decode(values, "utf-8", "backslashreplace")
    return np.where(
        np.ma.getmaskarray(column), "", np.strings.strip(values.astype(str, copy=False))
    )


def text_blocks(column: Column) -> Iterator[np.ndarray]:
    """`as_text` of one run of rows after another."""
    return (as_text(column[row : row + _BLOCK_ROWS]) for row in range(0, len(column), _BLOCK_ROWS))


def text_cells(column: Column) -> Iterator[str]:
    """`as_text` of one row after another."""
    return chain.from_iterable(block.tolist() for block in text_blocks(column))


def distinct_text(column: Column) -> tuple[list[str], np.ndarray]:
    """Each text that a column has, such as a tile's name, and each row's place in that list."""
    places: dict[str, int] = {}
    rows = (places.setdefault(cell, len(places)) for cell in text_cells(column))
    place_of = np.fromiter(rows, int, len(column))
    return list(places), place_of


def _cell_text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode("utf-8", "backslashreplace").replace("\0", r"\x00")
    if isinstance(cell, np.ndarray | list | tuple | dict):
        return json.dumps(cell, separators=(",", ":"), ensure_ascii=False, default=_for_json)
    return "" if cell is None else str(cell)


def _for_json(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else _cell_text(value)


def text_column(table: Table, *names: str) -> list[str]:
    """The cells of the first column with one of these plain names, or empty ones if none has."""
    found = [name for name in candidates(table, [names]) if table[name].ndim == 1]
    return as_text(table[found[0]]).tolist() if found else [""] * len(table)


def make_room(table: Table, names: Iterable[str]) -> dict[str, str]:
    """Add `_input` to each column that has one of these names, in any case. Returns the changes."""
    reserved = {name.lower() for name in names}
    renamed = {}
    for name in [name for name in table.colnames if name.lower() in reserved]:
        taken = reserved | {other.lower() for other in table.colnames}
        renamed[name] = name
        while renamed[name].lower() in taken:
            renamed[name] += "_input"
        table.rename_column(name, renamed[name])
    return renamed
