"""Which pixels a model's answer rests on."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from lenstune.imaging.augmentation import orient
from lenstune.networks.model import Model, ModelCard
from lenstune.stamps.grid import Grid

__all__ = ["saliency"]

_BATCH, _STEPS = 32, 16


def saliency(
    model: Model, pixels: np.ndarray, classes: np.ndarray, grid: Grid, falling: bool
) -> np.ndarray:
    """What each pixel adds to the log odds of each stamp's class, as (stamps, y, x).

    They are integrated gradients (Sundararajan et al. 2017), on the way from the stamp's own round
    profile. From a blank, or as a plain gradient, the galaxy's core would outshine any arc.
    `pixels` are on the model's grid, and the result is on `grid`.
    """
    maps = []
    for start in range(0, len(pixels), _BATCH):
        flux = torch.from_numpy(np.array(pixels[start : start + _BATCH], np.float32))
        images = model.card.preprocessing(flux)
        plain = _round_profile(images, falling).to(model.device)
        excess = images.to(model.device) - plain
        wanted = torch.as_tensor(classes[start : start + _BATCH, None], device=model.device)
        way = (plain + excess * (step + 0.5) / _STEPS for step in range(_STEPS))
        gradient = torch.stack([_gradient(model, each, wanted) for each in way]).mean(dim=0)
        maps.append((gradient * excess).sum(dim=1).cpu().numpy())
    # A polar network samples its outer pixels sparsely, which would leave the maps speckled.
    smooth = ndimage.gaussian_filter(np.concatenate(maps), 1, axes=(1, 2))
    return _on_grid(smooth, model.card, grid)


def _round_profile(images: Tensor, falling: bool) -> Tensor:
    """The median at each radius. If it is `falling`, not even a whole ring is part of it."""
    size = images.shape[-1]
    radius = torch.from_numpy(np.hypot(*np.indices((size, size)) - (size - 1) / 2)).float()
    radius -= radius.min()
    rings = range(int(radius.max().round()) + 1)
    profile = torch.stack([images[..., radius.round() == n].median(-1).values for n in rings], -1)
    if falling:
        profile = profile.cummin(dim=-1).values
    inner = radius.long().clamp(max=len(rings) - 2)
    return profile[..., inner].lerp(profile[..., inner + 1], radius - inner)


def _gradient(model: Model, images: Tensor, classes: Tensor) -> Tensor:
    network, images = model.network.eval(), images.requires_grad_()
    turned = (network.encoder(orient(images, k)) for k in network.orientations)
    logits = torch.stack([network.classifier(features) for features in turned]).mean(dim=0)
    others = logits.scatter(1, classes, -torch.inf).logsumexp(dim=1)
    return torch.autograd.grad((logits.gather(1, classes)[:, 0] - others).sum(), images)[0]


def _on_grid(maps: np.ndarray, card: ModelCard, grid: Grid) -> np.ndarray:
    """The sum stays the same, and what lies outside the model's field is 0."""
    # Preprocessing may have binned the stamps.
    own = card.grid
    step = card.preprocessing.binned(torch.zeros(1, *own.shape)).shape[-1] / own.size
    if own.pixel_scale and grid.pixel_scale:
        step *= grid.pixel_scale / own.pixel_scale
    offset = (maps.shape[-1] - 1 - step * (grid.size - 1)) / 2
    shape = (len(maps), grid.size, grid.size)
    moved = ndimage.affine_transform(
        maps, np.diag([1, step, step]), [0, offset, offset], shape, order=1, mode="grid-constant"
    )
    return moved * step**2
