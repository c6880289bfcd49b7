from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from lenstune.cluster.runner import prepared
from lenstune.mocks.finder.lenses import FinderMocks
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import CLASSES, SubstructureMocks
from lenstune.networks.architectures import ARCHITECTURES
from lenstune.networks.model import Model
from lenstune.searches.planned import PlannedSearch
from lenstune.searches.space import built_in_spaces
from lenstune.stamps.instrument import load_instrument
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.writing import write_stamp_set
from lenstune.tasks.classification import ClassificationData
from lenstune.tasks.finder.mock_arcs import FinderData
from lenstune.training.loop import DivergedError, new_model, train
from lenstune.training.settings import METHODS, TrainingSettings

from ..cached import cached_arcs, cached_hosts

RECIPE = SubstructureRecipe.preset("smoke")
SMALL = TrainingSettings(
    width=4, steps=6, batch_size=6, evaluations=3, augment={"zoom": 1.2}, strong={"noise": 1}
)


def mocks(path, domain, edit=lambda table: None):
    stamps = SubstructureMocks(RECIPE.changed({"domain": domain}), seed=1)(range(120))
    edit(stamps.table)
    manifest = Manifest(grid=RECIPE.grid, classes=CLASSES, recipe={})
    return write_stamp_set(path, manifest, [stamps], 120)


def make_task(folder, edit=lambda table: None):
    source, target = mocks(folder / "source", "source"), mocks(folder / "target", "target", edit)
    return ClassificationData(
        "substructure",
        CLASSES,
        RECIPE.grid,
        source,
        target,
        18,
        partial(SubstructureMocks, RECIPE, 0),
    ).problem()


