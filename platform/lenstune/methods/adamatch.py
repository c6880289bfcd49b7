"""AdaMatch (Berthelot et al. 2021)."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lenstune.imaging.uploads import upload_like
from lenstune.methods.method import (
    LabelledBatch,
    Losses,
    Optimisation,
    Shares,
    Views,
    leaving_statistics,
)
from lenstune.methods.optimisers import SingleOptimiserMethod
from lenstune.networks.network import Network

__all__ = ["AdaMatch"]

# The class means run over about this many batches, as the authors' do.
MEMORY = 128


class AdaMatch(SingleOptimiserMethod):
    """Confident predictions on weakly augmented target stamps teach strongly augmented ones.

        Z_s  = λ Z′ + (1 − λ) Z″    from passes with and without the target; λ ~ U(0, 1) each
        Ỹ_t  = normalise(Ŷ_t E[Ŷ_s] / E[Ŷ_t])    with running means
        mask = max Ỹ_t ≥ τ E[max Ŷ_s]
        loss = (H(Y, Z_s weak) + H(Y, Z_s strong)) / 2 + μ(t) E[mask H(argmax Ỹ_t, Z_t strong)]

    Where the target has other class shares, those stand in for E[Ŷ_s], as the paper advises. They
    then only hold a class down, since a target may have fewer lenses than it is taken to.
    """

    target_ratio = 3

    def __init__(self, network: Network, settings: Optimisation, shares: Shares) -> None:
        super().__init__(network, settings, shares)
        self.class_sums = network.classifier.weight.new_zeros(2, len(shares.target))

    def step(self, source: LabelledBatch, target: Views, progress: float) -> Losses:
        source_weak, source_strong, *on_target = self._logits(source.images, target)
        target_weak, target_strong = map(self.shares.on_target, on_target)
        source_loss = cross_entropy(source_weak, source.labels)
        source_loss = (source_loss + cross_entropy(source_strong, source.labels)) / 2

        on_source = source_weak.detach().softmax(1)
        confidence, labels = self._aligned(on_source, target_weak.detach().softmax(1)).max(1)
        mask = confidence >= self.settings.relative_threshold * on_source.amax(1).mean()
        target_loss = (cross_entropy(target_strong, labels, reduction="none") * mask).mean()

        ramp = (1 - math.cos(min(math.pi, 2 * math.pi * progress))) / 2
        loss = source_loss + self.settings.target_loss * ramp * target_loss
        self.update(loss, progress)
        return {"loss": loss, "target_loss": target_loss, "confident": mask.float().mean()}

    def _aligned(self, source: Tensor, target: Tensor) -> Tensor:
        self.class_sums.mul_(1 - 1 / MEMORY).add_(torch.stack([source.mean(0), target.mean(0)]))
        expected, found = self.class_sums / self.class_sums.sum(1, keepdim=True) + 1e-6
        if self.shares.match:
            aligned = target * expected / found
        else:
            aligned = target * (upload_like(self.shares.target, found) / found).clamp(max=1)
        return aligned / aligned.sum(1, keepdim=True)

    def _logits(self, source: Views, target: Views) -> list[Tensor]:
        views = [source.weak(), source.strong(), target.weak(), target.strong()]
        if not self.shares.match:
            # With the source model's statistics, the two passes would be the same.
            logits = [self.network.eval()(view) for view in views]
            return [each.float() for each in logits]
        together = self.network.train()(torch.cat(views)).float()
        alone = leaving_statistics(self.network, torch.cat(views[:2])).float()
        mixed = torch.lerp(alone, together[: len(alone)], torch.rand_like(alone))
        return [*mixed.chunk(2), *together[len(alone) :].chunk(2)]
