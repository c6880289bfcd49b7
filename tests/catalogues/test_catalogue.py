import gzip

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table

from lenstune.catalogues.catalogue import Columns, read_catalogue
from lenstune.errors import UserError

IDS, RA, DEC = ["1237648721229774921", "-5"], [15.25, 359.5], [-0.5, 30.125]
CLEAN = "ID,RA,DEC\n1237648721229774921,15.25,-0.5\n-5,359.5,30.125\n"
SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "    "),
    "commented header": "# " + CLEAN.replace(",", " "),
    "titles": "RA, Dec and IDs of my galaxies\nKiDS,,\n,,\n" + CLEAN + ",,\n\n",
    "names": CLEAN.replace("ID,RA,DEC", " objID , R.A. (deg) , Dec [J2000] "),
    "empty column": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("\n-5", "\nID,RA,DEC\n-5"),
    "skyserver": "#Table1\n" + CLEAN,
    "euclid": CLEAN.replace("ID,RA,DEC", "OBJECT_ID,RIGHT_ASCENSION,DECLINATION"),
    "colons": f"ID,RA,DEC\n{IDS[0]},01:01:00,-00:30:00\n-5,23:58:00.0,+30:07:30\n",
    "spaces": f"ID,RA,DEC\n{IDS[0]},01 01 00,−00 30 00\n-5,23h58m00s,30°07′30″\n",
    "vizier": (
        "#RESOURCE=yCat\n#Column\t_RAJ2000\t(F8.4)\n\n_RAJ2000;_DEJ2000;ID;RAJ2000;DEJ2000\n"
        'deg;deg; ;"h:m:s";"d:m:s"\n---;---;--;---;---\n'
        f"15.3;-0.5;{IDS[0]};01 01 00;-00 30 00\n359.5;30.1;  -5;23 58 00;+30 07 30\n\n"
    ),
    "vizier, with a column added": (
        "ID;RA;DEC;note\n ;deg;deg;\n--;--;--;see 2\n"
        + CLEAN[10:].replace(",", ";").replace("\n", ";\n")
    ),
    "sextractor": (
        "#   1 NUMBER  Running number\n#   2 ALPHA_J2000  Right ascension [deg]\n"
        "#   3 DELTA_J2000  Declination [deg]\n" + CLEAN.split("\n", 1)[1].replace(",", "  ")
    ),
}


