"""Text files that are longer than one block, and than the memory that is allowed them."""

import gzip
import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np
import pytest
from astropy.table import Table

from lenstune.catalogues.catalogue import read_catalogue
from lenstune.catalogues.formats import text_rows, text_table, writing
from lenstune.catalogues.formats.reading import read_table
from lenstune.errors import UserError
from lenstune.workflows.select_lrgs import select_lrgs

HEADER = "id,ra,dec,note\n"
LRG, BLUE = "19.5,18.0,17.5", "19.2,19.0,18.9"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(text_rows, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(text_table, "BYTES_IN_MEMORY", 1000)


def plain_rows(start, stop):
    return "".join(f"{n},10.5,-3.25,plain\n" for n in range(start, stop))


def with_middle(folder, middle):
    """`middle` starts on line 202."""
    path = folder / "galaxies.csv"
    path.write_bytes((HEADER + plain_rows(0, 200) + middle + plain_rows(200, 230)).encode())
    return path


@pytest.mark.parametrize(
    "middle",
    [
        "# a comment, with, four, parts\n",
        '"# a quoted comment",,,\n',
        "\n , , , \n,,,\n",
        HEADER,
        "\ufeff" + HEADER,
        '\ufeff"id","ra","dec","note"\r\n',
    ],
)
def test_what_is_no_row_is_passed_over_far_down_a_file(tmp_path, middle):
    assert read_table(with_middle(tmp_path, middle))["id"].tolist() == list(range(230))


@pytest.mark.parametrize(
    ("cell", "note"),
    [
        ('"a, b"', "a, b"),
        (' "a, b"', "a, b"),
        ('"a ""b"""', 'a "b"'),
        ('2" wide', '2" wide'),
        ("padded  ,,", "padded"),
        ('"' + "1,2,3,4\n# and\n\n" * 30 + 'end"', "1,2,3,4\n# and\n\n" * 30 + "end"),
    ],
    ids=range(6),
)
def test_a_cell_is_read_whole_far_down_a_file(tmp_path, cell, note):
    table = read_table(with_middle(tmp_path, f"999,1,2,{cell}\n"))
    assert table["note"].tolist() == ["plain"] * 200 + [note] + ["plain"] * 30


@pytest.mark.parametrize(
    ("middle", "message"),
    [
        ("7,1\n", "line 202: 2 values under 4 column names, in '7,1'"),
        ('\n7,1,2,"a\nb"\n' + plain_rows(0, 20) + "7,1,2,a,b\n", "line 225: 5 values"),
        ('7,1,2,"a ring\n', "line 202: a quotation mark is never closed"),
    ],
    ids=["short", "long", "unclosed"],
)
def test_a_bad_row_far_down_a_file_is_named_by_its_line(tmp_path, middle, message):
    with pytest.raises(UserError, match=message):
        read_table(with_middle(tmp_path, middle))


def test_a_position_that_cannot_be_read_is_named_by_its_row(tmp_path, caplog):
    catalogue = read_catalogue(with_middle(tmp_path, "7,,2,a\n8,1o.5,2,a\n"))
    assert np.flatnonzero(np.isnan(catalogue.ra)).tolist() == [200, 201]
    assert "in 1 rows, the first being '1o.5' in row 202" in caplog.text


def test_the_kept_rows_have_the_types_that_suit_the_whole_file(tmp_path):
    rows = [f"{n},{LRG if n % 50 == 0 else BLUE},{n},{n}.50,{n}" for n in range(300)]
    text = "\n".join(["id,g,r,i,redshift,plate,fibre", *rows, f"007,{BLUE},0.5,lost,"])
    (path := tmp_path / "galaxies.csv.gz").write_bytes(gzip.compress(text.encode()))
    lrgs = select_lrgs(path, where="fibre >= 200")
    assert lrgs["id"].tolist() == ["200", "250"]
    assert lrgs["plate"].tolist() == ["200.50", "250.50"]
    assert (lrgs["redshift"].dtype, lrgs["fibre"].dtype) == (np.float64, np.int64)
    assert lrgs.card.rows == 301


def test_a_selection_holds_little_of_a_wide_file_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(text_rows, "BLOCK_CHARACTERS", 2**17)
    names, others = ",".join(f"flux{n}" for n in range(100)), ",".join(["1234.5678"] * 100)
    rows = (f"{n},{BLUE if n % 1000 else LRG},{others}\n" for n in range(10_000))
    (path := tmp_path / "wide.csv").write_text(f"id,g,r,i,{names}\n" + "".join(rows))
    select_lrgs(Table({"g": [20.5], "r": [19.0], "i": [18.5]}))  # for what it imports
    tracemalloc.start()
    try:
        lrgs = select_lrgs(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert lrgs["flux99"].tolist() == [1234.5678] * 10
    assert peak < path.stat().st_size / 2


def test_a_temporary_folder_that_cannot_be_used_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(UserError, match="Set TMPDIR"):
        read_table(with_middle(tmp_path, ""))


def test_ecsv_that_is_written_in_blocks_has_one_header(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_BLOCK_ROWS", 2)
    columns = {"id": list("abcde"), "note": ["", "x", "one\ntwo", "y z", ""], "r": [1, 2, 3, 4, 5]}
    writing.write_table(Table(columns), path := tmp_path / "table.ecsv", path)
    assert {name: values.tolist() for name, values in Table.read(path).items()} == columns


def test_reading_a_catalogue_imports_neither_pandas_nor_scipy(tmp_path):
    script = (
        "import sys; from lenstune.catalogues.catalogue import read_catalogue;"
        "print(len(read_catalogue(sys.argv[1])), {'pandas', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, with_middle(tmp_path, "7,NA,,a\n")]
    assert subprocess.check_output(command, text=True) == "231 set()\n"
