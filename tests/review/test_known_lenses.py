import sys
from importlib.util import find_spec

import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from lenstune.errors import UserError
from lenstune.review.known_lenses import match_lenses
from lenstune.review.lens_lists import read_lens_lists
from lenstune.review.objects import ScoredObjects
from lenstune.review.report.thresholds import cells, outcomes

from ..survey.skies import offset
from .given_scores import given_scores

ROWS = [
    ("high", 0, 0, 0.9),
    ("high again", 1.5, 0, 0.85),
    ("low", 30, 0, 0.5),
    ("new", 60, 0, 0.95),
    ("lost", 90, 0, np.nan),
]


def line(name, east, north, rest=""):
    return "{},{:.7f},{:.7f}{}\n".format(name, *offset(east, north), rest)


def match(folder, lists, radius=3, rows=ROWS):
    return match_lenses(ScoredObjects(given_scores(folder, rows)), lists, radius)


def matched(folder, text, **options):
    (folder / "known.csv").write_text("name,ra,dec\n" + text)
    lists = read_lens_lists([str(folder / "known.csv")])
    return match(folder, lists, **options)


def test_a_lens_counts_once_however_often_it_is_listed_or_scored(tmp_path, caplog):
    text = line("A", 0, 1) + line("A2", 0.5, 0) + line("B", 30, 2.9) + line("C", 90, 0)
    found = matched(tmp_path, text + line("too far", 60, 3.1) + "unplaced,,\n")
    assert "1 lenses have no position, and are left out: unplaced" in caplog.text
    assert [(lens.names, lens.id, lens.rank) for lens in found.lenses] == [
        (("A", "A2"), "high", 2),
        (("B",), "low", 4),
        (("C",), "lost", None),
    ]
    assert [lens.separation for lens in found.lenses] == pytest.approx([0.5, 2.9, 0], abs=0.01)
    above = outcomes([0.4, 0.5, 0.9], np.array([0.95, 0.9, 0.5]), found.lenses, seconds=60)
    # Wilson's interval for 2 of 3 is 0.208 to 0.939.
    assert cells(above[0], 3, 0) == ["0.4", "3", "3 min", "2 of 3", "67% (21–94)"]
    assert [(each.objects, each.known) for each in above[1:]] == [(2, 1), (1, 0)]


def test_a_match_to_a_repeated_row_marks_the_row_that_is_shown(tmp_path):
    found = matched(tmp_path, line("A", 2, 0), radius=1)
    assert {row: lens.id for row, lens in found.of_row.items()} == {1: "high"}


def test_a_lens_is_recovered_though_its_nearest_row_is_a_repeat_with_no_score(tmp_path):
    rows = [("scored", 0, 0, 0.9), ("on another tile's edge", 1.5, 0, np.nan)]
    [lens] = matched(tmp_path, line("A", 2, 0), radius=1, rows=rows).lenses
    assert (lens.id, lens.score) == ("scored", 0.9)


def test_a_list_that_matches_nothing(tmp_path):
    assert matched(tmp_path, "A,200,10\n").lenses == []


def test_a_list_in_sexagesimal(tmp_path):
    there = SkyCoord(*offset(30, 0), unit="deg").to_string("hmsdms", sep=":").replace(" ", ",")
    assert [lens.id for lens in matched(tmp_path, f"B,{there}\n").lenses] == ["low"]


