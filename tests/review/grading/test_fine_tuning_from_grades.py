import pytest

import lenstune as lt
from lenstune.errors import UserError
from lenstune.networks.model import Model, ModelCard
from lenstune.stamps.classes import FINDER_CLASSES
from lenstune.stamps.grid import Grid

from .scored_sky import RA, give

# Wider than the finder that made the scores.
GRID = Grid(bands=("r",), size=40, pixel_scale=0.4)


def test_candidates_and_rejects_teach_a_finder_and_doubtful_ones_do_not(scores, monkeypatch):
    monkeypatch.setenv("LENSTUNE_WORKERS", "0")
    card = ModelCard(task="finder", classes=FINDER_CLASSES, grid=GRID, network="polar", width=4)
    start = lt.Ensemble.of({"new": Model.untrained(card)})
    with pytest.raises(UserError, match="There are no grades"):
        lt.finetune(start, grades=scores)
    lenses, rejects, doubtful = range(10, 20), range(20, 40), range(40, 44)
    give(scores, "A", dict.fromkeys(rejects, "No") | dict.fromkeys(doubtful, "Maybe"))
    with pytest.raises(UserError, match="no graded object is a lens"):
        lt.finetune(start, grades=scores)
    give(scores, "A", dict.fromkeys(lenses, "Yes"))

    search = lt.finetune(start, grades=scores, preset="smoke")
    given = {each.role: each.stamps for each in search.folder.card.stamp_sets}
    assert given == {"lenses": 10, "negatives": 20}
    trained = sorted(ra for ra, _ in search.ensemble().card.training_positions)
    assert trained == pytest.approx(sorted(RA[10:40]), abs=1e-7)
