import pytest

from lenstune.errors import UserError
from lenstune.searches.plan import SearchPlan
from lenstune.searches.planned import PlannedSearch
from lenstune.searches.space import built_in_spaces


def plan(space="adda", preset="quick", **changes):
    return PlannedSearch.of(space, preset, None, changes).plan


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "space.yaml").write_text(text)
        return tmp_path / "space.yaml"

    return write


@pytest.mark.parametrize("preset", ["smoke", "quick", "paper"])
@pytest.mark.parametrize("space", built_in_spaces())
def test_a_built_in_space_fixes_every_value_of_its_first_trial(space, preset):
    made = plan(space, preset)
    assert all(first.keys() == made.search.keys() for first in made.first)


def test_addas_first_trials_have_the_papers_values_and_one_source_each():
    made = plan()
    first = [made.trial_settings("trial", values) for values in made.first]
    rates = [(s.learning_rate, s.discriminator_learning_rate) for s in first[:2]]
    assert rates == [(1e-5, 1e-4)] * 2
    assert [s.augment.zoom for s in first] == [1.0, 1.2, 1.0, 1.2, 1.0]
    assert {s.curriculum for s in first} == {1}


@pytest.mark.parametrize(
    ("space", "values"),
    [
        ("supervised", {"schedule": "one-cycle"}),
        ("adamatch", {"relative_threshold": 0.9, "schedule": "constant"}),
        (
            "self-ensemble",
            {"consistency_weight": 3, "teacher_decay": 0.999, "schedule": "constant"},
        ),
    ],
)
def test_the_first_paper_trial_has_the_values_of_table_2(space, values):
    made = plan(space, "paper")
    first = made.trial_settings("trial", made.first[0]).model_dump()
    assert first == first | values | {
        "optimiser": "adam",
        "learning_rate": 1e-3,
        "weight_decay": 5e-5,
    }
    assert (first["network"], first["batch_size"]) == ("resnet18", 100)


def test_a_source_models_decay_and_optimiser_do_not_carry_over_to_its_trials():
    made = plan("adamatch", **{"source.weight_decay": 0.05})
    trial = made.trial_settings("trial", made.first[0])
    assert {(each.optimiser, each.weight_decay) for each in made.sources.values()} == {
        ("muon", 0.05)
    }
    assert (trial.method, trial.optimiser, trial.weight_decay) == ("adamatch", "adam", 5e-5)


def test_set_reaches_the_part_that_it_names_and_fixes_a_searched_value():
    changes = {"source.steps": 7, "steps": 5, "network": "plain", "learning_rate": "2e-5"}
    made = plan(**changes, **{"mocks.size": 60, "data.test": 99, "trials": 3})
    trial = made.trial_settings("trial", made.first[0])
    assert (trial.steps, trial.network, trial.learning_rate) == (5, "plain", 2e-5)
    assert {(s.steps, s.network, s.learning_rate) for s in made.sources.values()} == {
        (7, "plain", 8e-3)
    }
    assert "learning_rate" not in made.search
    assert (made.mocks["size"], made.data.test, made.trials) == (60, 99, 3)


def test_a_setting_with_no_default_can_be_searched(written):
    text = """
    method: adda
    search:
      augment.shrink: {low: 1, high: 2}
      options.weight: {choices: [1e-3, soft]}
    """
    search = plan(written(text)).search
    assert (search["augment.shrink"].high, search["options.weight"].choices) == (
        2.0,
        (1e-3, "soft"),
    )


