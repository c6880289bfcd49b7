"""The one training loop."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lenstune.imaging.augmentation import Augmentation
from lenstune.imaging.uploads import upload
from lenstune.methods.method import LabelledBatch, Losses, Method, Views
from lenstune.networks.model import Model, ModelCard
from lenstune.networks.resnet import start_from_imagenet
from lenstune.training.problem import Figures, Labelled, Problem
from lenstune.training.settings import TrainingSettings, method_class

__all__ = ["Checkpoint", "DivergedError", "Feed", "draw", "new_model", "take_step", "train"]


class DivergedError(ArithmeticError):
    pass


@dataclass(frozen=True)
class Checkpoint:
    """Training after `step` steps. It holds live tensors: save it before asking for the next.

    `on_source` is the model that source stamps go through, which is often `model` itself.
    """

    step: int
    losses: Figures
    model: Model
    on_source: Model
    state: dict[str, Any]


@dataclass(frozen=True)
class DrawnBatch:
    """A step's stamps, torch's seed, and the generator for the rest of the step.

    There are no `target` stamps unless the method adapts.
    """

    step: int
    batch: Labelled
    target: np.ndarray
    seed: int
    rng: np.random.Generator


# Gives `draw` of each of these steps, made elsewhere.
type Feed = Callable[[range], Generator[DrawnBatch]]


def new_model(problem: Problem, settings: TrainingSettings) -> Model:
    card = ModelCard(
        task=problem.name,
        classes=problem.classes,
        grid=problem.grid,
        encoding=problem.encoding,
        network=settings.network,
        width=settings.width,
        preprocessing=settings.preprocessing,
    )
    model = Model.untrained(card, settings.seed)
    if settings.imagenet:
        start_from_imagenet(model.network, settings.imagenet)
    return model


def train(
    problem: Problem,
    settings: TrainingSettings,
    model: Model,
    done: int = 0,
    state: dict[str, Any] | None = None,
    feed: Feed | None = None,
) -> Iterator[Checkpoint]:
    """Train `model` in place, and yield at each evaluation.

    A step's batches depend only on the seed and the step, so training that goes on from a
    checkpoint's `done` and `state` ends with the same weights as training that never stopped.
    """
    own_generators = partial(torch.random.fork_rng, [model.device] * (model.device.type == "cuda"))
    with own_generators():
        torch.manual_seed(settings.seed)
        method = method_class(settings.method)(model.network, settings, problem.shares)
    if state is not None:
        method.load_state_dict(state)

    stops = np.unique(np.ceil(np.linspace(0, settings.steps, settings.evaluations + 1)).astype(int))
    steps, step = range(done, settings.steps), partial(take_step, settings, model, method)
    with closing(feed(steps) if feed else (draw(problem, settings, n) for n in steps)) as batches:
        for stop in stops[stops > done].tolist():
            with own_generators():
                losses = _mean_losses(map(step, islice(batches, stop - done)), done)
            delivered = Model(model.card, method.delivered_network())
            sample = problem.batch(8, np.random.default_rng(stop), 1.0, like_target=False)
            if not np.isfinite(delivered.predict(sample.pixels)).all():
                raise DivergedError(f"training diverged: predictions are not finite at step {stop}")
            done = stop
            on_source = Model(model.card, method.source_network())
            yield Checkpoint(stop, losses, delivered, on_source, method.state_dict())


def draw(problem: Problem, settings: TrainingSettings, step: int) -> DrawnBatch:
    rng, progress = np.random.default_rng([settings.seed, step]), step / settings.steps
    seed = int(rng.integers(2**62))
    strength = settings.curriculum ** max(0.0, 1 - progress / settings.curriculum_end)
    method, size = method_class(settings.method), settings.batch_size
    batch = problem.batch(size, rng, strength, method.compares_domains)
    target = (
        problem.target_batch(size * method.target_ratio, rng) if method.adapts else batch.pixels[:0]
    )
    return DrawnBatch(step, batch, target, seed, rng)


def take_step(
    settings: TrainingSettings, model: Model, method: Method, drawn: DrawnBatch
) -> Losses:
    """On a GPU it only queues work, and never waits for it."""
    batch, rng, device = drawn.batch, drawn.rng, model.device
    strong = settings.strong.on_top_of(settings.augment)
    torch.manual_seed(drawn.seed)

    def images(pixels: np.ndarray, weak: Augmentation) -> Views:
        loaded = cache(lambda: model.card.preprocessing.binned(upload(pixels, device)))

        def view(augment: Augmentation) -> Tensor:
            with torch.autocast(device.type, enabled=False):
                return augment(loaded(), rng, model.card.preprocessing)

        return Views(partial(view, weak), partial(view, strong))

    # Zoom or noise in the target's weak view would adapt the model to stamps that it never scores.
    flipped = Augmentation(**settings.augment.model_dump(include={"flips", "quarter_turns"}))
    target = images(drawn.target, flipped)
    weak = flipped if method.compares_domains else settings.augment
    source = LabelledBatch(images(batch.pixels, weak), upload(batch.labels, device))
    # The cache of cast weights would go stale where a method updates twice in one step.
    with torch.autocast(device.type, torch.bfloat16, _mixed(settings, device), cache_enabled=False):
        return method.step(source, target, drawn.step / settings.steps)


def _mean_losses(steps: Iterable[Losses], done: int) -> Figures:
    """To read a loss is to wait for the GPU, so there they are all read after the last step."""
    kept: list[tuple[int, str, Tensor]] = []
    for step, losses in enumerate(steps, start=done + 1):
        kept += [(step, name, loss.detach()) for name, loss in losses.items()]
        if any(loss.is_cpu and not loss.isfinite() for loss in losses.values()):
            break
    values = defaultdict(list)
    for step, name, loss in kept:
        if not np.isfinite(value := loss.item()):
            raise DivergedError(f"training diverged: {name} is {value} at step {step}")
        values[name].append(value)
    return {name: fmean(each) for name, each in values.items()}


def _mixed(settings: TrainingSettings, device: torch.device) -> bool:
    if settings.precision == "auto":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return settings.precision == "bfloat16"