def read_text(tmp_path, text, **columns):
    (tmp_path / "lrgs.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_catalogue(tmp_path / "lrgs.csv", Columns(**columns))


def assert_is_the_catalogue(catalogue):
    assert list(catalogue.ids) == IDS
    np.testing.assert_allclose([catalogue.ra, catalogue.dec], [RA, DEC], atol=1e-9)


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_as_people_save_it(tmp_path, form):
    assert_is_the_catalogue(read_text(tmp_path, SAVED_AS[form]))


@pytest.mark.parametrize(
    "form", ["fits", "ascii.ecsv", "votable", "parquet", "gz", "ldac", "pandas"]
)
def test_every_binary_and_described_format(tmp_path, form):
    table = Table({"ID": np.array(IDS, np.int64), "RAJ2000": RA, "DECJ2000": DEC})
    table["ID"].unit = "count"
    path = tmp_path / "catalogue.cat"
    if form == "gz":
        table.write(path, format="fits")
        path.write_bytes(gzip.compress(path.read_bytes()))
    elif form == "ldac":
        fields = fits.BinTableHDU(Table({"RA": [1.0], "DEC": [1.0]}), name="FIELDS")
        fits.HDUList([fits.PrimaryHDU(), fields, fits.BinTableHDU(table, name="OBJECTS")]).writeto(
            path
        )
    elif form == "pandas":
        pd.DataFrame({"ID": list(map(int, IDS)), "ra": RA, "dec": DEC}).to_parquet(path)
    else:
        table.write(path, format=form)
    assert_is_the_catalogue(read_catalogue(path))


def test_stated_units_are_honoured(tmp_path):
    table = Table({"ID": IDS, "RA (hours)": np.divide(RA, 15), "dec": np.radians(DEC)})
    table["dec"].unit = "rad"
    table.write(tmp_path / "lrgs.ecsv")
    assert_is_the_catalogue(read_catalogue(tmp_path / "lrgs.ecsv"))


def test_a_row_with_no_usable_position_stays(tmp_path, caplog):
    catalogue = read_text(tmp_path, "ra,dec\n10,20\n,20\n10,-99\n10,abc\n-10,20\n")
    np.testing.assert_array_equal(catalogue.ra, [10, np.nan, np.nan, np.nan, 350])
    assert "'-99' in row 3" in caplog.text


@pytest.mark.parametrize(
    "first", ["10.5,20.5,18", ",,", "nan,nan,nan", "--,--,--", "----,---,----"]
)
@pytest.mark.parametrize("second", ["10.5,20.5,18", "-,-,-", "--,--,--", "----,---,----"])
@pytest.mark.parametrize("line", ["{name},{values}\n", "{values},{name}\n"])
def test_missing_values_under_the_header_are_no_rule_of_dashes(tmp_path, first, second, line):
    rows = {"ID": "RA,DEC,r", "A": first, "B": second, "C": "11.5,21.5,19"}
    text = "".join(line.format(name=name, values=values) for name, values in rows.items())
    assert list(read_text(tmp_path, text).ids) == ["A", "B", "C"]


@pytest.mark.parametrize("units", ["-,deg,deg,-", ",deg,deg,arcsec-2", ",,,mag", ",,,"])
@pytest.mark.parametrize("rule", ["--,---,---,-", "------,------,------,------"])
def test_units_above_a_rule_are_no_object(tmp_path, units, rule):
    catalogue = read_text(tmp_path, f"ID,RA,DEC,r\n{units}\n{rule}\nA,10.5,20.5,18\n")
    assert (list(catalogue.ids), list(catalogue.ra)) == (["A"], [10.5])


def test_an_object_with_no_values_under_the_units_is_no_rule(tmp_path):
    catalogue = read_text(tmp_path, "ID,RA,DEC,r\n,deg,deg,mag\nA,--,--,--\nB,10.5,20.5,18\n")
    assert list(catalogue.ids) == ["A", "B"]


def test_the_row_above_one_with_no_values_is_no_row_of_units(tmp_path):
    catalogue = read_text(tmp_path, "RA,DEC\n10.5,20.5\n--,--\n11.5,21.5\n")
    np.testing.assert_array_equal(catalogue.ra, [10.5, np.nan, 11.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ID,RA,DELTA\n1,2,3\n", "no declination column. It has: ID, RA, DELTA. .*`dec_column`"),
        ("ra,RAJ2000,dec\n1,2,3\n", "disagree: ra, RAJ2000. .*`ra_column`"),
        ("ra,dec,ra\n1,2,3\n", r"disagree: ra, ra \(2\)"),
        ("ra,dec\n150:30:00,2\n", "past 24 hours"),
        ("ra,dec\n1.5,2.5\n1,5,2,5\n3.5,4.5\n", "line 3: 4 values under 2"),
        ("ID,ra,dec\na,1.5,2.5\nb,1.", "line 3: 2 values under 3"),
        ("1.5,2.5\n3.5,4.5\n", "no line of column names"),
        ("ra,dec\n", "has no rows"),
        ("", "is empty"),
        ("ra,dec\n1,2\n".encode("utf-16"), "Save it as CSV UTF-8"),
        (b"SIMPLE  = and nothing more", "damaged"),
    ],
)
def test_what_is_ambiguous_or_broken_names_its_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_text(tmp_path, text)


def test_options_name_unusual_columns_in_any_case(tmp_path):
    text = "A title\nTag;Alpha;Delta\n1.10;1,5;2,5\n"
    catalogue = read_text(tmp_path, text, id="tag", ra="ALPHA", dec="delta")
    assert (catalogue.ids[0], catalogue.ra[0], catalogue.dec[0]) == ("1.10", 1.5, 2.5)


def test_the_catalogues_of_several_tiles_are_joined(tmp_path):
    (tmp_path / "a.csv").write_text("ID,RA,DEC\n7,1,2\n")
    (tmp_path / "b.csv").write_text("ID,RA,DEC,MAG\n007,3.5,4,19\n")
    catalogue = read_catalogue(tmp_path / "*.csv")
    assert list(catalogue.ids) == ["7", "007"]
    assert list(catalogue.ra) == [1, 3.5]
    assert list(catalogue.table["catalogue_file"]) == ["a.csv", "b.csv"]


@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [
        ("catalogues/kids_dr4_sample.csv", 5, ("ID", "RAJ2000", "DECJ2000")),
        ("catalogues/sdss_skyserver_10k.csv", 10_000, ("objid", "ra", "dec")),
        ("catalogues/tractor-3301m002.fits", None, ("OBJID", "RA", "DEC")),
        ("catalogues/GAIA-DR1_1334+3754_r46.cat", None, (None, "X_WORLD", "Y_WORLD")),
        ("kids-lenses/catalogue.csv", 107, ("ID", "RAJ2000", "DECJ2000")),
        ("kids-field/train.csv", 171, ("ID", "RA", "DEC")),
        ("kids-field/test.csv", 135, ("ID", "RA", "DEC")),
        ("legacy-lens/sources.csv", 40, (None, "ra", "dec")),
        ("sdss-field/galaxies.csv", 91, (None, "ra", "dec")),
        ("sdss-galaxies/index.csv", 662, (None, "ra", "dec")),
        ("spacewarps/index.csv", 429, ("file", "ra", "dec")),
        ("sdss-field/calibObj-004510-4-star.fits.gz", 5232, ("ID", "RA", "DEC")),
    ],
)
def test_real_catalogues(real_data, name, rows, columns):
    catalogue = read_catalogue(real_data / name)
    assert (catalogue.columns.id, catalogue.columns.ra, catalogue.columns.dec) == columns
    assert rows in (None, len(catalogue))
    np.testing.assert_array_equal(catalogue.dec, catalogue.table[columns[2]])


