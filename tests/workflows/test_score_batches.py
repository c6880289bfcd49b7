import errno
import gzip
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import cloudpickle
import numpy as np
import pytest
import torch
from astropy.io import fits
from astropy.table import Table

from lenstune.ensemble.ensemble import Ensemble, save_ensemble
from lenstune.errors import UserError
from lenstune.networks.model import Model, ModelCard
from lenstune.stamps.grid import Grid
from lenstune.storage.workspace import Workspace
from lenstune.survey.cutting import Cutter
from lenstune.tracking.store import open_store
from lenstune.workflows.score import score

from ..survey.scoring_home import one_workspace  # noqa: F401
from ..survey.skies import RA, offset, tile_header

TILES = [f"{name}.fits" for name in "abcd"]
KILLED_AT_THE_THIRD_TILE = """
import os, signal
from lenstune.cli.app import main
from lenstune.survey.cutting import Cutter

cut = Cutter.__call__
Cutter.__call__ = lambda self, batch: (
    os.kill(os.getpid(), signal.SIGKILL) if batch.frames[0].path.stem == "c" else cut(self, batch)
)
main()
"""


def save_finder(seed, network="polar"):
    grid = Grid(bands=("r",), size=32, pixel_scale=0.2)
    card = ModelCard(task="finder", classes=("other", "lens"), grid=grid, network=network, width=4)
    save_ensemble(Path("finder"), {"only": Model.untrained(card, seed)})


def save_tile(number, seed):
    noise = np.random.default_rng(seed).normal(size=(200, 200)).astype(np.float32)
    fits.writeto(f"images/{TILES[number]}", noise, tile_header(ra=RA + number), overwrite=True)


def save_catalogue(north=0.0):
    """`north` moves the last galaxy of the first tile."""
    shifts = np.zeros((len(TILES), 10))
    shifts[0, -1] = north
    places = [offset(np.linspace(-12, 12, 10), shift, RA + n) for n, shift in enumerate(shifts)]
    ra, dec = np.concatenate(places, axis=1)
    Table({"ID": np.arange(len(ra)), "RA": ra, "DEC": dec}).write("lrgs.fits", overwrite=True)


class Runs:
    """Scores on one thread, and notes the tiles that were cut."""

    def __init__(self, monkeypatch):
        self.tiles, self._stop, cut = [], None, Cutter.__call__

        def watched(cutter, batch):
            if (name := batch.frames[0].path.name) == self._stop:
                raise KeyboardInterrupt
            self.tiles.append(name)
            return cut(cutter, batch)

        monkeypatch.setattr(Cutter, "__call__", watched)

    def score(self, output="scores.csv", stop=None, finder="finder", **options):
        self.tiles, self._stop = [], stop
        table = score(finder, "lrgs.fits", "images", output, **options)
        return Path(output).read_text() if output else table

    def interrupt(self, **options):
        with pytest.raises(KeyboardInterrupt):
            self.score(stop="c.fits", **options)
        assert not Path("scores.csv").exists()


@pytest.fixture
def runs(tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO", "lenstune")
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    for number in range(len(TILES)):
        save_tile(number, seed=number)
    save_catalogue()
    save_finder(seed=0)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return Runs(monkeypatch)


def test_after_a_kill_only_unfinished_tiles_are_repeated_and_the_table_is_the_same(runs, caplog):
    unbroken = runs.score("unbroken.csv")
    options = ["--images", "images", "--ensemble", "finder", "--output", "scores.csv"]
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AT_THE_THIRD_TILE, "ensemble-score", "lrgs.fits", *options],
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        stderr=subprocess.PIPE,
    )
    assert (killed.returncode, killed.stderr) == (-signal.SIGKILL, b"")
    assert runs.score() == unbroken
    assert runs.tiles == TILES[2:]
    assert "Resuming: 20 of 40 rows are done." in caplog.text
    runs.score()
    assert runs.tiles == TILES


def replace_first_tile_keeping_its_size_and_date():
    before = Path("images/a.fits").stat()
    save_tile(0, seed=9)
    os.utime("images/a.fits", ns=(before.st_atime_ns, before.st_mtime_ns))


def mask_first_tile():
    fits.writeto("images/a_msk.fits", np.eye(200, dtype=np.int16))


@pytest.mark.parametrize(
    ("change", "options", "named", "repeated"),
    [
        (replace_first_tile_keeping_its_size_and_date, {}, "the images", "acd"),
        (mask_first_tile, {}, "the images", "acd"),
        (lambda: save_catalogue(north=1), {}, "the positions", "acd"),
        (lambda: save_finder(seed=1), {}, "the ensemble", "abcd"),
        (lambda: None, {"mask_bits": 4}, "the options", "abcd"),
    ],
)
def test_no_score_outlives_a_change_to_its_inputs(runs, caplog, change, options, named, repeated):
    runs.interrupt()
    change()
    resumed = runs.score(**options)
    assert runs.tiles == [f"{name}.fits" for name in repeated]
    assert f"Changed since the interrupted run: {named}." in caplog.text
    assert resumed == runs.score("fresh.csv", **options)


