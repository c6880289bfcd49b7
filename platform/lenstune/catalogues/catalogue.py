"""A table of objects, with its IDs and sky positions found."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from astropy.table import Column, Table, vstack

from lenstune.catalogues.angles import Axis, degrees, join_sexagesimal_parts
from lenstune.catalogues.columns import (
    DEC_NAMES,
    ID_NAMES,
    RA_NAMES,
    as_text,
    candidates,
    listing,
    make_room,
    named_column,
    stated_unit,
    text_cells,
)
from lenstune.catalogues.formats.column_kinds import object_array, simplify_columns
from lenstune.catalogues.formats.reading import (
    TABLE_SUFFIXES,
    NoRowsError,
    copy_table,
    is_table,
    open_table,
    read_table,
)
from lenstune.errors import UserError, log
from lenstune.settings import Settings
from lenstune.storage.files import find_files
from lenstune.storage.places import common_folder, locate

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = [
    "Catalogue",
    "CatalogueLike",
    "Columns",
    "catalogue_files",
    "catalogue_origin",
    "join_parts",
    "read_catalogue",
    "read_parts",
]

type CatalogueLike = "Table | DataFrame | str | Path"

FILE_COLUMN = "catalogue_file"
SAME_POSITION = 0.2 / 3600

_WITH_EXPONENT = re.compile(r"-?\d([.,]\d+)?[eE]\+\d\d")
_ZERO_FILLED = re.compile(r"-?\d{15}0{2,}")


class Columns(Settings):
    """Which columns hold the ID and the position, and their units. What is None is found."""

    id: str | None = None
    ra: str | None = None
    dec: str | None = None
    ra_unit: str | None = None
    dec_unit: str | None = None

    @property
    def layout(self) -> list[str]:
        """What files must share to be joined. A position with no unit is in degrees."""
        return [(value or "deg").lower() for _, value in self]


@dataclass(frozen=True)
class Catalogue:
    """Every input row and column. `ra` and `dec` are ICRS degrees, NaN where a row has none.

    `name` is what messages call it. One that came from memory has no `files`. The `table` is a
    `TextTable` only where `read_parts` was asked for one.
    """

    table: Table
    columns: Columns
    ra: np.ndarray
    dec: np.ndarray
    files: tuple[Path, ...]
    name: str = "the table"

    def __len__(self) -> int:
        return len(self.table)

    def only(self, rows: np.ndarray) -> Self:
        return replace(self, table=self.table[rows], ra=self.ra[rows], dec=self.dec[rows])

    @property
    def ids(self) -> np.ndarray:
        """IDs as text. A row with none is called by its number, as in `row-1`."""
        numbered = np.strings.add("row-", np.arange(1, len(self) + 1).astype(str))
        if self.columns.id is None:
            return numbered
        text = as_text(self.table[self.columns.id])
        return np.where(text == "", numbered, text)


def read_catalogue(
    catalogue: CatalogueLike,
    columns: Columns | None = None,
    *,
    needs_positions: bool = True,
    name: str = "the table",
) -> Catalogue:
    """Read a file, join a folder or glob of files, or copy a table, which messages call `name`."""
    return join_parts(list(read_parts(catalogue, columns or Columns(), needs_positions, name)))


def catalogue_files(catalogue: CatalogueLike) -> list[Path]:
    if is_table(catalogue):
        return []
    if not isinstance(catalogue, str | Path):
        raise UserError(
            "A catalogue is a path, an astropy Table or a pandas DataFrame, and not "
            f"{type(catalogue).__name__}."
        )
    return find_files(catalogue, TABLE_SUFFIXES, "catalogues")


def catalogue_origin(catalogue: CatalogueLike) -> str:
    """For a card or a manifest."""
    if isinstance(catalogue, str | Path):
        return str(locate(catalogue).absolute())
    return f"a table of {len(catalogue):,} rows in memory"


def read_parts(
    catalogue: CatalogueLike,
    given: Columns,
    needs_positions: bool,
    name: str = "the table",
    *,
    in_memory: bool = True,
) -> Iterator[Catalogue]:
    """Each file in turn. Among several, images and tables with no rows are passed over.

    Unless `in_memory`, a part's table may be a `TextTable`, of which `only` reads the rows wanted.
    """
    if not (files := catalogue_files(catalogue)):
        part = _identify(copy_table(catalogue, name), (), name, given, needs_positions)
        _warn_of_rounded_ids(part)
        yield part
    expected = [column for column in (given.id, given.ra, given.dec) if column]
    empty: list[NoRowsError] = []
    read, warned = read_table if in_memory else open_table, False
    for file in files:
        try:
            table = read(file, expected, given.id or "")
        except NoRowsError as error:
            if len(empty) + 1 == len(files):
                raise
            empty.append(error)
        else:
            part = _identify(table, (file,), str(file), given, needs_positions)
            warned = warned or _warn_of_rounded_ids(part)
            yield part
            # Or this file would still be held while the next is read.
            del table, part
    if empty:
        log.warning("warning: passed over %d of %d files: %s", len(empty), len(files), empty[0])


def join_parts(parts: Sequence[Catalogue]) -> Catalogue:
    """One catalogue. If there are several parts, a new column names each row's file."""
    first = parts[0]
    if len(parts) == 1:
        return first
    folder = common_folder([part.files[0] for part in parts])
    spellings: dict[str, str] = {}
    for part in parts:
        if part.columns.layout != first.columns.layout:
            raise UserError(
                f"{part.files[0]} and {first.files[0]} differ in their ID or position columns. "
                "Give files of one kind."
            )
        for name in part.table.colnames:
            if (usual := spellings.setdefault(name.lower(), name)) not in part.table.colnames:
                part.table.rename_column(name, usual)
        make_room(part.table, [FILE_COLUMN])
        part.table[FILE_COLUMN] = np.full(len(part), str(part.files[0].relative_to(folder)))
    tables = [part.table for part in parts]
    for name in {name for table in tables for name in table.colnames}:
        having = [part for part in parts if name in part.table.colnames]
        _check_units(having, name)
        _reconcile([part.table for part in having], name, first.columns.id)
    try:
        joined = vstack(tables, metadata_conflicts="silent")
    except ValueError as error:
        raise UserError(f"The catalogues beside {first.files[0]} do not match: {error}") from error
    simplify_columns(joined, str(folder))
    return Catalogue(
        joined,
        first.columns,
        np.concatenate([part.ra for part in parts]),
        np.concatenate([part.dec for part in parts]),
        tuple(part.files[0] for part in parts),
        str(folder),
    )


