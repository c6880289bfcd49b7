from types import SimpleNamespace

import numpy as np
import pytest

from lenstune.cluster.search import asha, report_for_asha
from lenstune.searches.plan import Pruning, trial_name
from lenstune.searches.queue import TrialQueue, run_here
from lenstune.searches.records import Point, Trial
from lenstune.training.settings import TrainingSettings

STEPS = 40


def trial(number):
    return Trial(
        name=trial_name(number), role="trial", values={}, settings=TrainingSettings(steps=STEPS)
    )


def work(running):
    objectives = np.random.default_rng(int(running.name[-3:])).random(STEPS)
    curve = [Point(step=n + 1, figures={"objective": x}) for n, x in enumerate(objectives)]
    for done in range(1, STEPS + 1):
        yield tuple(curve[:done])


@pytest.mark.parametrize(
    ("grace", "reduction", "spare"),
    [(0.5, 2, 0), (0.25, 2, 0), (0.125, 3, 0), (1, 2, 0), (0.2, 3, 0), (0.25, 2, 9)],
)
def test_trials_are_pruned_where_ray_tunes_asha_prunes_them(grace, reduction, spare):
    pruning, seen = Pruning(grace=grace, reduction=reduction, spare=spare), {}
    waiting = map(trial, range(30))
    run_here(
        TrialQueue(work, 30, lambda: next(waiting), lambda t: seen.update({t.name: t}), pruning)
    )

    scheduler, expected = asha(pruning, []), []
    for each in map(trial, range(30)):
        scheduler.on_trial_add(None, handle := SimpleNamespace(trial_id=each.name))
        for curve in work(each):
            if scheduler.on_trial_result(None, handle, report_for_asha(each, curve[-1])) == "STOP":
                break
        expected.append((len(curve), "complete" if len(curve) == STEPS else "pruned"))
    assert [(len(t.curve), t.state) for t in seen.values()] == expected
    assert {state for _, state in expected[:spare]} <= {"complete"}
    assert ("pruned" in {state for _, state in expected[spare:]}) == (grace < 1)


def test_a_failed_trial_keeps_its_cause_and_the_rest_go_on():
    def failing(running):
        if running.name == "trial-000":
            raise ArithmeticError("training diverged")
        yield from work(running)

    waiting, seen = map(trial, range(2)), {}
    run_here(TrialQueue(failing, 2, lambda: next(waiting), lambda t: seen.update({t.name: t})))
    assert [(t.state, t.error) for t in seen.values()] == [
        ("failed", "training diverged"),
        ("complete", None),
    ]
