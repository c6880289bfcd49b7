"""What every training method is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.optim import Optimizer

from lenstune.networks.network import Network
from lenstune.settings import Settings

__all__ = ["LabelledBatch", "Losses", "Method", "Optimisation"]

Losses = dict[str, Tensor]


class Optimisation(Settings):
    """All methods use Adam. `schedule` is the supervised method's; ADDA's rates are constant."""

    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 5e-5
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    discriminator_learning_rate: PositiveFloat = 1e-4


@dataclass(frozen=True)
class LabelledBatch:
    images: Tensor
    labels: Tensor


class Method(ABC):
    """Owns its modules and optimisers. It cannot peek at target labels, as it never gets them.

    A method that `adapts` starts from a source model and gets target images. `balanced_target` is
    false where the target's classes have other shares than a training batch's, as in a survey.
    """

    adapts: ClassVar[bool]

    def __init__(self, network: Network, settings: Optimisation, balanced_target: bool) -> None:
        self.network = network
        self.settings = settings
        self.balanced_target = balanced_target

    @abstractmethod
    def step(self, source: LabelledBatch, target: Tensor | None, progress: float) -> Losses:
        """One update. `progress` runs from 0 to 1 over the training."""

    def delivered_network(self) -> Network:
        return self.network

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def _parts(self) -> dict[str, nn.Module | Optimizer]:
        return {k: v for k, v in vars(self).items() if isinstance(v, nn.Module | Optimizer)}
