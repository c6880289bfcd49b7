"""Adversarial discriminative domain adaptation (Tzeng et al. 2017)."""

from copy import deepcopy
from functools import partial

import torch
from torch import nn
from torch.nn.functional import softplus
from torch.optim import Adam

from lenstune.methods.method import (
    LabelledBatch,
    Losses,
    Method,
    Optimisation,
    Shares,
    Views,
    descend,
)
from lenstune.methods.optimisers import follow_schedule
from lenstune.networks.network import Network

__all__ = ["Adda"]

HIDDEN = 256
# The usual momentum for adversarial training: Adam's default of 0.9 makes the players overshoot.
BETAS = (0.5, 0.999)


class Adda(Method):
    """A target encoder learns to give features that a discriminator takes for the source's.

    The source encoder and the classifier stay frozen. With D the probability of "source":

        discriminator loss = −mean log D(M_s(x_s)) − mean log(1 − D(M_t(x_t)))
        encoder loss       = −mean log D(M_t(x_t))

    The source batch must have the target's class shares, or aligning the features would move
    ordinary galaxies into the lens class. Both domains must have the same view, or the encoder
    learns to add the source's augmentation to the target.
    """

    compares_domains = True

    def __init__(self, network: Network, settings: Optimisation, shares: Shares) -> None:
        super().__init__(network, settings, shares)
        self.original = deepcopy(network).requires_grad_(False).eval()
        self.discriminator = nn.Sequential(
            nn.Linear(network.classifier.in_features, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, 1),
        ).to(network.classifier.weight.device)
        adam = partial(Adam, betas=BETAS, weight_decay=settings.weight_decay, fused=True)
        self.encoder_optimiser = adam(network.encoder.parameters(), settings.learning_rate)
        self.discriminator_optimiser = adam(
            self.discriminator.parameters(), settings.discriminator_learning_rate
        )

    def step(self, source: LabelledBatch, target: Views, progress: float) -> Losses:
        follow_schedule(self.encoder_optimiser, self.settings, progress)
        self.network.encoder.train(self.shares.match)
        with torch.no_grad():
            source_features = self.original.encoder(source.images.weak())
        target_features = self.network.encoder(target.weak())

        discriminator_loss = (
            softplus(-self.discriminator(source_features)).mean()
            + softplus(self.discriminator(target_features.detach())).mean()
        )
        descend(self.discriminator_optimiser, discriminator_loss)

        encoder_loss = softplus(-self.discriminator(target_features)).mean()
        if self.settings.target_loss:
            descend(self.encoder_optimiser, encoder_loss)
        return {"loss": encoder_loss, "discriminator_loss": discriminator_loss}

    def source_network(self) -> Network:
        return self.original
