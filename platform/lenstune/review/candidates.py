"""The best rows of a score table, with their stamps cut again."""

import logging
from dataclasses import dataclass

import numpy as np

from lenstune.survey.columns import as_text
from lenstune.survey.cutting import Cutter
from lenstune.survey.images import Images
from lenstune.survey.planning import plan_cuts
from lenstune.survey.score_table import Scores
from lenstune.survey.statuses import OK, refuse_if_none_usable

__all__ = ["Candidate", "best_candidates"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    """`stamp` is what the ensemble saw. If it can no longer be cut, `fault` says why."""

    id: str | None
    ra: float
    dec: float
    rank: int
    score: float
    spread: float
    filled: float
    training_host: bool
    stamp: np.ndarray | None
    fault: str | None


def best_candidates(scores: Scores, images: Images, count: int) -> list[Candidate]:
    """Each object once, best first, however the table has been sorted since it was written."""
    rank, score = scores.numbers("rank"), scores.numbers("score")
    repeats = np.isin(scores.numbers("same_as_rank"), rank[np.isfinite(rank)])
    eligible = np.flatnonzero(np.isfinite(score) & ~repeats)
    rows = eligible[np.argsort(rank[eligible], kind="stable")][:count]
    ra, dec, grid = scores.rows.ra[rows], scores.rows.dec[rows], scores.card.grid

    plan = plan_cuts(ra, dec, images, grid)
    cutter = Cutter(grid, plan.zero_point, scores.card.mask_bits)
    status, stamps = plan.status.copy(), np.zeros((len(rows), *grid.shape), np.float32)
    for batch in plan.batches:
        cut = cutter(batch)
        status[batch.rows], stamps[batch.rows] = cut.status, cut.pixels
    refuse_if_none_usable(status, f"{scores.path} on {images.source}")
    if lost := np.count_nonzero(status != OK):
        log.warning("warning: %d candidates can no longer be cut from %s.", lost, images.source)

    ids = as_text(scores.rows.table[name]) if (name := scores.card.columns.id) else None
    spread, filled, host = map(scores.numbers, ("score_spread", "filled_fraction", "training_host"))
    return [
        Candidate(
            id=None if ids is None else str(ids[row]) or None,
            ra=float(ra[n]),
            dec=float(dec[n]),
            rank=int(rank[row]),
            score=float(score[row]),
            spread=float(spread[row]),
            filled=float(filled[row]),
            training_host=bool(host[row] == 1),
            stamp=stamps[n] if status[n] == OK else None,
            fault=None if status[n] == OK else status[n],
        )
        for n, row in enumerate(rows)
    ]
