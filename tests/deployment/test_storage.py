"""S3 beside a disk, which is the truth for what each operation should give."""

import gzip
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from typer.testing import CliRunner

import lenstune
from lenstune.cli.app import app
from lenstune.cluster.mocks import make_survey
from lenstune.errors import UserError
from lenstune.mocks.finder.orders import finder_recipe
from lenstune.storage import requests
from lenstune.storage.lease import unmark_all
from lenstune.storage.locks import locked
from lenstune.storage.outputs import discard_folder, staged_folder, write_text
from lenstune.storage.places import locate, matching, on_disk, size_of, visible_files
from lenstune.storage.s3_path import S3Path
from lenstune.storage.workspace import Workspace
from lenstune.survey.images.index import ImageIndex
from lenstune.workflows.score import score

from ..cached import cached_hosts

NAMES = ["a.fits", "ab.txt", "t/1/r.fits", "t/2/r.fits", "t/2/g.fits", "t/.old/r.fits", "tt/x"]
RECIPE = finder_recipe("smoke", "kids", ("r",))


def names(paths, root):
    return sorted(str(path.relative_to(root).as_posix()) for path in paths)


def platform(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_listing_matches_a_disk(bucket, tmp_path):
    disk = tmp_path / "disk"
    for root in (bucket, disk):
        for name in NAMES:
            write_text(root / name, name)
    for look in (
        lambda root: root.iterdir(),
        lambda root: root.glob("t/*/r.fits"),
        lambda root: root.glob("t"),
        lambda root: root.rglob("*.fits"),
        lambda root: root.rglob("*"),
        lambda root: matching(root / "t/*/[rg].fits"),
        lambda root: matching(root / "**/r.fits"),
        lambda root: matching(root / "t/**/2/*.fits"),
        lambda root: matching(root / "a*"),
        visible_files,
    ):
        assert names(look(bucket), bucket) == names(look(disk), disk) != []
    for name in ("t", "t/2", "a", "a.fits", "none", "t/2/../1/r.fits"):
        ours, theirs = bucket / name, disk / name
        assert (ours.is_file(), ours.is_dir()) == (theirs.is_file(), theirs.is_dir())
    assert size_of(bucket) == size_of(disk) == sum(map(len, NAMES))
    assert pickle.loads(pickle.dumps(bucket / "a.fits")).read_text() == "a.fits"


def test_a_copy_is_fetched_once_and_is_never_stale(bucket):
    write_text(bucket / "x", "one")
    first = on_disk(bucket / "x").stat().st_ino
    assert on_disk(bucket / "x").stat().st_ino == first
    write_text(bucket / "x", "two")
    assert on_disk(bucket / "x").read_text() == "two"


def write(folder, *files):
    with staged_folder(folder, ["card", "part-*"]) as staging:
        for name in files:
            (staging / name).write_text(name)


def test_a_folder_is_replaced_whole_and_only_if_it_is_ours(bucket, proxy):
    proxy.refusal = lambda request: request.path.endswith("part-3") and 403
    with pytest.raises(UserError, match="was refused"):
        write(bucket, "card", "part-1", "part-3", "part-4")
    assert not (bucket / "card").exists()
    proxy.refusal = lambda request: None
    write(bucket, "card", "part-1", "part-2")
    with pytest.raises(FileNotFoundError):
        write(bucket, "card", "no/such")
    assert names(bucket.files(), bucket) == ["card", "part-1", "part-2"]
    write(bucket, "card", "part-3")
    assert names(bucket.files(), bucket) == ["card", "part-3"]
    write_text(bucket / "notes", "mine")
    with pytest.raises(UserError, match="holds notes, which this command did not write"):
        write(bucket, "card")


@pytest.mark.parametrize(
    ("address", "changes", "message"),
    [
        ("s3://lenses/x", {"AWS_SECRET_ACCESS_KEY": "hunter2"}, "was refused"),
        ("s3://lenses/x", {"AWS_ENDPOINT_URL": "me:hunter2@x"}, "Write AWS_ENDPOINT_URL as"),
        ("s3://absent/x", {}, "there is no such bucket"),
        ("s3://me:hunter2@lenses/x", {}, "Write an S3 address as"),
    ],
)
def test_a_refusal_is_not_taken_for_an_empty_folder(bucket, monkeypatch, address, changes, message):
    monkeypatch.setattr(requests, "_client", requests._client.__wrapped__)
    for name, value in changes.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=message) as caught:
        visible_files(locate(address))
    assert "hunter2" not in str(caught.value)


def test_a_store_that_stays_away_stops_the_command_and_spoils_no_row(bucket, store, monkeypatch):
    make_survey(bucket, RECIPE, 20, 0, 0.1)
    monkeypatch.setattr("lenstune.storage.requests.PATIENCE", 0)
    download = S3Path.download

    def after_a_cut(path, *arguments, **options):
        if path.parent.name == "images":
            monkeypatch.setattr(store.link, "_is_cut", True)
            store.link.drop_connections()
        download(path, *arguments, **options)

    monkeypatch.setattr(S3Path, "download", after_a_cut)
    with pytest.raises(UserError, match="the store has not answered"):
        score("kids-r", bucket / "catalogue.fits", bucket / "images", bucket / "s.csv")


