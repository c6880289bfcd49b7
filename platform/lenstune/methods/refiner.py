"""Making source stamps look like the target's, and training on those (Shrivastava et al. 2017)."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Adam

from lenstune.imaging.preprocessing import smoothed
from lenstune.methods.method import LabelledBatch, Losses, Optimisation, Shares, Views, descend
from lenstune.methods.optimisers import SingleOptimiserMethod
from lenstune.networks.network import Network

__all__ = ["Refiner"]

BETAS, REFINER_RATE, AVERAGING = (0.5, 0.99), 1e-3, 0.05
# A stamp is many patches, so the two small networks need only a few.
STAMPS = 16


class Refiner(SingleOptimiserMethod):
    """A small network R retouches the stretched source stamps, until a discriminator D takes their
    patches for the target's. The classifier learns from the retouched stamps.

        discriminator loss = −mean log D(x_t) − mean log(1 − D(R(x_s)))
        refiner loss       = −mean log D(R(x_s))
        loss               = H(Y, Z(R̄(x_s)))    with R̄ a moving average of R

    R sees 5 pixels across. It can learn a pipeline's saturation, smoothing, noise and uneven sky,
    but cannot move a ring, and so keeps the labels true with no penalty on its changes.
    """

    def __init__(self, network: Network, settings: Optimisation, shares: Shares) -> None:
        super().__init__(network, settings, shares)
        device, bands = network.classifier.weight.device, network.bands
        self.refiner = _Retouching(bands).to(device)
        self.average = deepcopy(self.refiner).requires_grad_(False)
        self.discriminator = _PatchDiscriminator(bands).to(device)
        self.refiner_optimiser = Adam(self.refiner.parameters(), REFINER_RATE, BETAS, fused=True)
        self.discriminator_optimiser = Adam(
            self.discriminator.parameters(), settings.discriminator_learning_rate, BETAS, fused=True
        )

    def step(self, source: LabelledBatch, target: Views, progress: float) -> Losses:
        images, losses = source.images.weak(), {}
        if self.settings.target_loss:
            losses = self._learn_to_retouch(self._like_target(images, source.labels), target.weak())
        logits = self.network.train()(self.average.train()(images))
        loss = functional.cross_entropy(logits, source.labels)
        self.update(loss, progress)
        return {"loss": loss} | losses

    def source_network(self) -> Network:
        with torch.device("meta"):
            network = Network(nn.Sequential(self.average, self.network.encoder), 1, 1)
        network.classifier = self.network.classifier
        return network

    def _like_target(self, images: Tensor, labels: Tensor) -> Tensor:
        """Stamps in the target's class shares, or the refiner would learn to rub out arcs."""
        if self.shares.match:
            return images[:STAMPS]
        weights = self.shares.on_target(images.new_zeros(len(self.shares.target))).exp()
        return images[torch.multinomial(weights[labels], STAMPS, replacement=True)]

    def _learn_to_retouch(self, source: Tensor, target: Tensor) -> Losses:
        judge, refined = self.discriminator, self.refiner(source)
        mistaken = functional.softplus(-judge(target[:STAMPS])).mean()
        discriminator_loss = mistaken + functional.softplus(judge(refined.detach())).mean()
        descend(self.discriminator_optimiser, discriminator_loss)
        refiner_loss = functional.softplus(-judge.requires_grad_(False)(refined)).mean()
        descend(self.refiner_optimiser, refiner_loss)
        judge.requires_grad_(True)
        for average, latest in zip(
            self.average.parameters(), self.refiner.parameters(), strict=True
        ):
            average.lerp_(latest.detach(), AVERAGING)
        return {"refiner_loss": refiner_loss, "discriminator_loss": discriminator_loss}


class _Retouching(nn.Module):
    """Starts as the identity. Beside the stamp it gets white noise, and a smooth random sky."""

    def __init__(self, bands: int, width: int = 8) -> None:
        super().__init__()
        last = nn.Conv2d(width, bands, 3, padding=1, padding_mode="replicate")
        for weights in last.parameters():
            nn.init.zeros_(weights)
        self.change = nn.Sequential(
            nn.Conv2d(3 * bands, width, 3, padding=1, padding_mode="replicate"),
            nn.LeakyReLU(0.2),
            nn.Conv2d(width, width, 1),
            nn.LeakyReLU(0.2),
            last,
        )

    def forward(self, images: Tensor) -> Tensor:
        # A model must get the same figures each time that it is judged.
        generator = None if self.training else torch.Generator(images.device).manual_seed(0)
        noise = torch.randn(images.shape, generator=generator, device=images.device)
        corners = noise[..., :2, :2]
        sky = functional.interpolate(
            corners, images.shape[-2:], mode="bilinear", align_corners=True
        )
        inputs = torch.cat([4 * images - 2, sky, noise], dim=1)
        return images + self.change(inputs.contiguous(memory_format=torch.channels_last))


class _PatchDiscriminator(nn.Module):
    """A logit for each patch of 16 pixels. Fine detail is magnified, or it would miss noise."""

    def __init__(self, bands: int, width: int = 16) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(2 * bands, width, 4, stride=2),
            nn.LeakyReLU(0.2),
            nn.Conv2d(width, 2 * width, 3, stride=2),
            nn.LeakyReLU(0.2),
            nn.Conv2d(2 * width, 2 * width, 3, stride=2),
            nn.LeakyReLU(0.2),
            nn.Conv2d(2 * width, 1, 1),
        )

    def forward(self, images: Tensor) -> Tensor:
        detail = images[..., 1:-1, 1:-1] - smoothed(images)
        inputs = torch.cat([4 * images - 1, functional.pad(20 * detail, (1, 1, 1, 1))], dim=1)
        return self.layers(inputs.contiguous(memory_format=torch.channels_last))
