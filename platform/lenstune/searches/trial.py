"""The work of one trial, as a worker does it."""

from collections.abc import Callable, Iterator

import torch

from lenstune.networks.model import Model
from lenstune.outputs import staged_file
from lenstune.searches.ledger import Ledger
from lenstune.searches.records import Point, Trial
from lenstune.training.loop import new_model, train
from lenstune.training.task import Task

__all__ = ["run_trial"]


def run_trial(
    make_task: Callable[[], Task], ledger: Ledger, trial: Trial
) -> Iterator[tuple[Point, ...]]:
    """Train from the last checkpoint, and yield the curve so far at each evaluation.

    The model is saved before each yield, so a trial that is pruned there keeps it.
    """
    task = make_task()
    if trial.start is None:
        model, unadapted = new_model(task, trial.settings), None
    else:
        model = Model.load(ledger.model_folder(trial.start))
        unadapted = model.card.origin["figures"]

    curve: tuple[Point, ...] = ()
    state, done = None, 0
    if ledger.checkpoint(trial.name).is_file():
        saved = torch.load(ledger.checkpoint(trial.name), model.device, weights_only=True)
        curve = tuple(Point(**point) for point in saved["curve"])
        state, done = saved["state"], curve[-1].step
        if done == trial.settings.steps:
            yield curve

    for checkpoint in train(task, trial.settings, model, done, state):
        figures = checkpoint.figures
        objection = None if unadapted is None else task.objection(figures, unadapted)
        curve += (Point(step=checkpoint.step, figures=figures, objection=objection),)
        origin = {
            "search": ledger.card.name,
            "trial": trial.name,
            "adapted_from": trial.start,
            "steps": checkpoint.step,
            "settings": trial.settings.model_dump(mode="json"),
            "figures": figures,
        }
        card = checkpoint.model.card.model_copy(update={"origin": origin})
        Model(card, checkpoint.model.network).save(ledger.model_folder(trial.name))
        with staged_file(ledger.checkpoint(trial.name)) as staging, staging.open("wb") as file:
            torch.save({"curve": [p.model_dump() for p in curve], "state": checkpoint.state}, file)
        yield curve
