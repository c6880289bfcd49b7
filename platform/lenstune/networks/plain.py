"""A plain six-layer convolutional network, small enough to train on a CPU."""

from torch import nn

from lenstune.networks.network import Network, convolution

__all__ = ["plain"]


def plain(bands: int, classes: int, width: int) -> Network:
    # The first layer strides, since activations at full resolution cost a CPU the most.
    encoder = nn.Sequential(
        convolution(bands, width, kernel=5, stride=2, padding=2),
        convolution(width, width),
        convolution(width, 2 * width, stride=2),
        convolution(2 * width, 2 * width),
        convolution(2 * width, 4 * width, stride=2),
        convolution(4 * width, 4 * width),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )
    return Network(encoder, 4 * width, classes)
