"""The targets that the benchmarks of adaptation share."""

from dataclasses import replace
from functools import partial
from io import BytesIO

import numpy as np
from PIL import Image

from lenstune.cluster.mocks import cached_mocks
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import SubstructureMocks, substructure_order
from lenstune.stamps.writing import Stamps
from lenstune.storage.workspace import Workspace


def clipped(stamp, rng):
    """Saturated at 70% of its peak, on a sky that tilts by up to a tenth of that peak each way."""
    axis, angle, peak = np.linspace(-1, 1, len(stamp)), rng.uniform(0, 2 * np.pi), stamp.max()
    tilt = rng.uniform(0, 0.1) * (np.cos(angle) * axis + np.sin(angle) * axis[:, None])
    return np.minimum(stamp, 0.7 * peak) + tilt * peak


def compressed(stamp, rng):
    """Saved as a JPEG of quality 30, whose 8 bits run from the least pixel to the greatest."""
    step, file = np.ptp(stamp) / 255, BytesIO()
    Image.fromarray(np.uint8(np.round((stamp - stamp.min()) / step))).save(file, "JPEG", quality=30)
    return np.asarray(Image.open(file)) * step + stamp.min()


# Changes to the paper's target, and what is then done to each stamp that no mock could show.
SHIFTS = {
    "none": ({"domain": "source"}, None),
    "paper": ({}, None),
    "other": (
        {
            "target.seeing": [0.3, 0.4],
            "target.blobs.count": [2, 5],
            "target.halo_axis_ratio": [0.7, 0.95],
        },
        None,
    ),
    "lens-light": (
        {"target.lens_light.brightness": [0.5, 2], "target.noise_correlation": 0.06},
        None,
    ),
    "clipped": ({}, clipped),
    "jpeg": ({}, compressed),
}


class Shifted:
    """A simulator of that target."""

    def __init__(self, shift, seed, preset="quick"):
        changes, self.spoil = SHIFTS[shift]
        self.recipe = SubstructureRecipe.preset(preset, "target").changed(changes)
        self.mocks, self.seed = SubstructureMocks(self.recipe, seed), seed

    def __call__(self, indices):
        stamps = self.mocks(indices)
        return Stamps(self._spoilt(stamps.pixels, indices), stamps.table["id", "label", "split"])

    def training_batch(self, indices, strength):
        pixels, labels = self.mocks.training_batch(indices, strength)
        return self._spoilt(pixels, indices), labels

    def _spoilt(self, pixels, indices):
        for stamp, index in zip(pixels, indices, strict=True) if self.spoil else ():
            stamp[0] = self.spoil(stamp[0], np.random.default_rng([self.seed, index]))
        return pixels


def stored(shift, count, seed, preset="quick"):
    make = partial(Shifted, shift, seed, preset)
    order = substructure_order(make().recipe, count, seed)
    manifest = order.manifest.changed({"recipe.mocks": shift})
    return cached_mocks(replace(order, make_mocks=make, manifest=manifest), Workspace.at())


def hits(predict, test):
    """100 for each test stamp that is classed rightly, and 0 for the others."""
    return 100.0 * (predict(test.pixels[:]).argmax(axis=1) == np.asarray(test.table["label"]))


def mean_and_range(values, form=".1f"):
    ends = f" ({min(values):{form}} to {max(values):{form}})" * (len(values) > 1)
    return f"{np.mean(values):{form}}{ends}"