def test_stray_failures_do_not_add_up_to_an_outage(bucket, monkeypatch):
    from botocore.exceptions import EndpointConnectionError

    monkeypatch.setattr(requests, "PATIENCE", 0.5)
    monkeypatch.setattr(requests, "_OUTAGE", requests._Outage())
    fails = iter([True, False] * 2)

    def flaky(_):
        if next(fails):
            raise EndpointConnectionError(endpoint_url="")
        return "done"

    assert [requests.request(str(bucket), flaky) for _ in range(2)] == ["done"] * 2


def test_a_node_with_no_room_for_copies_spoils_no_row(bucket, tmp_path, monkeypatch):
    make_survey(bucket, RECIPE, 20, 0, 0.1)
    (catalogue := tmp_path / "catalogue.fits").write_bytes((bucket / "catalogue.fits").read_bytes())
    monkeypatch.setenv("LENSTUNE_CACHE", str(catalogue))
    with pytest.raises(UserError, match="name another folder in LENSTUNE_CACHE"):
        score("kids-r", catalogue, bucket / "images", tmp_path / "s.csv")


def test_a_lock_keeps_out_a_second_process_until_its_holder_dies(bucket, monkeypatch):
    monkeypatch.setattr("lenstune.storage.lease.MISSES", 5)
    program = (
        "import sys; from lenstune.storage.locks import locked\n"
        "from lenstune.storage.places import locate\n"
        "with locked(locate(sys.argv[1]), False) as held: print(held, flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", program, str(bucket / ".lock")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"True\n"
        with locked(bucket / ".lock", wait=False) as held:
            assert not held
        # One that only seemed dead must not go on beside its successor.
        holder.send_signal(signal.SIGSTOP)
        time.sleep(1)  # A rewrite that is on its way would be a sign of life.
        with locked(bucket / ".lock", wait=False) as held:
            holder.send_signal(signal.SIGCONT)
            assert held
            assert holder.wait(timeout=60) == -signal.SIGTERM
    assert not bucket.exists()


def test_the_commands_read_and_write_there_as_on_a_disk(bucket, tmp_path, monkeypatch):
    disk = tmp_path / "disk"
    monkeypatch.chdir(tmp_path)
    make_survey(disk / "survey", RECIPE, 60, 0, 0.1)
    tile = next((disk / "survey/images").iterdir())
    tile.with_suffix(".fits.gz").write_bytes(gzip.compress(tile.read_bytes()))
    tile.unlink()
    shutil.copytree(Path(__file__).parents[1] / "formats/version-1/ensemble", disk / "ensemble")
    for file in visible_files(disk):
        (bucket / file.relative_to(disk)).upload(file)

    for root in (disk, bucket):
        inputs = [root / "survey/catalogue.fits", "--images", root / "survey/images/*.fits*"]
        platform("cutouts", *inputs, "--output", root / "hosts")
        platform("ensemble-score", *inputs, "--ensemble", "kids-r", "--output", root / "s.csv")
        platform("report", root / "s.csv", "--top", 3, "--output", root / "report")
        assert "kids-r" in platform("provenance", root / "s.csv")
    assert (bucket / "s.csv").read_bytes() == (disk / "s.csv").read_bytes()
    assert set(Table.read(disk / "s.csv")["status"]) == {"ok"}
    assert names(visible_files(bucket), bucket) == names(visible_files(disk), disk)
    ours, theirs = (lenstune.StampSet.open(f"{root}/hosts") for root in (bucket, disk))
    np.testing.assert_array_equal(ours.pixels[:], theirs.pixels[:])
    ours, theirs = (lenstune.Ensemble.load(f"{root}/ensemble") for root in (bucket, disk))
    assert ours.fingerprint() == theirs.fingerprint()
    assert not Path("s3:").exists()
    with pytest.raises(UserError, match="Name a file on a disk with `store`"):
        platform("inspect", bucket / "s.csv")


def test_indexing_fetches_only_headers_and_scoring_keeps_no_tile(bucket, tmp_path, monkeypatch):
    make_survey(bucket, RECIPE, 60, 0, 0.1)
    with monkeypatch.context() as patch:
        patch.delattr(S3Path, "download")
        assert ImageIndex.find(str(bucket / "images")).bands == ("r",)
    score("kids-r", bucket / "catalogue.fits", bucket / "images", tmp_path / "s.csv")
    assert [file.name for file in (tmp_path / "cache").rglob("*.fits")] == ["catalogue.fits"]


def test_a_workspace_there_is_listed_and_cleaned(bucket, monkeypatch):
    monkeypatch.setenv("LENSTUNE_HOME", str(bucket))
    cached_hosts(RECIPE, 10, seed=0)
    discard_folder(cached_hosts(RECIPE, 10, seed=1).path, "manifest.json")
    unmark_all()
    write_text(bucket / "notes.txt", "mine")
    assert "10 cached mocks, made again" in platform("workspace", "--clean", "--yes")
    assert names(Workspace.at().root.files(), bucket) == ["notes.txt"]
    with pytest.raises(UserError, match="Name an MLflow server in MLFLOW_TRACKING_URI"):
        platform("tune", "finder", "--preset", "smoke")
