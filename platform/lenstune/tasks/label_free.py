"""The scores that can choose a model without target labels."""

from typing import Literal

import numpy as np

from lenstune.metrics import label_free
from lenstune.networks.model import Outputs
from lenstune.training.problem import Figures

__all__ = [
    "CLEAR_LEAD",
    "DEFAULT_SELECTION",
    "DroppedScore",
    "LabelFreeScore",
    "label_free_figures",
]

LabelFreeScore = Literal[
    "expected_accuracy", "agreement", "neighbourhood_density", "weighted_source_accuracy"
]
# They chose worse models than the default on every shift. A stored search may still name one.
DroppedScore = Literal["information", "nuclear_norm", "thresholded_confidence", "source_accuracy"]
DEFAULT_SELECTION: LabelFreeScore = "expected_accuracy"
# That score cannot see all the harm that adapting does, so an adapted model must lead by this much.
CLEAR_LEAD = 0.02


def label_free_figures(
    selection: str,
    source_labels: np.ndarray,
    source: Outputs,
    target: Outputs,
    shares: tuple[float, ...],
    kept_accuracy: float,
) -> Figures:
    """Every score of one model, and as the `objective` the one that `selection` names.

    `source` is from the network that suits the source, and `kept_accuracy` is what the model that
    was made to suit the target still gets there.
    """
    correct = source.probabilities.argmax(axis=1) == source_labels
    scores = {
        "neighbourhood_density": label_free.neighbourhood_density(target.probabilities),
        "weighted_source_accuracy": label_free.weighted_source_accuracy(
            correct, source.features, target.features
        ),
    }
    # A sound adaptation may cost some accuracy on the source, and one that mixes the classes costs
    # far more. So that loss counts, but only in part. The overlap falls with what shift is left.
    labelled = (2 * scores["weighted_source_accuracy"] + kept_accuracy) / 3
    overlap = label_free.share_overlap(target.probabilities, shares)
    scores["expected_accuracy"] = labelled * overlap
    # Agreement is known only when all trials have ended. Until then, the default steers.
    steering = DEFAULT_SELECTION if selection == "agreement" else selection
    return {"objective": scores[steering]} | scores
