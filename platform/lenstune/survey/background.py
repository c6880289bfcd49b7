"""The sky's level and noise among pixels that also hold sources."""

import numpy as np

__all__ = ["level_and_scatter"]


def level_and_scatter(values: np.ndarray) -> tuple[float, float]:
    """The median of the finite values, and its distance down to their 16th percentile.

    That is σ for Gaussian noise, and is taken on the faint side, where sources do not reach.
    """
    # NumPy sorts in a fraction of the time that it takes to find two percentiles.
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return 0.0, 0.0
    places = np.array([0.1587, 0.5]) * (len(values) - 1)
    below, above = (
        values[whole(places).astype(int)].astype(float) for whole in (np.floor, np.ceil)
    )
    low, middle = below + places % 1 * (above - below)
    return float(middle), float(middle - low)
