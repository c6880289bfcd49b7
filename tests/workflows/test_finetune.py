"""Fine-tuning on "real" lenses of a kind that the finder's mocks never show."""

import numpy as np
import pytest
from scipy.stats import binomtest
from typer.testing import CliRunner

import lenstune as lt
from lenstune.cli.app import app
from lenstune.cluster.runner import prepared
from lenstune.errors import UserError
from lenstune.metrics import curves
from lenstune.searches import fine_tuning
from lenstune.searches.cross_validation import _recall, cross_validated
from lenstune.searches.fine_tuning import planned_fine_tuning
from lenstune.searches.planned import open_inputs, open_start
from lenstune.storage.workspace import Workspace
from lenstune.tasks.finder import known_lenses
from lenstune.tracking.store import open_store

START = {"steps": 150, "width": 8, "evaluations": 1, "mocks.contrast": [0.3, 0.6]}
START |= {"optimiser": "muon", "learning_rate": 8e-3}
TUNING = {"steps": 60, "learning_rate": 4e-3, "real_share": 0.5, "data.count": 120}
UNMOVED = {"steps": 1, "learning_rate": 1e-12, "cross_fit": False}


@pytest.fixture(autouse=True)
def workspace(home, monkeypatch):
    monkeypatch.setenv("LENSTUNE_HOME", str(home))


def galaxies(count, seed, dark_ring=False, placed=True, peak=300, size=50):
    """Wider and finer than the finder's stamps, and in another unit."""
    rng = np.random.default_rng(seed)
    radii = np.hypot(*(np.indices((size, size)) - (size - 1) / 2)) * 0.3
    light = peak * rng.uniform(0.7, 1.4, (count, 1, 1)) * np.exp(-radii / 1.2)
    light *= 1 - 0.9 * dark_ring * np.exp(-(((radii - 2.4) / 0.6) ** 2))
    ra, dec = rng.uniform(10, 30, (2, count)) if placed else (None, None)
    pixels = 1e-9 * (light + rng.normal(size=light.shape))
    return lt.StampSet.from_array(pixels, bands="r", pixel_scale=0.3, seeing=0.8, ra=ra, dec=dec)


def bare(pixels, **columns):
    return lt.StampSet.from_array(pixels, bands="r", pixel_scale=0.3, seeing=0.8, **columns)


@pytest.fixture(scope="module")
def start(home):
    return lt.tune("finder", preset="smoke", trials=1, settings=START).ensemble()


@pytest.fixture(scope="module")
def sets():
    return {"lenses": galaxies(30, 1, dark_ring=True), "negatives": galaxies(120, 2)}


@pytest.fixture(scope="module")
def tuned(start, sets, home):
    return lt.finetune(start, home / "tuned", preset="smoke", settings=TUNING, **sets)


def real_figures(search):
    return search.results.query("domain == 'real stamps'").set_index("model")


def test_it_learns_the_real_lenses_and_keeps_the_mock_arcs(tuned, start, home):
    figures = real_figures(tuned)
    assert figures["stamps"].tolist() == [150] * 3
    assert figures.loc["before", "recall"] < 0.5 < 0.85 < figures.loc["after", "recall"]
    assert figures.loc["after", "injected_recall"] > 0.85
    assert figures.loc["baseline that sees no arc", "auc"] < 0.7 < figures.loc["after", "auc_low"]
    assert not [remark for remark in tuned.remarks if "arc" in remark]

    saved = lt.Ensemble.load(home / "tuned")
    fresh = [saved.predict(galaxies(40, 3, dark_ring=ring))[:, 1] for ring in (True, False)]
    assert np.percentile(fresh[0], 10) > np.percentile(fresh[1], 90)
    assert saved.grid == start.grid


@pytest.mark.parametrize("found", [0, 29])
def test_a_recall_of_none_or_all_of_a_few_lenses_is_not_sure(found):
    labels = np.repeat([0, 1], [11, 29])
    lens = np.append(np.linspace(0.4, 0.6, 11), np.full(29, 0.9 if found else 0.1))
    recall = _recall(labels, np.column_stack([1 - lens, lens]))
    expected = binomtest(found, 29).proportion_ci(method="wilson")
    assert (recall.low, recall.high) == pytest.approx(tuple(expected))


