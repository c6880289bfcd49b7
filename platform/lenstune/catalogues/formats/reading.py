"""Reading a table in any of the formats that surveys serve."""

import csv
import io
import re
import sys
import warnings
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
from astropy.io import votable
from astropy.table import Table
from astropy.utils.data import get_readable_fileobj
from astropy.utils.exceptions import AstropyWarning

from lenstune.catalogues.formats.column_kinds import simplify_columns
from lenstune.catalogues.formats.delimited import read_delimited
from lenstune.catalogues.formats.described_text import read_described
from lenstune.catalogues.formats.fits_tables import NoRowsError, read_fits_table
from lenstune.catalogues.formats.parquet_tables import read_parquet_table
from lenstune.catalogues.formats.text_table import TextTable
from lenstune.errors import UserError, log
from lenstune.storage.files import FITS_SUFFIXES

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["TABLE_SUFFIXES", "NoRowsError", "copy_table", "is_table", "open_table", "read_table"]

TABLE_SUFFIXES = (
    *FITS_SUFFIXES,
    *(".cat", ".ldac", ".csv", ".tsv", ".ecsv", ".vot", ".xml", ".parquet", ".txt", ".dat"),
    *(".votable", ".pq", ".parq", ".asc", ".tbl", ".ipac", ".mrt"),
)
# A spectrum in one cell is longer than the 128 kB that Python allows by default.
_LONGEST_CELL = 2**30


def read_table(path: Path, expected: Collection[str] = (), id_column: str = "") -> Table:
    """The table in `path`, whatever its suffix, with text as stripped strings.

    In a text file, the `expected` names help to find the header, and `id_column` is never a float.
    """
    table = open_table(path, expected, id_column)
    return table.whole() if isinstance(table, TextTable) else table


def open_table(
    path: Path, expected: Collection[str] = (), id_column: str = ""
) -> Table | TextTable:
    """As `read_table`, but delimited text is not brought into memory."""
    if not path.is_file():
        raise UserError(f"{path}: there is no such file.")
    try:
        with warnings.catch_warnings():
            # Surveys' files break the standards in many harmless ways.
            warnings.simplefilter("ignore", AstropyWarning)
            table = _read(path, expected, id_column)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except MemoryError:
        # Arrow's is also an ArrowException, and is no fault of the table.
        raise
    except (OSError, ValueError, TypeError, EOFError, zlib.error, pa.ArrowException) as error:
        raise UserError(f"{path} is damaged, or is not a table: {error}") from error
    return _simplified(table, str(path))


def is_table(value: object) -> bool:
    """An astropy Table or a DataFrame. pandas is slow to import, and without it none can exist."""
    pandas = sys.modules.get("pandas")
    return isinstance(value, (Table, pandas.DataFrame) if pandas else Table)


def copy_table(table: "Table | DataFrame", name: str) -> Table:
    """A user's table as `read_table` would give it. A DataFrame's index counts if it is named."""
    if not isinstance(table, Table):
        named = [level for level in table.index.names if level and level not in table.columns]
        table = table.reset_index(named or None, drop=not named).rename(columns=str)
        if len(twice := table.columns[table.columns.duplicated()]):
            raise UserError(f"{name} has two columns called {twice[0]}. Rename one.")
        table = Table.from_pandas(table)
    return _simplified(Table(table, copy=True, copy_indices=False), name)


def _simplified(table: Table | TextTable, owner: str) -> Table | TextTable:
    if not len(table):
        raise NoRowsError(f"{owner} has no rows.")
    if isinstance(table, Table):
        table.meta = {}
        simplify_columns(table, owner)
    return table


def _read(path: Path, expected: Collection[str], id_column: str) -> Table | TextTable:
    with get_readable_fileobj(path.absolute(), encoding="binary") as file:
        start = file.read(512)
        if start.startswith(b"SIMPLE"):
            return read_fits_table(path)
        if start.startswith(b"PAR1"):
            return read_parquet_table(path)
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise UserError(f"{path} is a workbook or a zip archive. Save the table as CSV.")
        if re.search(rb"<\?xml|<VOTABLE", start):
            return _read_votable(path)
        csv.field_size_limit(_LONGEST_CELL)
        with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
            text.seek(0)
            if (table := read_described(text, path)) is not None:
                return table
            text.seek(0)
            return read_delimited(text, str(path), expected, id_column)


def _read_votable(path: Path) -> Table:
    tables = list(votable.parse(path, verify="ignore").iter_tables())
    if not tables:
        raise NoRowsError(f"{path} holds no table.")
    if len(tables) > 1:
        log.warning("warning: %s has %d tables, and only the first is read.", path, len(tables))
    return tables[0].to_table(use_names_over_ids=True)
