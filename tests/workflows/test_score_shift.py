import re
import shlex
from dataclasses import replace
from inspect import signature
from unittest.mock import Mock

import numpy as np
import pytest
from astropy.table import Table
from typer.testing import CliRunner

from lenstune.cli.app import app
from lenstune.cluster.mocks import make_survey
from lenstune.ensemble.ensemble import Ensemble, save_ensemble
from lenstune.ensemble.reference import Reference, Traits
from lenstune.mocks.finder.hosts import HostMocks
from lenstune.mocks.finder.lenses import FinderMocks
from lenstune.mocks.finder.orders import finder_recipe
from lenstune.networks.model import Model, ModelCard
from lenstune.scoring.score_table import ScoreCard, card_path
from lenstune.scoring.shift import Observed, find_shift
from lenstune.searches.planned import PlannedSearch, open_inputs
from lenstune.stamps.classes import FINDER_CLASSES
from lenstune.stamps.grid import Grid
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.stamp_set import StampSet
from lenstune.stamps.writing import write_stamp_set
from lenstune.tasks.finder.mock_arcs import FinderData
from lenstune.workflows import score as workflow
from lenstune.workflows.cutouts import cutouts
from lenstune.workflows.tune import tune

from ..cached import cached_arcs, cached_hosts
from ..survey.scoring_home import one_workspace  # noqa: F401

GRID = Grid(bands=("r",), size=41, pixel_scale=0.339)
MEMBER = Model.untrained(ModelCard(task="finder", classes=FINDER_CLASSES, grid=GRID, width=8))
RECIPE = finder_recipe("quick", "kids", None).changed({"grid": GRID.model_dump()})


SHALLOW = RECIPE.changed(
    {
        "instrument.pixel_scale": 0.45,
        "instrument.bands.r.depth": 23.0,
        "instrument.bands.r.depth_scatter": 0,
    }
)


def stretch(pixels):
    return np.sign(pixels) * np.abs(pixels) ** 0.6


def galaxies(path, recipe=RECIPE, edit=lambda pixels: pixels, zero_point=30):
    made = HostMocks(recipe, 3)(range(160))
    manifest = Manifest(grid=recipe.grid, zero_point=zero_point, recipe={})
    return write_stamp_set(path, manifest, [replace(made, pixels=edit(made.pixels))], 160)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LENSTUNE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("LENSTUNE_WORKERS", "0")
        arcs, hosts = cached_arcs(RECIPE, 100, 0), cached_hosts(RECIPE, 300, 0)
    return FinderData(RECIPE, arcs, (hosts,), (), None, 0, 0.01)


def reference_of(data, folder, members=(MEMBER,), place=0):
    sample = write_stamp_set(folder / "sample", *data.training_sample()[1:])
    return Reference.measure(members, [place], sample)


