"""Each method on images, through the real loop: single stars against doubles."""

from copy import deepcopy
from functools import cache

import numpy as np
import pytest

from lenstune.methods.method import Method
from lenstune.stamps.stamp_set import StampSet
from lenstune.tasks.classification import ClassificationData
from lenstune.training.loop import new_model, train
from lenstune.training.settings import METHODS, TrainingSettings

SIZE, CLASSES = 20, ("single", "double")
BASE = TrainingSettings(
    width=6,
    steps=120,
    batch_size=24,
    evaluations=1,
    learning_rate=3e-3,
    preprocessing={"unit": "peak", "softening": 1.0},
)


def stars(count, seed, blur=(1.2, 1.2), power=1.0):
    """Each star's σ in pixels is drawn from `blur`. A `power` below 1 stretches the flux."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    y, x = np.indices((SIZE, SIZE)) - (SIZE - 1) / 2
    width, apart = rng.uniform(*blur, (count, 1, 1)), 2.2 * labels[:, None, None]
    light = sum(np.exp(-((x - side * apart) ** 2 + y**2) / (2 * width**2)) for side in (-1, 1))
    pixels = rng.normal(light / light.max(axis=(1, 2), keepdims=True), 0.05)
    pixels = np.sign(pixels) * np.abs(pixels) ** power
    return StampSet.from_array(np.float32(pixels), labels=np.take(CLASSES, labels), bands="r")


@cache
def shift(blur, power=1.0):
    """The problem, a model that has learnt its source, and the target's test stamps."""
    source, target = stars(600, 0), stars(3000, 1, blur, power)
    data = ClassificationData("stars", CLASSES, source.grid, source, target, validation=200)
    problem = data.problem()
    (trained,) = train(problem, BASE, new_model(problem, BASE))
    return problem, trained.model, data.held_out(450).labelled["target"]


def errors(model, test):
    return np.mean(model.predict(test.pixels).argmax(axis=1) != test.labels)


def adapted(problem, model, changes):
    (last,) = train(problem, BASE.changed(changes), deepcopy(model))
    return last


LEARNING = {
    "adda": {"learning_rate": 1e-3, "discriminator_learning_rate": 1e-3},
    "adamatch": {"batch_size": 12, "strong.psf": 0.7, "learning_rate": 1e-3},
    "self-ensemble": {"strong.psf": 1, "confidence_threshold": 0.7, "consistency_weight": 10},
    "refiner": {"steps": 160, "batch_size": 16, "discriminator_learning_rate": 2e-3},
}


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"supervised", "batch-norm"}))
def test_a_method_mends_a_shift_and_beats_its_control(method):
    """A blur that varies from stamp to stamp, or for the refiner a stretch."""
    problem, model, test = shift((1.2, 1.2), 0.3) if method == "refiner" else shift((1.2, 3.0))
    changes = LEARNING[method] | {"method": method}
    last = adapted(problem, model, changes)
    control = adapted(problem, model, changes | {"target_loss": False})

    assert errors(model, test) > 0.1
    assert errors(last.model, test) < min(errors(model, test) / 2, errors(control.model, test))
    score = problem.assess(last.model, on_source=last.on_source).figures["objective"]
    assert score > problem.assess(model).figures["objective"]


def test_batch_statistics_mend_a_blur_that_all_stamps_share():
    problem, model, test = shift((1.8, 2.4))
    last = adapted(problem, model, {"method": "batch-norm", "steps": 10})
    assert errors(last.model, test) < errors(model, test) - 0.05


class Negative(Method):
    """The perfect adaptation to a target that is the source's negative."""

    def step(self, source, target, progress):
        self.original = deepcopy(self.network)
        self.network.encoder[0][0].weight.data.neg_()
        return {}

    def source_network(self):
        return self.original


def test_the_default_score_ranks_a_perfect_adaptation_above_none(monkeypatch):
    monkeypatch.setitem(METHODS, "negative", Negative)
    source = stars(600, 0)
    target = StampSet.from_array(-stars(600, 1).pixels[:], bands="r")
    problem = ClassificationData("stars", CLASSES, source.grid, source, target, 90).problem()
    linear = BASE.changed({"preprocessing.stretch": "none"})
    (trained,) = train(problem, linear, new_model(problem, linear))
    perfect = adapted(problem, trained.model, {"method": "negative", "steps": 1})

    score = problem.assess(perfect.model, on_source=perfect.on_source).figures["objective"]
    assert score > problem.assess(trained.model).figures["objective"] + 0.1


def test_the_default_score_sees_an_adaptation_that_mixes_up_the_classes():
    problem, model, _ = shift((1.2, 1.2))
    swapped = deepcopy(model)
    for weights in swapped.network.classifier.parameters():
        weights.data = weights.data.flip(0)
    before, after = problem.assess(model), problem.assess(swapped, on_source=model)
    assert after.figures["objective"] < before.figures["objective"] - 0.25


def test_a_method_that_compares_the_domains_sees_both_in_the_same_view(monkeypatch):
    class Look(Method):
        compares_domains = True

        def step(self, source, target, progress):
            noise = [view.weak()[..., 0].std() for view in (source.images, target)]
            return {"ratio": noise[0] / noise[1]}

    monkeypatch.setitem(METHODS, "look", Look)
    problem, model, _ = shift((1.8, 2.4))
    plain, noisy = (
        adapted(problem, model, {"method": "look", "steps": 3, "augment.noise": noise}).losses
        for noise in (0, 5)
    )
    assert noisy["ratio"] == plain["ratio"]


def test_the_strong_view_is_never_the_milder(monkeypatch):
    class Look(Method):
        def step(self, source, target, progress):
            return {
                "ratio": source.images.strong()[..., 0].std() / source.images.weak()[..., 0].std()
            }

    monkeypatch.setitem(METHODS, "look", Look)
    problem, model, _ = shift((1.8, 2.4))
    changes = {"method": "look", "steps": 10, "augment.noise": 3, "strong.noise": 2}
    assert adapted(problem, model, changes).losses["ratio"] > 1
