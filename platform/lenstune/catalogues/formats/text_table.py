"""A table of text that need not fit in memory."""

import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

import numpy as np
import pyarrow as pa
from astropy.table import Column, Table
from astropy.units import UnitBase

from lenstune.catalogues.formats.text_cells import Converter, converter
from lenstune.errors import UserError

__all__ = ["Field", "StoredCells", "TextTable"]

BYTES_IN_MEMORY = 2**27
_SAMPLE_ROWS = 1000
_ONE_COLUMN = pa.schema({"cells": pa.string()})


class StoredCells:
    """A file's cells, which can be read back by column. Past a size they wait in TMPDIR.

    `sample` has the first rows.
    """

    def __init__(self, blocks: Iterable[pa.Table], owner: str) -> None:
        self._file = SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._offsets: list[np.ndarray] = []
        self.rows, first_rows = 0, []
        for block in blocks:
            if self.rows < _SAMPLE_ROWS:
                first_rows.append(block)
            self.rows += len(block)
            with _needing_room(owner):
                self._offsets += map(self._store, block.to_batches())
        self.sample = pa.concat_tables(first_rows)[:_SAMPLE_ROWS]

    def column(self, place: int) -> pa.ChunkedArray:
        chunks = []
        for offsets in self._offsets:
            self._file.seek(offsets[place])
            stored = pa.py_buffer(self._file.read(offsets[place + 1] - offsets[place]))
            chunks.append(pa.ipc.read_record_batch(stored, _ONE_COLUMN)[0])
        return pa.chunked_array(chunks, pa.string())

    def _store(self, batch: pa.RecordBatch) -> np.ndarray:
        """Where each column starts, and where the last ends.

        They are stored apart: to read one column of its own file, Arrow takes memory for them all.
        """
        offsets = [self._file.tell()]
        for cells in batch.columns:
            self._file.write(pa.RecordBatch.from_arrays([cells], schema=_ONE_COLUMN).serialize())
            offsets.append(self._file.tell())
        self._file.flush()
        return np.array(offsets)


@dataclass(frozen=True)
class Field:
    """One of the stored columns."""

    place: int
    is_id: bool
    unit: UnitBase | None


class TextTable:
    """Indexed as an astropy Table is: a name gives a column, and a mask a Table of those rows.

    Only what is asked for comes into memory. A column's type suits all the file's rows.
    """

    def __init__(self, cells: StoredCells, fields: dict[str, Field], decimal_commas: bool) -> None:
        self._cells, self._fields, self._decimal_commas = cells, fields, decimal_commas
        self._converters: dict[str, Converter] = {}
        self._added: dict[str, Column] = {}
        # Code often asks for one column several times running: for its unit, then for its values.
        self._latest: Column | None = None

    @property
    def colnames(self) -> list[str]:
        return [*self._fields, *self._added]

    def __len__(self) -> int:
        return self._cells.rows

    def __getitem__(self, key: str | np.ndarray) -> Column | Table:
        if not isinstance(key, str):
            return self._rows(key)
        if key in self._added:
            return self._added[key]
        if self._latest is None or self._latest.name != key:
            self._latest = None
            self._latest = self._column(key, None)
        return self._latest

    def __setitem__(self, name: str, column: Column) -> None:
        self._fields.pop(name, None)
        self._added[name] = Column(column, name)

    def whole(self) -> Table:
        return Table([self[name] for name in self.colnames], copy=False)

    def _rows(self, wanted: np.ndarray) -> Table:
        self._latest, mask = None, pa.array(wanted)
        stored = [self._column(name, mask) for name in self._fields]
        return Table([*stored, *(column[wanted] for column in self._added.values())], copy=False)

    def _column(self, name: str, mask: pa.Array | None) -> Column:
        field = self._fields[name]
        text = self._cells.column(field.place)
        if name not in self._converters:
            self._converters[name] = converter(text, field.is_id, self._decimal_commas)
        column = self._converters[name](text if mask is None else text.filter(mask))
        column.name, column.unit = name, field.unit
        return column


@contextmanager
def _needing_room(owner: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot hold {owner} in the temporary folder while it is read: {error}. Set TMPDIR "
            "to a folder with room for twice its unpacked size, and run the command again."
        ) from error


def _discard(file: SpooledTemporaryFile[bytes]) -> None:
    # On a full disk, closing fails as the last write did.
    with suppress(OSError):
        file.close()
