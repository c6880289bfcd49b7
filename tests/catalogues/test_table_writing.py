import csv

import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table

from lenstune.catalogues.catalogue import read_catalogue
from lenstune.catalogues.columns import as_text
from lenstune.catalogues.formats import fits_tables
from lenstune.catalogues.formats.reading import read_table
from lenstune.catalogues.formats.writing import check_writable, write_table
from lenstune.errors import UserError

SUFFIXES = [".fits", ".ecsv", ".csv", ".parquet"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "ids",
    [
        ["1237648721229774921", "", "-5", "999999"],
        ["007", "7", "7", "18446744073709551617"],
        ["=1+1", "<b>x", "Ω 1", "#4"],
    ],
)
def test_ids_come_back_digit_for_digit(tmp_path, suffix, ids):
    rows = "".join(f"1.5,2.5,{name}\n" for name in ids)
    (tmp_path / "in.csv").write_text("RA,DEC,ID\n" + rows, encoding="utf-8")
    path = tmp_path / f"out{suffix}"
    write_table(read_catalogue(tmp_path / "in.csv").table["ID", "RA", "DEC"], path, path)
    assert list(as_text(read_catalogue(path).table["ID"])) == ids


def test_a_spreadsheet_finds_no_formula_and_still_finds_the_numbers(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "+cmd", "-1+1", "-5", "-00:30:00", "+30 07 30.5"]
    write_table(Table({"=name": cells}), tmp_path / "t.csv", tmp_path / "t.csv")
    written = [row[0] for row in csv.reader((tmp_path / "t.csv").read_text().splitlines())]
    assert written == ["'=name", "'=1+1", "'@SUM(A1)", "'+cmd", "'-1+1", *cells[4:]]


def test_other_tools_see_an_empty_cell_in_parquet(tmp_path):
    table = Table({"rank": np.ma.array([1, 2], mask=[False, True])})
    write_table(table, tmp_path / "t.parquet", tmp_path / "t.parquet")
    assert list(pd.read_parquet(tmp_path / "t.parquet")["rank"].isna()) == [False, True]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_real_catalogue_with_vector_columns_survives(real_data, tmp_path, suffix):
    table = read_table(real_data / "catalogues/tractor-3301m002.fits")
    write_table(table, tmp_path / f"t{suffix}", tmp_path / f"t{suffix}")
    back = read_table(tmp_path / f"t{suffix}")
    third = back["DCHISQ_2"] if suffix == ".csv" else back["DCHISQ"][:, 2]
    np.testing.assert_array_equal(np.float32(third), table["DCHISQ"][:, 2])
    np.testing.assert_array_equal(back["RA"], table["RA"])


@pytest.mark.parametrize(("name", "message"), [("t.xlsx", r"\.parquet"), ("t.fits", "ASCII")])
def test_an_impossible_output_is_refused_beforehand(tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        check_writable(Table({"θ": [1.0]}), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_fits_table_that_is_written_in_blocks_is_the_file_that_astropy_writes(
    tmp_path, monkeypatch
):
    last = [False] * 6 + [True]
    table = Table(
        {
            "name": [*"abcdef", "größer"],
            "count": MaskedColumn(range(7), mask=last, description="Of arcs"),
            "sure": MaskedColumn([True] * 7, mask=last),
            "flux": MaskedColumn(np.arange(14.0).reshape(7, 2), unit="Jy"),
            "id": np.arange(7, dtype=np.uint64) + 2**63,
        }
    )
    write_table(table, whole := tmp_path / "whole.fits", whole)
    monkeypatch.setattr(fits_tables, "_BLOCK_ROWS", 3)
    write_table(table, blocks := tmp_path / "blocks.fits", blocks)
    assert blocks.read_bytes() == whole.read_bytes()
