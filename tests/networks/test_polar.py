import numpy as np
import pytest
import torch

from lenstune.imaging.augmentation import orient
from lenstune.networks.polar import off_colour, polar, wide_polar


def settled(bands, width, size, build=polar):
    """A network with batch norms unlike a new one's, and images that it tells apart."""
    torch.manual_seed(0)
    network = build(bands, 2, width)
    images = torch.randn(11, bands, size, size) * torch.linspace(0.5, 3, 11)[:, None, None, None]
    for part in network.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            torch.nn.init.normal_(part.weight)
            torch.nn.init.normal_(part.bias, std=0.3)
            part.momentum = 1
    network(images)
    return network.eval().requires_grad_(False), images


@pytest.mark.parametrize("build", [polar, wide_polar])
@pytest.mark.parametrize("size", [32, 33])
def test_all_eight_orientations_give_one_answer(size, build):
    network, images = settled(2, 6, size, build)
    expected = network.encoder(images)
    assert expected.std(dim=0).max() > 0.1
    for orientation in range(1, 8):
        found = network.encoder(orient(images, orientation))
        np.testing.assert_allclose(found, expected, atol=3e-4)


def test_the_wide_network_reads_every_pixel_from_a_small_ring_to_the_edge():
    radii = np.hypot(*(np.indices((72, 72)) - 35.5)) * 0.35
    ring = (radii > 1) & (radii < 12)
    read = {}
    for build in (polar, wide_polar):
        images = torch.zeros(1, 1, 72, 72, requires_grad=True)
        build(1, 2, 2).encoder[0](images)[:, 0].sum().backward()
        read[build] = np.mean(images.grad[0, 0].numpy()[ring] > 0.005)
    assert read[polar] < 0.75 < 0.99 < read[wide_polar]


def test_only_what_has_another_colour_than_the_galaxy_is_off_colour():
    red, blue = torch.tensor([[1.0, 2, 2], [2, -1, 0]])[..., None, None]
    flux = red * 100 * torch.exp(-torch.arange(24) / 3).expand(48, 24)
    flux[:, 5:9, 12:15] += 30 * red
    arc = torch.zeros_like(flux)
    arc[:, 20:30, 10:12] = blue
    np.testing.assert_allclose(off_colour((flux + arc).asinh()[None])[0].sinh(), arc, atol=2e-3)


def test_a_star_at_three_arcsec_does_not_move_the_wide_networks_centre():
    y, x = (torch.from_numpy(np.indices((72, 72))).float() - 35.5) * 0.35
    galaxy, star = (torch.exp(-((x - at) ** 2 + y**2) / 0.6) for at in (0.2, -3))
    unroll = wide_polar(1, 2, 2).encoder[0]
    alone, beside = (unroll((20 * galaxy + peak * star).asinh()[None, None]) for peak in (0, 2000))
    np.testing.assert_allclose(beside[0, 0, :, 0], alone[0, 0, :, 0], atol=0.02)
