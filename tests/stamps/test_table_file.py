import tracemalloc

import numpy as np
import pytest
from astropy.table import Column, MaskedColumn, Table, vstack

from lenstune.stamps.table_file import write_parts


def lists(count):
    column = np.empty(count, object)
    column[:] = [np.arange(row % 3, dtype=float) for row in range(count)]
    return column


def part(count, name="a", masked=False, number=1):
    mask = (np.arange(count) == count - 1) & masked
    return Table(
        {
            "id": np.arange(count),
            "name": [name] * count,
            "bytes": [name.encode()] * count,
            "number": [number] * count,
            "flux": MaskedColumn(np.arange(count, dtype=">f4"), mask=mask, unit="Jy"),
            "note": MaskedColumn([name] * count, mask=mask) if masked else [name] * count,
            "pair": Column(np.ones((count, 2), np.uint32), description="Two values"),
            "masses": lists(count),
        }
    )


@pytest.mark.parametrize("order", [1, -1], ids=["plain first", "plain last"])
def test_parts_read_back_as_if_stacked_first(tmp_path, order):
    parts = [part(4100), part(3, "a longer name"), part(5, masked=True), part(4, number=0.5)]
    parts = parts[::order]
    assert write_parts(tmp_path / "parts.parquet", iter(parts)) == tuple(map(len, parts))
    vstack(parts).write(tmp_path / "whole.parquet")
    found, expected = (Table.read(tmp_path / f"{name}.parquet") for name in ("parts", "whole"))
    assert found.dtype == expected.dtype
    for ours, theirs in zip(found.itercols(), expected.itercols(), strict=True):
        assert type(ours) is type(theirs)
        assert (ours.unit, ours.description) == (theirs.unit, theirs.description)
        assert repr(ours.tolist()) == repr(theirs.tolist())
    assert len(list(tmp_path.iterdir())) == 2


def test_ten_times_the_rows_take_no_more_memory(tmp_path):
    def peak(count):
        parts = (Table({"text": np.full(2000, "x" * 100)}) for _ in range(count))
        tracemalloc.start()
        try:
            write_parts(tmp_path / "table.parquet", parts)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(60) < 1.3 * peak(6)
