"""ResNet-18, the network of both papers."""

from torch import nn

from lenstune.networks.network import Network

__all__ = ["resnet18"]


def resnet18(bands: int, classes: int, width: int) -> Network:
    """torchvision's, for any number of bands. Its width is fixed."""
    from torchvision import models

    encoder = models.resnet18()
    encoder.conv1 = nn.Conv2d(bands, 64, kernel_size=7, stride=2, padding=3, bias=False)
    features, encoder.fc = encoder.fc.in_features, nn.Identity()
    return Network(encoder, features, classes)
