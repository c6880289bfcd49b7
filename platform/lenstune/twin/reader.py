"""A small network that reads a stamp's ring, PSF, noise and clumps, as it learnt to from mocks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from lenstune.imaging.augmentation import orient
from lenstune.imaging.preprocessing import Preprocessing
from lenstune.methods.method import Optimisation, descend
from lenstune.methods.optimisers import follow_schedule, optimiser_for
from lenstune.networks.devices import default_device
from lenstune.networks.plain import plain
from lenstune.progress import track
from lenstune.stamps.stamp_set import StampSet
from lenstune.twin.statistics import statistics, stretched

__all__ = ["Reader"]

_TRAINING = Optimisation(optimiser="muon", learning_rate=5e-3, weight_decay=0.02)
_BATCH, _WIDTH, _HIDDEN = 32, 16, 256
_PART = 64
# The figures see every pixel, so the network, which is far slower, need not.
_COARSE = Preprocessing(max_size=80)


class Reader(nn.Module):
    """Its readings are its best guesses at these `columns` of the mocks' table."""

    centre: Tensor
    spread: Tensor

    def __init__(self, columns: Sequence[str], figures: Tensor) -> None:
        super().__init__()
        self.columns = list(columns)
        self.encoder = plain(3, 1, _WIDTH).encoder
        self.head = nn.Sequential(
            nn.Linear(4 * _WIDTH + figures.shape[1], _HIDDEN),
            nn.GELU(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.GELU(),
            nn.Linear(_HIDDEN, len(columns)),
        )
        self.register_buffer("centre", figures.mean(dim=0))
        self.register_buffer("spread", figures.std(dim=0) + 1e-6)

    @classmethod
    def trained(cls, mocks: StampSet, columns: Sequence[str], steps: int, seed: int) -> "Reader":
        parts = (mocks.pixels[at : at + _PART] for at in range(0, len(mocks), _PART))
        figures = torch.cat([statistics(torch.tensor(part)) for part in parts])
        truth = np.column_stack([np.ma.filled(mocks.table[name], np.nan) for name in columns])
        device, rng = default_device(), np.random.default_rng(seed)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            reader = cls(columns, figures)
        reader.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = optimiser_for(reader, _TRAINING)
        for step in track(range(steps), "Learning to read stamps", steps):
            rows = rng.integers(len(mocks), size=_BATCH)
            pixels = orient(torch.from_numpy(mocks.pixels[rows]), step % 8)
            wanted = torch.tensor(truth[rows], dtype=torch.float32, device=device)
            errors = (reader(pixels, figures[rows])[0] - wanted.nan_to_num()) * wanted.isfinite()
            follow_schedule(optimiser, _TRAINING, step / steps)
            # The root gives a quantity that is nearly known as much weight as one that is not.
            descend(optimiser, (errors.square().mean(dim=0) + 1e-5).sqrt().mean())
        return reader.eval()

    def forward(self, pixels: Tensor, figures: Tensor) -> tuple[Tensor, Tensor]:
        images = stretched(_COARSE.binned(pixels.to(self.centre.device)))
        axis = torch.linspace(-1, 1, images.shape[-1], device=images.device)
        radii = torch.hypot(axis[:, None], axis).expand(len(images), 1, -1, -1)
        channels = torch.cat([images, radii], dim=1).contiguous(memory_format=torch.channels_last)
        scaled = ((figures.to(images.device) - self.centre) / self.spread).clamp(-6, 6)
        features = torch.cat([self.encoder(channels), scaled], dim=1)
        return 0.5 + self.head(features) / 4, features

    @torch.inference_mode()
    def read(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The readings, and all the features that they rest on."""
        parts = (part.float() for part in torch.tensor(pixels).split(_PART))
        readings, features = zip(*(self(part, statistics(part)) for part in parts), strict=True)
        return torch.cat(readings).double().cpu().numpy(), torch.cat(features).cpu().numpy()
