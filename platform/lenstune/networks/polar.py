"""A network that sees each galaxy unrolled about its own centre, where an arc is a straight line.

A galaxy's own light is nearly the same on opposite sides, and an arc's is not. So beside the image
the network gets its differences from the opposite side and from the mean at each radius.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lenstune.imaging.preprocessing import smoothed
from lenstune.networks.network import Network
from lenstune.networks.unrolling import circle, pixel_centres, wrapped_convolution

__all__ = ["galaxy_centre", "polar"]

RADII, ANGLES = 24, 48
# As shares of the stamp's half-width.
INNERMOST, OUTERMOST, CENTRING_REACH = 0.05, 0.85, 0.12


def galaxy_centre(images: Tensor) -> Tensor:
    """x and y of the peak near each image's centre, as shares of its half-width.

    Catalogue positions are often a pixel off, which would look like a one-sided arc.
    """
    light, axis = smoothed(images.mean(dim=1)), pixel_centres(images)[1:-1]
    nearness = -(axis[:, None] ** 2 + axis**2) / (2 * CENTRING_REACH**2)
    # The stretch is logarithmic at the peak, so this weighs pixels by flux to the fourth power.
    weight = (4 * light + nearness).flatten(1).softmax(dim=1).view_as(light)
    return torch.stack([weight.sum(dim=1) @ axis, weight.sum(dim=2) @ axis], dim=1)


class Unroll(nn.Module):
    """Resample to (angle, radius), more finely towards the centre."""

    def forward(self, images: Tensor) -> Tensor:
        steps = torch.linspace(0, 1, RADII, device=images.device)
        radii = INNERMOST + (OUTERMOST - INNERMOST) * (steps + steps**2) / 2
        grid = galaxy_centre(images)[:, None, None] + circle(ANGLES, radii)
        light = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
        channels = [
            light / 2,
            2 * (light - light.roll(ANGLES // 2, dims=2)),
            2 * (light - light.mean(dim=2, keepdim=True)),
            (2 * steps - 1).expand(len(images), 1, ANGLES, RADII),
        ]
        return torch.cat(channels, dim=1).contiguous(memory_format=torch.channels_last)


def polar(bands: int, classes: int, width: int) -> Network:
    encoder = nn.Sequential(
        Unroll(),
        wrapped_convolution(3 * bands + 1, width, kernel=5, stride=(2, 1)),
        wrapped_convolution(width, 2 * width, stride=(1, 2)),
        wrapped_convolution(2 * width, 2 * width, stride=2),
        wrapped_convolution(2 * width, 2 * width),
        wrapped_convolution(2 * width, 4 * width, stride=2),
        wrapped_convolution(4 * width, 4 * width),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )
    return Network(encoder, 4 * width, classes)