def test_runs_with_no_output_each_resume_their_own_work(runs, caplog):
    first = Ensemble.load("finder").with_card()
    other = Ensemble.of({"only": Model.untrained(first.members[0].card, 1)})
    unbroken = [runs.score(None, finder=finder)["score"] for finder in (first, other)]
    assert not np.array_equal(*unbroken)
    for finder in (first, other):
        runs.interrupt(output=None, finder=finder)
        assert runs.tiles == TILES[:2]
    for finder, expected in zip((first, other), unbroken, strict=True):
        assert list(runs.score(None, finder=finder)["score"]) == list(expected)
        assert runs.tiles == TILES[2:]
    assert "Changed since" not in caplog.text


def test_a_finder_that_was_never_saved_reaches_another_process(runs, monkeypatch):
    def sent(make_worker, items, **_):
        yield from map(cloudpickle.loads(cloudpickle.dumps(make_worker))(), items)

    finder = Ensemble.load("finder")
    finder = finder.with_card(training_positions=[offset(-12, 0)]).with_folds(
        [Ensemble.of({"only": Model.untrained(finder.members[0].card, 1)})]
    )
    expected = runs.score(finder=finder)
    assert expected != runs.score()
    monkeypatch.setattr("lenstune.workflows.score.map_batches", sent)
    assert runs.score(finder=finder) == expected


def test_a_damaged_record_of_a_tile_is_made_again(runs):
    others = set(Workspace.at().scoring.glob("*/*.npy"))
    runs.interrupt()
    record = min(set(Workspace.at().scoring.glob("*/*.npy")) - others)
    record.write_bytes(record.read_bytes()[:-10])
    resumed = runs.score()
    assert len(runs.tiles) == 3
    assert resumed == runs.score("fresh.csv")


def test_a_truncated_tile_costs_only_its_own_rows_and_is_tried_again(runs):
    whole = Table.read(runs.score("whole.csv"), format="ascii.csv")
    os.truncate("images/b.fits", 100_000)
    runs.interrupt()
    table = Table.read(runs.score(), format="ascii.csv")
    assert runs.tiles == TILES[1:]
    assert list(table["ID", "status"][30:].iterrows()) == [
        (row, "unreadable image: b.fits") for row in range(10, 20)
    ]
    assert list(table["score"][:30]) == list(whole["score"][whole["ID"] // 10 != 1])


@pytest.mark.parametrize(
    ("step", "fault", "cure"),
    [
        ("shutil.copyfileobj", OSError(errno.ENOSPC, "No space left on device"), "TMPDIR"),
        ("shutil.copyfileobj", OSError(errno.EMFILE, "Too many open files"), "ulimit -n"),
        ("shutil.copyfileobj", MemoryError(), "too little memory"),
        ("TemporaryDirectory", FileNotFoundError("No usable temporary directory"), "TMPDIR"),
    ],
)
def test_a_shortage_fails_the_run_and_keeps_its_progress(runs, monkeypatch, step, fault, cure):
    packed = Path("images/c.fits")
    packed.write_bytes(gzip.compress(packed.read_bytes()))
    with monkeypatch.context() as patch:
        patch.setattr(f"lenstune.survey.images.pixels.{step}", Mock(side_effect=fault))
        with pytest.raises(UserError, match=rf"(?=.*c\.fits).*{cure}"):
            runs.score()
    assert not Path("scores.csv").exists()
    table = Table.read(runs.score(), format="ascii.csv")
    assert runs.tiles == TILES[2:]
    assert list(table["image"]) == [TILES[row // 10] for row in table["ID"]]


@pytest.mark.parametrize("network", ["polar", "plain"])
def test_threads_give_the_table_of_one_thread(runs, monkeypatch, request, network):
    save_finder(0, network)
    expected = runs.score()
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    torch.set_num_threads(3)
    assert runs.score() == expected
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize(("network", "wanted"), [("wide-polar", False), ("plain", True)])
def test_only_networks_that_run_in_torch_ask_for_a_gpu(runs, monkeypatch, network, wanted):
    def here(make_worker, items, gpu, **_):
        asked.append(gpu)
        yield from map(make_worker(), items)

    asked = []
    save_finder(0, network)
    monkeypatch.setattr("lenstune.workflows.score.map_batches", here)
    runs.score()
    assert asked == [wanted]


def test_a_built_in_finder_scores_and_is_recorded_without_the_slow_imports(runs):
    runs.score()
    program = """
import sys, lenstune
scores = lenstune.score("kids-r", "lrgs.fits", "images")
slow = {"torch", "mlflow", "ray", "matplotlib", "sklearn", "pandas"} & set(sys.modules)
print(scores.card.run, scores.card.shift[0].startswith("Cannot"), *slow)
"""
    run, *rest = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert rest == ["False"]
    assert open_store(Workspace.at()).get_run(run).data.metrics["rows"] == 40
