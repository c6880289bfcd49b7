"""Writing a table in the format that its suffix names."""

import csv
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.io.ascii import Ecsv, get_writer
from astropy.table import Column, MaskedColumn, Table
from astropy.utils.exceptions import AstropyWarning

from lenstune.errors import UserError
from lenstune.outputs import staged_file
from lenstune.survey.columns import as_text

__all__ = ["check_writable", "write_table"]

FITS_MAX_COLUMNS = 999
_FORMULA = re.compile(r"[=@]|[+-](?![\d.][\d.,: dms°'\"′″]*([eE][+-]?\d+)?$)")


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
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise UserError(f"{path} cannot hold this table: {error}. Try .ecsv.") from error


def _write_fits(table: Table, path: Path) -> None:
    if len(table.columns) > FITS_MAX_COLUMNS:
        raise ValueError(f"FITS allows {FITS_MAX_COLUMNS} columns")
    table = table.copy()
    for name, column in list(table.columns.items()):
        if not name.isascii():
            raise ValueError(f"FITS allows only ASCII in the column name {name}")
        if column.dtype.kind == "U":
            table[name] = np.strings.encode(as_text(column), "utf-8")
        elif isinstance(column, MaskedColumn) and column.dtype.kind in "iu" and column.mask.any():
            # The default stand-in for an empty cell, 999999, may be someone's ID.
            limits = np.iinfo(column.dtype)
            column.fill_value = limits.min or limits.max
        elif isinstance(column, MaskedColumn) and column.dtype.kind in "iu":
            table[name] = column.filled()
        table[name].meta.clear()
    table.write(path, format="fits")


def _write_ecsv(table: Table, path: Path) -> None:
    writer = get_writer(Ecsv)
    first = table.columns[0]
    if first.dtype.kind == "U" and np.strings.startswith(as_text(first), "#").any():
        # Unquoted, such a row would be read back as a comment.
        writer.data.splitter.quoting = csv.QUOTE_ALL
    path.write_text("\n".join([*writer.write(table), ""]), encoding="utf-8")


def _write_csv(table: Table, path: Path) -> None:
    columns = [part for column in table.itercols() for part in _scalar_columns(column)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_guarded(name) for name, _ in columns)
        for start in range(0, len(table), 10_000):
            cells = [_csv_cells(column[start : start + 10_000]) for _, column in columns]
            writer.writerows(zip(*cells, strict=True))


def _scalar_columns(column: Column) -> Iterator[tuple[str, Column]]:
    for index in np.ndindex(column.shape[1:]):
        yield "_".join([column.name, *map(str, index)]), column[:, *index]


def _csv_cells(column: Column) -> list[str]:
    cells = as_text(column).tolist()
    return list(map(_guarded, cells)) if column.dtype.kind == "U" else cells


def _guarded(text: str) -> str:
    """A spreadsheet would run text that looks like a formula, unless an apostrophe leads it."""
    return f"'{text}" if _FORMULA.match(text) else text


def _write_parquet(table: Table, path: Path) -> None:
    # Astropy would store an empty cell as a number beside a mask, which other tools overlook.
    arrays, fields = [], []
    for column in table.itercols():
        values = np.asarray(column).astype(column.dtype.newbyteorder("="))
        array = pa.array(values.ravel(), mask=np.ma.getmaskarray(column).ravel())
        for length in reversed(column.shape[1:]):
            array = pa.FixedSizeListArray.from_arrays(array, length)
        unit = {"unit": str(column.unit)} if column.unit else None
        arrays.append(array)
        fields.append(pa.field(column.name, array.type, metadata=unit))
    pq.write_table(pa.table(arrays, schema=pa.schema(fields)), path)


_WRITERS: dict[str, Callable[[Table, Path], None]] = {
    ".fits": _write_fits,
    ".ecsv": _write_ecsv,
    ".csv": _write_csv,
    ".parquet": _write_parquet,
}
