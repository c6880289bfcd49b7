"""Stamps a second in training and scoring, beside bare steps on tensors that are on the device."""

import time
from itertools import count, cycle

import numpy as np
import torch

from lenstune.methods.method import LabelledBatch, Views
from lenstune.networks.devices import exact_float32
from lenstune.training import loop
from lenstune.training.settings import method_class


def calls_a_second(call, seconds):
    def wait():
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    for _ in range(4):
        call()
    wait()
    began = time.perf_counter()
    for calls in count(1):
        call()
        if time.perf_counter() > began + seconds:
            wait()
            return calls / (time.perf_counter() - began)
    return None


def training(problem, settings, seconds):
    """Bare steps of the method; whole steps on batches that feeders made; and with no feeders."""
    model = loop.new_model(problem, settings)
    method = method_class(settings.method)(model.network, settings, problem.shares)
    ready = [loop.draw(problem, settings, step) for step in range(4)]
    batches, steps = cycle(ready), count()

    def resident(pixels):
        images = model.card.preprocessing(torch.from_numpy(pixels).to(model.device))
        return Views(lambda: images, lambda: images)

    labels = torch.from_numpy(ready[0].batch.labels).to(model.device)
    source = LabelledBatch(resident(ready[0].batch.pixels), labels)
    target = resident(ready[0].target) if method.adapts else None

    def bare():
        mixed = loop._mixed(settings, model.device)
        with torch.autocast(model.device.type, torch.bfloat16, mixed, cache_enabled=False):
            method.step(source, target, 0.5)

    def fed():
        loop.take_step(settings, model, method, next(batches))

    def unfed():
        loop.take_step(settings, model, method, loop.draw(problem, settings, next(steps)))

    return [settings.batch_size * calls_a_second(step, seconds) for step in (bare, fed, unfed)]


@torch.inference_mode()
def scoring(problem, settings, seconds):
    """The network alone, and `predict` from pixels in memory, each in one orientation."""
    model = loop.new_model(problem, settings)
    batch = model.scoring_batch
    some = problem.batch(64, np.random.default_rng(0), 1.0, False).pixels
    pixels = np.resize(some, (4 * batch, *some.shape[1:]))
    images = model.card.preprocessing(torch.from_numpy(pixels[:batch]).to(model.device))
    network = model.network.eval()
    with exact_float32(model.device):
        bare = batch * calls_a_second(lambda: network(images), seconds)
    return bare, len(pixels) * calls_a_second(lambda: model.predict(pixels), seconds)
