import pickle
from itertools import product

import numpy as np
import pytest
import torch

from lenstune.ensemble.ensemble import Ensemble
from lenstune.ensemble.predictor import Predictor, predict_together
from lenstune.errors import UserError
from lenstune.imaging.preprocessing import Preprocessing
from lenstune.networks.architectures import ARCHITECTURES
from lenstune.networks.model import Model, ModelCard
from lenstune.stamps.grid import Grid


def galaxies(grid, count=19):
    """Off centre, of all brightnesses and colours, on a sloping sky, and each with a neighbour."""
    rng = np.random.default_rng(0)
    y, x = np.indices(grid.shape[1:]) - (grid.size - 1) / 2
    pixels = rng.normal(size=(count, *grid.shape)) + 0.05 * x - 0.02 * y
    for spread in (1, grid.size / 4):
        dy, dx = rng.normal(0, spread, (2, count, 1, 1, 1))
        peaks = 10 ** rng.uniform(0, 3, (count, len(grid.bands), 1, 1))
        pixels += peaks * np.exp(-np.hypot(y - dy, x - dx) / 2)
    return np.float32(1e-11 * pixels)


def settled(network, bands="r", size=33, width=6, **preprocessing):
    """A model with batch norms unlike a new one's, and stamps that it tells apart."""
    grid = Grid(bands=tuple(bands), size=size, pixel_scale=0.3)
    own = {"network": network, "width": width, "preprocessing": preprocessing}
    model = Model.untrained(ModelCard(task="finder", classes=("a", "b"), grid=grid, **own))
    torch.manual_seed(0)
    for part in model.network.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            torch.nn.init.normal_(part.weight)
            torch.nn.init.normal_(part.bias, std=0.3)
            part.momentum = 1
    pixels = galaxies(grid)
    model.network(model.card.preprocessing(torch.tensor(pixels, device=model.device)))
    return model, pixels


@pytest.mark.parametrize("network", ["polar", "wide-polar"])
@pytest.mark.parametrize(
    ("bands", "size", "width"), [("r", 33, 16), ("gri", 32, 5), ("r", 16, 1), ("gr", 101, 12)]
)
def test_a_compiled_network_gives_torch_s_features_and_probabilities(network, bands, size, width):
    model, pixels = settled(network, bands, size, width, level=True, field=0.7)
    expected, compiled = model.outputs(pixels), Predictor.of(model).frozen()
    assert compiled.is_compiled
    assert expected.features.std(axis=0).max() > 0.01
    np.testing.assert_allclose(compiled.features(pixels), expected.features, atol=1e-4)
    [found] = predict_together([compiled], pixels)
    np.testing.assert_allclose(found, expected.probabilities, atol=2e-5)


@pytest.mark.parametrize("network", sorted(ARCHITECTURES.keys() - {"enn"}))
def test_every_network_scores_as_in_torch_after_a_journey_to_an_actor(network):
    model, pixels = settled(network)
    arrived = pickle.loads(pickle.dumps(Ensemble.of({"only": model})))
    expected = model.predict(pixels[:4], orientations=8)
    np.testing.assert_allclose(arrived.predict(pixels[:4]), expected, atol=2e-5)


@pytest.mark.parametrize("name", ["kids-r", "legacy-grz"])
def test_the_built_in_finders_score_as_in_torch(name):
    finder, fingerprint = Ensemble.load(name), Ensemble.load(name).fingerprint()
    assert finder.is_compiled
    found = finder.predict_members(pixels := galaxies(finder.grid))
    eager = np.stack([member.predict(pixels) for member in finder.members])
    np.testing.assert_allclose(found, finder.card.calibration.of_members(eager), atol=2e-5)
    assert finder.fingerprint() == fingerprint


def test_arrays_are_preprocessed_as_tensors_are():
    pixels = galaxies(Grid(bands=tuple("gri"), size=40, pixel_scale=0.3), 4)
    pixels[0] = 0
    choices = {
        "stretch": ["asinh", "sqrt", "humvi", "none"],
        "unit": ["noise", "peak", "centre"],
        "max_size": [None, 20, 16],
        "colour": [True, False],
        "level": [True, False],
    }
    for values in product(*choices.values()):
        way = Preprocessing(**dict(zip(choices, values, strict=True)), field=0.8)
        expected = way(torch.tensor(pixels)).numpy()
        np.testing.assert_allclose(way(pixels), expected, atol=1e-5, strict=True)


def test_a_stamp_s_score_does_not_depend_on_the_others_even_if_one_is_not_a_number():
    model, pixels = settled("wide-polar")
    compiled = Predictor.of(model).frozen()
    alone = np.vstack([compiled.features(stamp[None]) for stamp in pixels])
    pixels[0, 0, 5, 5] = np.nan
    together = compiled.features(pixels)
    assert np.isnan(together[0]).all()
    np.testing.assert_array_equal(together[1:], alone[1:])


def test_a_network_that_changes_after_it_has_predicted_is_compiled_again(tmp_path):
    model, pixels = settled("polar")
    Ensemble.of({"only": model}).save(tmp_path / "finder")
    before = (finder := Ensemble.load(tmp_path / "finder")).predict(pixels)
    finder.members[0].network.encoder[3].filters.weight.data *= -1
    expected = finder.members[0].predict(pixels)
    assert np.abs(expected - before).max() > 0.01
    np.testing.assert_allclose(finder.predict(pixels), expected, atol=2e-5)


@pytest.mark.parametrize("fault", ["missing", "truncated", "wider"])
def test_weights_that_are_not_the_card_s_are_refused_as_they_load(fault, tmp_path):
    settled("polar")[0].save(tmp_path / "model")
    other = settled("polar", width=8)[0].weights()
    (file := tmp_path / "model/weights.safetensors").unlink()
    if fault != "missing":
        file.write_bytes(other[:-9] if fault == "truncated" else other)
    with pytest.raises(UserError, match="is missing, damaged or not this card's"):
        Predictor.load(tmp_path / "model")


def test_members_that_share_some_steps_score_as_each_does_alone():
    ways = [{}, {"field": 0.7}, {"level": True}, {"max_size": 17}, {}]
    networks = ["polar"] * 4 + ["wide-polar"]
    models, pixels = zip(
        *(settled(n, **w) for n, w in zip(networks, ways, strict=True)), strict=True
    )
    members = [Predictor.of(model).frozen() for model in models]
    alone = [predict_together([member], pixels[0])[0] for member in members]
    np.testing.assert_array_equal(predict_together(members, pixels[0]), alone)
