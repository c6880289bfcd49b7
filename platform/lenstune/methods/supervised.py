"""Cross-entropy on labelled source images."""

import math

from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Adam

from lenstune.methods.method import LabelledBatch, Losses, Method, Optimisation
from lenstune.networks.network import Network

__all__ = ["Supervised", "one_cycle"]

WARM_UP = 0.15


def one_cycle(progress: float) -> float:
    """The learning rate as a share of its peak: up from 1/25, then down to 0 by a cosine."""
    if progress < WARM_UP:
        return 0.04 + 0.96 * progress / WARM_UP
    return (1 + math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2


class Supervised(Method):
    adapts = False

    def __init__(self, network: Network, settings: Optimisation, balanced_target: bool) -> None:
        super().__init__(network, settings, balanced_target)
        self.optimiser = Adam(
            network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
        )

    def step(self, source: LabelledBatch, target: Tensor | None, progress: float) -> Losses:
        if self.settings.schedule == "one-cycle":
            self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate * one_cycle(progress)
        self.network.train()
        loss = cross_entropy(self.network(source.images), source.labels)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return {"loss": loss.detach()}
