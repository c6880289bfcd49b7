"""The optimisers and their schedule."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from lenstune.methods.method import Method, Optimisation, Shares, descend
from lenstune.networks.dihedral import GroupConvolution
from lenstune.networks.network import Network

__all__ = ["Muon", "SingleOptimiserMethod", "follow_schedule", "optimiser_for"]

WARM_UP = 0.15
MOMENTUM = 0.9
# Jordan's quintic, which takes every singular value close to 1 in five steps.
_QUINTIC = (3.4445, -4.7750, 2.0315)


def optimiser_for(network: nn.Module, settings: Optimisation) -> Optimizer:
    if settings.optimiser == "muon":
        return Muon(network, settings.learning_rate, settings.weight_decay)
    return Adam(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )


class SingleOptimiserMethod(Method):
    """Trains the whole network with the optimiser and the schedule of its settings."""

    def __init__(self, network: Network, settings: Optimisation, shares: Shares) -> None:
        super().__init__(network, settings, shares)
        self.optimiser = optimiser_for(network, settings)

    def update(self, loss: Tensor, progress: float) -> None:
        follow_schedule(self.optimiser, self.settings, progress)
        descend(self.optimiser, loss)


def follow_schedule(optimiser: Optimizer, settings: Optimisation, progress: float) -> None:
    if settings.schedule == "one-cycle":
        for group in optimiser.param_groups:
            group["lr"] = settings.learning_rate * one_cycle(progress)


def one_cycle(progress: float) -> float:
    """The learning rate as a share of its peak: up from 1/25, then down to 0 by a cosine."""
    if progress < WARM_UP:
        return 0.04 + 0.96 * progress / WARM_UP
    return (1 + math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2


class Muon(Adam):
    """Orthogonalised momentum (Jordan et al. 2024) for convolutions, and Adam for the rest.

    Each update is scaled to Adam's usual size, so one learning rate serves both. Weight decay is
    decoupled, as in AdamW. torch's own Muon takes only matrices, and works in bfloat16, which most
    CPUs emulate slowly.
    """

    def __init__(self, network: nn.Module, rate: float, weight_decay: float) -> None:
        # Each filter bank is a matrix with a row for each output. A group convolution's is flat.
        rows: dict[Tensor, int] = {p: len(p) for p in network.parameters() if p.ndim > 2}
        rows |= {m.weight: m.fields for m in network.modules() if isinstance(m, GroupConvolution)}
        groups: list[dict[str, Any]] = [
            {"params": [p for p in network.parameters() if p not in rows]},
            {"params": list(rows), "rows": list(rows.values())},
        ]
        super().__init__(
            groups, rate, weight_decay=weight_decay, fused=True, decoupled_weight_decay=True
        )

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        group = self.param_groups[1]
        for filters, rows in zip(group["params"], group["rows"], strict=True):
            if filters.grad is None:
                continue
            gradient, filters.grad = filters.grad, None  # So Adam passes over it.
            state = self.state[filters]
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(filters))
            momentum = state["momentum"].lerp_(gradient, 1 - MOMENTUM)
            update = orthogonalised(gradient.lerp(momentum, MOMENTUM).reshape(rows, -1))
            filters.mul_(1 - group["lr"] * group["weight_decay"])
            size = 0.2 * math.sqrt(max(update.shape))
            filters.add_(update.reshape(filters.shape), alpha=-group["lr"] * size)
        super().step()


def orthogonalised(matrix: Tensor) -> Tensor:
    """Nearly U Vᵀ of its singular value decomposition, by Newton–Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
