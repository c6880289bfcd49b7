import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lenstune.ensemble.ensemble import Ensemble
from lenstune.errors import UserError
from lenstune.metrics import curves
from lenstune.mocks.finder.hosts import HostMocks
from lenstune.mocks.finder.orders import finder_recipe
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.writing import Stamps, write_stamp_set
from lenstune.workflows.selection_function import selection_function


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr(curves, "DRAWS", 50)


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    grid = Ensemble.load("kids-r").grid.model_dump()
    recipe = finder_recipe("quick", "kids", None).changed({"grid": grid, "hosts.magnitude": 20})
    manifest = Manifest(grid=recipe.grid, instrument=recipe.instrument, recipe={})
    galaxies = HostMocks(recipe, 0)(range(0, 200, 2))
    return write_stamp_set(tmp_path_factory.mktemp("hosts"), manifest, [galaxies], 100)


def test_completeness_rises_with_signal_at_the_galaxies_own_threshold(hosts, tmp_path):
    changes = {"contrast": [0.002, 0.3], "log_contrast": True}
    options = {"count": 200, "split": "all", "settings": changes}
    selection_function("kids-r", hosts.path, tmp_path, false_positive_rate=0.1, **options)
    table, arcs = (pd.read_csv(tmp_path / f"{n}.csv") for n in ("completeness", "injections"))
    cut = np.sort(Ensemble.load("kids-r").predict(hosts)[:, 1])[-11]
    assert json.loads((tmp_path / "selection-function.json").read_text())["threshold"] == (
        pytest.approx(cut)
    )
    by_signal = table.query("against == 'arc_snr'")
    assert by_signal["stamps"].sum() == 200
    assert by_signal["found"].iloc[0] < 0.4 < 0.7 < by_signal["found"].iloc[-1]
    assert arcs["arc_snr"].min() < 10
    for _, row in table.query("against == 'contrast'").iterrows():
        inside = arcs[arcs["contrast"].between(row["contrast_from"], row["contrast_to"])]
        assert row["found"] == pytest.approx(np.mean(inside["score"] > cut))


def test_nothing_but_the_arc_is_added_and_only_test_galaxies_are_used(hosts):
    options = {"count": 30, "settings": {"contrast": 0}}
    held = replace(hosts, path=None, in_memory=Stamps(hosts.pixels[:], hosts.table))
    measured = selection_function(Ensemble.load("kids-r"), held, threshold=0.5, **options)
    arcs = measured.injections
    assert f"over all the priors: {np.mean(arcs['score'] > 0.5):.1%} (" in repr(measured)
    np.testing.assert_allclose(arcs["score"], arcs["score_without_arc"], rtol=1e-3)
    assert set(arcs["row"]) <= set(hosts.rows("test"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give either `threshold`"),
        ({"threshold": 0.5, "false_positive_rate": 0.01}, "Give either"),
        ({"false_positive_rate": 5}, "Write 1% as 0.01"),
        ({"false_positive_rate": 0.01, "split": "all"}, "needs 500 galaxies, .* has 100"),
        ({"threshold": 0.5, "settings": {"grid": {"size": 64}}}, "`settings` cannot .* grid.size"),
        ({"threshold": 0.5, "settings": {"contrst": 0.1}}, "Did you mean contrast"),
        ({"threshold": 0.5, "settings": {"artefacts.trail": 1}}, "only arcs are added"),
        ({"threshold": 0.5, "settings": {"like_the_sky": True}}, "only arcs are added"),
        ({"threshold": 0.5, "count": 10**9}, "limit"),
        ({"threshold": 0.5, "seed": -1}, "`seed` must be 0 or more"),
    ],
)
def test_what_cannot_be_measured_is_refused(hosts, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        selection_function("kids-r", hosts.path, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
