"""Writing a table in the format that its suffix names."""

import csv
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa
from astropy import units
from astropy.io.ascii import Ecsv, get_writer
from astropy.table import Column, Table
from astropy.utils.exceptions import AstropyWarning

from lenstune.catalogues.columns import DEC_NAMES, RA_NAMES, as_text, plain_name, stated_unit
from lenstune.catalogues.formats.delimited import UNIT_COLUMN
from lenstune.catalogues.formats.fits_tables import write_fits_table
from lenstune.catalogues.formats.parquet_tables import write_parquet_table
from lenstune.catalogues.measurements import names_a_magnitude
from lenstune.errors import UserError
from lenstune.storage.outputs import staged_file

__all__ = ["check_writable", "write_table"]

_BLOCK_ROWS = 10_000
_LINE_BREAK = re.compile(r"[\r\n]")
# Also text that would be read back as a comment, or as if it had been guarded.
_FORMULA = re.compile(r"[=@]|#\s|'+[=+@#-]|[+-](?![\d.][\d.,: dms°'\"′″]*([eE][+-]?\d+)?$)")


def check_writable(table: Table, path: Path) -> None:
    """Refuse now, and not after hours of scoring, what `write_table` would refuse."""
    trial = path.with_name(f".{uuid4().hex}")
    with staged_file(trial) as staging:
        write_table(table[:2], path, staging)
    trial.unlink()


def write_table(table: Table, path: Path, staging: Path) -> None:
    """Write to `staging` the file that will be called `path`."""
    if (writer := _WRITERS.get(path.suffix.lower())) is None:
        raise UserError(f"{path}: end the name with one of {', '.join(_WRITERS)}.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AstropyWarning)
            writer(table, staging)
    except MemoryError:
        # Arrow's is also an ArrowException, and is no fault of the table.
        raise
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise UserError(f"{path} cannot hold this table: {error}. Try .ecsv.") from error


def _write_ecsv(table: Table, path: Path) -> None:
    table = table.copy(copy_data=False)
    for name, column in list(table.columns.items()):
        if column.dtype.kind == "U" and any(map(_LINE_BREAK.search, as_text(column).flat)):
            # As JSON. Otherwise a blank line inside a cell is lost, and so is one led by #.
            table[name] = Column(as_text(column).astype(object), unit=column.unit)
    writer = get_writer(Ecsv)
    first = table.columns[0]
    if first.dtype.kind == "U" and np.strings.startswith(as_text(first), "#").any():
        # Unquoted, such a row would be read back as a comment.
        writer.data.splitter.quoting = csv.QUOTE_ALL
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, len(table) or 1, _BLOCK_ROWS):
            lines = writer.write(block := table[start : start + _BLOCK_ROWS])
            # Astropy puts the header above each block.
            file.writelines(f"{line}\n" for line in (lines[-len(block) :] if start else lines))


def _write_csv(table: Table, path: Path) -> None:
    columns = [part for column in table.itercols() for part in _scalar_columns(column)]
    columns += [
        (
            column.name + UNIT_COLUMN,
            Column(np.broadcast_to(str(column.unit), len(table)), copy=False),
        )
        for column in table.itercols()
        if column.unit and not _name_tells_unit(column)
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_guarded(name) for name, _ in columns)
        for start in range(0, len(table), _BLOCK_ROWS):
            cells = [_csv_cells(column[start : start + _BLOCK_ROWS]) for _, column in columns]
            writer.writerows(zip(*cells, strict=True))


def _name_tells_unit(column: Column) -> bool:
    """A magnitude in mag, or a position in degrees, is read rightly with no unit."""
    if column.unit == units.mag:
        return names_a_magnitude(column.name)
    is_position = plain_name(column.name) in chain(*RA_NAMES, *DEC_NAMES)
    return is_position and column.unit == units.deg and not stated_unit(Column(name=column.name))


def _scalar_columns(column: Column) -> Iterator[tuple[str, Column]]:
    for index in np.ndindex(column.shape[1:]):
        yield "_".join([column.name, *map(str, index)]), column[:, *index]


def _csv_cells(column: Column) -> list[str]:
    cells = as_text(column).tolist()
    return list(map(_guarded, cells)) if column.dtype.kind == "U" else cells


def _guarded(text: str) -> str:
    """A spreadsheet would run text that looks like a formula, unless an apostrophe leads it."""
    return f"'{text}" if _FORMULA.match(text) else text


_WRITERS: dict[str, Callable[[Table, Path], None]] = {
    ".fits": write_fits_table,
    ".ecsv": _write_ecsv,
    ".csv": _write_csv,
    ".parquet": write_parquet_table,
}
