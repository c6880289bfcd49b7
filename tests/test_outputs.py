import pytest

from lenstune.errors import UserError
from lenstune.outputs import staged_file, staged_folder

CONTENTS = ("card.json", "parts/*.txt")


def write(path, text, fail=False):
    with staged_folder(path, CONTENTS) as folder:
        (folder / "parts").mkdir()
        (folder / "parts" / f"{text}.txt").touch()
        (folder / "card.json").write_text(text)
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
