"""Parts for networks that work on maps of (angle, radius)."""

import math

import torch
from torch import Tensor, nn

__all__ = ["WrapAngle", "circle"]


def circle(angles: int, radii: Tensor, first: float = 0.0) -> Tensor:
    """Points of (angle, radius, x and y) about the origin. The `first` angle is in steps."""
    angle = (torch.arange(angles, device=radii.device) + first) * (2 * math.pi / angles)
    return torch.stack([angle.cos(), angle.sin()], dim=-1)[:, None] * radii[:, None]


class WrapAngle(nn.Module):
    def __init__(self, rows: int) -> None:
        super().__init__()
        self.rows = rows

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([maps[:, :, -self.rows :], maps, maps[:, :, : self.rows]], dim=2)
