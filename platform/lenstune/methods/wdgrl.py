"""Wasserstein distance guided representation learning (Shen et al. 2018)."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Adam

from lenstune.methods.method import LabelledBatch, Losses, Optimisation, Shares, Views, descend
from lenstune.methods.optimisers import SingleOptimiserMethod
from lenstune.networks.network import Network

__all__ = ["Wdgrl"]

HIDDEN, CRITIC_STEPS, PENALTY = 100, 5, 10.0


class Wdgrl(SingleOptimiserMethod):
    """One encoder learns the source's classes, and to bring the two domains' features together.

    A critic f measures how far apart they are, with its slope held near 1 between them:

        W           = mean f(h_s) − mean f(h_t)
        critic loss = −W + γ mean (|∇f| − 1)²
        loss        = H(Y, Z_s) + λ W

    Each domain has its own batch statistics. The source batch has the target's class shares.
    """

    compares_domains = True

    def __init__(self, network: Network, settings: Optimisation, shares: Shares) -> None:
        super().__init__(network, settings, shares)
        # The same weights, with running statistics of its own.
        self.on_source = deepcopy(network, {id(weight): weight for weight in network.parameters()})
        self.critic = nn.Sequential(
            nn.Linear(network.classifier.in_features, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)
        ).to(network.classifier.weight.device)
        self.critic_optimiser = Adam(self.critic.parameters(), settings.discriminator_learning_rate)

    def step(self, source: LabelledBatch, target: Views, progress: float) -> Losses:
        on_source = self.on_source.train(self.shares.match).encoder(source.images.weak())
        on_target = self.network.train(self.shares.match).encoder(target.weak())
        for _ in range(CRITIC_STEPS):
            self._train_critic(on_source.detach().float(), on_target.detach().float())

        distance = self.critic(on_source).mean() - self.critic(on_target).mean()
        logits = self.shares.on_target(self.network.classifier(on_source).float())
        weight = self.settings.target_loss * self.settings.distance_weight
        loss = cross_entropy(logits, source.labels) + weight * distance
        self.update(loss, progress)
        return {"loss": loss, "distance": distance}

    def source_network(self) -> Network:
        return self.on_source

    def _train_critic(self, source: Tensor, target: Tensor) -> None:
        between = torch.lerp(source, target, torch.rand_like(source[:, :1]))
        points = torch.stack([source, target, between]).requires_grad_()
        values = self.critic(points)
        (slopes,) = torch.autograd.grad(values.sum(), points, create_graph=True)
        penalty = (slopes.norm(dim=-1) - 1).square().mean()
        descend(self.critic_optimiser, values[1].mean() - values[0].mean() + PENALTY * penalty)
