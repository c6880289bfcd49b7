import numpy as np
import pytest
from astropy.table import Table

from lenstune.cluster.runner import prepared
from lenstune.ensemble.ensemble import Ensemble
from lenstune.errors import UserError
from lenstune.searches.planned import PlannedSearch
from lenstune.stamps.grid import Grid
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.writing import Stamps, write_stamp_set
from lenstune.tasks.inputs import Inputs
from lenstune.workflows.compare_uda import compare_uda
from lenstune.workflows.tune import tune

SPLITS = ("train", "validation", "test") * 10


@pytest.fixture
def stamps(tmp_path):
    def write(bands="r", size=51, scale=0.396, splits=SPLITS, name="stamps", **manifest):
        grid = Grid(bands=tuple(bands), size=size, pixel_scale=scale)
        pixels = np.random.default_rng(0).normal(size=(len(splits), *grid.shape))
        table = Table({"id": np.arange(len(splits)), "split": splits})
        table["ra"], table["dec"] = 10.0 + table["id"], -5.0
        if classes := manifest.get("classes"):
            table["label"] = table["id"] // 3 % len(classes)
        described = Manifest(grid=grid, recipe={}, **manifest)
        return write_stamp_set(tmp_path / name, described, [Stamps(pixels, table)], len(splits))

    return write


@pytest.mark.parametrize(
    ("space", "role", "made", "message"),
    [
        ("finder", "hosts", {"bands": "gi"}, "stamps has no band r. It has: g, i"),
        ("finder", "hosts", {"encoding": "display"}, "holds pictures"),
        ("finder", "hosts", {"scale": None}, "no pixel scale"),
        ("finder", "hosts", {"splits": SPLITS[:-1]}, "`hosts` has 9 stamps in the test split"),
        ("finder", "hosts", {"classes": ("non-lens", "lens")}, "has the class lens"),
        ("finder", "hosts", {"classes": ("0", "1")}, "has the class lens, or 1"),
        ("finder", "target", {}, "`target` is for adaptation"),
        ("adda", "hosts", {}, "need `task=.finder.`"),
    ],
)
def test_unfit_stamps_are_refused_before_any_work(stamps, workspace, space, role, made, message):
    given = stamps(**made)
    with pytest.raises(UserError, match=message):
        tune(space, **{role: given})
    assert not workspace.exists()


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ("adad", {}, "neither a file nor a built-in search space"),
        ("adda", {"task": "finder"}, "`target`"),
        ("adda", {"settings": {"lerning_rate": 1}}, "Did you mean learning_rate?"),
        ("finder", {"settings": {"curriculum": 4}}, "have no curriculum"),
        ("adda", {"settings": {"mocks.domain": "target"}}, "source domain"),
        ("adda", {"settings": {"data.lens_fraction": 0.1}}, "is for finders"),
        ("adda", {"preset": "quik"}, "Did you mean quick?"),
        ("adda", {"task": "findr"}, "Did you mean finder?"),
        ("adda", {"trials": 0}, "greater than 0"),
        ("adda", {"experiment": ".."}, "cannot name an experiment"),
        ("adda", {"experiment": "レンズ" * 10}, "too long"),
        ("adda", {"experiment": 7}, "name as text"),
    ],
)
def test_a_mistake_is_refused_before_any_work(workspace, space, options, message):
    with pytest.raises(UserError, match=message):
        tune(space, **options)
    assert not workspace.exists()


@pytest.mark.parametrize(
    ("space", "source", "target", "message"),
    [
        ("supervised", {"classes": ()}, None, "source has no labels"),
        ("supervised", {"classes": ("a",)}, None, "source has only the class a"),
        ("supervised", {"classes": tuple("abcdefghijk")}, None, "no stamp of the class k"),
        ("finder", {}, None, "has the classes a, b, and a finder needs non-lens and lens"),
        ("adda", {}, None, "`target`"),
        ("adda", {}, {"bands": "gri"}, r"source has the bands r, and `target` .*target has g,i,r"),
        ("adda", {}, {"encoding": "display"}, "the encoding linear, and .* has display"),
        ("adda", {"scale": None}, {"size": 41}, "41 px where 51 px are needed"),
    ],
)
def test_unfit_labelled_stamps_are_refused_by_name(
    stamps, workspace, space, source, target, message
):
    source = stamps(name="source", **{"classes": ("a", "b")} | source)
    with pytest.raises(UserError, match=message):
        tune(space, source=source, target=target and stamps(name="target", **target))
    assert not workspace.exists()


def test_own_stamps_teach_their_labels_once_the_dents_have_ended(stamps):
    inputs = Inputs(source=stamps(classes=("a", "b", "c")), target=stamps(name="target"))
    search = PlannedSearch.of("source-only", "quick", None, {}, inputs)
    assert {settings.curriculum for settings in search.plan.sources.values()} == {8}
    assert {settings.curriculum for settings in search.plan.bases.values()} == {1}
    task, rng = prepared(search).problem(), np.random.default_rng(0)
    assert set(task.batch(60, rng, 8, like_target=False).labels) == {0, 1}
    assert set(task.batch(60, rng, 1, like_target=False).labels) == {0, 1, 2}


