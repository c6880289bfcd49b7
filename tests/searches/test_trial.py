from types import SimpleNamespace

import numpy as np
import pytest

from lenstune.cluster.search import asha, report_for_asha
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.networks.model import Model
from lenstune.searches.folder import SearchFolder
from lenstune.searches.members import choose_members
from lenstune.searches.plan import Pruning
from lenstune.searches.planned import PlannedSearch
from lenstune.searches.records import Point, SearchCard, Trial
from lenstune.searches.trial import TrialWork
from lenstune.stamps.instrument import load_instrument
from lenstune.tasks.finder.mock_arcs import FinderData
from lenstune.tasks.inputs import Inputs
from lenstune.training.settings import TrainingSettings

from ..cached import cached_arcs, cached_hosts

RECIPE = FinderRecipe.preset("smoke", load_instrument("kids"))


def scored(name, *objectives, role="trial", state="complete"):
    curve = [Point(step=n + 1, figures={"objective": value}) for n, value in enumerate(objectives)]
    settings = TrainingSettings(steps=2)
    return Trial(name=name, role=role, values={}, settings=settings, state=state, curve=curve)


def test_a_trial_that_moves_the_target_into_the_lens_class_is_barred(tmp_path):
    arcs, hosts = cached_arcs(RECIPE, 60, 0), cached_hosts(RECIPE, 80, 0)
    data = FinderData(RECIPE, arcs, (hosts,), (), hosts, validation=24, lens_fraction=0.005)
    plan = PlannedSearch.of("adda", "smoke", "finder", {}, Inputs(target=hosts)).plan
    source = Trial(name="source-zoom", role="source", values={}, settings=plan.sources["zoom"])
    values = plan.first[1]
    trial = Trial(name="trial", role="trial", values=values, settings=plan.bases["zoom"])
    search = SearchFolder(tmp_path / "search")

    def finish(record):
        *_, curve = TrialWork(data, search)(record)
        search.record(record.model_copy(update={"state": "complete", "curve": curve}))
        return curve[-1]

    with search.running(SearchCard(name="search", id="0", plan=plan)):
        finish(source)
        # A source model on record as calling nothing a lens, whose successor calls everything one.
        model = Model.load(search.model_folder(source.name))
        model.card.origin["figures"]["target_lens_share"] = 0.0
        model.network.classifier.bias.data[1] += 100
        model.save(search.model_folder(source.name))
        assert finish(trial).barred_because == "it calls 100.0% of the target lenses, up from 0.0%"
    assert [each.name for each in search.ranked()] == [source.name]

    task, rng = data.problem(), np.random.default_rng(0)
    # A few more stamps above 0.5 bar a model only if it finds no more arcs than it did.
    model.network.classifier.bias.data[1] -= 100
    shift = np.median(np.diff(np.log(model.predict(task.target_batch(40, rng))), axis=1))
    model.network.classifier.bias.data[1] -= shift
    figures = task.assess(model).figures
    before = figures | {"target_lens_share": figures["target_lens_share"] / 1.5}
    assert "up from" in task.assess(model, before).barred_because
    assert task.assess(model, before | {"objective": -1}).barred_because is None
    assert task.batch(200, rng, 1, like_target=True).labels.mean() < 0.03
    assert task.batch(20, rng, 1, like_target=False).labels.mean() == 0.5


def test_a_pruned_trial_is_never_chosen_and_a_tie_goes_to_the_source_model(tmp_path):
    search = SearchFolder(tmp_path)
    plan = PlannedSearch.of("finder", "smoke").plan
    (tmp_path / "search.json").write_text(SearchCard(name="search", id="0", plan=plan).as_json())
    search.record(scored("trial-000", 0.9, state="pruned"))
    search.record(scored("trial-001", 0.1, 0.5))
    search.record(scored("source-plain", 0.1, 0.5, role="source"))
    assert [trial.name for trial in search.ranked()] == ["source-plain", "trial-001"]


def test_a_collapsed_source_model_joins_no_ensemble_and_a_tie_goes_to_the_lower_loss(tmp_path):
    search, plan = SearchFolder(tmp_path), PlannedSearch.of("adda", "smoke").plan
    (tmp_path / "search.json").write_text(SearchCard(name="search", id="0", plan=plan).as_json())
    for name, loss in {"source-zoom": 0.1, "trial-000": 0.7, "trial-001": 0.2}.items():
        trial = scored(name, role=name.partition("-")[0])
        figures, cause = {"objective": 1, "cross_entropy": loss}, "it has collapsed"
        end = Point(step=2, figures=figures, barred_because=cause if "source" in name else None)
        search.record(trial.model_copy(update={"curve": (end,)}))
    assert choose_members([search]) == choose_members([search], 3) == ["trial-001", "trial-000"]
    assert search.best_from().name == "trial-001"


def test_agreement_follows_the_majority_and_a_collapsed_model_neither_votes_nor_wins(tmp_path):
    changes = {"selection": "agreement"}
    plan = PlannedSearch.of("adda", "smoke", None, changes).plan
    (tmp_path / "search.json").write_text(SearchCard(name="search", id="0", plan=plan).as_json())
    search = SearchFolder(tmp_path)
    answers = {"source-a": "0000", "source-b": "0112", "a": "0122", "b": "1122", "c": "0000"}
    for name, classes in answers.items():
        trial = scored(name, 0.1, 0.9, role="source" if "source" in name else "trial")
        if classes == "0000":
            barred = trial.curve[-1].model_copy(update={"barred_because": "it has collapsed"})
            trial = trial.model_copy(update={"curve": (barred,)})
        search.record(trial)
        search.keep_target_predictions(name, np.eye(3)[list(map(int, classes))])
    assert [trial.name for trial in search.ranked()] == ["a", "source-b", "b", "source-a"]
    assert [search.objectives()[name] for name in ("a", "b")] == [1, 0.75]


@pytest.mark.parametrize(("objective", "decision"), [(0.3, "STOP"), (0.7, "CONTINUE")])
def test_asha_remembers_the_trials_from_before_an_interruption(objective, decision):
    scheduler = asha(Pruning(), [scored("a", 0.4, 0.9), scored("b", 0.6, 0.9)])
    new, handle = scored("c", objective), SimpleNamespace(trial_id="c")
    scheduler.on_trial_add(None, handle)
    assert scheduler.on_trial_result(None, handle, report_for_asha(new, new.curve[0])) == decision