@pytest.fixture(scope="module")
def finder(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finder")
    save_ensemble(folder / "e", {"only": MEMBER}, references=[reference_of(data, folder)])
    return folder / "e"


@pytest.fixture(scope="module")
def shallow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("surveys") / "it's a $survey"
    make_survey(folder, SHALLOW, 20, 0, 0)
    return folder


def score(catalogue, finder, output):
    workflow.score(finder, catalogue, catalogue.parent / "images", output)
    return ScoreCard.read(card_path(output))


def test_a_fresh_survey_like_the_training_set_raises_no_alarm(finder, tmp_path):
    make_survey(tmp_path / "survey", RECIPE, 40, 1, 0.1)
    card = score(tmp_path / "survey/catalogue.fits", finder, tmp_path / "s.csv")
    assert card.shift == ()
    assert not [name for name in card.not_compared if not name.startswith("seeing")]


def test_a_shallow_coarse_survey_is_named_with_a_command_that_runs(finder, shallow, tmp_path):
    files = [shallow / "catalogue.fits", "--images", shallow / "images", "--ensemble", finder]
    words = ["ensemble-score", *files, "--output", tmp_path / "my scores.csv"]
    said = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    card = ScoreCard.read(tmp_path / "my scores.csv.json")
    lines = dict(line.strip().split(": ") for line in card.shift if ": " in line)
    assert lines["pixel scale"].startswith("0.450″")
    assert float(lines["depth in r"].split()[0]) == pytest.approx(23.0, abs=0.25)
    assert said.stdout.endswith("\n".join([*card.shift, ""]))
    assert "lenstune." not in said.stderr

    cut, tuning, _ = (shlex.split(line)[1:] for line in card.shift if line.startswith("  platform"))
    assert CliRunner().invoke(app, cut).exit_code == 0
    assert tuning[:5] == ["tune", "adda", "--start", str(finder), "--target"]
    assert tuning[6:8] == ["--instrument", "kids"]
    target = StampSet.open(tuning[5])
    assert len(Ensemble.load(finder).predict(target)) == 20


def test_in_python_the_warning_advises_calls_that_fit_the_functions(finder, shallow, caplog):
    catalogue, unsaved = Table.read(shallow / "catalogue.fits"), Ensemble.load(finder).with_card()
    table = workflow.score(unsaved, catalogue, shallow / "images")
    (warning,) = (each.message for each in caplog.records if "mislead" in each.message)
    assert warning == "\n".join(table.card.shift)
    assert "platform" not in warning

    def tuned(*arguments, **options):
        given = signature(tune).bind(*arguments, **options).arguments
        assert (given["start"], len(given["target"])) == (unsaved, 20)
        return Mock(ensemble=lambda: unsaved)

    library = Mock(cutouts=cutouts, tune=tuned, score=workflow.score)
    names = {"lenstune": library, "catalogue": catalogue, "finder": unsaved}
    exec("\n".join(line.strip() for line in table.card.shift if " = lenstune." in line), names)
    assert list(names["scores"]["score"]) == list(table["score"])

    (warning,) = workflow.score(unsaved, names["target"]).warnings
    depth = re.search(r"depth in r: (\S+)", warning)[1]
    assert float(depth) == pytest.approx(23.0, abs=0.25)
    assert "lenstune.tune('adda', start=finder, target=stamps" in warning


def test_a_resumed_run_says_the_same_without_cutting_again(finder, shallow, tmp_path, monkeypatch):
    catalogue = shallow / "catalogue.fits"
    unbroken = score(catalogue, finder, tmp_path / "s.csv").shift
    with monkeypatch.context() as patch:
        patch.setattr("lenstune.workflows.score.log_scoring", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            score(catalogue, finder, tmp_path / "s.csv")
    monkeypatch.setattr("lenstune.survey.cutting.Cutter.__call__", Mock(side_effect=AssertionError))
    assert score(catalogue, finder, tmp_path / "s.csv").shift == unbroken


def test_a_check_that_cannot_run_says_so_and_costs_no_score(finder, shallow, tmp_path, monkeypatch):
    for step in ("scoring.sampling.measure_frame", "scoring.shift.find_shift"):
        monkeypatch.setattr(f"lenstune.{step}", Mock(side_effect=MemoryError))
    save_ensemble(tmp_path / "bare", {"only": MEMBER})
    for source, cause in ((finder, "MemoryError"), (tmp_path / "bare", "does not record")):
        (line,) = score(shallow / "catalogue.fits", source, tmp_path / "s.csv").shift
        assert line.startswith("Cannot check")
        assert cause in line
        assert np.isfinite(Table.read(tmp_path / "s.csv")["score"]).sum() == 20


def differences(reference, changes=None, edit=lambda pixels: pixels, seeing=(0.7,)):
    pixels = FinderMocks(RECIPE.changed(changes or {}), 5)(range(0, 80, 2)).pixels
    traits = Traits.measure(MEMBER, edit(pixels), RECIPE.grid, np.nan)
    found = find_shift(reference, Observed(traits, {"r": np.array(seeing)}, 0.2))
    return [line.split(":")[0] for line in found.differences]


def test_each_difference_is_told_apart_and_brighter_galaxies_are_none(finder):
    (reference,) = Ensemble.load(finder).card.references
    assert differences(reference, {"hosts.magnitude": (16.5, 18.5)}) == []
    assert differences(reference, seeing=[1.3, 0.7, np.nan, 1.4]) == ["seeing in r"]
    assert differences(reference, {"hosts.magnitude": 23}) == ["central S/N"]
    assert differences(reference, edit=stretch) == ["the network's features"]


def test_a_survey_like_one_small_part_of_a_mixed_training_set_is_no_shift(data, tmp_path):
    # Its folder has the name of the others, and its depth is unknown.
    odd = galaxies(tmp_path / data.hosts[0].name, edit=stretch, zero_point=None)
    mixed = reference_of(replace(data, hosts=(*data.hosts * 7, odd)), tmp_path)
    assert differences(mixed) == differences(mixed, edit=stretch) == []
    assert mixed.with_depth == pytest.approx(7 / 8, abs=0.05)
    assert mixed.depth["r"][1] == pytest.approx(25.0 + 2 * 0.2, abs=0.2)


def test_only_members_that_were_not_adapted_to_a_survey_are_named(data, shallow, tmp_path):
    like_survey = SHALLOW.changed({"grid.pixel_scale": 0.45})
    adapted = replace(data, target=galaxies(tmp_path / "target", like_survey))
    small = GRID.model_copy(update={"size": 31, "pixel_scale": 0.4})
    members = [MEMBER, Model.untrained(MEMBER.card.model_copy(update={"grid": small}))]
    references = [reference_of(adapted, tmp_path), reference_of(data, tmp_path, members, 1)]
    named = dict(zip(("adapted", "other"), members, strict=True))
    save_ensemble(tmp_path / "e", named, references=references)
    lines = score(shallow / "catalogue.fits", tmp_path / "e", tmp_path / "s.csv").shift
    assert [line for line in lines if "unlike" in line] == [
        "Scores may mislead. These stamps are unlike the training data of other:"
    ]
    assert any(line.startswith("  platform tune finder --hosts") for line in lines)


def test_kids_r_speaks_up_for_sdss_and_not_for_its_own_field(real_data, tmp_path):
    field = real_data / "kids-field"
    images, options = str(field / "images"), {"bands": ("r",), "zero_point": 0}
    workflow.score("kids-r", field / "train.csv", images, tmp_path / "k.csv", **options)
    card = ScoreCard.read(tmp_path / "k.csv.json")
    assert card.shift == card.not_compared == ()

    lines = score(real_data / "sdss-field/galaxies.csv", "kids-r", tmp_path / "s.csv").shift
    assert any(line.startswith("  depth in r: 23.") for line in lines)
    cut, tuning, _ = (shlex.split(line)[1:] for line in lines if line.startswith("  platform"))
    assert CliRunner().invoke(app, cut).exit_code == 0
    given = dict(zip(tuning[2::2], tuning[3::2], strict=True))
    inputs = open_inputs(target=given["--target"], instrument=given.get("--instrument"))
    # It was trained on most of this field's galaxies, and the search would do if they were new.
    assert lines[-1].startswith("That needs 70 galaxies that it was not trained on")
    start = Ensemble.load(given["--start"]).with_card(
        training_positions=(), validation_positions=()
    )
    search = PlannedSearch.of(tuning[1], inputs=inputs, start=start)
    assert search.plan.task == "finder"
