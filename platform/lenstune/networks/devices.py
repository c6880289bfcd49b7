"""The device that networks compute on: a GPU on which torch's kernels run, or else the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

import torch

from lenstune.errors import log

__all__ = ["default_device", "device_name", "exact_float32", "gpu_fault"]

# CUDA's words for a card that works, and that another program has for now.
_IN_USE = ("out of memory", "busy or unavailable")
# torch's precision is one setting for all threads.
_PRECISION = RLock()


@cache
def default_device() -> torch.device:
    """The first GPU that works, of those that this process sees. It warns of each before that."""
    for index in range(torch.cuda.device_count()):
        if (fault := gpu_fault(index)) is None:
            # Mixed precision asks what the current GPU can do.
            torch.cuda.set_device(index)
            return torch.device("cuda", index)
        log.warning("warning: GPU %d is passed over: %s", index, fault)
    return torch.device("cpu")


def gpu_fault(index: int) -> str | None:
    """Why torch cannot compute on that GPU, with the cure, or None if it can.

    Only a kernel tells: torch calls a card available even if it was built with no code for it.
    """
    if torch.backends.mps.is_built():
        return "it is Apple's, and lenstune computes only with CUDA."
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is built without CUDA. Install a build that has it."
    try:
        ones = torch.ones(1, 1, 4, 4, device=torch.device("cuda", index))
        torch.conv2d(ones, ones @ ones).item()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        if not any(words in cause for words in _IN_USE):
            return (
                f"torch {torch.__version__} cannot compute on it ({cause}). Install a build of "
                "torch that suits the card and its driver, or a newer driver."
            )
    return None


@contextmanager
def exact_float32(device: torch.device) -> Iterator[None]:
    """By default a GPU rounds a convolution's inputs to 10 bits, which moves scores by 0.002."""
    if device.type != "cuda":
        yield
        return
    convolutions, products = torch.backends.cudnn.conv, torch.backends.cuda.matmul  # type: ignore[attr-defined]
    with _PRECISION:
        before = convolutions.fp32_precision, products.fp32_precision
        convolutions.fp32_precision = products.fp32_precision = "ieee"
        try:
            yield
        finally:
            convolutions.fp32_precision, products.fp32_precision = before


def device_name(device: torch.device) -> str:
    """Such as "cpu" or "NVIDIA H100"."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
