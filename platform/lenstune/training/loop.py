"""The one training loop."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lenstune.imaging.augmentation import Augmentation
from lenstune.methods.method import LabelledBatch
from lenstune.networks.model import Model, ModelCard
from lenstune.training.settings import METHODS, TrainingSettings
from lenstune.training.task import Figures, Task

__all__ = ["Checkpoint", "DivergedError", "new_model", "train"]

# The share of training by which the curriculum has reached the true signal.
CURRICULUM_END = 0.6


class DivergedError(ArithmeticError):
    pass


@dataclass(frozen=True)
class Checkpoint:
    """Training after `step` steps. It holds live tensors: save it before asking for the next."""

    step: int
    figures: Figures
    model: Model
    state: dict[str, Any]


def new_model(task: Task, settings: TrainingSettings) -> Model:
    card = ModelCard(
        task=task.name,
        classes=task.classes,
        grid=task.grid,
        network=settings.network,
        width=settings.width,
        preprocessing=settings.preprocessing,
    )
    return Model.untrained(card, settings.seed)


def train(
    task: Task,
    settings: TrainingSettings,
    model: Model,
    done: int = 0,
    state: dict[str, Any] | None = None,
) -> Iterator[Checkpoint]:
    """Train `model` in place, and yield at each evaluation.

    A step's batches depend only on the seed and the step, so training that goes on from a
    checkpoint's `done` and `state` ends with the same weights as training that never stopped.
    """
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        method = METHODS[settings.method](model.network, settings, task.balanced_target)
    if state is not None:
        method.load_state_dict(state)

    def prepare(pixels: np.ndarray, augment: Augmentation, rng: np.random.Generator) -> Tensor:
        return model.card.preprocessing(augment(torch.from_numpy(pixels).to(model.device), rng))

    stops = np.unique(np.ceil(np.linspace(0, settings.steps, settings.evaluations + 1)).astype(int))
    for stop in stops[stops > done].tolist():
        totals: dict[str, float] = {}
        for step in range(done, stop):
            rng = np.random.default_rng([settings.seed, step, method.adapts])
            progress = step / settings.steps
            strength = settings.curriculum ** max(0.0, 1 - progress / CURRICULUM_END)
            batch = task.batch(settings.batch_size, rng, strength, like_target=method.adapts)
            labels = torch.from_numpy(batch.labels).to(model.device)
            source = LabelledBatch(prepare(batch.pixels, settings.augment, rng), labels)
            target = None
            if method.adapts:
                # Zoom or noise here would adapt the model to stamps that it will never score.
                flips = Augmentation(flips=settings.augment.flips)
                target = prepare(task.target_batch(settings.batch_size, rng), flips, rng)

            for name, loss in method.step(source, target, progress).items():
                if not loss.isfinite():
                    raise DivergedError(f"training diverged: {name} is {loss} at step {step + 1}")
                totals[name] = totals.get(name, 0.0) + float(loss)

        delivered = Model(model.card, method.delivered_network())
        if not np.isfinite(delivered.predict(batch.pixels)).all():
            raise DivergedError(f"training diverged: predictions are not finite at step {stop}")
        losses = {name: total / (stop - done) for name, total in totals.items()}
        done = stop
        yield Checkpoint(stop, task.assess(delivered) | losses, delivered, method.state_dict())
