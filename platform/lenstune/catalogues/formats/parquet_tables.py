"""Reading and writing Parquet tables, with nulls, lists and units as other tools expect them."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import Column, Table

from lenstune.catalogues.formats.arrow_columns import column_from_arrow
from lenstune.catalogues.formats.column_kinds import is_ragged
from lenstune.stamps.table_file import read_astropy_parquet

__all__ = ["read_parquet_table", "write_parquet_table"]


def read_parquet_table(path: Path) -> Table:
    if b"table_meta_yaml" in (pq.read_schema(path).metadata or {}):
        return read_astropy_parquet(path)
    with pq.ParquetFile(path) as file:
        stored = file.read()
    table = Table({name: column_from_arrow(stored[name]) for name in stored.column_names})
    for field in stored.schema:
        if unit := (field.metadata or {}).get(b"unit"):
            table[field.name].unit = unit.decode()
    return table


def write_parquet_table(table: Table, path: Path) -> None:
    # Astropy would store an empty cell as a number beside a mask, which other tools overlook.
    arrays = list(map(_to_arrow, table.itercols()))
    fields = [
        pa.field(
            column.name, array.type, metadata={"unit": str(column.unit)} if column.unit else None
        )
        for column, array in zip(table.itercols(), arrays, strict=True)
    ]
    pq.write_table(pa.table(arrays, schema=pa.schema(fields)), path)


def _to_arrow(column: Column) -> pa.Array:
    if is_ragged(column):
        return pa.array(list(column))
    values = np.asarray(column).astype(column.dtype.newbyteorder("="))
    array = pa.array(values.ravel(), mask=np.ma.getmaskarray(column).ravel())
    for length in reversed(column.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, length)
    return array
