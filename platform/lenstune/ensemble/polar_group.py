"""Polar networks that see the same images, run together on a CPU."""

from collections.abc import Sequence

import numpy as np
import torch

from lenstune.networks.folded_polar import FoldedPolar, interleaved
from lenstune.networks.model import Model
from lenstune.networks.polar import Polar

__all__ = ["PolarGroup"]

_BATCH = 96


class PolarGroup:
    """Members with one grid, preprocessing and network, which stretch and unroll a stamp once."""

    def __init__(self, members: Sequence[Model]) -> None:
        self.card, self._unroll = members[0].card, next(members[0].network.encoder.children())
        self._networks = [(FoldedPolar(m.network), m.network.classifier) for m in members]

    @staticmethod
    def takes(member: Model) -> bool:
        return type(member.network) is Polar and member.device.type == "cpu"

    @torch.inference_mode()
    def predict(self, pixels: np.ndarray) -> np.ndarray:
        """What each member's own `predict` gives, as (members, stamps, classes)."""
        logits = torch.empty(len(self._networks), len(pixels), len(self.card.classes))
        for start in range(0, len(pixels), _BATCH):
            rows = slice(start, start + _BATCH)
            flux = torch.from_numpy(np.array(pixels[rows], dtype=np.float32))
            maps = interleaved(self._unroll(self.card.preprocessing(flux)))
            for number, (encoder, classifier) in enumerate(self._networks):
                logits[number, rows] = classifier(encoder.features(maps, len(flux)))
        # In single precision the best candidates would all tie at 1.
        return logits.double().softmax(dim=-1).numpy()
