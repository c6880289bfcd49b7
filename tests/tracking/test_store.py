import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from lenstune.errors import UserError
from lenstune.searches.folder import SearchFolder
from lenstune.storage.workspace import Workspace
from lenstune.tracking.access import external_ui
from lenstune.tracking.searches import SearchLog
from lenstune.tracking.store import check_store, experiment_id, open_store, tracking_uri

RACER = """
import sys
from lenstune.tracking.store import check_store, experiment_id, open_store
from lenstune.storage.workspace import Workspace
from mlflow.telemetry import get_telemetry_client

print("ready", flush=True)
sys.stdin.read()
workspace = Workspace.at()
print(experiment_id(open_store(workspace), workspace, "arcs"), get_telemetry_client())
"""


@pytest.fixture
def home(tmp_path):
    return Workspace(tmp_path / "100% my #home")


def test_runs_and_artifacts_stay_in_the_workspace(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client = open_store(home)
    run = client.create_run(experiment_id(client, home, "arcs"))
    client.log_text(run.info.run_id, "ring", "note.txt")
    assert home.database.stat().st_size > 0
    assert [path.read_text() for path in home.artifacts.rglob("note.txt")] == ["ring"]
    assert list(Path().iterdir()) == [Path(home.root.name)]


def test_a_deleted_experiment_comes_back_and_a_blank_name_is_refused(home):
    client = open_store(home)
    first = experiment_id(client, home, "arcs")
    client.delete_experiment(first)
    assert experiment_id(client, home, "arcs") == first
    assert client.get_experiment(first).lifecycle_stage == "active"
    with pytest.raises(UserError, match="name is empty"):
        experiment_id(client, home, " ")


def test_a_named_server_is_used_and_shown_without_its_password(home, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://ada:secret@127.0.0.1:5001/lens")
    for name in ("USERNAME", "PASSWORD"):
        monkeypatch.setenv(f"MLFLOW_TRACKING_{name}", "")
    assert tracking_uri(home) == "http://127.0.0.1:5001/lens"
    assert os.environ["MLFLOW_TRACKING_USERNAME"] == "ada"
    assert os.environ["MLFLOW_TRACKING_PASSWORD"] == "secret"
    assert open_store(home).tracking_uri == tracking_uri(home)
    assert not home.root.exists()
    assert external_ui() == "http://127.0.0.1:5001/lens"


def test_processes_that_race_on_a_new_workspace_share_one_experiment_quietly():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    racers = [subprocess.Popen([sys.executable, "-c", RACER], text=True, **pipes) for _ in range(2)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    assert [(racer.stdout.read(), racer.stderr.read()) for racer in racers] == [
        ("1 None\n", "")
    ] * 2
    assert [racer.wait() for racer in racers] == [0, 0]


def test_a_store_that_does_not_answer_is_refused_without_its_password(workspace, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for uri in (f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}", "htp://me:secret@x"):
            monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
            with pytest.raises(UserError, match="MLFLOW_TRACKING_URI") as caught:
                check_store(Workspace(workspace))
            assert "secret" not in str(caught.value)


def test_a_run_that_a_repeated_request_made_twice_is_kept_once(home):
    search = SearchFolder(next(Path(__file__).parents[1].glob("formats/*/**/search.json")).parent)
    log, client = SearchLog(home, search), open_store(home)
    log.open()
    experiment = [experiment_id(client, home, search.card.name)]
    before = {run.info.run_id: run.data.tags for run in client.search_runs(experiment)}
    for tags in before.values():
        client.create_run(experiment[0], tags=tags)
    for _ in range(2):
        SearchLog(home, search).close("FINISHED")
        assert {run.info.run_id for run in client.search_runs(experiment)} == before.keys()


def test_a_workspace_that_sqlite_would_misread_is_refused(tmp_path):
    with pytest.raises(UserError, match="LENSTUNE_HOME"):
        open_store(Workspace(tmp_path / "what?"))


def test_checking_the_store_never_unsets_the_variables_that_other_threads_read(monkeypatch):
    unset, unsetenv = [], os.unsetenv
    monkeypatch.setattr(os, "unsetenv", lambda name: unset.append(name) or unsetenv(name))
    check_store(Workspace.at())
    assert unset
    assert b"PATH" not in unset
