"""All that decides how one model is trained."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from lenstune.imaging.augmentation import Augmentation
from lenstune.imaging.preprocessing import Preprocessing
from lenstune.methods.adda import Adda
from lenstune.methods.method import Method, Optimisation
from lenstune.methods.supervised import Supervised
from lenstune.networks.model import Architecture

__all__ = ["METHODS", "MethodName", "TrainingSettings"]

MethodName = Literal["supervised", "adda"]
METHODS: dict[str, type[Method]] = {"supervised": Supervised, "adda": Adda}


class TrainingSettings(Optimisation):
    """`curriculum` makes the signal that many times stronger at first, and anneals it to the truth.

    The signal is the mass of the substructure. `evaluations` are spread evenly over the steps.
    """

    method: MethodName = "supervised"
    network: Architecture = "plain"
    width: PositiveInt = 16
    preprocessing: Preprocessing = Preprocessing()
    augment: Augmentation = Augmentation()
    steps: PositiveInt = 1000
    batch_size: int = Field(default=64, ge=2)
    evaluations: PositiveInt = 4
    curriculum: float = Field(default=1.0, ge=1, le=8)
    seed: NonNegativeInt = 0

    @property
    def adapts(self) -> bool:
        return METHODS[self.method].adapts
