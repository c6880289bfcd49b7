"""An ensemble's member as its card and weights, which builds torch's network only if need be."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load
from scipy.special import softmax

from lenstune.networks.compiled_polar import CompiledPolar
from lenstune.networks.convolution_block import STAMPS
from lenstune.networks.model_card import CARD, WEIGHTS, ModelCard, bad_weights
from lenstune.networks.polar_maps import UNROLLINGS

if TYPE_CHECKING:
    from lenstune.networks.model import Model

__all__ = ["Predictor", "predict_together"]

# Larger batches would take their memory from the system afresh each time, which is slow.
_BATCH_PIXELS = 2**19


class Predictor:
    """It has the bytes of its weights or a torch `model`. Once there is a model, that rules."""

    def __init__(self, card: ModelCard, source: "bytes | Model") -> None:
        self.card, self._source = card, source

    @classmethod
    def of(cls, model: "Model") -> Self:
        return cls(model.card, model)

    @classmethod
    def load(cls, path: Path) -> Self:
        card = ModelCard.read(path / CARD)
        if card.network not in UNROLLINGS:
            from lenstune.networks.model import Model

            return cls.of(Model.load(path))
        try:
            loaded = cls(card, (path / WEIGHTS).read_bytes())
            loaded._compiled()
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise bad_weights(path) from error
        return loaded

    def save(self, path: Path) -> None:
        self.card.save_with(self.weights(), path)

    def __reduce__(self) -> tuple[Any, ...]:
        # A model may be on a GPU here, and have none where it arrives.
        return Predictor, (self.card, self.weights())

    @property
    def model(self) -> "Model":
        if isinstance(self._source, bytes):
            from lenstune.networks.model import Model

            self._source = Model.of(self.card, self._source)
        return self._source

    @property
    def is_compiled(self) -> bool:
        """Whether it runs without torch. A model that is on a GPU already runs there."""
        on_cpu = isinstance(self._source, bytes) or self._source.device.type == "cpu"
        return self.card.network in UNROLLINGS and on_cpu

    def frozen(self) -> "Predictor":
        """As it is now, compiled if its network can be."""
        return Predictor(self.card, self.weights()) if self.card.network in UNROLLINGS else self

    def weights(self) -> bytes:
        return self._source if isinstance(self._source, bytes) else self._source.weights()

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """What its model's `features` gives."""
        return _features([self], pixels)[0] if self.is_compiled else self.model.features(pixels)

    def _compiled(self) -> CompiledPolar:
        card = self.card
        channels = UNROLLINGS[card.network].channels(len(card.grid.bands))
        return _compile(self.weights(), channels, len(card.classes), card.width)


def predict_together(members: Sequence[Predictor], pixels: np.ndarray) -> np.ndarray:
    """Probabilities as (members, stamps, classes), each averaged over the eight orientations.

    The members are all compiled or all not, and have one grid.
    """
    if not members[0].is_compiled:
        return np.stack([member.model.predict(pixels, orientations=8) for member in members])
    features = zip(members, _features(members, pixels), strict=True)
    return softmax([member._compiled().logits(own) for member, own in features], axis=-1)


def _features(members: Sequence[Predictor], pixels: np.ndarray) -> list[np.ndarray]:
    cards, networks = [each.card for each in members], [each._compiled() for each in members]
    features = [np.empty((len(pixels), network.feature_count), np.float32) for network in networks]
    batch = STAMPS * min(max(_BATCH_PIXELS // (STAMPS * prod(cards[0].grid.shape)), 1), 6)
    for start in range(0, len(pixels), batch):
        rows = slice(start, start + batch)
        # As in torch, pixels that overflow give NaN, which the caller reports.
        with np.errstate(all="ignore"):
            maps = _polar_maps(cards, np.asarray(pixels[rows], np.float32))
        for own, network, own_maps in zip(features, networks, maps, strict=True):
            own[rows] = network.features(own_maps)
    return features


def _polar_maps(cards: Sequence[ModelCard], pixels: np.ndarray) -> list[np.ndarray]:
    """For each card. A step that several have in common is taken once."""
    skies, maps = {}, {}
    for card in cards:
        way = card.preprocessing
        if (sky := (way.max_size, way.level)) not in skies:
            skies[sky] = way.measured(pixels)
        if (way, card.network) not in maps:
            maps[way, card.network] = UNROLLINGS[card.network](way.stretched(*skies[sky]))
    return [maps[card.preprocessing, card.network] for card in cards]


@lru_cache(maxsize=64)
def _compile(weights: bytes, channels: int, classes: int, width: int) -> CompiledPolar:
    """It is found by the weights themselves, so it cannot be out of date."""
    return CompiledPolar(load(weights), channels, classes, width)
