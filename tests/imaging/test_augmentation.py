import numpy as np
import pytest
import torch

from lenstune.imaging.augmentation import Augmentation, orient


def spots(count, radius, size=49):
    y, x = np.indices((size, size)) - (size - 1) / 2
    spot = np.exp(-((x - radius) ** 2 + y**2) / 8)
    return torch.tensor(spot, dtype=torch.float32).expand(count, 1, size, size)


def centroids(pixels):
    images = pixels[:, 0].numpy()
    y, x = np.indices(images.shape[1:]) - (images.shape[-1] - 1) / 2
    return (images * (x + 1j * y)).sum(axis=(1, 2)) / images.sum(axis=(1, 2))


def test_the_eight_orientations_are_all_different():
    image = torch.arange(9.0).reshape(3, 3)
    assert len({tuple(orient(image, k).flatten().tolist()) for k in range(8)}) == 8


def test_zoom_spans_its_range_about_the_centre():
    moved = centroids(Augmentation(flips=False, zoom=1.3)(spots(200, 10), np.random.default_rng(0)))
    assert moved.real.min() == pytest.approx(10 / 1.3, abs=0.15)
    assert moved.real.max() == pytest.approx(13, abs=0.15)
    assert abs(moved.imag).max() < 0.01


def test_rotation_keeps_the_radius():
    augment = Augmentation(flips=False, rotation=30)
    moved = centroids(augment(spots(200, 10), np.random.default_rng(0)))
    assert abs(moved) == pytest.approx(10, abs=0.03)
    assert np.degrees(abs(np.angle(moved))).max() == pytest.approx(30, abs=1)


def test_shift_is_in_pixels():
    moved = centroids(Augmentation(flips=False, shift=4)(spots(200, 0), np.random.default_rng(0)))
    assert abs(moved.real).max() == pytest.approx(4, abs=0.15)


@pytest.mark.parametrize("unit", [1e-12, 1e4])
def test_interpolation_leaves_the_noise_as_it_was_even_in_the_corners(unit):
    sky = torch.randn(200, 1, 48, 48, generator=torch.Generator().manual_seed(0)) * unit
    warped = Augmentation(rotation=180, zoom=1.3, shift=2)(sky, np.random.default_rng(0)) / unit
    assert warped[..., 16:32, 16:32].std() == pytest.approx(1, abs=0.02)
    assert warped[..., :3, :3].std() == pytest.approx(1, abs=0.05)


def test_added_noise_is_in_units_of_the_stamps_own():
    sky = torch.randn(600, 1, 48, 48, generator=torch.Generator().manual_seed(0)) * 5
    noisier = Augmentation(noise=2)(sky, np.random.default_rng(0))
    # The mean square of a uniform draw from 0 to 2 is 4 / 3.
    assert noisier.var() / 25 == pytest.approx(1 + 4 / 3, rel=0.06)
