"""A trained network with all that scoring needs, and its folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from lenstune.errors import UserError
from lenstune.imaging.augmentation import orient
from lenstune.networks.architectures import Builder, builder
from lenstune.networks.devices import default_device, exact_float32
from lenstune.networks.model_card import CARD, CONTENTS, WEIGHTS, ModelCard, bad_weights
from lenstune.networks.network import Network

__all__ = ["CARD", "CONTENTS", "Model", "ModelCard", "Outputs"]


class Outputs(NamedTuple):
    probabilities: np.ndarray
    features: np.ndarray


@dataclass(frozen=True)
class Model:
    """Lives on the GPU if this process sees one that works."""

    card: ModelCard
    network: Network

    @classmethod
    def untrained(cls, card: ModelCard, seed: int = 0) -> Self:
        return cls._built(card, builder(card.network), seed)

    @classmethod
    def _built(cls, card: ModelCard, build: Builder, seed: int) -> Self:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            network = build(len(card.grid.bands), len(card.classes), card.width)
        network.bands = len(card.grid.bands)
        return cls(card, network.to(default_device(), memory_format=torch.channels_last))  # type: ignore[call-overload]

    @classmethod
    def load(cls, path: Path) -> Self:
        """If the card names a plug-in network, this imports its module."""
        card = ModelCard.read(path / CARD)
        # A failure to build the network, such as a full GPU, is no fault of the file.
        model = cls._built(card, builder(card.network, for_loading=True), seed=0)
        try:
            model.network.load_state_dict(load((path / WEIGHTS).read_bytes()))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise bad_weights(path) from error
        return model

    @classmethod
    def of(cls, card: ModelCard, weights: bytes) -> Self:
        model = cls._built(card, builder(card.network, for_loading=True), seed=0)
        model.network.load_state_dict(load(weights))
        return model

    @property
    def device(self) -> torch.device:
        return self.network.classifier.weight.device

    @property
    def scoring_batch(self) -> int:
        """On a GPU, 512 stamps of 150 px would take 9 GB for one layer of `enn`."""
        fitting = min(max(2**20 // self.card.grid.size**2, 16), 512)
        return fitting if self.device.type == "cuda" else 64

    def weights(self) -> bytes:
        state = self.network.state_dict()
        return save({name: tensor.cpu().contiguous() for name, tensor in state.items()})

    def save(self, path: Path) -> None:
        self.card.save_with(self.weights(), path)

    def predict(self, pixels: np.ndarray, orientations: int = 1) -> np.ndarray:
        """Probabilities as (stamps, classes), for pixels on the card's grid in any flux unit.

        With `orientations=8` they are averaged over all turns and mirror images.
        """
        return self.outputs(pixels, orientations).probabilities

    def features(self, pixels: np.ndarray, orientations: int = 1) -> np.ndarray:
        """The encoder's output, as (stamps, features)."""
        return self.outputs(pixels, orientations).features

    @torch.inference_mode()
    def outputs(self, pixels: np.ndarray, orientations: int = 1) -> Outputs:
        """Probabilities and features from one pass, each averaged over the orientations."""
        if pixels.shape[1:] != self.card.grid.shape:
            raise UserError(
                f"The model takes stamps of {self.card.grid.shape}, not {pixels.shape}."
            )
        if pixels.dtype == np.uint8 and self.card.encoding == "linear":
            raise UserError("The pixels are those of 8-bit pictures, and the model takes flux.")
        network = self.network.eval()
        distinct = network.orientations if orientations == 8 else range(orientations)
        batch = self.scoring_batch
        probabilities = np.empty((len(pixels), len(self.card.classes)))
        features = np.empty((len(pixels), network.classifier.in_features), np.float32)
        for start in range(0, len(pixels), batch):
            rows = slice(start, start + batch)
            flux = torch.from_numpy(np.array(pixels[rows], dtype=np.float32))
            with exact_float32(self.device):
                images = self.card.preprocessing(flux.to(self.device))
                encoded = torch.stack([network.encoder(orient(images, k)) for k in distinct])
                # In single precision the best candidates would all tie at 1.
                logits = network.classifier(encoded).cpu().double()
            probabilities[rows] = logits.softmax(dim=-1).mean(dim=0).numpy()
            features[rows] = encoded.float().mean(dim=0).cpu().numpy()
        return Outputs(probabilities, features)
