"""Sharing this process's cores between threads that each score a whole batch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import numpy as np

from lenstune.ensemble.ensemble import Ensemble

__all__ = ["scoring_threads"]


@contextmanager
def scoring_threads(finder: Ensemble, most: int) -> Iterator[int]:
    """One for each core, or for each of OMP_NUM_THREADS, up to `most`. Torch gets those left over.

    Whole batches keep the cores busier than torch's own threads do on such small networks.
    """
    cores = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        cores = int(asked) or cores
    threads = max(1, min(cores, most))
    # Once it has freed a block this large, glibc keeps a batch's memory for the next. Otherwise a
    # twentieth of the run goes on taking the same pages from the system again.
    np.empty(30 * 2**20, np.uint8)
    if finder.is_compiled:
        yield threads
        return
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(max(1, before // threads))
    try:
        yield threads
    finally:
        torch.set_num_threads(before)
