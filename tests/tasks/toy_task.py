"""A whole task, as a newcomer would add one: is the star in a stamp single or double?"""

import numpy as np

from lenstune.methods.method import Shares
from lenstune.metrics.classification import accuracy
from lenstune.stamps.grid import Grid
from lenstune.tasks.task import HeldOutSets, Task, TaskData
from lenstune.training.problem import Assessment, Labelled

GRID = Grid(bands=("r",), size=16, pixel_scale=0.2)
CLASSES = ("single", "double")


def stars(count, rng):
    labels, (y, x) = np.arange(count) % 2, np.indices(GRID.shape[1:]) - 7.5
    offset = 3 * labels[:, None, None, None]
    light = sum(np.exp(-((x - side * offset) ** 2 + y**2) / 4) for side in (-1, 1))
    return Labelled(np.float32(rng.normal(20 * light)), labels)


class Stars(TaskData):
    name, classes, grid, encoding, shares = "doubles", CLASSES, GRID, "linear", Shares.even(2)

    def problem(self, fold=None):
        return self

    def batch(self, size, rng, strength, like_target):
        return stars(size, rng)

    def assess(self, model, unadapted=None, on_source=None):
        validation = stars(40, np.random.default_rng(1))
        return Assessment(
            {"objective": accuracy(validation.labels, model.predict(validation.pixels))}
        )

    def held_out(self, limit):
        return HeldOutSets({"source": stars(limit, np.random.default_rng(2))})


class Doubles(Task):
    name, classes, grid = "doubles", CLASSES, GRID
    presets = {"quick": {"width": 4, "steps": 60, "batch_size": 16, "evaluations": 1}}  # noqa: RUF012

    def data(self, plan, cache):
        return Stars()
