"""Places in an image, as torch's `grid_sample` takes them."""

import torch
from torch import Tensor

__all__ = ["pixel_centres"]


def pixel_centres(images: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Along one axis, where the image's edges are at −1 and 1."""
    size = images.shape[-1]
    return (torch.arange(size, dtype=dtype, device=images.device) * 2 + 1) / size - 1
