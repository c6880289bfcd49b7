"""A trained network with all that scoring needs, and its folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import PositiveInt
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from lenstune.errors import UserError
from lenstune.imaging.augmentation import orient
from lenstune.imaging.preprocessing import Preprocessing
from lenstune.networks.log_polar import log_polar
from lenstune.networks.network import Network
from lenstune.networks.plain import plain
from lenstune.networks.polar import polar
from lenstune.networks.resnet import resnet18
from lenstune.outputs import staged_folder
from lenstune.settings import Card
from lenstune.stamps.grid import Grid
from lenstune.stamps.manifest import Encoding

__all__ = ["ARCHITECTURES", "CONTENTS", "Architecture", "Model", "ModelCard", "TaskName"]

CARD, WEIGHTS = CONTENTS = ("model.json", "weights.safetensors")

Architecture = Literal["plain", "polar", "log-polar", "resnet18"]
ARCHITECTURES = {"plain": plain, "polar": polar, "log-polar": log_polar, "resnet18": resnet18}

TaskName = Literal["finder", "substructure"]


class ModelCard(Card):
    KIND: ClassVar[str] = "a model"

    task: TaskName
    classes: tuple[str, ...]
    grid: Grid
    encoding: Encoding = "linear"
    network: Architecture = "plain"
    width: PositiveInt = 16
    preprocessing: Preprocessing = Preprocessing()
    origin: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)


@dataclass(frozen=True)
class Model:
    """Lives on the GPU if this process sees one."""

    card: ModelCard
    network: Network

    @classmethod
    def untrained(cls, card: ModelCard, seed: int = 0) -> Self:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            build = ARCHITECTURES[card.network]
            network = build(len(card.grid.bands), len(card.classes), card.width)
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return cls(card, network.to(device, memory_format=torch.channels_last))  # type: ignore[call-overload]

    @classmethod
    def load(cls, path: Path) -> Self:
        model = cls.untrained(ModelCard.read(path / CARD))
        try:
            model.network.load_state_dict(load_file(path / WEIGHTS))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise UserError(f"{path / WEIGHTS} is missing, damaged or not this card's.") from error
        return model

    @property
    def device(self) -> torch.device:
        return self.network.classifier.weight.device

    def weights(self) -> bytes:
        state = self.network.state_dict()
        return save({name: tensor.cpu().contiguous() for name, tensor in state.items()})

    def save(self, path: Path) -> None:
        with staged_folder(path, CONTENTS) as folder:
            (folder / WEIGHTS).write_bytes(self.weights())
            (folder / CARD).write_text(self.card.as_json(), encoding="utf-8")

    @torch.inference_mode()
    def predict(self, pixels: np.ndarray, orientations: int = 1) -> np.ndarray:
        """Probabilities as (stamps, classes), for pixels on the card's grid in any flux unit.

        With `orientations=8` they are averaged over all turns and mirror images.
        """
        if pixels.shape[1:] != self.card.grid.shape:
            raise UserError(
                f"The model takes stamps of {self.card.grid.shape}, not {pixels.shape}."
            )
        self.network.eval()
        batch = 512 if self.device.type == "cuda" else 64
        probabilities = np.empty((len(pixels), len(self.card.classes)))
        for start in range(0, len(pixels), batch):
            flux = torch.from_numpy(np.array(pixels[start : start + batch], dtype=np.float32))
            images = self.card.preprocessing(flux.to(self.device))
            logits = torch.stack([self.network(orient(images, k)) for k in range(orientations)])
            # In single precision the best candidates would all tie at 1.
            mean = logits.cpu().double().softmax(dim=-1).mean(dim=0)
            probabilities[start : start + batch] = mean.numpy()
        return probabilities
