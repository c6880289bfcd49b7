"""Looking at a finished search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pandas import DataFrame

from lenstune.ensemble.ensemble import CARD, KEPT_BY, Ensemble, EnsembleCard
from lenstune.errors import spelled
from lenstune.searches.display import leaderboard, results_table
from lenstune.searches.folder import SearchFolder
from lenstune.searches.records import SearchResult
from lenstune.searches.summary import RETURNED, remarks_on_the_models
from lenstune.storage.workspace import Workspace, WorkspaceLike
from lenstune.tasks.classification import TWIN
from lenstune.twin.card import TwinCard
from lenstune.workflows.make_ensemble import make_ensemble

__all__ = ["Search"]


@dataclass(frozen=True, repr=False)
class Search:
    """A finished search, as `tune` returns it."""

    folder: SearchFolder
    workspace: Workspace

    @classmethod
    def open(cls, experiment: str, workspace: WorkspaceLike = None) -> Self:
        """The workspace's finished search of that name."""
        workspace = Workspace.at(workspace)
        return cls(SearchFolder.finished(workspace, experiment), workspace)

    @property
    def name(self) -> str:
        """What `experiment` takes."""
        return self.folder.name

    @property
    def trials(self) -> DataFrame:
        """A row for each trial and source model, best first, with its values and its figures.

        These figures are from the validation split. Rows with no `rank` cannot be chosen.
        """
        board = leaderboard(self.folder)
        return board[board["role"] != "fold"].reset_index(drop=True)

    @property
    def results(self) -> DataFrame:
        """The figures on the test splits, which chose nothing: a row for each model and `domain`.

        `gain` is in accuracy, over the model that this one started from. Each figure is a fraction,
        and the columns that end in `_low` and `_high` hold its 95% interval.
        """
        return results_table(self.folder, self.outcome.verdicts)

    @property
    def estimate(self) -> float | None:
        """The returned model's expected accuracy on the target, or None if there is no sound one.

        It is the accuracy on test mocks of a twin that matches the target, as `tune("adapt")` fits.
        `results` has its interval. It assumes the mocks' substructure, and equal class shares.
        """
        if not (self.twin and self.twin.matches) or self.outcome.twin_misleads:
            return None
        tests = {(each.model, each.test_set): each.figures for each in self.outcome.verdicts}
        return tests[RETURNED, TWIN]["accuracy"][0]

    @property
    def twin(self) -> TwinCard | None:
        """The mocks that were fitted to the target, if any were."""
        return self.folder.twin()

    @property
    def remarks(self) -> tuple[str, ...]:
        """What to know before relying on the result."""
        # An older search stored none.
        return tuple(map(spelled, self.outcome.remarks or remarks_on_the_models(self.folder)))

    @property
    def best(self) -> Ensemble:
        """What it returned: its best model, or after `start` a whole ensemble."""
        return Ensemble.load(self.folder.best_folder)

    @property
    def outcome(self) -> SearchResult:
        outcome = self.folder.outcome()
        assert outcome is not None
        return outcome

    def ensemble(self, top: int | None = None, members: Sequence[str] = ()) -> Ensemble:
        """Its best models as one predictor, as `make_ensemble` chooses them."""
        if top is None and not members and self.folder.ensemble_folder.is_dir():
            return Ensemble.load(self.folder.ensemble_folder)
        return make_ensemble(self.name, top=top, members=members, workspace=self.workspace)

    def returned(self) -> str:
        """In words: what it returned, and why."""
        plan, chosen = self.folder.card.plan, self.outcome.chosen
        best = EnsembleCard.read(self.folder.best_folder / CARD)
        if KEPT_BY in best.origin:
            return "the start unchanged, as nothing was clearly better"
        if plan.fine_tunes:
            return f"{' + '.join(best.members)}, fine-tuned from the start"
        if best.members != (chosen,):
            return f"{' + '.join(best.members)}, which did better than the start"
        basis = "accuracy on the twin's validation mocks" if self.twin else "validation objective"
        if self.folder.label_free:
            basis = f"label-free score, {plan.selection}"
        return f"{chosen}, which has the best {basis} ({self.folder.objectives()[chosen]:.3f})"

    def __repr__(self) -> str:
        plan = self.folder.card.plan
        what = f"{plan.trials} trials of {plan.methods_in_brief} for the {plan.task} task"
        return "\n".join(
            [f"<Search {self.name}: {what}. Returned {self.returned()}>", *self.remarks]
        )
