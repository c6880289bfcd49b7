"""A table of objects, with its IDs and sky positions found."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Table, vstack

from lenstune.errors import UserError
from lenstune.settings import Settings
from lenstune.survey.angles import Axis, degrees
from lenstune.survey.columns import (
    DEC_NAMES,
    ID_NAMES,
    RA_NAMES,
    as_text,
    candidates,
    listing,
    make_room,
    named_column,
    stated_unit,
)
from lenstune.survey.files import find_files
from lenstune.survey.table_reading import TABLE_SUFFIXES, read_table

__all__ = ["Catalogue", "Columns", "read_catalogue"]

log = logging.getLogger(__name__)

FILE_COLUMN = "catalogue_file"
SAME_POSITION = 0.2 / 3600


class Columns(Settings):
    """Which columns hold the ID and the position, and their units. What is None is found."""

    id: str | None = None
    ra: str | None = None
    dec: str | None = None
    ra_unit: str | None = None
    dec_unit: str | None = None


@dataclass(frozen=True)
class Catalogue:
    """Every input row and column. `ra` and `dec` are ICRS degrees, NaN where a row has none."""

    table: Table
    columns: Columns
    ra: np.ndarray
    dec: np.ndarray
    files: tuple[Path, ...]

    def __len__(self) -> int:
        return len(self.table)

    @property
    def ids(self) -> np.ndarray:
        """IDs as text. A row with none is called by its number, as in `row-1`."""
        numbered = np.strings.add("row-", np.arange(1, len(self) + 1).astype(str))
        if self.columns.id is None:
            return numbered
        text = as_text(self.table[self.columns.id])
        return np.where(text == "", numbered, text)


def read_catalogue(
    path: str | Path, columns: Columns | None = None, *, needs_positions: bool = True
) -> Catalogue:
    """Read a file, or join a folder or glob of files that have the same position columns."""
    given = columns or Columns()
    files = find_files(path, TABLE_SUFFIXES, "catalogues")
    parts = [_read_one(file, given, needs_positions) for file in files]
    catalogue = parts[0] if len(parts) == 1 else _join(parts)
    if catalogue.columns.id:
        _warn_of_rounded_ids(catalogue, str(path))
    return catalogue


def _read_one(path: Path, given: Columns, needs_positions: bool) -> Catalogue:
    owner = str(path)
    table = read_table(path, [n for n in (given.id, given.ra, given.dec) if n], given.id or "")
    ids = [named_column(table, given.id, owner)] if given.id else candidates(table, ID_NAMES)
    id_column = next((name for name in ids if table[name].ndim == 1), None)
    has_positions = given.ra or given.dec or candidates(table, (*RA_NAMES, *DEC_NAMES))
    if not (needs_positions or has_positions):
        nowhere = np.full(len(table), np.nan)
        return Catalogue(table, Columns(id=id_column), nowhere, nowhere, (path,))
    ra_column, ra_unit, ra = _position(table, "ra", given.ra, given.ra_unit, owner)
    dec_column, dec_unit, dec = _position(table, "dec", given.dec, given.dec_unit, owner)
    if ra_column == dec_column:
        raise UserError(f"{owner}: {ra_column} cannot be both right ascension and declination.")
    missing = np.isnan(ra + dec)
    ra[missing] = dec[missing] = np.nan
    found = Columns(id=id_column, ra=ra_column, dec=dec_column, ra_unit=ra_unit, dec_unit=dec_unit)
    return Catalogue(table, found, ra, dec, (path,))


def _position(
    table: Table, axis: Axis, name: str | None, unit: str | None, owner: str
) -> tuple[str, str | None, np.ndarray]:
    """The column for one axis, its unit, and its values in degrees."""
    word, usual = ("right ascension", RA_NAMES) if axis == "ra" else ("declination", DEC_NAMES)
    names = [named_column(table, name, owner)] if name else candidates(table, usual)
    if not names:
        raise UserError(
            f"{owner} has no {word} column. It has: {listing(table.colnames)}. "
            f"Name it with --{axis}-column."
        )
    first, *others = [degrees(table[n], axis, unit or stated_unit(table[n]), owner) for n in names]
    if any((np.abs((other - first + 180) % 360 - 180) > SAME_POSITION).any() for other in others):
        raise UserError(
            f"{owner} has {word} columns that disagree: {', '.join(names)}. "
            f"Choose one with --{axis}-column."
        )
    text = as_text(table[names[0]])
    if np.isnan(first).all():
        raise UserError(
            f"{owner}: {names[0]} holds no {word}; its first value is {str(text[0])!r}. "
            f"Use degrees or sexagesimal, or name another column with --{axis}-column."
        )
    if len(unread := np.flatnonzero(np.isnan(first) & ~np.isin(text, ["", "nan"]))):
        log.warning(
            "warning: %s: %s is no %s in %d rows, the first being %r in row %d.",
            *(owner, names[0], word, len(unread), str(text[unread[0]]), unread[0] + 1),
        )
    return names[0], unit or stated_unit(table[names[0]]), first


def _join(parts: list[Catalogue]) -> Catalogue:
    first = parts[0]
    for part in parts:
        if part.columns != first.columns:
            raise UserError(
                f"{part.files[0]} and {first.files[0]} differ in their ID or position columns. "
                "Give files of one kind."
            )
        make_room(part.table, [FILE_COLUMN])
        part.table[FILE_COLUMN] = part.files[0].name
    tables = [part.table for part in parts]
    for name in {name for table in tables for name in table.colnames}:
        holders = [table for table in tables if name in table.colnames]
        kinds = {table[name].dtype.kind for table in holders}
        if len(kinds) > 1 and (kinds != {"i", "f"} or name == first.columns.id):
            for table in holders:
                table[name] = as_text(table[name])
    try:
        joined = vstack(tables, metadata_conflicts="silent")
    except ValueError as error:
        raise UserError(f"The catalogues beside {first.files[0]} do not match: {error}") from error
    return Catalogue(
        joined,
        first.columns,
        np.concatenate([part.ra for part in parts]),
        np.concatenate([part.dec for part in parts]),
        tuple(part.files[0] for part in parts),
    )


def _warn_of_rounded_ids(catalogue: Catalogue, owner: str) -> None:
    rounded = re.compile(r"-?\d([.,]\d+)?[eE]\+\d\d")
    if example := next(filter(rounded.fullmatch, catalogue.ids.tolist()), None):
        log.warning(
            "warning: %s: %s has values such as %s, as if a spreadsheet had rounded them. They "
            "are passed through, but no longer tell objects apart: match rows by position.",
            *(owner, catalogue.columns.id, example),
        )
