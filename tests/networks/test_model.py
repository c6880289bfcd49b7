"""One suite for every network, and for the manual's example of a plug-in."""

import re
import sys
from copy import deepcopy
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.nn.modules.batchnorm import _BatchNorm

from lenstune.errors import UserError
from lenstune.imaging.augmentation import orient
from lenstune.networks.architectures import ARCHITECTURES
from lenstune.networks.log_polar import ring_radius
from lenstune.networks.model import Model, ModelCard
from lenstune.networks.polar import galaxy_centre
from lenstune.stamps.grid import Grid

PIXELS = np.random.default_rng(0).normal(size=(5, 3, 33, 33)).astype(np.float32)
LABELS = torch.tensor([0, 1, 0, 1, 1])
MANUAL = Path(__file__).parents[2] / "docs/how-to/extend.md"
PLUGIN = "my_networks:Shallow"
MISTAKES = """
class Narrow(Shallow):
    def __init__(self, bands):
        pass

class Skipping(Shallow):
    def forward(self, images):
        return 2 * super().forward(images)
"""


def card_for(network, bands=("g", "r", "i"), classes=("a", "b")):
    grid = Grid(bands=bands, size=33, pixel_scale=0.2)
    width = {"enn": 1, "d4": 12}.get(network, 4)
    values = {"task": "custom", "classes": classes, "grid": grid, "network": network}
    return ModelCard.parse(values | {"width": width}, "the card")


@pytest.fixture(scope="module", autouse=True)
def manuals_plugin(tmp_path_factory):
    [code] = re.findall(r"\n *# my_networks\.py\n(.*?) *```", MANUAL.read_text("utf-8"), re.S)
    folder = tmp_path_factory.mktemp("plugin")
    (folder / "my_networks.py").write_text(dedent(code) + MISTAKES)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield
    sys.modules.pop("my_networks", None)


@pytest.fixture(scope="module", params=[*ARCHITECTURES, PLUGIN])
def original(request):
    model = Model.untrained(card_for(request.param), seed=3)
    # Batch statistics that differ from a new network's, as a trained one's do.
    torch.optim.swa_utils.update_bn([images_for(model)], model.network)
    return model


@pytest.fixture
def model(original):
    return Model(original.card, deepcopy(original.network))


def images_for(model):
    return model.card.preprocessing(torch.from_numpy(PIXELS).to(model.device))


def test_the_seed_decides_the_first_weights_for_one_band_and_five_classes(original):
    card = card_for(original.card.network, ("r",), tuple("abcde"))
    first, again, other = (Model.untrained(card, seed) for seed in (1, 1, 2))
    assert first.weights() == again.weights() != other.weights()
    assert first.predict(PIXELS[:, :1]).shape == (5, 5)


@pytest.mark.parametrize("mixed", [False, True], ids=["float32", "autocast"])
def test_training_reaches_every_weight_and_lowers_the_loss(model, mixed):
    network, losses = model.network.train(), []
    optimiser = torch.optim.SGD(network.parameters(), 0.002)
    for _ in range(2):
        with torch.autocast(model.device.type, torch.bfloat16, enabled=mixed):
            losses.append(cross_entropy(network(images_for(model)), LABELS.to(model.device)))
        optimiser.zero_grad()
        losses[-1].backward()
        assert all(weight.grad.abs().max() > 0 for weight in network.parameters())
        optimiser.step()
    assert mixed or losses[1] < losses[0]
    assert losses[1].isfinite()


def test_a_teacher_in_evaluation_mode_follows_changes_to_its_state(model):
    teacher = Model.untrained(model.card, seed=4)
    before = teacher.predict(PIXELS)
    for name, tensor in teacher.network.state_dict().items():
        tensor.copy_(model.network.state_dict()[name])
    np.testing.assert_array_equal(teacher.predict(PIXELS), model.predict(PIXELS))
    assert not np.allclose(before, teacher.predict(PIXELS))


def test_batch_statistics_can_be_estimated_afresh(model):
    images = 3 * images_for(model).repeat(8, 1, 1, 1) + 1
    with torch.no_grad():
        stale = model.network.eval().encoder(images)
        for module in model.network.modules():
            if isinstance(module, _BatchNorm):
                module.reset_running_stats()
                module.momentum = None
        by_batch = model.network.train().encoder(images)
        fresh = model.network.eval().encoder(images)
    assert (fresh - by_batch).norm() < 0.1 * (stale - by_batch).norm()


