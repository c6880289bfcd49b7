import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from lenstune.storage.places import matching, visible_files

FILES = [
    *("run [1]/a.fits", "run [1]/b.fits", "run [1]/c[2].fits", "run [1]/deep [x]/d.fits"),
    *("run 1/a.fits", "run 2/a.fits", "what?/a.fits", "whats/a.fits"),
]


def make(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("run [1]/?.fits", FILES[:2]),
        ("run [1]/[ab].fits", FILES[:2]),
        ("run [1]/**/*.fits", FILES[:4]),
        ("run [1]/c[2]*", FILES[2:3]),
        ("run [1]/c[2].fits", FILES[2:3]),
        ("*/deep [x]/*.fits", FILES[3:4]),
        ("run [12]/*.fits", FILES[4:6]),
        ("what?/*.fits", FILES[6:7]),
        ("run [3]/*.fits", []),
    ],
)
def test_brackets_are_part_of_a_name_where_there_is_one(tmp_path, pattern, found):
    make(root := tmp_path / "KiDS [DR4]", FILES)
    assert sorted(matching(root / pattern)) == sorted(root / name for name in found)


def test_a_drives_thumbnails_are_no_stamps(tmp_path):
    make(tmp_path, ["lens/1.png", "lens/@eaDir/1.png/SYNOPHOTO_THUMB_S.jpg", "lens/._1.png"])
    assert visible_files(tmp_path) == [tmp_path / "lens/1.png"]


def test_links_are_followed_but_not_round_in_a_circle(tmp_path):
    make(tmp_path, ["stamps/lens/1.png", "more/2.png", "other/3.png"])
    stamps = tmp_path / "stamps"
    links = {"stamps/latest": stamps, "stamps/lens/home": tmp_path, "more/back": stamps}
    for name, target in (links | {"stamps/more": tmp_path / "more"}).items():
        (tmp_path / name).symlink_to(target)
    assert sorted(visible_files(stamps)) == [stamps / "lens/1.png", stamps / "more/2.png"]


def test_a_folder_that_cannot_be_listed_is_named(caplog):
    # pytest's own folders are closed to the user whose place root takes here.
    with TemporaryDirectory(dir="/tmp") as name:
        make(tiles := Path(name), ["north/a.fits", "south/b.fits", "lost+found/c.fits"])
        for folder, mode in {"": 0o755, "north": 0o755, "south": 0, "lost+found": 0}.items():
            (tiles / folder).chmod(mode)
        os.seteuid(os.getuid() or 65534)
        try:
            assert visible_files(tiles) == [tiles / "north/a.fits"]
        finally:
            os.seteuid(os.getuid())
    assert caplog.messages == [
        f"warning: the files in {tiles}/south are left out: Permission denied."
    ]
