"""The sky level and noise of stamps, measured from their own pixels."""

import torch
from torch import Tensor

__all__ = ["sky_and_noise"]


def sky_and_noise(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Median and σ of each stamp's outer frame, both as (stamps, bands, 1, 1).

    σ is the distance from the median down to the 16th percentile, which neighbours hardly move.
    The frame is the same in all eight orientations, and nothing here depends on the flux unit.
    """
    size = pixels.shape[-1]
    margin = max(2, size // 12)
    frame = torch.ones(size, size, dtype=torch.bool, device=pixels.device)
    frame[margin:-margin, margin:-margin] = False
    values = pixels[..., frame]
    count = values.shape[-1]
    median = values.kthvalue(count // 2 + 1, dim=-1).values
    low = values.kthvalue(round(0.1587 * count) + 1, dim=-1).values
    return median[..., None, None], (median - low)[..., None, None]
