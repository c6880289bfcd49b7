"""Record the curves of random trials from the default finder's space, for `search_worth.py`.

Each trial runs in full, on synthetic Legacy Surveys galaxies, and is judged ten times. `test` is
its objective at the end on 4,000 other mocks. Trials that the file has already are passed over.
"""

import argparse
import csv
import os
from base64 import b64decode, b64encode
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit, logit

from lenstune.cluster.mocks import make_mocks
from lenstune.metrics.classification import low_false_positive_recall
from lenstune.mocks.orders import cache_name
from lenstune.searches.plan import trial_name
from lenstune.searches.planned import PlannedSearch, open_inputs
from lenstune.training.loop import new_model, train

CURVES = Path(__file__).with_name("search_curves.csv")
EVALUATIONS, TEST_STAMPS = 10, 4000
# Of each of the space's first trials, with different seeds.
COPIES = 3


def finder_search(changes=None):
    inputs = open_inputs(instrument="legacy", bands="g,r,z")
    return PlannedSearch.of("finder", "quick", None, changes, inputs)


def random_value(span, rng):
    if span.choices:
        return span.choices[rng.integers(len(span.choices))]
    spread = np.geomspace if span.log else np.linspace
    return float(f"{rng.choice(spread(span.low, span.high, 1000)):.3g}")


def in_memory(kept, order):
    """The hosts and the validation arcs are made once. Each trial has arcs of its own."""
    name = cache_name(order.manifest.recipe)
    stamps = kept.get(name) or make_mocks(None, order)
    if len(kept) < 2:
        kept[name] = stamps
    return stamps


@cache
def prepared(steps):
    torch.set_num_threads(1)
    search = finder_search({"evaluations": EVALUATIONS} | ({"steps": steps} if steps else {}))
    data = search.data(partial(in_memory, {}))
    return search.plan, data, data.fixed_mocks("test", TEST_STAMPS)


def record(steps, number):
    plan, data, test = prepared(steps)
    rng = np.random.default_rng(number)
    values = {key: random_value(span, rng) for key, span in plan.search.items()}
    first = number % len(plan.first) if number < COPIES * len(plan.first) else None
    values |= {} if first is None else plan.first[first]
    settings = plan.trial_settings(trial_name(number), values)
    problem = data.for_training(settings).problem()
    model, row = new_model(problem, settings), {"trial": number, "first": first, **values}
    for checkpoint in train(problem, settings, model):
        assessment = problem.assess(model)
        row[f"step {checkpoint.step}"] = round(assessment.figures["objective"], 4)
    found = low_false_positive_recall(test.labels, model.predict(test.pixels))
    return row | {"test": round(found, 4), "log odds": packed(assessment.target)}


def packed(probabilities):
    """Each stamp's log odds as a byte, in eighths."""
    log_odds = logit(probabilities[:, 1]).clip(-15, 15)
    return b64encode((8 * log_odds).round().astype(np.int8).tobytes()).decode()


def unpacked(text):
    lens = expit(np.frombuffer(b64decode(text), np.int8) / 8)
    return np.stack([1 - lens, lens], axis=1)


def read_curves(path=CURVES):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--steps", type=int, help="by default, the space's own")
    parser.add_argument("--output", type=Path, default=CURVES)
    options = parser.parse_args()
    os.environ["LENSTUNE_WORKERS"] = "0"
    options.output.touch()
    done = {int(row["trial"]) for row in read_curves(options.output)}
    numbers = [number for number in range(options.trials) if number not in done]
    with get_context("spawn").Pool(options.workers) as pool, options.output.open("a") as file:
        writer = csv.writer(file, lineterminator="\n")
        for row in pool.imap_unordered(partial(record, options.steps), numbers):
            writer.writerows([row.values()] if file.tell() else [row, row.values()])
            file.flush()


if __name__ == "__main__":
    main()
