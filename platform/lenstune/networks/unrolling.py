"""Parts for networks that work on maps of (angle, radius)."""

import math

import torch
from torch import Tensor, nn

from lenstune.networks.network import convolution

__all__ = ["circle", "pixel_centres", "wrapped_convolution"]


def pixel_centres(images: Tensor) -> Tensor:
    """Along one axis, where the image's edges are at −1 and 1."""
    size = images.shape[-1]
    return (torch.arange(size, device=images.device) * 2 + 1) / size - 1


def circle(angles: int, radii: Tensor) -> Tensor:
    """Points of (angle, radius, x and y) about the origin."""
    angle = torch.arange(angles, device=radii.device) * (2 * math.pi / angles)
    return torch.stack([angle.cos(), angle.sin()], dim=-1)[:, None] * radii[:, None]


class WrapAngle(nn.Module):
    def __init__(self, rows: int) -> None:
        super().__init__()
        self.rows = rows

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([maps[:, :, -self.rows :], maps, maps[:, :, : self.rows]], dim=2)


def wrapped_convolution(
    inputs: int, outputs: int, kernel: int = 3, stride: int | tuple[int, int] = 1
) -> nn.Sequential:
    """Periodic in angle, and padded with zeros in radius."""
    layer = convolution(inputs, outputs, kernel, stride, padding=(0, kernel // 2))
    return nn.Sequential(WrapAngle(kernel // 2), layer)
