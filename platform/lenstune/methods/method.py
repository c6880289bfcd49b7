"""What every training method is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import isclose
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator
from torch import Tensor, nn
from torch.func import functional_call
from torch.optim import Optimizer

from lenstune.imaging.uploads import upload_like
from lenstune.networks.network import Network
from lenstune.settings import Settings

__all__ = [
    "LabelledBatch",
    "Losses",
    "Method",
    "Optimisation",
    "Shares",
    "Views",
    "descend",
    "leaving_statistics",
]

Losses = dict[str, Tensor]


class Optimisation(Settings):
    """The defaults are those of each method's paper. `options` are for a user's own method.

    Without `target_loss` a method takes the same steps on the same views, but learns only from the
    source. That is its control.
    """

    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 5e-5
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    target_loss: bool = True
    discriminator_learning_rate: PositiveFloat = 1e-4
    relative_threshold: float = Field(default=0.9, ge=0, le=1)
    confidence_threshold: float = Field(default=0.968, ge=0, lt=1)
    teacher_decay: float = Field(default=0.999, ge=0, lt=1)
    consistency_weight: NonNegativeFloat = 3.0
    balance_weight: NonNegativeFloat = 0.005
    shared_statistics: bool = True
    options: dict[str, bool | int | float | str] = Field(default_factory=dict)

    @field_validator("options")
    @classmethod
    def _read_switches(cls, options: dict[str, Any]) -> dict[str, Any]:
        """They have no types to go by, and as text `no` would be true."""
        words = {"yes": True, "on": True, "no": False, "off": False}
        return {key: words.get(str(value).lower(), value) for key, value in options.items()}


@dataclass(frozen=True)
class Views:
    """A batch of stamps. Each call augments them afresh, and gives what a network takes."""

    weak: Callable[[], Tensor]
    strong: Callable[[], Tensor]


@dataclass(frozen=True)
class LabelledBatch:
    images: Views
    labels: Tensor


@dataclass(frozen=True)
class Shares:
    """Each class's share of a training batch, and the share that the target is taken to hold."""

    training: tuple[float, ...]
    target: tuple[float, ...]

    @classmethod
    def even(cls, classes: int) -> "Shares":
        return cls((1 / classes,) * classes, (1 / classes,) * classes)

    @property
    def match(self) -> bool:
        """False for a survey. Its batch statistics would rescale ordinary galaxies to look like a
        batch that is half lenses, so a method must then keep the source model's."""
        pairs = zip(self.training, self.target, strict=True)
        return all(isclose(ours, theirs, rel_tol=0.1) for ours, theirs in pairs)

    def on_target(self, logits: Tensor) -> Tensor:
        """Logits moved from the training shares to the target's, by Bayes' rule."""
        return logits + upload_like(np.divide(self.target, self.training), logits).log()


class Method(ABC):
    """Owns its modules and optimisers. It cannot peek at target labels, as it never gets them.

    A method that `adapts` starts from a source model and gets target images, `target_ratio` for
    each source image. One that `compares_domains` gets source batches with the target's class
    shares and weak view. Attributes that are modules, optimisers or tensors are saved with each
    checkpoint.
    """

    adapts: ClassVar[bool] = True
    compares_domains: ClassVar[bool] = False
    target_ratio: ClassVar[int] = 1

    def __init__(self, network: Network, settings: Optimisation, shares: Shares) -> None:
        self.network = network
        self.settings = settings
        self.shares = shares

    @abstractmethod
    def step(self, source: LabelledBatch, target: Views, progress: float) -> Losses:
        """One update. `progress` runs from 0 to 1 over the training."""

    def delivered_network(self) -> Network:
        return self.network

    def source_network(self) -> Network:
        """The one for source stamps, where the delivered one has been made to suit the target."""
        return self.delivered_network()

    def state_dict(self) -> dict[str, Any]:
        parts = self._parts().items()
        return {k: part if isinstance(part, Tensor) else part.state_dict() for k, part in parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            if isinstance(part, Tensor):
                part.detach().copy_(state[name])
            else:
                part.load_state_dict(state[name])

    def _parts(self) -> dict[str, nn.Module | Optimizer | Tensor]:
        kinds = nn.Module, Optimizer, Tensor
        return {name: part for name, part in vars(self).items() if isinstance(part, kinds)}


def leaving_statistics(module: nn.Module, images: Tensor) -> Tensor:
    """A forward pass that does not move the running statistics of batch norm."""
    buffers = {name: buffer.clone() for name, buffer in module.named_buffers()}
    return functional_call(module, buffers, images)


def descend(optimiser: Optimizer, loss: Tensor) -> None:
    """One step down `loss`. Mixed precision is for forward passes only."""
    with torch.autocast(loss.device.type, enabled=False):
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
