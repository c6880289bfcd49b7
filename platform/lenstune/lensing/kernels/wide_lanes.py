"""`lanes` with as many values as one of the processor's registers holds: 16 with AVX-512, else 8.

A loop that holds many sums at once would run out of registers if its lanes took two each.
"""

from llvmlite.binding import get_host_cpu_features

from lenstune.lensing.kernels.lanes import loader, repeater, store

__all__ = ["MAX_WIDTH", "WIDTH", "load", "repeated", "store"]

MAX_WIDTH = 16
WIDTH = MAX_WIDTH if get_host_cpu_features().get("avx512f") else 8

load, repeated = loader(WIDTH), repeater(WIDTH)
