"""A search's trials and test figures, as tables for people and as data frames."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from time import monotonic
from typing import Any

from pandas import DataFrame
from rich.table import Table
from rich.text import Text

from lenstune.errors import log
from lenstune.metrics.intervals import Estimate
from lenstune.progress import as_text, is_watched, live, titled_table
from lenstune.searches.folder import SearchFolder
from lenstune.searches.records import HeldOutFigures, Trial
from lenstune.searches.summary import method_title

__all__ = ["cross_validation_table", "leaderboard", "results_table", "trial_table", "verdict_table"]

LOG_INTERVAL = 45
MAX_ROWS, MAX_KEYS = 24, 6

_STYLES = {"running": "cyan", "complete": "green", "pruned": "dim", "failed": "red"}
_HEADINGS = {"auc": "AUC", "gain": "gain in accuracy", "lens_share": "share above 0.5"}


@contextmanager
def trial_table(search: SearchFolder) -> Iterator[Callable[[Trial], None]]:
    """Yields the function to give each change. In a job's log the table comes now and then."""
    trials = {trial.name: trial for trial in search.trials()}
    began = logged = monotonic()

    def draw() -> Table:
        return _trials(search, list(trials.values()), (monotonic() - began) / 60)

    def update(trial: Trial) -> None:
        nonlocal trials, logged
        # Replaced and not changed, as the display reads it from another thread.
        trials = trials | {trial.name: trial}
        changed()
        if not is_watched() and monotonic() > logged + LOG_INTERVAL:
            log.info(as_text(draw()))
            logged = monotonic()

    with live(draw, stays=True) as changed:
        yield update
    if not is_watched():
        log.info(as_text(draw()))


def _trials(search: SearchFolder, trials: Sequence[Trial], minutes: float) -> Table:
    plan, ended = search.card.plan, sum(trial.state != "running" for trial in trials)
    total = plan.models + sum(trial.role == "fold" for trial in trials)
    keys = list(plan.search)[:MAX_KEYS]
    table = titled_table(
        f"{search.card.name}: {ended} of {total} done, {minutes:.1f} min",
        ["trial", "state", "step", "objective", *(re.sub("[_.]", " ", key) for key in keys)],
    )
    for trial in trials[-MAX_ROWS:]:
        last = trial.curve[-1] if trial.curve else None
        objective = f"{last.figures['objective']:.3f}" if last else ""
        values = [trial.values.get(key, "") for key in keys]
        table.add_row(
            trial.name,
            Text(trial.state, _STYLES[trial.state]),
            f"{last.step if last else 0}/{trial.settings.steps}",
            objective + " barred" * bool(trial.barred_because),
            *(f"{value:.3g}" if isinstance(value, float) else str(value) for value in values),
        )
    table.columns[0].no_wrap = True
    return table


def verdict_table(verdicts: Sequence[HeldOutFigures]) -> Table:
    """A row for each model: all its figures on the first test set, and one on each other."""
    first, rows = verdicts[0], defaultdict[tuple[str, str], dict[str, str]](dict)
    for verdict in verdicts:
        for place, (key, figure) in enumerate(verdict.figures.items()):
            heading, cells = _HEADINGS.get(key, key), rows[verdict.model, verdict.trial]
            if verdict.test_set == first.test_set:
                cells[heading] = str(Estimate(*figure))
            elif place == 0:
                alone = len(verdict.figures) == 1
                text = str(Estimate(*figure)) if alone else f"{figure[0]:.3f}"
                cells[f"{verdict.test_set}: {heading}"] = text
    hosts = f" on {first.hosts:,} galaxies" if first.hosts else ""
    title = f"Test split, {first.test_set}: {first.stamps:,} stamps{hosts}, with 95% intervals"
    headings = sorted(dict.fromkeys(chain(*rows.values())), key=lambda heading: ":" in heading)
    table = titled_table(title, ["model", "trial", *headings])
    for names, cells in rows.items():
        table.add_row(*names, *(cells.get(heading, "") for heading in headings))
    return table


def cross_validation_table(verdicts: Sequence[HeldOutFigures]) -> Table:
    table = titled_table(
        f"{verdicts[0].stamps:,} real stamps, each scored by a fold that never saw it. Recall is "
        "at 5% false positives, with 95% intervals",
        ["finder", "AUC", "recall of the lenses", "recall of injected arcs"],
    )
    for verdict in verdicts:
        table.add_row(verdict.model, *(str(Estimate(*each)) for each in verdict.figures.values()))
    return table


def leaderboard(search: SearchFolder) -> DataFrame:
    """The models that may be chosen, then the others. No figure here has seen a target label."""
    ranks = {trial.name: rank for rank, trial in enumerate(search.ranked(), start=1)}
    objectives, rows = search.objectives(), list[dict[str, Any]]()
    for trial in sorted(search.trials(), key=lambda trial: ranks.get(trial.name, len(ranks) + 1)):
        last = trial.curve[-1] if trial.curve else None
        rows.append(
            {"rank": ranks.get(trial.name), "trial": trial.name, "role": trial.role}
            | {"state": trial.state, "objective": None}
            | trial.values
            | ({"steps": last.step, **last.figures, "device": last.device} if last else {})
            | {"objective": objectives.get(trial.name)}
            | {"note": trial.error or trial.barred_because}
        )
    return DataFrame(rows).astype({"rank": "Int64"})


def results_table(search: SearchFolder, verdicts: Sequence[HeldOutFigures]) -> DataFrame:
    """A row for each model on each test set. Each figure has the ends of its interval beside it."""
    methods = {
        trial.name: method_title(trial) if search.card.plan.sources else trial.settings.method
        for trial in search.trials()
    }
    return DataFrame(
        {"model": verdict.model, "trial": verdict.trial}
        | {"method": ", ".join(dict.fromkeys(methods[t] for t in verdict.trial.split(" + ") if t))}
        | {"domain": verdict.test_set, "stamps": verdict.stamps, "hosts": verdict.hosts}
        | {
            f"{name}{end}": value
            for name, estimate in verdict.figures.items()
            for end, value in zip(("", "_low", "_high"), estimate, strict=True)
        }
        for verdict in verdicts
    )