def test_a_finder_from_class_folders_has_the_lenses_second_whatever_their_order(stamps):
    source = stamps(classes=("Lens", "non_lens"))
    task = prepared(PlannedSearch.of("finder", "smoke", None, {}, Inputs(source=source))).problem()
    batch = task.batch(8, np.random.default_rng(0), 1, like_target=False)
    assert task.classes == ("non-lens", "lens")
    stored = [source.classes[source.table["label"][int(row)]] for row in batch.ids]
    assert stored == [("non_lens", "Lens")[label] for label in batch.labels]


@pytest.mark.parametrize(
    ("classes", "changes", "shares", "note"),
    [
        (("a", "b"), {}, (0.5, 0.5), "the same class shares as the source"),
        (("a", "b"), {"data.target_shares": [1, 9]}, (0.1, 0.9), "10.0% a, 90.0% b"),
        (("lens", "non-lens"), {}, (0.005, 0.995), "0.5% lens, 99.5% non-lens"),
    ],
)
def test_the_targets_class_shares_are_stated_and_used(stamps, classes, changes, shares, note):
    inputs = Inputs(source=stamps(classes=classes), target=stamps(name="target"))
    search = PlannedSearch.of("adda", "smoke", None, changes, inputs)
    assert note in search.assumptions[0]
    batch = prepared(search).problem().batch(500, np.random.default_rng(0), 1, like_target=True)
    assert batch.labels.mean() == pytest.approx(shares[1], abs=0.05)


def test_a_search_can_start_from_a_trained_finder_and_takes_its_task_and_grid(stamps):
    start, inputs = Ensemble.load("kids-r"), Inputs(target=stamps(size=101))
    search = PlannedSearch.of("adamatch", "smoke", None, {}, inputs, start)
    assert (search.plan.task, search.task.grid) == ("finder", start.grid)
    assert tuple(search.plan.sources) == start.member_names
    with pytest.raises(UserError, match="trained already"):
        PlannedSearch.of("adamatch", "smoke", None, {"width": 4}, inputs, start)
    with pytest.raises(UserError, match="has the task finder, and this search has substructure"):
        PlannedSearch.of("adamatch", "smoke", "substructure", start=start)


def test_other_source_labels_make_another_search_and_other_target_labels_do_not(stamps):
    def plan(name, source, target):
        sets = {
            role: stamps(name=name + role, classes=classes)
            for role, classes in {"source": source, "target": target}.items()
        }
        return PlannedSearch.of("adda", "smoke", None, {}, Inputs(**sets)).plan

    first = plan("first", ("a", "b"), ("a", "b"))
    assert first.differences(plan("second", ("a", "b"), ())) == []
    assert first.differences(plan("third", ("b", "a"), ("a", "b"))) != []


def test_stamps_with_a_new_zero_point_get_a_new_default_name(stamps):
    """Or fine-tuning would be refused under a name that the user never chose."""
    sets = [stamps(name=str(n), zero_point=each) for n, each in enumerate((None, None, 30))]
    plans = [PlannedSearch.of("finder", "smoke", inputs=Inputs(hosts=(each,))) for each in sets]
    assert plans[0].digest() == plans[1].digest() != plans[2].digest()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"networks": ["d3"]}, "no network d3"),
        ({"networks": ["absent:Net"]}, "no module absent"),
        ({"methods": ["finder"]}, "finder and source-only differ in sources"),
        ({"methods": "adda,mine/adda.yaml"}, "adda and mine/adda.yaml would both be the row adda"),
        ({"settings": {"trials": 1}}, "at least 2 trials"),
        ({"settings": {"network": "d2"}}, "`networks`"),
    ],
)
def test_an_unfair_comparison_is_refused_before_any_work(workspace, options, message):
    with pytest.raises(UserError, match=message):
        compare_uda(**options)
    assert not workspace.exists()


def test_the_finder_takes_the_grid_of_coarser_hosts(stamps):
    inputs = Inputs(hosts=(stamps(bands="gri"),))
    grid = PlannedSearch.of("finder", inputs=inputs).task.grid
    assert (grid.bands, grid.pixel_scale, grid.size) == (("r",), 0.396, 47)
    assert inputs.training.positions == tuple((10.0 + 3 * n, -5.0) for n in range(10))


def test_a_galaxy_cannot_train_in_one_set_and_validate_in_another(stamps):
    other = stamps(name="other", splits=SPLITS[::-1])
    with pytest.raises(UserError, match=r"train split of .*stamps and in the test split of"):
        tune("finder", hosts=stamps(), negatives=other)


def test_small_stamps_work_with_the_smaller_rings_that_the_error_asks_for(stamps):
    inputs = Inputs(hosts=(stamps(size=21),))
    with pytest.raises(UserError, match="smaller rings"):
        tune("finder", hosts=inputs.hosts)
    changes = {"mocks.lens.einstein_radius": [1, 3]}
    assert PlannedSearch.of("finder", "quick", None, changes, inputs).task.grid.size == 21
    assert (
        "arcs on it get kids's 0.68″"
        in PlannedSearch.of("finder", "quick", None, changes, inputs).assumptions[0]
    )


def test_real_negatives_cannot_stand_against_synthetic_lenses(stamps):
    with pytest.raises(UserError, match="class away"):
        tune("finder", preset="paper", negatives=stamps(bands="gri"))
