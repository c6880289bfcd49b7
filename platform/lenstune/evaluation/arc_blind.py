"""A baseline that cannot see an arc. What it finds, a finder could find by a shortcut."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from lenstune.mocks.finder.sky_noise import sky_noise

__all__ = ["arc_blind_probabilities", "arc_blind_traits"]

# The core's radius in pixels. The far sky is the corners, beyond this many half-widths.
_CORE, _FAR = 2, 1.1


def arc_blind_traits(pixels: np.ndarray, pixel_scale: float) -> np.ndarray:
    """The core, the noise and the far sky of stamps, in each band, as (stamps, traits).

    Like a finder's inputs, none depends on the unit of flux.
    """
    size = pixels.shape[-1]
    radii = np.hypot(*(np.indices((size, size)) - (size - 1) / 2))
    noise = sky_noise(pixels, pixel_scale)
    unit = noise.mean(axis=1, keepdims=True)
    unit[unit == 0] = 1
    far = np.percentile(pixels[..., radii > _FAR * size / 2], [2, 16, 50, 84, 95, 99.5], axis=-1)
    core = pixels[..., radii <= _CORE].mean(axis=-1) - far[2]
    traits = np.hstack([noise, core, *np.diff(far, axis=0)]) / unit
    colours = np.diff(np.arcsinh(core / unit), axis=1)
    return np.hstack([np.arcsinh(traits), colours])


def arc_blind_probabilities(
    traits: np.ndarray, labels: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Of the `others`, by trees that learn from these traits and labels."""
    trees = ExtraTreesClassifier(300, min_samples_leaf=2, class_weight="balanced", random_state=0)
    return trees.fit(traits, labels).predict_proba(others)
