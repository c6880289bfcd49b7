"""The same scoring and the same steps of training, on the default device and on the CPU."""

import warnings
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from lenstune.imaging import augmentation
from lenstune.networks.devices import exact_float32
from lenstune.networks.model import Model
from lenstune.training import loop
from lenstune.training.settings import TrainingSettings, method_class

# The largest difference in a probability, and in what two steps do to the features, as a share.
SCORING, TRAINING = 1e-4, 0.05
EVERY_CHANGE = {
    "rotation": 30,
    "shear": 5,
    "zoom": 1.1,
    "shift": 1,
    "psf": 0.5,
    "noise": 0.3,
    "autocontrast": 0.5,
    "blur": 0.5,
    "invert": 0.2,
    "sharpness": 0.5,
    "solarise": 0.1,
}
# Thresholds of 0 let the target's losses act on a network that has hardly learnt.
SETTINGS = TrainingSettings(
    width=8,
    batch_size=6,
    steps=4,
    schedule="constant",
    strong=EVERY_CHANGE,
    confidence_threshold=0,
    relative_threshold=0,
    precision="float32",
)


class Findings(NamedTuple):
    scoring: float
    rounded: float
    training: float
    worst_method: str
    waits: int

    @property
    def passes(self):
        return self.scoring <= SCORING and self.training <= TRAINING and not self.waits


def of_network(problems, network, methods):
    scoring, rounded, training, waits = [], [], [], 0
    for problem, optimiser in zip(problems, ["adam", "muon"], strict=True):
        settings = SETTINGS.changed({"network": network, "optimiser": optimiser})
        start = trained(problem, settings)
        pixels = problem.batch(16, np.random.default_rng(0), 1.0, False).pixels
        expected = on_cpu(start).predict(pixels)
        scoring.append(np.abs(start.predict(pixels) - expected).max())
        with patch("lenstune.networks.model.exact_float32", nullcontext):
            rounded.append(np.abs(start.predict(pixels) - expected).max())
        for method in methods:
            each = settings.changed({"method": method})
            training.append((training_difference(problem, each, start, pixels), method))
            waits += waits_in_a_step(problem, each.changed({"precision": "auto"}), deepcopy(start))
    worst = training[np.argmax([difference for difference, _ in training])]
    return Findings(np.max(scoring), np.max(rounded), *worst, waits)


def of_ensemble(ensemble):
    """On round blobs with a fainter one beside each, in noise."""
    rng, shape = np.random.default_rng(0), ensemble.members[0].card.grid.shape
    y, x = np.indices(shape[1:]) - (shape[-1] - 1) / 2
    across, flux = rng.uniform(3, 12, (2, 64, 1, 1, 1))
    light = 60 * np.exp(-np.hypot(x, y) / 2) + flux * np.exp(-np.hypot(x - across, y / 3))
    pixels = (light + rng.normal(size=(64, *shape))).astype(np.float32)
    members = np.stack([on_cpu(member).predict(pixels, 8) for member in ensemble.members])
    expected = ensemble.combine(ensemble.card.calibration.of_members(members))
    return np.abs(ensemble.predict(pixels) - expected).max()


def on_cpu(model):
    return replace(model, network=deepcopy(model.network).cpu())


def trained(problem, settings):
    """A new network says the same of every stamp, which would hide a difference."""
    settings = settings.changed({"steps": 30, "evaluations": 1, "learning_rate": 5e-3})
    (checkpoint,) = loop.train(problem, settings, loop.new_model(problem, settings))
    return checkpoint.model


def training_difference(problem, settings, start, pixels):
    """The two results' distance, as a share of how far the steps moved the features."""
    found = []
    for model in (deepcopy(start), on_cpu(start)):
        with same_random_numbers(), exact_float32(model.device):
            method = new_method(problem, settings, model)
            for step in (2, 3):
                loop.take_step(settings, model, method, loop.draw(problem, settings, step))
        found.append(Model(model.card, method.delivered_network()).features(pixels))
    return np.linalg.norm(found[0] - found[1]) / np.linalg.norm(found[1] - start.features(pixels))


def waits_in_a_step(problem, settings, model):
    """By CUDA's own count. The first step may fill caches. A loss that is not finite raises."""
    if model.device.type != "cuda":
        return 0
    method = new_method(problem, settings, model)
    loop.take_step(settings, model, method, loop.draw(problem, settings, 0))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        losses = loop.take_step(settings, model, method, loop.draw(problem, settings, 1))
        torch.cuda.set_sync_debug_mode("default")
    loop._mean_losses([losses], 1)
    return sum("called a synchronizing" in str(each.message) for each in caught)


def new_method(problem, settings, model):
    torch.manual_seed(0)
    return method_class(settings.method)(model.network, settings, problem.shares)


@contextmanager
def same_random_numbers():
    """A GPU has a generator of its own, so here every number is drawn on the CPU."""
    white_noise, cpu = augmentation._white_noise, torch.device("cpu")

    def uploaded(shape, device, rng):
        return white_noise(shape, cpu, rng).to(device)

    with patch.object(augmentation, "_white_noise", uploaded), _DrawnOnTheCpu():
        yield


class _DrawnOnTheCpu(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.randn:
            return torch.randn(*args).to(kwargs.get("device", "cpu"))
        if function in (torch.rand_like, torch.multinomial):
            return function(args[0].cpu(), *args[1:], **kwargs).to(args[0].device)
        return function(*args, **kwargs)
