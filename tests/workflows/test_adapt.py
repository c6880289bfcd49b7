"""Fitting the mocks, searching their priors, and searches that train on a twin."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

import lenstune as lt
from lenstune.cluster.runner import prepared
from lenstune.errors import UserError
from lenstune.mocks.finder.hosts import HostMocks
from lenstune.mocks.finder.orders import finder_recipe
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.networks.model import Model
from lenstune.searches.planned import PlannedSearch, open_inputs
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.writing import Stamps, write_stamp_set
from lenstune.storage.workspace import Workspace
from lenstune.tracking.store import open_store
from lenstune.training.settings import METHODS

# Vortices so heavy that a few steps learn them.
HEAVY = {"vortex.mass_fraction": [0.3, 0.4], "vortex.scatter": 1.0}
SHORT = {"trials": 2, "source.curriculum": 1, "source.steps": 40, "twin.steps": 40}
SETTINGS = SHORT | {"data": {"count": 1800, "validation": 120, "test": 900}, "mocks": HEAVY}


@pytest.fixture(autouse=True)
def workspace(home, monkeypatch):
    monkeypatch.setenv("LENSTUNE_HOME", str(home))


def rings(count, seed, **changes):
    return lt.simulate("substructure", count, preset="smoke", seed=seed, settings=HEAVY | changes)


@pytest.fixture(scope="module")
def target(home):
    return rings(300, 1, **{"source.einstein_radius": [1.0, 1.2]})


@pytest.fixture(scope="module")
def fitted(target, home):
    return lt.fit_mocks(target, home / "fitted", preset="smoke", settings=HEAVY)


def test_the_fitted_file_gives_the_twin_to_mocks_and_to_a_search(fitted, home):
    file, recipe = home / "fitted/mocks.yaml", fitted.card.recipe
    for domain in ("source", "target"):
        made = lt.simulate("substructure", 3, priors=file, domain=domain)
        again = SubstructureRecipe.parse(made.manifest.recipe["settings"], "mocks")
        assert (again.domain_priors, again.grid) == (recipe.source, recipe.grid)
        assert again.vortex.scatter == 1
    search = lt.tune("supervised", preset="smoke", trials=1, mocks=file, settings={"curriculum": 1})
    assert search.folder.card.plan.mocks["source"] == recipe.source.model_dump(mode="json")
    assert (home / "fitted/twin.png").stat().st_size > 10_000


def test_too_few_held_out_stamps_never_show_a_match(fitted):
    assert fitted.card.held_out == 45
    assert not fitted.matches


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"count": 40, "pixel_scale": 0.2}, "needs at least 50"),
        ({"count": 100}, "pixel scale"),
        ({"count": 100, "pixel_scale": 0.05}, "the stamp's edge"),
        ({"count": 100, "pixel_scale": 0.2, "encoding": "display"}, "holds pictures"),
    ],
)
def test_stamps_that_cannot_be_fitted_are_refused(options, cause):
    pixels = np.random.default_rng(0).random((options.pop("count"), 32, 32), np.float32)
    with pytest.raises(UserError, match=cause):
        lt.fit_mocks(lt.StampSet.from_array(pixels, bands="r", **options), preset="smoke")


@pytest.fixture(scope="module")
def unmatched(target):
    return lt.tune("adapt", preset="smoke", target=target, settings=SETTINGS, experiment="few")


def test_with_no_match_there_is_no_estimate_and_the_search_says_so(unmatched):
    assert unmatched.estimate is None
    assert "label-free score" in unmatched.returned()
    assert "no estimate" in unmatched.remarks[0]
    store = open_store(Workspace.at())
    files = store.list_artifacts(unmatched.outcome.run, "twin")
    assert "twin/twin.png" in [file.path for file in files]


def test_only_a_method_that_adapts_must_have_a_clear_lead(unmatched):
    trials = unmatched.trials.set_index("trial")
    handicaps = (trials["expected_accuracy"] - trials["objective"]).round(6).to_dict()
    assert handicaps == {"source-model": 0, "twin-model": 0, "trial-000": 0.02, "trial-001": 0.02}


def test_the_twin_is_on_the_targets_own_pixels_and_band():
    pixels = np.random.default_rng(0).random((100, 27, 27), np.float32)
    target = lt.StampSet.from_array(pixels, bands="VIS", pixel_scale=0.19)
    assert PlannedSearch.of("adapt", inputs=open_inputs(target=target)).task.grid == target.grid


def test_each_member_of_a_start_gets_every_method(unmatched, target):
    start = unmatched.ensemble(members=["source-model", "twin-model"])
    plan = PlannedSearch.of("adapt", inputs=open_inputs(target=target), start=start).plan
    tried = {(values["source"], values["method"]) for values in plan.first[: plan.trials]}
    assert len(tried) == 2 * len(METHODS)
    assert {each.train_on for each in plan.sources.values()} == {"source"}


def test_methods_go_on_from_the_model_that_learnt_the_twin(unmatched):
    origin = Model.load(unmatched.folder.model_folder("trial-001")).card.origin
    line = origin, origin["parent"], origin["parent"]["parent"]
    assert [each["trial"] for each in line] == ["trial-001", "twin-model", "source-model"]
    assert [each["settings"]["train_on"] for each in line] == ["twin", "twin", "source"]
    assert origin["twin"]["recipe"] == unmatched.twin.recipe.model_dump(mode="json")
    results = unmatched.results.query("domain == 'target'").set_index("trial")
    assert {"source model", "twin", "refiner", "adda"} == set(results["method"])
    before, after = (
        results.loc[[name], "accuracy"].iloc[0] for name in ("source-model", "twin-model")
    )
    assert results.loc[["twin-model"], "gain"].iloc[0] == pytest.approx(after - before)


def begun_with_a_match(name, unmatched, recipe):
    """A search that can be resumed from just after a fit that took this recipe for a match."""
    folder = unmatched.folder.path.with_name(name)
    shutil.copytree(unmatched.folder.twin_folder, folder / "twin")
    card = unmatched.twin.model_copy(
        update={"recipe": recipe, "auc": (0.5, 0.48, 0.52), "held_out": 900}
    )
    (folder / "twin/twin.json").write_text(card.as_json())
    started = unmatched.folder.card.changed({"name": name, "id": name})
    (folder / "search.json").write_text(started.as_json())


def test_a_false_match_that_the_classifier_sees_through_gives_no_estimate(unmatched, target):
    truth = SubstructureRecipe.parse(target.manifest.recipe["settings"], "target")
    # Noise alone is a difference that 40 steps of training may or may not come to see.
    false = truth.changed({"source.snr": 3, "source.lens_light.brightness": [2.0, 3.0]})
    begun_with_a_match("false", unmatched, false)
    search = lt.tune("adapt", preset="smoke", target=target, settings=SETTINGS, experiment="false")
    assert search.twin.matches
    assert search.estimate is None
    assert "tells it from the target" in search.remarks[0]


def test_a_twin_that_matches_chooses_the_model_and_estimates_its_accuracy(unmatched, target):
    truth = SubstructureRecipe.parse(target.manifest.recipe["settings"], "target")
    begun_with_a_match("matched", unmatched, truth)
    search = lt.tune(
        "adapt", preset="smoke", target=target, settings=SETTINGS, experiment="matched"
    )

    trials = search.trials.dropna(subset="rank")
    assert trials["objective"].tolist() == sorted(trials["twin_accuracy"], reverse=True)
    test = rings(1800, 9, **{"source.einstein_radius": [1.0, 1.2]})
    right = np.mean(search.best.predict(test).argmax(axis=1) == test.table["label"])
    assert right > 0.45
    assert search.estimate == pytest.approx(right, abs=0.05)


def test_your_own_labelled_stamps_have_no_twin_and_get_the_methods(target, caplog):
    given = {"source": rings(120, 2), "target": target}
    search = lt.tune("adapt", preset="smoke", trials=1, **given)
    assert (search.twin, search.estimate) == (None, None)
    assert set(search.trials["role"]) == {"source", "trial"}
    assert "only the methods are searched" in caplog.text


@pytest.fixture(scope="module")
def survey(home):
    """Galaxies in a flux unit of their own, by which stamps on them can be told."""
    recipe = finder_recipe("smoke", "legacy", ("r",))
    pixels = 1e-9 * HostMocks(recipe, 0)(range(120)).pixels
    table = Table({"id": range(120), "split": ["train", "validation", "test"] * 40})
    table["ra"], table["dec"] = np.arange(120.0), np.arange(120.0) / 2
    manifest = Manifest(grid=recipe.grid, instrument=recipe.instrument, recipe={})
    return write_stamp_set(home / "survey", manifest, [Stamps(pixels, table)], 120)


def test_a_finders_twin_is_arcs_on_the_targets_galaxies_which_are_cross_fitted(survey):
    planned = PlannedSearch.of("adapt", "smoke", "finder", inputs=open_inputs(target=survey))
    data, plan, rng = prepared(planned), planned.plan, np.random.default_rng(0)
    source, twin = (
        data.for_training(settings["model"]).problem().batch(8, rng, 1, False).pixels.max()
        for settings in (plan.sources, plan.twins)
    )
    assert twin < 1e-3 < source
    data = replace(data, negatives=data.hosts).for_training(plan.twins["model"])
    peaks = data.problem().batch(40, rng, 1, False).pixels.max(axis=(1, 2, 3))
    assert 0.2 < np.mean(peaks > 1e-3) < 0.6, "It keeps its contaminants."

    search = lt.tune("adapt", preset="smoke", task="finder", trials=1, target=survey)
    finder = search.ensemble()
    trained = {tuple(at) for at in survey.positions[survey.rows("train")]}
    assert set(finder.card.training_positions) == trained
    halves = [set(fold.card.training_positions) for fold in finder.folds]
    assert halves[0] | halves[1] == trained
    assert not halves[0] & halves[1]


def test_trials_with_other_priors_share_stored_mocks_where_they_can(tmp_path):
    (tmp_path / "priors.yaml").write_text("""
