import shutil
import sqlite3
from contextlib import closing

import pytest
from mlflow.artifacts import load_dict

from lenstune.errors import UserError
from lenstune.storage.workspace import Workspace
from lenstune.tracking.scoring import check_recording, log_scoring
from lenstune.tracking.store import open_store

COUNTS = {"ok": 5, "no position": 2}
TABLES = ("experiments", "runs", "tags", "params", "metrics", "latest_metrics")


def log(workspace):
    check_recording(workspace)
    return log_scoring(workspace, "a by b" * 50, {"grid": {"size": 42}, "x": "é'" * 4000}, COUNTS)


def rows(workspace):
    """All but the times and the random IDs, and with the workspace's own path taken out."""
    found = {}
    with closing(sqlite3.connect(workspace.database)) as database:
        database.row_factory = sqlite3.Row
        [[run]] = database.execute("SELECT run_uuid FROM runs")
        for table in TABLES:
            kept = [
                repr([(k, bool(v) if "time" in k else v) for k, v in dict(row).items()])
                for row in database.execute(f"SELECT * FROM {table}")
                if not {"scoring_id", "Default"} & set(row)
            ]
            found[table] = sorted(r.replace(run, "").replace(str(workspace.root), "") for r in kept)
    return found


def test_a_run_is_written_just_as_mlflow_writes_it(tmp_path, monkeypatch):
    ours, theirs = Workspace(tmp_path / "home1"), Workspace(tmp_path / "home2")
    with monkeypatch.context() as patch:
        patch.setattr("lenstune.tracking.scoring._log_by_client", None)
        run = log(ours)
    # Tables of any other revision are left to MLflow.
    monkeypatch.setattr("lenstune.tracking.own_database.SCHEMA", "another")
    monkeypatch.setattr("lenstune.tracking.scoring.insert_run", None)
    assert log(theirs)
    assert rows(ours) == rows(theirs)
    [found] = open_store(ours).search_runs(["1"], "metrics.rows = 7 and params.`grid.size` = '42'")
    assert (found.info.run_id, found.info.status) == (run, "FINISHED")
    assert load_dict(f"{found.info.artifact_uri}/statuses.json") == COUNTS


def test_a_new_workspace_has_no_other_s_runs_and_follows_a_move(tmp_path):
    first, second, moved = (Workspace(tmp_path / f"home{n}") for n in range(3))
    log(first)
    runs = {log(second)}
    shutil.move(second.root, moved.root)
    runs.add(log(moved))
    (client := open_store(moved)).delete_experiment("1")
    runs.add(log(moved))
    found = {run.info.run_id: run.info.artifact_uri for run in client.search_runs(["1"])}
    assert set(found) == runs
    assert all(uri.startswith(moved.artifacts.as_uri()) for uri in found.values())


def test_a_cache_that_cannot_be_written_costs_no_record(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LENSTUNE_CACHE", str(tmp_path / "file"))
    run = log(Workspace.at())
    assert open_store(Workspace.at()).get_run(run).data.metrics == {"rows": 7, "scored": 5}


def test_an_unusable_store_is_named(tmp_path):
    with pytest.raises(UserError, match="SQLite cannot use"):
        check_recording(Workspace(tmp_path / "what?"))
