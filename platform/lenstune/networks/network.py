"""What every architecture is: an encoder and a linear classifier."""

from torch import Tensor, nn

__all__ = ["Network", "convolution"]


class Network(nn.Module):
    """Adaptation methods work on the features between the two parts.

    `orientations` are those of `orient`'s eight that the network can tell apart: one from each set
    that its symmetry makes equal. A mean over them is the mean over all eight. Its model
    sets `bands`.
    """

    orientations: tuple[int, ...] = tuple(range(8))
    bands = 1

    def __init__(self, encoder: nn.Module, features: int, classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.classifier = nn.Linear(features, classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.classifier(self.encoder(images))


def convolution(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, padding: int | tuple[int, int] = 1
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