def test_lenscat_is_used_if_installed_and_its_quirks_are_mended(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    (tmp_path / "lenscat/data").mkdir(parents=True)
    (tmp_path / "lenscat-9.0.dist-info").mkdir()
    (tmp_path / "lenscat-9.0.dist-info/METADATA").write_text("Name: lenscat\nVersion: 9.0\n")
    (tmp_path / "lenscat/data/catalog.csv").write_text(
        "name,RA [deg],DEC [deg],zlens,type,grading,ref\n"
        + line("41.0 | J1 | nan | J1", 0, 0, ",0.3? | nan,galaxy,confident,First | Second")
        + line("", 30, 0, ',-,group,probable,"Gioia et al. (1990) - doi | Third, Fourth"')
        + line("a cluster", 60, 0, ",0.2,galaxy,probable,Lopes et al. (2004) - doi")
    )
    [listed] = read_lens_lists([])
    first, second = match(tmp_path, [listed]).lenses
    assert listed.title == "lenscat 9.0"
    assert (first.names, first.references) == (("J1", "41.0"), ("First", "Second"))
    assert (first.confident, second.confident, second.names) == (True, False, ("unnamed",))


def test_without_lenscat_only_asking_for_it_is_an_error(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", [])
        assert read_lens_lists([]) == []
        with pytest.raises(UserError, match=r"lenscat is not installed.*`known`"):
            read_lens_lists(["lenscat"])


@pytest.mark.skipif(not find_spec("lenscat"), reason="the extra lenscat is not installed")
def test_the_real_lenscat_holds_the_cosmic_horseshoe():
    [listed] = read_lens_lists(["lenscat"])
    places = SkyCoord(*np.transpose([(each.ra, each.dec) for each in listed.entries]), unit="deg")
    apart = places.separation(SkyCoord("11h48m33.14s +19d30m03.2s")).arcsec
    assert apart.min() < 1
    assert sum(entry.names[0].startswith(("NSCS", "RXC")) for entry in listed.entries) < 100
    assert listed.entries[apart.argmin()].names[0].startswith("SDSS")


def two_lists(folder, first="name,ra,dec", second="name,ra,dec"):
    files = [folder / team / "lenses.csv" for team in ("north", "south")]
    for file, header, east in zip(files, (first, second), (0, 30), strict=True):
        file.parent.mkdir()
        file.write_text(f"{header}\n" + line(file.parent.name, east, 0, ",007" * ("tag" in header)))
    return files


def test_lists_with_one_file_name_are_told_apart_and_one_file_counts_once(tmp_path):
    north, south = two_lists(tmp_path)
    lists = read_lens_lists([north, south, tmp_path / "south/../north/lenses.csv"])
    assert [each.title for each in lists] == ["north/lenses.csv", "south/lenses.csv"]
    references = [lens.references for lens in match(tmp_path, lists).lenses]
    assert references == [("north/lenses.csv",), ("south/lenses.csv",)]


@pytest.mark.parametrize(
    ("second", "named"),
    [
        ("name,ra,dec", {"ra": "east", "dec": "north"}),
        ("name,x=0,dec", {"ra": ["east", "south/lenses=x=0"], "dec": {"north/lenses": "north"}}),
        ("name,lon,lat", {"ra": ["east", "lon"], "dec": ["north", "lat"]}),
        (
            "name,north,east",
            {"ra": ["east", "south/lenses.csv=north"], "dec": ["north", "south/lenses.csv=east"]},
        ),
    ],
)
def test_each_list_has_its_own_columns(tmp_path, second, named):
    lists = read_lens_lists(two_lists(tmp_path, "name,east,north", second), named)
    assert [lens.id for lens in match(tmp_path, lists).lenses] == ["high", "low"]


def test_a_column_is_aimed_at_one_list_and_one_that_fits_none_or_two_is_refused(tmp_path):
    files = two_lists(tmp_path, "name,ra,dec,tag", "name,ra,dec,tag")
    lists = read_lens_lists(files, {"id": "north/lenses.csv=tag"})
    assert [each.entries[0].names for each in lists] == [("007",), ("south",)]
    for named, said in (
        ({"ra": "alpha"}, r"north/lenses.csv has no column alpha.*south/lenses.csv has no"),
        ({"id": ["name", "tag"]}, r"has the columns name, tag.*lenses.csv=name"),
        ({"id": "lenses.csv=tag"}, "lenses.csv fits .*north.*south.* in full"),
        ({"id": "nroth/lenses.csv=tag"}, "no table is called nroth/lenses.csv"),
        ({"id": ["north/lenses=tag", "north/lenses.csv=name"]}, "given both tag and name"),
    ):
        with pytest.raises(UserError, match=said):
            read_lens_lists(files, named)
