import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from lenstune.errors import UserError
from lenstune.storage.outputs import staged_file, staged_files, staged_folder

CONTENTS = ("card.json", "parts/*.txt")


def write(path, text, fail=False):
    with staged_folder(path, CONTENTS) as folder:
        (folder / "parts").mkdir()
        (folder / "parts" / f"{text}.txt").touch()
        (folder / "card.json").write_text(json.dumps({"format_version": 1}))
        if fail:
            raise KeyboardInterrupt


def listing(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file())


def test_an_output_is_replaced_whole_or_not_at_all(tmp_path):
    write(tmp_path / "out", "first")
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", "second", fail=True)
    assert listing(tmp_path) == ["out/card.json", "out/parts/first.txt"]
    write(tmp_path / "out", "third")
    assert listing(tmp_path) == ["out/card.json", "out/parts/third.txt"]


@pytest.mark.parametrize("earlier_output", [False, True])
def test_a_folder_with_the_users_own_files_is_left_alone(tmp_path, earlier_output):
    (tmp_path / "out").mkdir()
    if earlier_output:
        write(tmp_path / "out", "first")
    (tmp_path / "out" / "thesis.tex").touch()
    with pytest.raises(UserError, match=r"thesis\.tex"):
        write(tmp_path / "out", "second")
    assert (tmp_path / "out" / "thesis.tex").exists()


def test_an_interrupted_file_keeps_its_earlier_contents(tmp_path):
    def interrupted():
        with staged_file(tmp_path / "scores.csv") as staging:
            staging.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "scores.csv").write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert listing(tmp_path) == ["scores.csv"]
    assert (tmp_path / "scores.csv").read_text() == "whole"


def test_a_folder_of_links_is_not_taken_for_empty(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "kids").symlink_to(tmp_path, target_is_directory=True)
    with pytest.raises(UserError, match="holds kids"):
        write(tmp_path / "out", "first")


@pytest.mark.parametrize(
    "litter",
    [
        *(".DS_Store", "parts/.DS_Store", "._card.json", "Thumbs.db", "Desktop.ini", ".directory"),
        *("@eaDir/card.json/thumb.jpg", ".ipynb_checkpoints/card-checkpoint.json"),
    ],
)
def test_looking_at_an_output_does_not_stop_it_from_being_made_again(tmp_path, litter):
    write(tmp_path / "out", "first")
    (tmp_path / "out" / litter).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "out" / litter).write_bytes(b"\0\5")
    write(tmp_path / "out", "second")
    assert listing(tmp_path) == ["out/card.json", "out/parts/second.txt"]


@pytest.mark.parametrize("own", [".git/HEAD", ".notes", ".ipynb_checkpoints/a-checkpoint.ipynb"])
def test_other_hidden_files_are_the_users(tmp_path, own):
    write(tmp_path / "out", "first")
    (tmp_path / "out" / own).parent.mkdir(exist_ok=True)
    (tmp_path / "out" / own).touch()
    with pytest.raises(UserError, match="which this command did not write"):
        write(tmp_path / "out", "second")


@pytest.mark.parametrize("name", ["manifest.json", "catalogue.fits"])
def test_a_file_is_not_ours_for_having_the_name_of_our_marker(tmp_path, name):
    (tmp_path / name).write_text('{"files": ["my", "own"]}')
    with (
        pytest.raises(UserError, match=f"holds {name}"),
        staged_folder(tmp_path, [name, "*.npy"]) as folder,
    ):
        (folder / name).touch()


WRITER = """
import socket, sys
from pathlib import Path
if len(sys.argv) > 2:
    socket.gethostname = lambda: sys.argv[2]
from lenstune.storage.outputs import staged_file, staged_folder
out = Path(sys.argv[1])
with staged_folder(out, ["card.json"]) as folder, staged_file(out.with_suffix(".csv")) as file:
    (folder / "card.json").write_text("half")
    file.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


@contextmanager
def writing(path, *machine):
    """Another process, in the middle of a folder and of a file."""
    command = [sys.executable, "-c", WRITER, path, *machine]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"\n"
        yield process


def age(folder, hours):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - 3600 * hours,) * 2)


def test_what_a_killed_command_was_writing_goes_and_what_a_live_one_writes_stays(tmp_path):
    with writing(tmp_path / "slow") as live:
        with writing(tmp_path / "killed") as killed:
            killed.kill()
        write(tmp_path / "out", "first")
        assert not list(tmp_path.glob(".killed*"))
        age(tmp_path, 100)
        with staged_files(tmp_path / "table") as (file,):
            file.touch()
    assert live.returncode == 0
    assert listing(tmp_path) == [
        *("out/card.json", "out/parts/first.txt", "slow.csv", "slow/card.json", "table")
    ]


def test_where_no_lock_shows_a_writers_death_its_files_go_after_a_day(tmp_path):
    with writing(tmp_path / "elsewhere", "another-node") as killed:
        killed.kill()
    (unlocked := tmp_path / ".hosts.0123abcd.partial").mkdir()
    (unlocked / "pixels-000000.npy").touch()
    (tmp_path / ".thesis.partial").touch()
    for hours, left in ((23, 4), (25, 1)):
        age(tmp_path, hours)
        write(tmp_path / "out", "first")
        assert len(list(tmp_path.glob(".*"))) == left


def test_a_kill_between_the_two_renames_does_not_lose_the_earlier_output(tmp_path):
    write(tmp_path / "out", "first")
    program = (
        "import os, sys; from pathlib import Path\n"
        "from lenstune.storage.outputs import staged_folder\n"
        "with staged_folder(Path(sys.argv[1]), ['card.json', 'parts/*']):\n"
        "    Path.rename = lambda old, new: os.rename(old, new) or os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "out"]).returncode == 9
    write(tmp_path / "other", "second")
    assert listing(tmp_path / "out") == ["card.json", "parts/first.txt"]


def test_a_private_output_stays_private_when_it_is_made_again(tmp_path):
    (tmp_path / "out").mkdir(mode=0o700)
    (tmp_path / "scores.csv").touch(mode=0o600)
    write(tmp_path / "out", "first")
    with staged_file(tmp_path / "scores.csv") as staging:
        staging.write_text("candidates")
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {"out": 0o700, "scores.csv": 0o600}


def test_the_current_folder_is_not_deleted_from_under_its_user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="is the current folder"):
        write(Path(), "first")
    write(Path("out"), "first")
    assert listing(Path.cwd()) == ["out/card.json", "out/parts/first.txt"]