def test_each_real_lens_trains_the_finder_and_is_scored_by_a_fold_that_never_saw_it(tuned, sets):
    finder, (ra, dec) = tuned.ensemble(), sets["lenses"].positions.T
    assert {*zip(ra, dec, strict=True)} <= {*finder.card.training_positions}
    assert set(finder.fold_for(ra, dec)) == {0, 1}


def test_a_search_that_starts_from_a_fine_tuning_gets_the_fine_tuned_finder(tuned, home):
    going_on = open_start(tuned.name, tuned.workspace)
    assert going_on.fingerprint() == lt.Ensemble.load(home / "tuned").fingerprint()


def test_of_too_many_non_lenses_those_that_judge_come_from_all_over_the_set(start, monkeypatch):
    monkeypatch.setattr(known_lenses, "_MOST_JUDGED", 15)
    negatives = galaxies(120, 2)
    inputs = open_inputs(negatives=negatives)
    judged = prepared(planned_fine_tuning(start, galaxies(12, 1), inputs, "smoke", {})).left_out(0)
    rows = np.flatnonzero(np.isin(negatives.positions[:, 0], judged.positions[:, 0]))
    assert len(rows) == 15
    assert set(rows // 40) == {0, 1, 2}


def test_a_tie_is_not_remarked_on_where_there_was_no_choice(start, sets):
    search = lt.finetune(start, preset="smoke", settings=UNMOVED, **sets)
    assert search.trials["objective"].nunique() == 1
    assert not [remark for remark in search.remarks if " tie " in remark]


def test_its_runs_and_figures_are_in_mlflow(tuned):
    run = open_store(Workspace.at()).get_run(tuned.outcome.run)
    after = real_figures(tuned).loc["after", "recall"]
    assert run.data.metrics["test_real_stamps_recall"] == pytest.approx(after)


@pytest.mark.parametrize("placed", [True, False])
@pytest.mark.parametrize("negatives", [20, 120])
def test_no_fold_trains_on_a_stamp_that_it_is_judged_on(start, placed, negatives):
    """The stamps' peaks, in steps of 3%, tell each from the rest."""

    def numbered(first, count):
        stamps = galaxies(count, first, placed=placed)
        pixels = stamps.pixels[:]
        pixels[:, 0, 20:30, 20:30] = (
            1e-3 * pixels[:, 0, 20:30, 20:30]
            + 1e-6 * 1.03 ** np.arange(first, first + count)[:, None, None]
        )
        ra, dec = stamps.positions.T if placed else (None, None)
        return lt.StampSet.from_array(pixels, bands="r", pixel_scale=0.3, ra=ra, dec=dec)

    def numbers(pixels):
        return set(np.round(np.log(pixels[:, 0, 15:17, 15:17].mean((1, 2)) / 1e-6) / np.log(1.03)))

    changes = {"real_share": 1, "mocks.neighbours.density": 0, "mocks.contrast": 0}
    inputs = open_inputs(negatives=numbered(12, negatives))
    planned = planned_fine_tuning(start, numbered(0, 12), inputs, "smoke", changes)
    data = prepared(planned).for_training(next(iter(planned.plan.bases.values())))
    judged = [numbers(data.left_out(fold).pixels) for fold in range(2)]
    assert len(judged[0]) + len(judged[1]) == len(judged[0] | judged[1]) == 12 + negatives
    for fold, unseen in enumerate(judged):
        batch = data.problem(fold).batch(600, np.random.default_rng(0), 1, False)
        trained = numbers(batch.pixels[2:])
        assert len(trained) > 0.2 * (12 + negatives)
        assert not trained & unseen


def test_lenses_that_differ_only_in_brightness_are_said_to_show_no_arcs(start, home):
    galaxies(20, 4, peak=1500, placed=False).save(home / "bright")
    galaxies(25, 5, placed=False).save(home / "faint")
    start.save(home / "start")
    arguments = [home / "start", "--lenses", home / "bright", "--negatives", home / "faint"]
    arguments += ["--output", home / "shortcut", "--preset", "smoke"]
    result = CliRunner().invoke(app, ["finetune", *map(str, arguments)], catch_exceptions=False)
    assert "45 real stamps" in result.output
    assert "they do not show that it finds arcs" in result.output


def test_with_many_lenses_their_validation_split_chooses_the_settings(start, sets, monkeypatch):
    monkeypatch.setattr(fine_tuning, "MANY_LENSES", 80)
    lenses = galaxies(80, 6, dark_ring=True)
    search = lt.finetune(start, lenses=lenses, negatives=sets["negatives"], preset="smoke")
    trials = search.trials.query("role == 'trial'")
    assert len(trials) == 3
    both = (trials["real_recall"] + trials["source_recall"]) / 2
    assert trials["objective"].tolist() == pytest.approx(both.tolist())
    assert real_figures(search)["stamps"].iloc[0] == 200 - len(lenses.rows("validation"))


def test_what_would_teach_it_wrongly_is_refused(start, sets):
    lenses, negatives = sets.values()
    mixed = lt.simulate("finder", 12, preset="smoke")
    small = lt.StampSet.from_array(lenses.pixels[:][..., 9:-9, 9:-9], bands="r", pixel_scale=0.3)
    for options, cause in [
        ({"lenses": lenses}, "either .*lenses.* and .*negatives.*, or .*grades"),
        (sets | {"grades": "scores.fits"}, "either .*lenses.* and .*negatives.*, or .*grades"),
        ({"lenses": mixed, "negatives": negatives}, "would count as lenses"),
        ({"lenses": lenses, "negatives": mixed}, "would count as non-lenses"),
        ({"lenses": lenses, "negatives": [negatives, lenses]}, "cannot be non-lenses too"),
        ({"lenses": bare(lenses.pixels[:9]), "negatives": lenses}, "cannot be non-lenses too"),
        ({"lenses": galaxies(3, 7), "negatives": negatives}, "There are 3 lenses"),
        ({"lenses": small, "negatives": negatives}, "Use stamps of at least 43 px"),
    ]:
        with pytest.raises(UserError, match=cause):
            lt.finetune(start, preset="smoke", **options)


def test_the_built_in_finder_takes_a_few_negatives():
    start, inputs = lt.Ensemble.load("kids-r"), open_inputs(negatives=galaxies(30, 8, size=66))
    lenses = galaxies(30, 1, dark_ring=True, size=66)
    mix = planned_fine_tuning(start, lenses, inputs, "smoke", {}).task.recipe.contaminants
    assert mix.lens == mix.non_lens


def test_lenses_that_all_lie_in_one_fold_still_give_a_finder(start, sets):
    pixels, dec = sets["lenses"].pixels[:6], 40 + np.arange(6) / 36_000
    lenses = lt.StampSet.from_array(pixels, bands="r", pixel_scale=0.3, ra=[40] * 6, dec=dec)
    search = lt.finetune(start, lenses=lenses, negatives=sets["negatives"], preset="smoke")
    assert search.ensemble().member_names == ("trial-000",)
    assert any("not cross-validated" in remark for remark in search.remarks)


def test_a_second_round_is_judged_only_by_folds_that_the_first_kept_fair(start, sets):
    everything = galaxies(220, 9)
    ra, dec = everything.positions[:90].T
    few = lt.StampSet.from_array(everything.pixels[:90], bands="r", pixel_scale=0.3, ra=ra, dec=dec)
    first = lt.finetune(start, lenses=sets["lenses"], negatives=few, preset="smoke").ensemble()
    inputs = open_inputs(negatives=everything)
    data = prepared(planned_fine_tuning(first, sets["lenses"], inputs, "smoke", {}))
    for number, fold in enumerate(first.folds):
        judged = set(map(tuple, data.left_out(number).positions.tolist()))
        assert len(judged) > 80
        assert not judged & set(fold.card.training_positions)


# With no positions. The first 20 lenses and the first 40 non-lenses are trained on.
LENSES, OTHERS = galaxies(36, 10, dark_ring=True).pixels[:], galaxies(60, 11).pixels[:]


@pytest.fixture(scope="module")
def unplaced(start):
    sets = {"lenses": bare(LENSES[:20]), "negatives": bare(OTHERS[:40])}
    return lt.finetune(start, preset="smoke", **sets).ensemble()


def test_stamps_with_no_position_that_trained_a_finder_never_test_it(unplaced, home, monkeypatch):
    monkeypatch.setattr(curves, "DRAWS", 20)
    labelled = bare(np.vstack([OTHERS, LENSES])[::-1], labels=[1] * 36 + [0] * 60)
    judged = lt.evaluate(unplaced, labelled, split="all")
    assert judged.predictions["row"].tolist() == [*range(16), *range(36, 56)]
    assert not [note for note in judged.notes if "position" in note or "listed" in note]

    hosts = bare(OTHERS).save(home / "unplaced hosts")
    found = lt.selection_function(unplaced, hosts, threshold=0.5, count=50, split="all")
    assert (found.card.hosts, found.injections["row"].min() >= 40) == (20, True)
    for stored_or_not in (hosts, bare(OTHERS)):
        mocks = lt.simulate("finder", 80, hosts=stored_or_not, preset="smoke")
        fresh = np.flatnonzero(mocks.table["host_id"].astype(int) >= 40).tolist()
        assert lt.evaluate(unplaced, mocks, split="all").predictions["row"].tolist() == fresh


def test_they_are_scored_again_by_the_fold_that_did_not_see_them(unplaced):
    table = lt.score(unplaced, LENSES, bands="r", pixel_scale=0.3)
    table = table[np.argsort(table["id"].astype(int))]
    assert table["training_host"].tolist() == [True] * 20 + [False] * 16
    assert (table.card.scored_by_folds, table.card.cross_fitted) == (20, True)
    stamps = bare(LENSES)
    by_each = [each.combine(each.predict_members(stamps)) for each in (*unplaced.folds, unplaced)]
    unseen = [~np.isin(stamps.checksums(), f.card.training_checksums) for f in unplaced.folds]
    scorers = np.where(table["training_host"], np.argmax(unseen, axis=0), 2)
    assert set(scorers) == {0, 1, 2}
    expected = np.choose(scorers, [each[:, 1] for each in by_each])
    np.testing.assert_allclose(table["score"], expected, atol=1e-6)
    np.testing.assert_allclose(unplaced.predict(stamps)[:, 1], expected, atol=1e-6)


def test_a_second_round_in_another_order_keeps_each_of_them_in_its_fold(unplaced):
    inputs = open_inputs(negatives=bare(OTHERS[::-1]))
    data = prepared(planned_fine_tuning(unplaced, bare(LENSES[::-1]), inputs, "smoke", {}))
    left_out = [data.left_out(fold) for fold in range(2)]
    for judged, fold in zip(left_out, unplaced.folds, strict=True):
        assert not set(judged.checksums.ravel()) & set(fold.card.training_checksums)
    assert next(cross_validated(unplaced, unplaced, left_out)).stamps == 96
    # What a start with no folds has learnt can judge nothing.
    assert next(cross_validated(unplaced.with_folds([]), unplaced, left_out)).stamps == 36


def test_hosts_with_no_position_are_cross_fitted_and_their_copies_judge_nothing():
    pixels = galaxies(120, 12).pixels[:]
    hosts, copies = bare(pixels), bare(pixels[:30], seed=1)
    assert len(np.setdiff1d(copies.rows("train"), hosts.rows("train")))
    options = {"preset": "smoke", "trials": 1, "settings": {"steps": 4}}
    search = lt.tune("finder", hosts=[hosts, copies], experiment="unplaced", **options)
    trained = np.union1d(hosts.rows("train"), copies.rows("train"))
    table = lt.score(search.ensemble(), pixels, bands="r", pixel_scale=0.3)
    assert sorted(table["id"][table["training_host"]].astype(int)) == trained.tolist()
    assert table.card.cross_fitted
    for part in ("selection", "calibration", "test"):
        kept = lt.StampSet.open(search.folder.stamps_folder(part))
        rows = kept.table["host_id"].astype(int)
        assert not np.isin(rows, trained).any()
        assert kept.checksums().tolist() == hosts.checksums()[rows].tolist()