def test_a_range_takes_the_type_of_its_setting(written):
    text = """
    method: supervised
    search:
      augment.zoom: {low: 1, high: 2}
      batch_size: {low: 16, high: 64}
      learning_rate: {choices: [1e-4, 1e-3]}
    """
    search = plan(written(text)).search
    assert isinstance(search["augment.zoom"].low, float)
    assert isinstance(search["batch_size"].low, int)
    assert search["learning_rate"].choices == (1e-4, 1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("serch: {}", "unknown key serch. Did you mean search?"),
        ("search: {lerning_rate: {low: 1, high: 2}}", "Did you mean learning_rate?"),
        ("search: {augment.zom: {low: 1, high: 2}}", "Did you mean zoom?"),
        ("search: {steps: {low: 1, hihg: 2}}", "Did you mean high?"),
        ("search: {steps: {low: 9, high: 2}}", "must be below"),
        ("search: {augment.zoom: {low: 0.5, high: 2}}", "greater than or equal to 1"),
        ("search: {augment.noise: {low: 0, high: 2, log: true}}", "above 0"),
        ("search: {width: {low: 4, high: 8}}", "belongs to the source model"),
        ("settings: {stpes: 3}", "Did you mean steps?"),
        ("settings: {source.stpes: 3}", "Did you mean steps?"),
        ("settings: {mocks.sise: 30}", "Did you mean size?"),
        ("presets: {paper: {stpes: 3}}", "presets.paper: unknown key stpes"),
        ("presets: {paper: {augment.zom: 2}}", "Did you mean zoom?"),
        ("sources: {a: {augment.zom: 2}}", "sources.a: augment: unknown key zom"),
        ("settings: {steps: 3}\nsearch: {steps: {low: 4, high: 8}}", "also given a fixed value"),
        ("first: {steps: 3}", "steps is not searched"),
        ("search: {steps: {low: 4, high: 8}}\nfirst: {steps: 3}", "outside its range"),
    ],
)
def test_a_mistake_in_a_space_is_named_with_its_file(written, text, message):
    with pytest.raises(UserError, match=message) as caught:
        plan(written(f"method: adda\n{text}"))
    assert "space.yaml" in str(caught.value)


@pytest.mark.parametrize("key", ["augment.zoom", "source.augment.zoom"])
def test_set_cannot_make_the_name_of_a_source_untrue(key):
    with pytest.raises(UserError, match=r"sources\.no-zoom sets that"):
        plan(**{key: 1.2})


def test_other_settings_show_as_differences():
    assert plan().differences(plan()) == []
    assert plan().differences(plan(trials=9)) == ["trials: 7 → 9"]


def test_a_source_that_a_preset_adds_gives_way_to_set():
    assert plan().sources["unprepared"].network == "d4"
    assert plan(network="plain").sources == plan("source-only", network="plain").sources


def test_no_adamatch_trial_inverts_or_solarises_for_a_network_that_finds_the_ring():
    for preset, inverts in {"quick": False, "paper": True}.items():
        made = plan("adamatch", preset)
        first = made.trial_settings("trial", made.first[0])
        assert (first.network != "log-polar") == inverts
        assert (first.strong.invert > 0, first.strong.solarise > 0) == (inverts, inverts)


def test_a_searched_prior_changes_training_and_not_the_mocks_that_judge(written):
    space = written(
        "method: supervised\nsettings: {mocks.halo.shear: [0, 0.2]}\n"
        "search: {mocks.halo.shear.high: {low: 0.1, high: 0.4}}\n"
        "first: {mocks.halo.shear.high: 0.4}"
    )
    made = plan(space)
    assert made.mocks["halo"]["shear"] == [0, 0.2]
    assert made.trial_settings("trial", made.first[0]).mocks == {"halo": {"shear": {"high": 0.4}}}
    fixed = plan(space, **{"mocks.halo.shear.high": 0.25})
    assert (fixed.search, fixed.mocks["halo"]["shear"]) == ({}, [0, 0.25])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("search: {mocks.halo.sheer: {low: 0.1, high: 0.4}}", "unknown key sheer"),
        ("search: {mocks.halo.shear.high: {low: 0.1, high: 0.9}}", "less than or equal to 0.5"),
        ("search: {mocks.halo.mass.low: {low: 1, high: 2}}", "not a range"),
        ("search: {mocks.size: {choices: [64, 80]}}", "the same stamps judge them all"),
        ("settings: {train_on: twin}", "only in a space with `twin`"),
        ("sources: {one: {}}\nfirst: {source: two}", "there is no source two"),
        ("twin: {network: plain}", "unknown key network"),
    ],
)
def test_a_prior_or_a_twin_that_cannot_be_is_refused_before_any_training(written, text, cause):
    with pytest.raises(UserError, match=cause):
        plan(written(f"method: supervised\n{text}"))


def test_a_plan_that_was_stored_before_a_prior_existed_is_the_same_plan():
    made = plan("supervised")
    source = {key: made.mocks["source"][key] for key in ("lens_redshift", "source_redshift", "snr")}
    older = made.model_copy(update={"mocks": made.mocks | {"source": source}})
    assert older.differences(made) == []
    assert older.differences(plan("supervised", **{"mocks.source.noise_correlation": 0.1}))


def test_a_dropped_score_is_refused_with_its_cure_but_opens_in_a_stored_plan():
    with pytest.raises(UserError, match="leave `selection` out"):
        plan(selection="nuclear_norm")
    stored = plan().model_dump(mode="json") | {"selection": "nuclear_norm"}
    assert SearchPlan.parse(stored, "search.json").selection == "nuclear_norm"
