"""A closer look at the halo's shape, by a network that has learnt only rings like the target's.

An elliptical halo bends a ring much as substructure does, so a twin that lacks it is far too easy.
Over the widest priors it hides behind the shear, and the first reader can miss it altogether.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from lenstune.imaging.preprocessing import Preprocessing
from lenstune.methods.method import Optimisation, descend
from lenstune.methods.optimisers import follow_schedule, optimiser_for
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import SubstructureMocks
from lenstune.networks.model import Model, ModelCard
from lenstune.progress import track
from lenstune.twin.quantities import quantities
from lenstune.twin.reader import Reader

__all__ = ["HaloReader"]

# Each prior that it reads, and its column in the mocks' table.
_READ = {"source.halo_axis_ratio": "halo_axis_ratio", "halo.shear": "halo_shear"}
_TRAINING = Optimisation(optimiser="muon", learning_rate=8e-3)
_PREPROCESSING = Preprocessing(unit="peak", softening=0.1, max_size=80)
_BATCH = 32
# Far beyond the indices of any stored set, and of the fit's own mocks.
_FIRST_MOCK = 2**38


@dataclass(frozen=True)
class HaloReader:
    """Its readings and features follow those of the `first` reader."""

    first: Reader
    model: Model

    @classmethod
    def trained(cls, first: Reader, guess: SubstructureRecipe, steps: int, seed: int) -> Self:
        widest = {one.key: one.widest for one in quantities(guess) if one.key in _READ}
        mocks = SubstructureMocks(guess.changed(widest), seed)
        lows, highs = np.transpose([widest[key] for key in _READ])
        shape = {"grid": guess.grid, "network": "log-polar", "preprocessing": _PREPROCESSING}
        card = ModelCard.parse({"task": "twin", "classes": tuple(_READ), **shape}, "The fit")
        model = Model.untrained(card, seed)
        optimiser = optimiser_for(model.network, _TRAINING)
        for step in track(range(steps), "Learning to read the halo", steps):
            start = _FIRST_MOCK + step * _BATCH
            stamps = mocks(range(start, start + _BATCH))
            truth = np.column_stack([stamps.table[name] for name in _READ.values()])
            images = _PREPROCESSING(torch.from_numpy(stamps.pixels).to(model.device))
            wanted = images.new_tensor(4 * (truth - lows) / (highs - lows) - 2)
            errors = model.network(images) - wanted
            follow_schedule(optimiser, _TRAINING, step / steps)
            descend(optimiser, errors.square().mean(dim=0).sqrt().mean())
        return cls(first, model)

    @property
    def columns(self) -> list[str]:
        return self.first.columns

    @torch.inference_mode()
    def read(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        readings, features = self.first.read(pixels)
        own = self.model.features(pixels)
        places = self.model.network.classifier(torch.from_numpy(own).to(self.model.device)) / 4
        return np.hstack([readings, places.cpu().numpy()]), np.hstack([features, own])
