"""Reading and writing FITS tables, with the values that Astropy alone would change."""

from io import BytesIO
from pathlib import Path

import numpy as np
from astropy import units
from astropy.io import fits
from astropy.table import Column, MaskedColumn, Table, vstack

from lenstune.catalogues.columns import as_text, text_blocks
from lenstune.catalogues.formats.column_kinds import is_ragged, object_array
from lenstune.errors import UserError, log

__all__ = ["NoRowsError", "read_fits_table", "write_fits_table"]

MAX_COLUMNS = 999
OBJECT_TABLES = ("OBJECTS", "LDAC_OBJECTS")

_BLOCK_ROWS = 25_000
_RECORD_BYTES = 2880
# FITS has no such types. Its unsigned integers are signed ones with an offset, which Astropy does
# not apply to a list, nor to the stand-in for an empty cell.
_WIDER = {"i1": "i2", "f2": "f4"}
_SIGNED = _WIDER | {"u2": "i4", "u4": "i8"}


class NoRowsError(UserError):
    """The file is sound, but is an image or an empty table."""


def read_fits_table(path: Path) -> Table:
    with fits.open(path, memmap=False, character_as_bytes=True) as hdus:
        tables = [
            hdu
            for hdu in hdus
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU) and not hdu.is_image
        ]
        if not tables and any(hdu.is_image and len(hdu.shape) > 1 for hdu in hdus):
            raise NoRowsError(f"{path} is an image, and not a table.")
        if not tables:
            raise UserError(f"{path} holds no table. It may be truncated: download it again.")
        objects = [hdu for hdu in tables if hdu.name in OBJECT_TABLES] or tables[:1]
        if len(tables) > 1 and objects[0].name not in OBJECT_TABLES:
            log.warning("warning: %s has %d tables, and only the first is read.", path, len(tables))
        # An LDAC file of a mosaic camera has a table for each detector.
        parts = list(map(_read_hdu, objects))
    return parts[0] if len(parts) == 1 else vstack(parts)


def _read_hdu(hdu: fits.BinTableHDU | fits.TableHDU) -> Table:
    if isinstance(hdu, fits.TableHDU):
        return Table([_ascii_column(hdu.data, column) for column in hdu.columns])
    table = Table.read(hdu, unit_parse_strict="silent")
    for column in hdu.columns:
        name, form = column.name, str(column.format).lstrip("0123456789")
        if name not in table.colnames:
            continue
        if form.startswith(("PA", "QA")):
            # Text of varying length comes as a list of letters.
            letters = (np.asarray(cell).tolist() for cell in table[name])
            table[name] = Column(["".join(cell) for cell in letters], dtype=str)
        elif form == "L" and (undefined := np.asarray(hdu.data)[name] == 0).any():
            table[name] = MaskedColumn(table[name], mask=undefined)
    return table


def _ascii_column(rows: fits.FITS_rec, column: fits.Column) -> Column:
    """Astropy would read a blank integer as 0, and refuses a stand-in such as VizieR's `--`."""
    empty = np.isin(as_text(np.asarray(rows)[column.name]), ["", str(column.null or "").strip()])
    values = Column(rows[column.name], name=column.name, unit=column.unit)
    return MaskedColumn(values, mask=empty) if empty.any() else values


def write_fits_table(table: Table, path: Path) -> None:
    if len(table.columns) > MAX_COLUMNS:
        raise ValueError(f"FITS allows {MAX_COLUMNS} columns")
    if odd := [name for name in table.colnames if not name.isascii()]:
        raise ValueError(f"FITS allows only ASCII in the column name {odd[0]}")
    stored = Table(list(map(_stored_column, table.itercols())), copy=False)
    # The lists of a ragged column go after the last row.
    if len(stored) <= _BLOCK_ROWS or any(map(is_ragged, stored.itercols())):
        stored.write(path, format="fits")
    else:
        _write_in_blocks(stored, path)
    if undefined := [c for c in table.itercols() if c.dtype == bool and np.ma.is_masked(c)]:
        with fits.open(path, "update", logical_as_bytes=True) as hdus:
            for column in undefined:
                hdus[1].data[column.name][column.mask] = b"\0"


def _write_in_blocks(table: Table, path: Path) -> None:
    """Astropy holds three more copies of all that it is given to write."""
    with path.open("wb") as file:
        for start in range(0, len(table), _BLOCK_ROWS):
            table[start : start + _BLOCK_ROWS].write(block := BytesIO(), format="fits")
            block.seek(0)
            primary, header = fits.Header.fromfile(block), fits.Header.fromfile(block)
            rows = block.read(header["NAXIS1"] * header["NAXIS2"])
            if not start:
                header["NAXIS2"] = len(table)
                file.write((primary.tostring() + header.tostring()).encode())
            file.write(rows)
        file.write(bytes(-file.tell() % _RECORD_BYTES))


def _stored_column(column: Column) -> Column:
    if is_ragged(column) and len(column) and column[0].dtype != np.uint64:
        stored = Column(object_array([_retyped(cell, _SIGNED) for cell in column]))
    elif column.dtype.kind in "OSU":
        stored = Column(_encoded(column), copy=False)
    elif not np.ma.is_masked(column) or column.dtype == bool:
        stored = Column(_retyped(np.asarray(column), _WIDER), copy=False)
    elif column.dtype.kind in "iu":
        stored = _with_null(column)
    else:
        stored = Column(np.where(column.mask, np.nan, _retyped(np.asarray(column), _WIDER)))
    stored.name, stored.description = column.name, column.description
    stored.unit = _stored_unit(column.unit) if column.unit else None
    return stored


def _encoded(column: Column) -> np.ndarray:
    blocks = [np.strings.encode(block, "utf-8") for block in text_blocks(column)]
    return np.concatenate(blocks) if blocks else np.empty(column.shape, "S1")


def _retyped(values: np.ndarray, types: dict[str, str]) -> np.ndarray:
    return values.astype(types.get(values.dtype.str[1:], values.dtype), copy=False)


def _with_null(column: MaskedColumn) -> Column:
    """The stand-in for an empty cell must be no row's value. The default, 999999, may be an ID."""
    values = _retyped(np.asarray(column), _SIGNED | {"u1": "i2"})
    present = values[~column.mask]
    if values.dtype.kind == "u":
        if (present > np.iinfo(np.int64).max).any():
            return Column(np.strings.encode(as_text(column)))
        values = values.astype(np.int64)
    limits = np.iinfo(values.dtype)
    if limits.min in present:
        values, limits = values.astype(np.int64), np.iinfo(np.int64)
    taken = set(present[present < limits.min + len(present)].tolist())
    null = next(value for value in range(limits.min, 0) if value not in taken)
    return MaskedColumn(values, mask=column.mask, fill_value=null)


def _stored_unit(unit: units.UnitBase) -> units.UnrecognizedUnit:
    """One that the standard lacks, such as hourangle or nanomaggies, is written as it is spelt."""
    try:
        text = unit.to_string(format="fits")
    except ValueError:
        text = str(unit)
    return units.UnrecognizedUnit(text.encode("ascii", "backslashreplace").decode())
