import csv
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import lenstune
from lenstune.errors import UserError
from lenstune.searches.choosing import choose_finder
from lenstune.searches.folder import SearchFolder
from lenstune.storage.workspace import Workspace
from lenstune.workflows.make_ensemble import make_ensemble
from lenstune.workflows.tune import tune

CHANGES = {"trials": 5, "steps": 60, "evaluations": 3, "selection": "neighbourhood_density"}
COMMAND = ["platform", "tune", "adda", "--preset", "smoke", "--experiment", "my search", "--ray"]
COMMAND += [f"--set={key}={value}" for key, value in CHANGES.items()]
NAMES = ["source-no-zoom", "source-zoom", *(f"trial-00{number}" for number in range(5))]
# For a command's own Ray. Each further worker would import torch again.
ONE_CORE = {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1, "GPU": 0}'}


@pytest.fixture(autouse=True)
def workspace(user, monkeypatch):
    monkeypatch.setenv("LENSTUNE_HOME", str(user.workspace.root))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="module")
def search(user):
    return SearchFolder.named(user.workspace, "my search")


@pytest.fixture(scope="module")
def killed(user, search, shared_ray):
    """The search is killed with its own Ray, one trial finished and another part way.

    Then it is run again, on another Ray.
    """

    def midway():
        trials = [trial for trial in search.trials() if trial.role == "trial"]
        return any(t.finished for t in trials) and any(t.curve and not t.finished for t in trials)

    with user.start(*COMMAND, **ONE_CORE) as process:
        while not midway():
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.05 if search.trial_folder("trial-000").exists() else 0.5)
        family = family_with_ray(process)
        process.kill()
    survivors = psutil.wait_procs(family, timeout=60)[1]
    before = search.trials()
    seen = {
        "survivors": [p for p in survivors if p.status() != psutil.STATUS_ZOMBIE],
        "outcome": search.outcome(),
        "trials": before,
        "written": {t.name: written(search, t.name) for t in before if t.finished},
    }
    with shared_ray.running_trials():
        return seen | {"output": user.run(*COMMAND, **shared_ray.variables)}


def family_with_ray(process):
    family = psutil.Process(process.pid).children(recursive=True)
    assert "raylet" in [child.name() for child in psutil.Process(process.pid).children()]
    return family


def written(search, name):
    return (search.model_folder(name) / "weights.safetensors").stat().st_mtime_ns


def test_a_killed_search_leaves_no_process_and_does_not_look_finished(killed):
    assert killed["survivors"] == []
    assert killed["outcome"] is None


def test_it_keeps_its_finished_trials_and_runs_the_rest(killed, search):
    after = {trial.name: trial for trial in search.trials()}
    assert sorted(after) == NAMES
    assert all(trial.finished for trial in after.values())
    assert 3 <= len(killed["written"]) < len(NAMES)
    assert killed["written"] == {name: written(search, name) for name in killed["written"]}
    assert all(after[trial.name].values == trial.values for trial in killed["trials"])
    assert len({str(trial.values) for trial in after.values() if trial.role == "trial"}) == 5


def test_mlflow_has_each_trial_once_with_its_settings_curve_and_model(killed, user, search):
    client, runs = user.runs("my search")
    by_name = {run.info.run_name.partition(" (")[0]: run for run in runs}
    assert (sorted(by_name), len(runs)) == (["my search", *NAMES], 1 + len(NAMES))
    assert {run.info.status for run in runs} == {"FINISHED"}
    for trial in search.trials():
        run = by_name[trial.name]
        assert run.data.tags["role"] == trial.role
        assert run.data.tags["mlflow.parentRunId"] == by_name["my search"].info.run_id
        assert float(run.data.params["learning_rate"]) == trial.settings.learning_rate
        points = client.get_metric_history(run.info.run_id, "objective")
        assert sorted((point.step, point.value) for point in points) == [
            (point.step, point.figures["objective"]) for point in trial.curve
        ]
        files = {file.path for file in client.list_artifacts(run.info.run_id, "model")}
        assert files == {"model/model.json", "model/weights.safetensors"}


