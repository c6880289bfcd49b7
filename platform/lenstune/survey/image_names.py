"""Naming the images that each row's stamp was cut from."""

import os
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lenstune.storage.places import common_folder
from lenstune.survey.frames import Frame
from lenstune.survey.planning import Plan

__all__ = ["image_names"]


def image_names(plan: Plan, choices: np.ndarray, frames: Sequence[Frame]) -> np.ndarray:
    """Paths from the folder that holds all `frames`, with the HDU where a file has several.

    `choices` is (rows, bands), and indexes the frames of each row's batch.
    """
    root = str(common_folder([frame.path for frame in frames]))
    in_file = Counter(path for path, _ in {(frame.path, frame.science.hdu) for frame in frames})
    names = np.full(len(choices), "", object)
    for batch in plan.batches:
        own = [
            str(frame.path).removeprefix(root).lstrip(os.sep)
            + f"[{frame.science.hdu}]" * (in_file[frame.path] > 1)
            for frame in batch.frames
        ]
        names[batch.rows] = [
            " ".join(dict.fromkeys(own[n] for n in row)) for row in choices[batch.rows].tolist()
        ]
    return names
