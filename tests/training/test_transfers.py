"""torch's meta device stands for a GPU. It has no values, so a step that reads one fails."""

from contextlib import nullcontext
from dataclasses import replace
from inspect import getmodule

import numpy as np
import pytest
import torch
from gpu_checks import EVERY_CHANGE
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from lenstune.imaging import augmentation
from lenstune.methods.method import Shares
from lenstune.methods.supervised import Supervised
from lenstune.networks.architectures import ARCHITECTURES
from lenstune.stamps.grid import Grid
from lenstune.training import loop
from lenstune.training.problem import Labelled
from lenstune.training.settings import METHODS, TrainingSettings

META = torch.device("meta")
SETTINGS = TrainingSettings(width=4, batch_size=2, strong=EVERY_CHANGE)
RARE = Shares((0.5, 0.5), (0.99, 0.01))


class WaitError(Exception):
    pass


class NoWaiting(TorchFunctionMode):
    """Refuses each way of sending values to the device that CUDA would wait for."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        given = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        result = function(*args, **kwargs)
        from_host = (
            function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor)
            or any(each.is_cpu and (each.ndim or function is torch.Tensor.to) for each in given)
            or any(isinstance(each, np.ndarray) for each in tree_leaves(args))
        )
        to_device = any(getattr(each, "is_meta", False) for each in (result, *given))
        if from_host and to_device and not kwargs.get("non_blocking"):
            raise WaitError(function)
        return result


class Noise:
    name, classes, encoding = "custom", ("a", "b"), "linear"
    grid = Grid(size=32, bands=("g", "r", "i"), pixel_scale=0.2)

    def __init__(self, shares=RARE):
        self.shares = shares

    def batch(self, size, rng, strength, like_target):
        return Labelled(self.target_batch(size, rng), np.arange(size) % 2)

    def target_batch(self, size, rng):
        return rng.normal(size=(size, *self.grid.shape)).astype(np.float32)


@pytest.fixture(autouse=True)
def _meta_takes_what_cuda_does(monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *args, **kwargs: nullcontext())
    monkeypatch.setattr(
        augmentation, "_white_noise", lambda shape, *_: torch.randn(shape, device=META)
    )
    monkeypatch.setattr(getmodule(torch.optim.Adam), "_device_dtype_check_for_fused", id)


def second_step(problem, settings, kind=None):
    """The first may fill caches."""
    model = loop.new_model(problem, settings)
    model = replace(model, network=model.network.to(META))
    method = (kind or METHODS[settings.method])(model.network, settings, problem.shares)
    loop.take_step(settings, model, method, loop.draw(problem, settings, 0))
    with NoWaiting():
        return loop.take_step(settings, model, method, loop.draw(problem, settings, 1))


@pytest.mark.parametrize("shares", [Shares.even(2), RARE], ids=["even", "rare"])
@pytest.mark.parametrize("method", METHODS)
def test_no_method_waits_for_the_device(method, shares):
    losses = second_step(Noise(shares), SETTINGS.changed({"method": method}))
    assert all(loss.is_meta for loss in losses.values())


@pytest.mark.parametrize("network", ARCHITECTURES)
def test_no_network_waits_for_the_device(network):
    changes = {"preprocessing": {"stretch": "humvi", "level": True}, "optimiser": "muon"}
    assert second_step(Noise(), SETTINGS.changed(changes | {"network": network}))["loss"].is_meta


def test_no_loss_is_read_until_the_last_step_before_an_evaluation():
    taken = []

    def steps():
        for step in range(5):
            taken.append(step)
            yield {"loss": torch.zeros((), device=META)}

    with pytest.raises(RuntimeError, match="meta tensors"):
        loop._mean_losses(steps(), 0)
    assert len(taken) == 5


def test_a_step_takes_its_target_stamps_from_the_drawn_batch():
    drawn = loop.draw(Noise(), SETTINGS.changed({"method": "adamatch"}), 0)
    assert drawn.target.shape == (6, 3, 32, 32)
    assert len(loop.draw(Noise(), SETTINGS, 0).target) == 0


@pytest.mark.parametrize(
    "wait",
    [
        lambda images: images.sum().item(),
        lambda images: images.cpu(),
        lambda images: images[images > 0],
        lambda images: images.new_tensor([1.0]),
        lambda images: torch.ones(1).to(images.device),
        lambda images: images[torch.tensor([0])],
        lambda images: images[np.array([0])],
    ],
)
def test_each_kind_of_wait_is_caught(wait):
    class Waiting(Supervised):
        def step(self, source, target, progress):
            wait(source.images.weak())
            return {}

    with pytest.raises((WaitError, RuntimeError), match=r"meta|nonzero|method|wrapper"):
        second_step(Noise(), SETTINGS, Waiting)