method: supervised
task: finder
search:
  mocks.contrast.high: {low: 0.1, high: 0.9}
  mocks.lens.einstein_radius.high: {choices: [2.0, 5.0]}
first:
  - {mocks.contrast.high: 0.1, mocks.lens.einstein_radius.high: 5.0}
  - {mocks.contrast.high: 0.2, mocks.lens.einstein_radius.high: 2.0}
  - {mocks.contrast.high: 0.9, mocks.lens.einstein_radius.high: 2.0}
""")
    workspace = Workspace.at(tmp_path / "home")
    search = lt.tune(tmp_path / "priors.yaml", preset="smoke", trials=3, workspace=workspace)
    kinds = sorted(path.name.split("-")[0] for path in workspace.stamp_sets.glob("*/"))
    assert kinds == ["arcs", "arcs", "hosts"]

    data = prepared(PlannedSearch.of(tmp_path / "priors.yaml", "smoke"), workspace)
    changed = data.for_training(search.folder.trials()[2].settings)
    assert changed.training.arcs.table["einstein_radius"].max() < 2
    assert data.arcs.table["einstein_radius"].max() > 4
    assert np.array_equal(
        changed.fixed_mocks("selection", 8).pixels, data.fixed_mocks("selection", 8).pixels
    )
    batches = (
        each.problem().batch(8, np.random.default_rng(0), 1, False) for each in (data, changed)
    )
    assert not np.array_equal(*(batch.pixels for batch in batches))
