import numpy as np
import pytest
import torch

from lenstune.errors import UserError
from lenstune.networks.log_polar import ring_radius
from lenstune.networks.model import ARCHITECTURES, Model, ModelCard
from lenstune.stamps.grid import Grid

PIXELS = np.random.default_rng(0).normal(size=(5, 3, 33, 33)).astype(np.float32)


@pytest.fixture(params=ARCHITECTURES)
def model(request):
    grid = Grid(bands=("g", "r", "i"), size=33, pixel_scale=0.2)
    card = ModelCard(task="finder", classes=("a", "b"), grid=grid, network=request.param, width=4)
    model = Model.untrained(card, seed=3)
    # Batch statistics that differ from a new network's, as a trained one's do.
    for _ in range(20):
        model.network(torch.from_numpy(PIXELS).to(model.device))
    return model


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
