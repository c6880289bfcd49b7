"""Sending values to a GPU without waiting for the work that it has queued."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

__all__ = ["upload", "upload_like"]


def upload(values: ArrayLike, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """On a CPU, it may share the memory of `values`.

    `torch.tensor`, `new_tensor` and a plain `to` all stop until the GPU is idle.
    """
    tensor = torch.as_tensor(values, dtype=dtype)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def upload_like(values: ArrayLike, tensor: Tensor) -> Tensor:
    return upload(values, tensor.device, tensor.dtype)