def _identify(
    table: Table, files: tuple[Path, ...], owner: str, given: Columns, needs_positions: bool
) -> Catalogue:
    if not candidates(table, RA_NAMES):
        join_sexagesimal_parts(table, owner)
    ids = [named_column(table, given.id, owner)] if given.id else candidates(table, ID_NAMES)
    id_column = next((name for name in ids if table[name].ndim == 1), None)
    has_positions = given.ra or given.dec or candidates(table, (*RA_NAMES, *DEC_NAMES))
    if not (needs_positions or has_positions):
        nowhere = np.full(len(table), np.nan)
        return Catalogue(table, Columns(id=id_column), nowhere, nowhere, files, owner)
    ra_column, ra_unit, ra = _position(table, "ra", given.ra, given.ra_unit, owner)
    dec_column, dec_unit, dec = _position(table, "dec", given.dec, given.dec_unit, owner)
    if ra_column == dec_column:
        raise UserError(f"{owner}: {ra_column} cannot be both right ascension and declination.")
    missing = np.isnan(ra + dec)
    ra[missing] = dec[missing] = np.nan
    found = Columns(id=id_column, ra=ra_column, dec=dec_column, ra_unit=ra_unit, dec_unit=dec_unit)
    return Catalogue(table, found, ra, dec, files, owner)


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
    column, lacking = table[names[0]], np.flatnonzero(np.isnan(first))
    if len(lacking) == len(column):
        raise UserError(
            f"{owner}: {column.name} holds no {word}; its first value is "
            f"{next(text_cells(column))!r}. Use degrees or sexagesimal, or name another column "
            f"with --{axis}-column."
        )
    written = np.fromiter((cell not in ("", "nan") for cell in text_cells(column[lacking])), bool)
    if len(unread := lacking[written]):
        example = next(text_cells(column[unread[:1]]))
        log.warning(
            "warning: %s: %s is no %s in %d rows, the first being %r in row %d.",
            *(owner, column.name, word, len(unread), example, unread[0] + 1),
        )
    return column.name, unit or stated_unit(column), first


def _check_units(parts: Sequence[Catalogue], name: str) -> None:
    """The joined column has one unit, which must be true of every row."""
    stated = [(part.table[name].unit, part.files[0]) for part in parts if part.table[name].unit]
    for unit, file in stated[1:]:
        if unit != stated[0][0]:
            raise UserError(
                f"{name} is in {unit} in {file}, and in {stated[0][0]} in {stated[0][1]}. "
                "Give files of one kind."
            )


def _reconcile(tables: Sequence[Table], name: str, id_column: str | None) -> None:
    """Give a column types that can be stacked, with no digit lost."""
    # Lists that happen to have one length in a Parquet file are read as vectors.
    if len({table[name].shape[1:] for table in tables}) > 1:
        for table in tables:
            if table[name].ndim == 2:
                table[name] = Column(object_array(list(table[name].data)), unit=table[name].unit)
    if len({table[name].dtype.kind for table in tables}) == 1:
        return
    # In a text file, a column with no values at all is read as text.
    if filled := [t for t in tables if t[name].dtype.kind != "U" or (t[name] != "").any()]:
        for table in tables:
            if not any(table is other for other in filled):
                table.remove_column(name)
    kinds = {table[name].dtype.kind for table in filled}
    too_long = any(t[name].dtype.kind == "i" and (abs(t[name]) > 2**53).any() for t in filled)
    if len(kinds) > 1 and (kinds != {"i", "f"} or name == id_column or too_long):
        for table in filled:
            table[name] = as_text(table[name])


def _warn_of_rounded_ids(part: Catalogue) -> bool:
    """A spreadsheet keeps 15 digits, and writes the rest as zeros or as an exponent."""
    if part.columns.id is None:
        return False
    ids = part.table[part.columns.id]
    is_whole = ids.dtype.kind in "iu"
    example = None if is_whole else next(filter(_WITH_EXPONENT.fullmatch, text_cells(ids)), None)
    if len(ids) > 2 and all(map(_ZERO_FILLED.fullmatch, text_cells(ids))):
        example = next(text_cells(ids))
    if example:
        log.warning(
            "warning: %s: %s has values such as %s, as if a spreadsheet had rounded them. They "
            "are passed through, but no longer tell objects apart: match rows by position.",
            *(part.name, part.columns.id, example),
        )
    return bool(example)
