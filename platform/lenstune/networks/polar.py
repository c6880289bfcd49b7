"""A network that sees each galaxy unrolled about its own centre, where an arc is a straight line.

A galaxy's own light is nearly the same on opposite sides, and an arc's is not. So beside the image
the network gets its differences from the opposite side and from the mean at each radius.

A quarter turn of the stamp shifts the unrolled map by a whole number of strides, and a mirror image
reverses it, which swaps each filter with its twin. So all eight orientations give one answer.

`polar_maps` and `compiled_polar` run the trained network without torch, and must follow any change.
"""

from dataclasses import astuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lenstune.imaging.affine import pixel_centres
from lenstune.imaging.preprocessing import asinh, smoothed
from lenstune.networks.field_norm import FieldNorm
from lenstune.networks.network import Network
from lenstune.networks.polar_maps import ANGLES, RADII, UNROLLINGS, Unrolling
from lenstune.networks.unrolling import WrapAngle, circle

__all__ = ["MirroredConvolution", "Polar", "UnrollGalaxy", "galaxy_centre", "polar", "wide_polar"]


def galaxy_centre(images: Tensor, reach: float = 0.12, power: int = 1) -> Tensor:
    """x and y of the peak near each image's centre, as shares of its half-width.

    Catalogue positions are often a pixel off, which would look like a one-sided arc. With a
    `power` above 1, not even a bright star can draw the centre from much beyond the `reach`.
    """
    light, axis = smoothed(images.mean(dim=1)), pixel_centres(images)[1:-1]
    nearness = -(((axis[:, None] ** 2 + axis**2) / (2 * reach**2)) ** power)
    # The stretch is logarithmic at the peak, so this weighs pixels by flux to the fourth power.
    weight = (4 * light + nearness).flatten(1).softmax(dim=1).view_as(light)
    return torch.stack([weight.sum(dim=1) @ axis, weight.sum(dim=2) @ axis], dim=1)


def off_colour(light: Tensor) -> Tensor:
    """What is left of unrolled asinh maps once all light of the galaxy's own colour is taken out.

    That takes the other members of its group too, and leaves an arc, whether bluer or redder.
    """
    growing = light.clamp(-12, 12).exp()
    flux = (growing - 1 / growing) / 2
    colour = flux[..., 1:5].mean(dim=(2, 3), keepdim=True).clamp(min=0) + 1e-3
    colour = colour / colour.norm(dim=1, keepdim=True)
    return asinh(flux - colour * (colour * flux).sum(dim=1, keepdim=True))


class UnrollGalaxy(nn.Module):
    """Resample to (angle, radius), more finely towards the centre."""

    def __init__(self, unrolling: Unrolling) -> None:
        super().__init__()
        self.unrolling = unrolling

    def forward(self, images: Tensor) -> Tensor:
        innermost, outermost, centring, fineness, colours = astuple(self.unrolling)
        steps = torch.linspace(0, 1, RADII * fineness, device=images.device)
        radii = innermost + (outermost - innermost) * (steps + steps**2) / 2
        # A mirror image must take cells to cells, so their points lie evenly about their middles.
        points = circle(ANGLES * fineness, radii, first=(1 - fineness) / 2)
        grid = galaxy_centre(images, *centring)[:, None, None] + points
        light = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
        if fineness > 1:
            light = functional.avg_pool2d(light, fineness)
            steps = steps.view(RADII, fineness).mean(dim=1)
        channels = [
            light / 2,
            2 * (light - light.roll(ANGLES // 2, dims=2)),
            2 * (light - light.mean(dim=2, keepdim=True)),
            (2 * steps - 1).expand(len(images), 1, ANGLES, RADII),
        ]
        if colours and images.shape[1] > 1:
            channels.append(1.5 * off_colour(light))
        return torch.cat(channels, dim=1).contiguous(memory_format=torch.channels_last)


class MirroredConvolution(nn.Module):
    """Convolution, batch norm and ReLU with pairs of filters, each the other reversed in angle.

    The second half of the channels are the twins of the first. `paired` says that the inputs are
    such twins too. Twins share their statistics.
    """

    def __init__(
        self,
        inputs: int,
        pairs: int,
        kernel: int = 3,
        stride: tuple[int, int] = (1, 1),
        paired: bool = True,
    ) -> None:
        super().__init__()
        self.paired = paired
        self.wrap = WrapAngle(kernel // 2)
        self.filters = nn.Conv2d(inputs, pairs, kernel, stride, (0, kernel // 2), bias=False)
        self.norm = FieldNorm(pairs)

    def forward(self, maps: Tensor) -> Tensor:
        first = self.filters.weight
        twins = first.flip(2).roll(self.paired * first.shape[1] // 2, dims=1)
        maps = functional.conv2d(
            self.wrap(maps),
            torch.cat([first, twins]),
            None,
            self.filters.stride,
            self.filters.padding,
        )
        return self.norm(maps).relu()


class MeanOfPairs(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean(dim=(2, 3)).unflatten(1, (2, -1)).mean(dim=1)


class Polar(Network):
    orientations = (0,)


def polar(bands: int, classes: int, width: int) -> Network:
    return _on(UNROLLINGS["polar"], bands, classes, width)


def wide_polar(bands: int, classes: int, width: int) -> Network:
    """From a 1″ ring to the edge of a 26″ stamp. Far out, `polar` would skip most of the pixels."""
    return _on(UNROLLINGS["wide-polar"], bands, classes, width)


def _on(unrolling: Unrolling, bands: int, classes: int, width: int) -> Network:
    pairs, maps = -(-width // 2), unrolling.channels(bands)
    # The strides in angle multiply to 12, a quarter of `ANGLES`.
    encoder = nn.Sequential(
        UnrollGalaxy(unrolling),
        MirroredConvolution(maps, pairs, kernel=5, stride=(2, 1), paired=False),
        MirroredConvolution(2 * pairs, 2 * pairs, stride=(1, 2)),
        MirroredConvolution(4 * pairs, 2 * pairs, stride=(2, 2)),
        MirroredConvolution(4 * pairs, 2 * pairs),
        MirroredConvolution(4 * pairs, 6 * pairs, stride=(3, 2)),
        MirroredConvolution(12 * pairs, 8 * pairs),
        MeanOfPairs(),
    )
    return Polar(encoder, 8 * pairs, classes)