def test_ids_that_a_spreadsheet_ruined_pass_through_with_a_warning(tmp_path, caplog):
    assert list(read_text(tmp_path, "objid,ra,dec\n1.24E+18,1,2\n").ids) == ["1.24E+18"]
    assert "spreadsheet" in caplog.text


def test_ids_that_a_spreadsheet_filled_with_zeros_get_the_warning_too(tmp_path, caplog):
    rows = "".join(f"{1237648721229770000 + n * 10_000},1,2\n" for n in range(3))
    read_text(tmp_path, f"objid,ra,dec\n{rows}{IDS[0]},1,2\n")
    assert not caplog.text
    read_text(tmp_path, f"objid,ra,dec\n{rows}")
    assert "spreadsheet" in caplog.text


def test_joining_tiles_loses_no_digit_and_no_number(tmp_path):
    (tmp_path / "a.csv").write_text(f"RA,DEC,MAG,SPEC\n1,2,,{IDS[0]}\n")
    (tmp_path / "b.csv").write_text("ra,dec,mag,spec\n3,4,19.5,0.5\n")
    table = read_catalogue(tmp_path).table
    assert table["MAG"].tolist() == [None, 19.5]
    assert table["SPEC"].tolist() == [IDS[0], "0.5"]


def test_a_comma_in_the_seconds_of_a_position_shows_that_commas_are_decimal(tmp_path):
    catalogue = read_text(tmp_path, "ra;dec;r\n01:01:00,000;-00:30:00;18,012\n")
    assert (catalogue.ra[0], catalogue.table["r"][0]) == (15.25, 18.012)
