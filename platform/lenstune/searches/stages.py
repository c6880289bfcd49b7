"""The trainings of a search, in order: its source models, twins, trials and its folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from lenstune.errors import UserError
from lenstune.networks.model import Model
from lenstune.searches.complements import worth_as_members
from lenstune.searches.folder import SearchFolder
from lenstune.searches.members import fold_galaxies
from lenstune.searches.queue import TrialQueue
from lenstune.searches.records import SOURCE_PREFIX, TWIN_PREFIX, Trial
from lenstune.searches.trial import TrialWork
from lenstune.tasks.splits import FOLDS
from lenstune.tasks.task import TaskData

__all__ = ["Stages", "needs_folds"]


@dataclass
class Stages:
    """Hands each stage's trials to `run`, records each change, and tells the `observers`."""

    search: SearchFolder
    data: TaskData
    run: Callable[[TrialQueue], None]
    observers: Sequence[Callable[[Trial], None]]
    trials: dict[str, Trial] = field(init=False)

    def __post_init__(self) -> None:
        self.trials = {trial.name: trial for trial in self.search.trials()}
        self._work = TrialWork(self.data, self.search)

    def train_sources(self) -> None:
        """The members of the ensemble that the search starts from need no training."""
        sources = [
            Trial(name=SOURCE_PREFIX + name, role="source", values={}, settings=settings)
            for name, settings in self.search.card.plan.sources.items()
        ]
        if start := self.search.start():
            self._adopt(sources, start.members)
        if failed := self.train(sources):
            raise self.failure("A source model failed", failed[0])

    def train_on_twin(self) -> None:
        twins = [
            Trial(name=TWIN_PREFIX + name, role="twin", values={"source": name}, settings=settings)
            for name, settings in self.search.card.plan.twins.items()
        ]
        if failed := self.train(twins):
            raise self.failure("Training on the twin failed", failed[0])

    def search_trials(self, propose: Callable[..., Trial]) -> None:
        """What failed before is tried again."""

        def trials() -> list[Trial]:
            return [trial for trial in self.trials.values() if trial.role == "trial"]

        def next_trial() -> Trial:
            if unfinished:
                return unfinished.pop(0)
            return propose(plan, trials(), worth(trials()))

        plan, unfinished = self.search.card.plan, self._unfinished(trials())
        worth = worth_as_members(self.search)
        finished = [trial for trial in trials() if trial.finished]
        count = plan.trials - len(finished)
        self.run(TrialQueue(self._work, count, next_trial, self._observe, plan.pruning, finished))
        failed = self._unfinished(trials())
        if len(failed) == len(trials()):
            raise self.failure(f"All {plan.trials} trials failed", failed[0])
        if failed and not self.search.ranked():
            raise self.failure("Every trial was pruned or failed", failed[0])

    def cross_fit(self, names: Sequence[str]) -> None:
        """Train these models again without each fold, and first those that they go on from.

        A network learns the very galaxies that it is told are not lenses, so it would hide a real
        lens among them. Each host is therefore scored by the copies that never saw it.
        """
        members, sources = [self.trials[name] for name in names], self.search.sources()
        if start := self.search.start():
            for fold, models in enumerate(start.folds or [start] * FOLDS):
                self._adopt([source.without_fold(fold) for source in sources], models.members)
        needed = {name for each in members for name in (each.source, each.start, each.name)}
        for role in ("source", "twin", "trial"):
            stage = [t for t in self.trials.values() if t.role == role and t.name in needed]
            if self.train([trial.without_fold(fold) for trial in stage for fold in range(FOLDS)]):
                return

    def train(self, wanted: Sequence[Trial], data: TaskData | None = None) -> list[Trial]:
        """Train each to its end, on the search's own data or on other. Gives those that failed."""
        waiting, work = self._unfinished(wanted), TrialWork(data or self.data, self.search)
        self.run(TrialQueue(work, len(waiting), lambda: waiting.pop(0), self._observe))
        return self._unfinished(wanted)

    def failure(self, what: str, first: Trial) -> UserError:
        details = self.search.trial_folder(first.name)
        return UserError(
            f"{what}. The first cause, in {first.name}: {first.error}\nDetails: {details}"
        )

    def _adopt(self, trials: Sequence[Trial], models: Sequence[Model]) -> None:
        for trial, model in zip(trials, models, strict=True):
            if self._unfinished([trial]):
                self._observe(self._work.adopt(trial, model))

    def _observe(self, trial: Trial) -> None:
        self.trials[trial.name] = trial
        self.search.record(trial)
        for observer in self.observers:
            observer(trial)

    def _unfinished(self, wanted: Sequence[Trial]) -> list[Trial]:
        """Those of `wanted` that are new, or were interrupted, or failed."""
        return [known for t in wanted if not (known := self.trials.get(t.name, t)).finished]


def needs_folds(search: SearchFolder) -> bool:
    """Whether cross-fitting would give some training galaxy a fair score, or cross-validate."""
    plan, hosts = search.card.plan, search.card.training
    if plan.fine_tunes or not plan.finds_lenses:
        return plan.fine_tunes
    return any(
        len(fold.positions) < len(hosts.positions) or len(fold.checksums) < len(hosts.checksums)
        for fold in fold_galaxies(search)
    )
