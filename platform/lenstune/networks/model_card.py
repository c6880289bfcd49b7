"""What a stored model says of itself. Reading that of a polar network does not import torch."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, PositiveInt, model_validator

from lenstune.errors import UserError
from lenstune.imaging.preprocessing import Preprocessing
from lenstune.networks.polar_maps import UNROLLINGS
from lenstune.plugins import check_name
from lenstune.settings import Card
from lenstune.stamps.grid import Grid
from lenstune.stamps.manifest import Encoding
from lenstune.storage.outputs import staged_folder

__all__ = ["CARD", "CONTENTS", "WEIGHTS", "ModelCard", "bad_weights"]

CARD, WEIGHTS = CONTENTS = ("model.json", "weights.safetensors")


def bad_weights(folder: Path) -> UserError:
    return UserError(f"{folder / WEIGHTS} is missing, damaged or not this card's.")


def _known(network: str) -> str:
    if network in UNROLLINGS:
        return network
    from lenstune.networks.architectures import ARCHITECTURES

    return check_name("network", ARCHITECTURES, network)


class ModelCard(Card):
    KIND: ClassVar[str] = "a model"

    task: str
    classes: tuple[str, ...]
    grid: Grid
    encoding: Encoding = "linear"
    network: Annotated[str, AfterValidator(_known)] = "plain"
    width: PositiveInt = 16
    preprocessing: Preprocessing = Preprocessing()
    origin: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)

    @model_validator(mode="after")
    def _check_bands(self) -> Self:
        self.preprocessing.check_bands(self.grid.bands)
        return self

    def save_with(self, weights: bytes, path: Path) -> None:
        with staged_folder(path, CONTENTS) as folder:
            (folder / WEIGHTS).write_bytes(weights)
            (folder / CARD).write_text(self.as_json(), encoding="utf-8")