def last(task, settings, *resumed):
    *_, checkpoint = train(task, settings, new_model(task, settings), *resumed)
    assessment = task.assess(checkpoint.model)
    return (
        checkpoint.model.weights(),
        assessment.figures,
        assessment.barred_because,
        assessment.target.tolist(),
    )


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder, recipe = (
        tmp_path_factory.mktemp("tasks"),
        FinderRecipe.preset("smoke", load_instrument("kids")),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LENSTUNE_HOME", str(folder))
        arcs, hosts = cached_arcs(recipe, 60, 0), cached_hosts(recipe, 60, 0)
    finder = FinderData(recipe, arcs, (hosts,), (), hosts, validation=12, lens_fraction=0.005)
    return {"substructure": make_task(folder), "finder": finder.problem()}


@pytest.mark.parametrize(
    "changes", [*({"method": name} for name in METHODS), {"optimiser": "muon"}], ids=str
)
def test_resumed_training_ends_with_the_same_weights(tasks, changes):
    task, settings = tasks["substructure"], SMALL.changed(changes)
    first = next(train(task, settings, new_model(task, settings)))
    assert first.step == 2
    assert last(task, settings, first.step, deepcopy(first.state)) == last(task, settings)
    assert first.model.weights() != last(task, settings)[0]


@pytest.mark.parametrize("method", METHODS)
def test_target_labels_change_no_weight_and_nothing_that_chooses(tmp_path, tasks, method):
    def shuffle(table):
        table["label"] = np.random.default_rng(0).permutation(table["label"])

    settings = SMALL.changed({"method": method})
    expected = last(tasks["substructure"], settings)
    assert last(make_task(tmp_path / "shuffled", shuffle), settings) == expected
    unlabelled = make_task(tmp_path / "none", lambda table: table.remove_column("label"))
    assert last(unlabelled, settings) == expected


def test_a_finders_target_labels_change_nothing_either(tmp_path, tasks):
    data = tasks["finder"]._data
    stamps, results = FinderMocks(data.recipe, seed=0)(range(80)), []
    for name, classes in {"labelled": ("non-lens", "lens"), "unlabelled": ()}.items():
        manifest = Manifest(grid=data.recipe.grid, classes=classes, recipe={})
        task = replace(
            data, target=write_stamp_set(tmp_path / name, manifest, [stamps], 80)
        ).problem()
        settings = SMALL.changed({"method": "adamatch", "evaluations": 1})
        (checkpoint,) = train(task, settings, new_model(task, settings))
        results.append((checkpoint.model.weights(), task.assess(checkpoint.model)))
        stamps.table.keep_columns(["id", "split", "seeing_r"])
    assert results[0] == results[1]


@pytest.mark.parametrize("network", ARCHITECTURES)
def test_every_method_changes_a_saved_model_of_every_network_on_both_tasks(
    tmp_path, tasks, network
):
    settings = SMALL.changed(
        {"network": network, "width": 2, "steps": 1, "batch_size": 2, "learning_rate": 1e-2}
    )
    for name, task in tasks.items():
        new_model(task, settings).save(tmp_path / name)
        source = Model.load(tmp_path / name)
        for method in METHODS:
            (checkpoint,) = train(task, settings.changed({"method": method}), deepcopy(source))
            assert checkpoint.model.weights() != source.weights(), (name, method)


@pytest.mark.parametrize("method", METHODS)
def test_mixed_precision_gives_nearly_the_same_losses(tasks, method):
    task, settings = tasks["substructure"], SMALL.changed({"method": method, "steps": 1})
    full, mixed = (
        next(train(task, settings.changed({"precision": precision}), new_model(task, settings)))
        for precision in ("float32", "bfloat16")
    )
    assert mixed.model.weights() != full.model.weights()
    assert mixed.losses.get("loss", 0) == pytest.approx(full.losses.get("loss", 0), rel=0.05)
    assert {p.dtype for p in mixed.model.network.parameters()} == {torch.float32}


@pytest.fixture(scope="module")
def one_workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("paper")


@pytest.mark.parametrize(
    ("space", "network"),
    [*((space, "resnet18") for space in built_in_spaces()), ("source-only", "enn")],
)
def test_each_paper_preset_takes_real_steps_at_full_resolution(
    monkeypatch, one_workspace, space, network
):
    """Only the amounts are cut: of steps, of stamps in a batch, and of stored mocks."""
    changes = {
        "steps": 2,
        "batch_size": 2,
        "evaluations": 1,
        "data.count": 60,
        "data.validation": 12,
    }
    monkeypatch.setenv("LENSTUNE_HOME", str(one_workspace))
    changes |= {"network": network, "steps": 1} if network == "enn" else {}
    search = PlannedSearch.of(space, "paper", None, changes)
    settings, task = (
        search.plan.trial_settings("first", search.plan.first[0]),
        prepared(search).problem(),
    )
    size = 101 if space in ("finder", "finetune") else 150
    assert (settings.network, task.grid.size) == (network, size)
    model = new_model(task, settings)
    before = model.weights()
    (checkpoint,) = train(task, settings, model)
    assert checkpoint.losses["loss"] > 0
    assert checkpoint.model.weights() != before


def test_the_curriculum_anneals_to_the_true_signal(tmp_path):
    task, strengths = make_task(tmp_path), []
    batch = task.batch

    def watched(size, rng, strength, like_target):
        strengths.append(strength)
        return batch(size, rng, strength, like_target)

    task.batch = watched
    last(task, SMALL.changed({"curriculum": 4, "steps": 10, "evaluations": 1}))
    assert strengths[:10:3] == pytest.approx([4, 2, 1, 1])


def test_divergence_is_an_error_and_not_a_model(tasks):
    with pytest.raises(DivergedError):
        last(tasks["substructure"], SMALL.changed({"learning_rate": 1e30}))


@pytest.mark.parametrize(("name", "favoured"), [("substructure", 1), ("finder", 0)])
def test_a_collapsed_model_is_barred(tasks, name, favoured):
    model = new_model(tasks[name], SMALL)
    model.network.classifier.bias.data[favoured] += 100
    assert "it has collapsed" in tasks[name].assess(model).barred_because
