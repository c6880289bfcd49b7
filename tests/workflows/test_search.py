"""A search from Python, with its stamps in memory and no Ray."""

import os
import subprocess
import sys
from dataclasses import replace

import mlflow
import numpy as np
import pytest

import lenstune as lt
from lenstune.networks.model import Model
from lenstune.storage.workspace import Workspace
from lenstune.tracking.store import open_store, tracking_uri

SETTINGS = {"source.steps": 30, "steps": 8, "evaluations": 2, "data.test": 90}
SETTINGS |= {"learning_rate": 3e-3, "pruning.reduction": 100}


@pytest.fixture(autouse=True)
def workspace(home, monkeypatch):
    monkeypatch.setenv("LENSTUNE_HOME", str(home))
    # MLflow makes a store of its own there when it loads a model.
    monkeypatch.chdir(home)


@pytest.fixture(scope="module")
def target(home):
    return lt.simulate("substructure", 300, domain="target", preset="smoke")


@pytest.fixture(scope="module")
def search(target):
    return lt.tune("adda", preset="smoke", trials=5, settings=SETTINGS, target=target, ray=False)


def test_it_has_a_row_for_each_trial_and_opens_again_by_its_name(search, target, capsys):
    assert sorted(search.trials["trial"]) == [
        *("source-no-zoom", "source-zoom"),
        *(f"trial-00{number}" for number in range(5)),
    ]
    assert search.trials["trial"][0] == search.best.member_names[0]
    assert lt.Search.open("adda-substructure-smoke").trials.equals(search.trials)
    assert len(repr(search)) < 500
    again = lt.tune("adda", preset="smoke", trials=5, settings=SETTINGS, target=target)
    assert again.outcome.finished == search.outcome.finished
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("what", ["labels", "positions", "zero point"])
def test_a_corrected_target_does_not_get_the_old_figures(search, target, what):
    stamps = replace(target.in_memory, table=target.table.copy())
    manifest = target.manifest.changed({"zero_point": 27.0} if what == "zero point" else {})
    if what == "labels":
        stamps.table["label"][target.rows("test")[0]] ^= 1
    if what == "positions":
        stamps.table["ra"], stamps.table["dec"] = np.arange(len(target), dtype=float), 0.0
    corrected = lt.StampSet(None, manifest, in_memory=stamps)
    with pytest.raises(lt.UserError, match=f"with other settings.*\n  the {what} of .*: changed$"):
        lt.tune("adda", preset="smoke", trials=5, settings=SETTINGS, target=corrected)


def test_a_gain_is_over_the_source_model_on_the_same_stamps(search, target):
    rows = target.rows("test")
    pixels, labels = target.pixels[rows], target.labels(search.best.classes)[rows]

    def accuracy(trial):
        model = Model.load(search.folder.model_folder(trial))
        return np.mean(model.predict(pixels).argmax(axis=1) == labels)

    results = search.results.query("domain == 'target' and model.str.startswith('adda')")
    assert list(results["method"]) == ["adda", "adda"]
    for row, source in zip(results.itertuples(), ("source-no-zoom", "source-zoom"), strict=True):
        assert row.accuracy == pytest.approx(accuracy(row.trial))
        assert row.gain == pytest.approx(row.accuracy - accuracy(source))
        assert row.gain_low <= row.gain <= row.gain_high
    assert results["gain"].any()


def test_a_comparison_gives_data_frames(search):
    comparison = lt.compare(search.name)
    assert type(comparison.figures) is type(comparison.differences) is type(search.results)
    with pytest.raises(lt.UserError, match="at least one"):
        lt.compare([])


def test_mlflow_tells_the_chosen_run_from_the_pruned_and_the_barred(search):
    client = open_store(Workspace.at())
    runs = client.search_runs([client.get_experiment_by_name(search.name).experiment_id])
    runs = {run.data.tags["trial"]: run for run in runs if "trial" in run.data.tags}
    assert "pruned" in set(search.trials["state"])
    for row in search.trials.itertuples():
        name = runs[row.trial].info.run_name
        assert ("chosen" in name) == (row.Index == 0)
        assert ("pruned" in name) == (row.state == "pruned")
        assert ("barred" in name) == isinstance(row.note, str)
    colours = [runs[trial].data.tags["mlflow.runColor"] for trial in search.trials["trial"]]
    assert colours.count(colours[0]) == 1


def test_its_model_is_registered_with_a_signature_and_no_pickle(search, target, tmp_path):
    pixels = target.pixels[:5]
    model = mlflow.pyfunc.load_model(f"models:/{search.name}/1")
    # A child process may have another workspace.
    assert "MLFLOW_REGISTRY_URI" not in os.environ
    np.testing.assert_array_equal(model.predict(pixels), search.best.predict(pixels))
    assert model.metadata.get_input_schema().inputs[0].shape == (-1, 1, 32, 32)
    with pytest.raises(mlflow.MlflowException, match="does not match expected shape"):
        model.predict(pixels[..., :30])

    stored = mlflow.artifacts.download_artifacts(f"models:/{search.name}/1", dst_path=tmp_path)
    kinds = {path.suffix for path in tmp_path.rglob("*") if path.is_file()}
    assert kinds == {"", ".json", ".safetensors"}
    assert lt.Ensemble.load(stored).fingerprint() == search.best.fingerprint()


def test_a_program_that_knows_only_mlflow_loads_it(search):
    program = (
        "import sys, mlflow, numpy; mlflow.set_tracking_uri(sys.argv[1])\n"
        "model = mlflow.pyfunc.load_model(sys.argv[2])\n"
        "print(model.predict(numpy.ones((2, 1, 32, 32), 'f4')).shape)"
    )
    command = [
        sys.executable,
        "-c",
        program,
        tracking_uri(Workspace.at()),
        f"models:/{search.name}/1",
    ]
    assert subprocess.check_output(command, text=True) == "(2, 3)\n"
