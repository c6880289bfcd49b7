"""A stamp set's table as Parquet, written with only a few thousand of its rows in memory."""

import json
import pickle
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import Column, Table, vstack
from astropy.table.meta import get_header_from_yaml

from lenstune.storage.outputs import staged_file

__all__ = ["read_astropy_parquet", "write_parts"]

_GROUP_ROWS = 4000

# A table without its columns of lists, and those.
type _Part = tuple[Table, dict[str, pa.Array]]


def read_astropy_parquet(path: Path, names: Sequence[str] | None = None) -> Table:
    """Astropy stores a matrix in each row as a flat list, and would read it back so."""
    table = Table.read(path, format="parquet", include_names=names)
    header = (pq.read_schema(path).metadata or {}).get(b"table_meta_yaml", b"datatype: []")
    for column in get_header_from_yaml(header.decode().split("\n"))["datatype"]:
        # A column with a mask may be stored as NAME and NAME.mask, or as NAME.data and NAME.mask.
        name = column["name"] if column["name"] in table.colnames else column["name"][:-5]
        _, bracket, lengths = column.get("subtype", "").partition("[")
        shape = json.loads(bracket + lengths) if bracket else []
        if len(shape) > 1 and None not in shape and name in table.colnames:
            table[name] = table[name].reshape(len(table), *shape)
    return table


def write_parts(path: Path, parts: Iterable[Table]) -> tuple[int, ...]:
    """Write what Astropy would for the parts stacked, and return their lengths.

    The file's header states each column's type, its width and whether it has a mask, and any part
    can change those. So the parts wait on disk until a sample of every kind of row is known.
    """
    lengths, samples = [], {}
    with TemporaryFile(dir=path.parent) as waiting:
        for part in parts:
            pickle.dump(_lists_apart(part), waiting)
            lengths.append(len(part))
            if (kind := _kind(part)) not in samples:
                samples[kind] = _sample(part)
        waiting.seek(0)
        _write(path, _stacked(list(samples.values())), _groups(waiting, lengths))
    return tuple(lengths)


def _kind(part: Table) -> tuple[object, ...]:
    return tuple(
        (name, type(column), _cell_type(column), len(_masked_rows(column)) > 0)
        for name, column in part.columns.items()
    )


def _cell_type(column: Any) -> np.dtype | None:
    dtype = getattr(column, "dtype", None)
    return np.asarray(column[0]).dtype if dtype == np.dtype(object) else dtype


def _masked_rows(column: Any) -> np.ndarray:
    return np.nonzero(np.atleast_1d(getattr(column, "mask", False)))[0]


def _sample(part: Table) -> Table:
    """The first row, and for each column the first that is masked."""
    masked = (row for column in part.itercols() for row in _masked_rows(column)[:1])
    return part[sorted({0, *masked})]


def _lists_apart(part: Table) -> _Part:
    """Astropy would handle each list, and each number in it, in Python."""
    lists = [c for c in part.itercols() if type(c) is Column and c.dtype == object]
    arrays = {column.name: pa.array(column.tolist()) for column in lists}
    return Table([c for name, c in part.columns.items() if name not in arrays], copy=False), arrays


def _groups(waiting: IO[bytes], lengths: Sequence[int]) -> Iterator[list[_Part]]:
    group: list[_Part] = []
    for left in reversed(range(len(lengths))):
        group.append(pickle.load(waiting))
        if not left or sum(len(table) for table, _ in group) >= _GROUP_ROWS:
            yield group
            group = []


def _write(path: Path, sample: Table, groups: Iterable[list[_Part]]) -> None:
    """Astropy encodes each group beneath the sample, which gives them all one header."""

    def encoded(table: Table) -> pa.Table:
        table.write(path, format="parquet", overwrite=True)
        with pq.ParquetFile(path) as file:
            return file.read(use_threads=False)

    schema, top = encoded(sample).schema, _lists_apart(sample)[0]
    with staged_file(path) as staging, pq.ParquetWriter(staging, schema) as writer:
        for group in groups:
            tables, lists = zip(*group, strict=True)
            rows = encoded(_stacked([top, *tables])).slice(len(top))
            columns = {name: rows[name] for name in rows.column_names}
            columns |= {name: pa.chunked_array([own[name] for own in lists]) for name in lists[0]}
            writer.write_table(pa.table(columns, schema))


def _stacked(tables: list[Table]) -> Table:
    return vstack(tables, join_type="exact")
