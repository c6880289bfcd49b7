"""The scores that can choose a model without target labels."""

from typing import Literal

import numpy as np

from lenstune.metrics import label_free
from lenstune.networks.model import Outputs
from lenstune.training.problem import Figures

__all__ = ["CLEAR_LEAD", "DEFAULT_SELECTION", "LabelFreeScore", "label_free_figures"]

LabelFreeScore = Literal[
    "expected_accuracy",
    "agreement",
    "information",
    "nuclear_norm",
    "neighbourhood_density",
    "weighted_source_accuracy",
    "thresholded_confidence",
    "source_accuracy",
]
DEFAULT_SELECTION: LabelFreeScore = "expected_accuracy"
# That score cannot see all the harm that adapting does, so an adapted model must lead by this much.
CLEAR_LEAD = 0.02


def label_free_figures(
    selection: LabelFreeScore,
    source_labels: np.ndarray,
    source: Outputs,
    target: Outputs,
    shares: tuple[float, ...],
) -> Figures:
    """Every score of one model, and as the `objective` the one that `selection` names."""
    correct = source.probabilities.argmax(axis=1) == source_labels
    scores = {
        "information": label_free.information(target.probabilities, shares),
        "nuclear_norm": label_free.nuclear_norm(target.probabilities, shares),
        "neighbourhood_density": label_free.neighbourhood_density(target.probabilities),
        "weighted_source_accuracy": label_free.weighted_source_accuracy(
            correct, source.features, target.features
        ),
        "thresholded_confidence": label_free.thresholded_confidence(
            correct, source.probabilities, target.probabilities
        ),
        "source_accuracy": float(correct.mean()),
    }
    # The first factor is what the model could do with no shift, and the second falls with one.
    overlap = label_free.share_overlap(target.probabilities, shares)
    scores["expected_accuracy"] = scores["weighted_source_accuracy"] * overlap
    # Agreement is known only when all trials have ended. Until then, the default steers.
    steering = DEFAULT_SELECTION if selection == "agreement" else selection
    return {"objective": scores[steering]} | scores
