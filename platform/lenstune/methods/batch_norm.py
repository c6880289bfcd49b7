"""Batch norm statistics from the target, with no learning (AdaBN, Li et al. 2016)."""

from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from lenstune.errors import UserError
from lenstune.methods.method import LabelledBatch, Losses, Method, Optimisation, Shares, Views
from lenstune.networks.network import Network

__all__ = ["TargetStatistics", "norm_layers"]


class TargetStatistics(Method):
    """Each layer takes the mean and variance of the target's activations, over all steps so far.

    Where the target has other class shares, a layer moves only by the difference between the
    target and source stamps in those same shares. So the lack of lenses is not taken for a shift.
    """

    compares_domains = True

    def __init__(self, network: Network, settings: Optimisation, shares: Shares) -> None:
        super().__init__(network, settings, shares)
        self.original = deepcopy(network).eval()
        if not (layers := norm_layers(network)):
            raise UserError("The batch-norm method needs a network with batch normalisation.")
        self.on_source = nn.ModuleList(_Moments(layer.running_mean) for layer in layers)
        self.on_target = deepcopy(self.on_source)

    @torch.no_grad()
    def step(self, source: LabelledBatch, target: Views, progress: float) -> Losses:
        before, after = norm_layers(self.original), norm_layers(self.network)

        def move(index: int, inputs: Tensor) -> None:
            mean, variance = self.on_target[index](inputs)
            if not self.shares.match:
                source_mean, source_variance = self.on_source[index](None)
                ratio = (variance + 1e-12) / (source_variance + 1e-12)
                mean = mean + (before[index].running_mean - source_mean) * ratio.sqrt()
                variance = before[index].running_var * ratio
            after[index].running_mean, after[index].running_var = mean, variance

        if not self.shares.match:
            _watch(self.original, source.images.weak(), lambda k, inputs: self.on_source[k](inputs))
        _watch(self.network.eval(), target.weak(), move)
        return {}

    def source_network(self) -> Network:
        return self.original


class _Moments(nn.Module):
    """The mean and variance of each channel, over all that it has been shown."""

    sums: Tensor

    def __init__(self, like: Tensor | None) -> None:
        super().__init__()
        assert like is not None
        self.register_buffer("sums", like.new_zeros(3, len(like), dtype=torch.float64))

    def forward(self, inputs: Tensor | None) -> tuple[Tensor, Tensor]:
        if inputs is not None:
            variance, mean = torch.var_mean(inputs.float(), [0, *range(2, inputs.ndim)], False)
            each = torch.stack([torch.ones_like(mean), mean, variance + mean.double() ** 2])
            # An equivariant layer has several channels for each of its statistics.
            self.sums += each.view(3, -1, self.sums.shape[1]).sum(dim=1)
        mean, square = self.sums[1:] / self.sums[0]
        return mean.float(), (square - mean**2).clamp(min=0).float()


def norm_layers(network: Network) -> list[_BatchNorm]:
    return [m for m in network.modules() if isinstance(m, _BatchNorm) and m.track_running_stats]


def _watch(network: Network, images: Tensor, see: Callable[[int, Tensor], object]) -> None:
    """A forward pass that shows each batch norm's input to `see`, just before the layer runs."""
    numbers = {layer: number for number, layer in enumerate(norm_layers(network))}

    def hook(layer: _BatchNorm, inputs: tuple[Tensor, ...]) -> None:
        see(numbers[layer], inputs[0])

    with ExitStack() as hooks:
        for layer in numbers:
            hooks.enter_context(layer.register_forward_pre_hook(hook))
        network(images)
