from copy import deepcopy

import numpy as np
import pytest

from lenstune.mocks.substructure import CLASSES, SubstructureMocks, SubstructureRecipe
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.writing import write_stamp_set
from lenstune.training.loop import DivergedError, new_model, train
from lenstune.training.settings import TrainingSettings
from lenstune.training.substructure import SubstructureData

RECIPE = SubstructureRecipe.preset("smoke")
SMALL = TrainingSettings(width=4, steps=6, batch_size=6, evaluations=3, augment={"zoom": 1.2})


def mocks(path, domain, edit=lambda table: None):
    stamps = SubstructureMocks(RECIPE.changed({"domain": domain}), seed=1)(range(120))
    edit(stamps.table)
    manifest = Manifest(grid=RECIPE.grid, classes=CLASSES, recipe={})
    return write_stamp_set(path, manifest, [stamps], 120).path


def make_task(folder, edit=lambda table: None):
    source, target = mocks(folder / "source", "source"), mocks(folder / "target", "target", edit)
    return SubstructureData(RECIPE, source, target, validation=18).task()


def last(task, settings, *resumed):
    *_, checkpoint = train(task, settings, new_model(task, settings), *resumed)
    return checkpoint.model.weights(), checkpoint.figures


@pytest.mark.parametrize("method", ["supervised", "adda"])
def test_resumed_training_ends_with_the_same_weights(tmp_path, method):
    task, settings = make_task(tmp_path), SMALL.changed({"method": method})
    first = next(train(task, settings, new_model(task, settings)))
    assert first.step == 2
    assert last(task, settings, first.step, deepcopy(first.state)) == last(task, settings)
    assert first.model.weights() != last(task, settings)[0]


def test_target_labels_change_no_weight_and_no_figure(tmp_path):
    def shuffle(table):
        table["label"] = np.random.default_rng(0).permutation(table["label"])

    settings = SMALL.changed({"method": "adda"})
    expected = last(make_task(tmp_path / "true"), settings)
    assert last(make_task(tmp_path / "shuffled", shuffle), settings) == expected
    unlabelled = make_task(tmp_path / "none", lambda table: table.remove_column("label"))
    assert last(unlabelled, settings) == expected


def test_the_curriculum_anneals_to_the_true_signal(tmp_path):
    task, strengths = make_task(tmp_path), []
    batch = task.batch

    def watched(size, rng, strength, like_target):
        strengths.append(strength)
        return batch(size, rng, strength, like_target)

    task.batch = watched
    last(task, SMALL.changed({"curriculum": 4, "steps": 10}))
    assert strengths[::3] == pytest.approx([4, 2, 1, 1])


def test_divergence_is_an_error_and_not_a_model(tmp_path):
    with pytest.raises(DivergedError):
        last(make_task(tmp_path), SMALL.changed({"learning_rate": 1e30}))