def test_skipping_equal_orientations_gives_the_mean_over_all_eight(model):
    each = [model.outputs(orient(torch.from_numpy(PIXELS), k).numpy()) for k in range(8)]
    for found, parts in zip(model.outputs(PIXELS, 8), zip(*each, strict=True), strict=True):
        np.testing.assert_allclose(found, np.mean(parts, axis=0), atol=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_predicts_as_a_cpu_does(model):
    on_cpu = Model(model.card, deepcopy(model.network).cpu())
    np.testing.assert_allclose(model.predict(PIXELS), on_cpu.predict(PIXELS), atol=1e-5)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("resnet", "Did you mean resnet18"),
        ("my_networks:Narrow", r"needs an __init__\(self, bands, classes, width\)"),
        ("my_networks:Skipping", "defines its own forward"),
        ("torch.nn:Linear", "not a subclass of lenstune.networks.network.Network"),
    ],
)
def test_a_wrong_network_is_explained(network, message):
    with pytest.raises(UserError, match=message):
        Model.untrained(card_for(network))


def test_a_saved_model_predicts_the_same(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(PIXELS), model.predict(PIXELS))
    assert np.ptp(model.predict(PIXELS)[:, 0]) > 1e-4


def test_the_mean_over_orientations_ignores_turns_mirrors_units_and_byte_order(model):
    changed = (np.rot90(PIXELS[..., ::-1], axes=(2, 3)) * 1e-12).astype(">f4")
    np.testing.assert_allclose(model.predict(changed, 8), model.predict(PIXELS, 8), atol=1e-4)


def test_a_stamps_score_does_not_depend_on_its_batch(model):
    np.testing.assert_allclose(model.predict(PIXELS[:1]), model.predict(PIXELS)[:1], atol=1e-5)


def test_the_features_are_those_that_the_classifier_sees(model):
    probabilities, features = model.outputs(PIXELS)
    logits = model.network.classifier(torch.from_numpy(features).to(model.device))
    np.testing.assert_allclose(logits.softmax(dim=1).detach().cpu(), probabilities, atol=1e-6)


def test_damaged_weights_are_named(model, tmp_path):
    model.save(tmp_path / "model")
    (tmp_path / "model" / "weights.safetensors").write_bytes(b"broken")
    with pytest.raises(UserError, match=r"weights\.safetensors"):
        Model.load(tmp_path / "model")


@pytest.mark.parametrize("radius", [11.0, 16.6, 21.0])
def test_the_ring_radius_is_measured_from_the_image(radius):
    distance = np.hypot(*(np.indices((64, 64)) - 31.5))
    ring = torch.tensor(np.exp(-((distance - radius) ** 2) / 8), dtype=torch.float32)
    assert 32 * ring_radius(ring[None, None]).item() == pytest.approx(radius, abs=0.15)


def test_the_centre_is_the_galaxys_and_not_a_brighter_neighbours():
    y, x = np.indices((48, 48)) - 23.5
    flux = 50 * np.exp(-((x - 1.2) ** 2 + (y + 0.6) ** 2) / 6)
    flux += 500 * np.exp(-((x + 12) ** 2 + (y - 14) ** 2) / 3)
    centre = galaxy_centre(torch.tensor(np.arcsinh(flux), dtype=torch.float32)[None, None])
    assert (24 * centre[0]).tolist() == pytest.approx([1.2, -0.6], abs=0.2)


def test_a_full_gpu_is_not_reported_as_damaged_weights(tmp_path, monkeypatch):
    def full():
        raise torch.OutOfMemoryError("CUDA out of memory")

    grid = Grid(size=32, bands=("r",), pixel_scale=0.2)
    Model.untrained(ModelCard(task="custom", classes=("a", "b"), grid=grid)).save(tmp_path / "m")
    monkeypatch.setattr("lenstune.networks.model.default_device", full)
    with pytest.raises(torch.OutOfMemoryError):
        Model.load(tmp_path / "m")