def test_it_returns_the_best_label_free_score_and_reports_both_baselines(killed, user, search):
    client, _ = user.runs("my search")
    path = client.download_artifacts(search.outcome().run, "leaderboard.csv", user.folder)
    rows = [row for row in csv.DictReader(Path(path).read_text().splitlines()) if row["rank"]]
    complete = [trial for trial in search.trials() if trial.state == "complete"]
    fit = [trial for trial in complete if trial.role == "source" or trial.curve[-1].standing >= 0]
    best = max(fit, key=lambda trial: trial.curve[-1].standing)
    assert rows[0]["trial"] == best.name
    assert lenstune.Ensemble.load(search.path / "best").member_names == (best.name,)
    for model in ("source model, no-zoom", "adda, no-zoom", "source model, zoom", "adda, zoom"):
        assert model in killed["output"]


def test_other_settings_under_its_name_show_the_difference(killed):
    with pytest.raises(UserError, match="trials: 5 → 6"):
        tune("adda", preset="smoke", experiment="my search", settings=CHANGES, trials=6)


def test_a_second_process_cannot_run_it_at_the_same_time(killed, search):
    with search.running(search.card), pytest.raises(UserError, match="running already"):
        tune("adda", preset="smoke", experiment="my search", settings=CHANGES)


def test_its_ensemble_is_registered_once_and_loads_from_the_registry(killed, user, tmp_path):
    for _ in range(2):
        made = make_ensemble(["my search"], tmp_path / "ensemble", top=2)
    client, _ = user.runs("my search")
    # The first is what the search returned.
    version, _ = client.search_model_versions(
        "name = 'my search'", order_by=["version_number DESC"]
    )
    registered = lenstune.Ensemble.load(version.source.removeprefix("file://"))
    pixels = np.random.default_rng(0).normal(size=(3, *made.grid.shape))
    assert len(registered.members) == 2
    np.testing.assert_array_equal(registered.predict(pixels), made.predict(pixels))


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        ("my search", "my search classifies substructure, and is not a lens finder"),
        ("my serch", "no experiment my serch. Did you mean my search?"),
        (None, "no finished finder search"),
    ],
)
def test_scoring_refuses_what_is_not_a_finder(killed, experiment, message):
    with pytest.raises(UserError, match=message):
        choose_finder(None, experiment, Workspace.at())


def test_a_search_whose_trials_all_fail_shows_the_first_cause(user, shared_ray):
    command = ["platform", "tune", "supervised", "--preset=smoke", "--experiment=doomed", "--ray"]
    with shared_ray.running_trials():
        output = user.run(
            *command, "--set=learning_rate=1e30", succeeds=False, **shared_ray.variables
        )
    assert "All 2 trials failed. The first cause, in trial-000: training diverged" in output
    assert [run.info.status for run in user.runs("doomed")[1]] == ["FAILED"] * 3
    with pytest.raises(UserError, match="has not finished"):
        make_ensemble(["doomed"], user.folder / "ensemble")


def test_stamps_in_memory_reach_ray_s_workers_and_train_as_they_do_here(shared_ray, tmp_path):
    source = lenstune.simulate("substructure", 120, preset="smoke")
    assert source.path is None

    def searched(ray):
        options = {"source": source, "ray": ray, "workspace": tmp_path / f"home{ray:d}"}
        return tune("supervised", preset="smoke", settings={"pruning.grace": 1}, **options)

    with shared_ray.running_trials():
        there = searched(ray=True)
    here = searched(ray=False)
    assert list(there.trials["state"]) == ["complete"] * 2
    pd.testing.assert_series_equal(there.trials["objective"], here.trials["objective"])
    np.testing.assert_allclose(there.best.predict(source), here.best.predict(source), atol=1e-5)


def test_ctrl_c_leaves_no_run_running(user):
    options = ["--preset", "smoke", "--ray", "--experiment", "stopped", "--set", "steps=1000000"]
    search = SearchFolder.named(user.workspace, "stopped")
    with user.start("platform", "tune", "supervised", *options, **ONE_CORE) as process:
        while len(search.trials()) < 1 and process.poll() is None:
            time.sleep(0.1)
        time.sleep(2)
        family_with_ray(process)
        process.send_signal(signal.SIGINT)
        try:
            output = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert process.returncode != 0
    assert "Traceback" not in output, output
    assert {run.info.status for run in user.runs("stopped")[1]} == {"KILLED"}
