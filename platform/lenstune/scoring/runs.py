"""A finder's run over a survey or over stamps, which ends in the score table and its card."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lenstune.catalogues.catalogue import Catalogue
from lenstune.ensemble.ensemble import Ensemble
from lenstune.errors import UserError
from lenstune.scoring.adapting import AdaptationAdvice
from lenstune.scoring.batches import MapBatches, score_batches
from lenstune.scoring.flags import count_flags, flag_words
from lenstune.scoring.given_stamps import GivenStamps
from lenstune.scoring.inputs import ObjectsOnImages
from lenstune.scoring.poor_seeing import seeing_limits
from lenstune.scoring.resuming import RowScores, SavedBatches
from lenstune.scoring.score_table import UNSAVED, ScoreCard, ScoreTable, ranked_table
from lenstune.scoring.shift import ScoredSample, check_shift
from lenstune.stamps.checksums import CHECKSUM
from lenstune.stamps.stamp_set import StampSet
from lenstune.storage.workspace import Workspace
from lenstune.survey.cutting import Cutter
from lenstune.survey.planning import image_names, plan_cuts
from lenstune.survey.statuses import OK, count_statuses, refuse_if_none_usable
from lenstune.versions import package_versions

if TYPE_CHECKING:
    from lenstune.scoring.stamp_scores import StampScores

__all__ = ["scoring_run"]

# A batch is what an interruption can lose, and each has a cost of its own. So tiles share one only
# until it has this share of the catalogue's rows, within these bounds.
_BATCH_SHARE, _BATCH_ROWS = 1 / 200, (8, 128)


@contextmanager
def scoring_run(
    finder: Ensemble,
    inputs: ObjectsOnImages | GivenStamps,
    output: Path | None,
    workspace: Workspace,
    map_batches: MapBatches,
) -> Iterator[ScoreTable]:
    """The table, not yet saved. A survey's finished batches are kept until the block succeeds."""
    finder, name = finder.frozen(), finder.source or "The ensemble"
    if not finder.finds_lenses:
        raise UserError(f"{name} classifies {finder.task}, and is not a lens finder.")
    if isinstance(inputs, GivenStamps):
        yield _stamps_table(finder, inputs, output)
        return
    if finder.encoding != "linear" or finder.grid.pixel_scale is None:
        raise UserError(
            f"{name} was trained on pictures, or on stamps with no pixel scale, so it cannot "
            "score survey images. Train one on stamps from `platform cutouts`."
        )
    objects = inputs.objects
    least = int(np.clip(_BATCH_SHARE * len(objects.ra), *_BATCH_ROWS))
    plan = plan_cuts(objects.ra, objects.dec, inputs.index, finder.grid, least)
    refuse_if_none_usable(plan.status, objects.name)
    cutter = Cutter(finder.grid, plan.zero_point, inputs.mask_bits)
    progress = SavedBatches(
        workspace, output, plan, cutter, finder.fingerprint(), seeing_limits(finder)
    )
    folds = finder.fold_for(objects.ra, objects.dec)
    found, samples = score_batches(plan, cutter, finder, folds, progress, map_batches)
    if not (found.status == OK).any():
        progress.discard()
    reading = {key: getattr(inputs, key) for key in ("images", "bands", "zero_point", "mask_bits")}
    sources = image_names(plan, found.choices, inputs.index.frames)
    table = _table(finder, objects, found, folds, sources, catalogue=inputs.origin, **reading)
    sample = ScoredSample.of_survey(finder.grid, plan, samples)
    yield _checked(table, finder, inputs, output, sample)
    progress.discard()


def _stamps_table(finder: Ensemble, stamps: GivenStamps, output: Path | None) -> ScoreTable:
    # It imports the simulator, which a survey need not wait for.
    from lenstune.scoring.stamp_scores import score_stamps

    source, objects = stamps.source, stamps.objects
    scored = score_stamps(finder, stamps)
    if isinstance(stamps.given, StampSet) and "filled_fraction" in objects.table.colnames:
        scored.found.filled[:] = objects.table["filled_fraction"]
        objects.table.remove_column("filled_fraction")
    reading = {
        "catalogue": source.origin if source.path else f"{len(source):,} stamps in memory",
        "images": source.origin if source.path else "",
        "stamps": scored.described,
    } | dict.fromkeys(("bands", "zero_point", "mask_bits"))
    table = _table(finder, objects, scored.found, scored.folds, source.places, scored, **reading)
    table.stamps = None if source.path else stamps.given
    return _checked(table, finder, stamps, output, scored.sample)


def _table(
    finder: Ensemble,
    objects: Catalogue,
    found: RowScores,
    folds: np.ndarray,
    sources: np.ndarray,
    scored: "StampScores | None" = None,
    **reading: Any,
) -> ScoreTable:
    refuse_if_none_usable(found.status, objects.name)
    members = dict(zip(finder.member_names, found.members.T, strict=True))
    hosts = np.reshape(finder.card.training_positions, (-1, 2))
    flags = found.flags * (found.status == OK)
    table, columns = ranked_table(
        objects,
        found.score,
        members,
        found.status,
        found.filled,
        sources,
        hosts,
        flag_words(flags),
        scored.checksums if scored else None,
    )
    if scored:
        table["training_host"] |= np.isin(table[CHECKSUM], scored.checksums[scored.trained])
    card = ScoreCard(
        **reading,
        columns=columns,
        images_from_table="",
        grid=finder.grid,
        ensemble=str(finder.source or UNSAVED),
        ensemble_fingerprint=finder.fingerprint(),
        ensemble_version=finder.built_in_version,
        members=finder.member_names,
        counts=count_statuses(found.status),
        flags=count_flags(flags),
        run="",
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        lenstune_version=version("lenstune"),
        packages=package_versions(),
        ensemble_origin=finder.card.origin,
        member_origins=finder.member_origins,
        training_hosts=int(np.sum(table["training_host"] & (table["status"] == OK))),
        scored_by_folds=int(np.sum((folds >= 0) & (found.status == OK))),
    )
    return ScoreTable(table, card=card, copy=False)


def _checked(
    table: ScoreTable,
    finder: Ensemble,
    inputs: ObjectsOnImages | GivenStamps,
    output: Path | None,
    sample: ScoredSample,
) -> ScoreTable:
    """With the check for domain shift. The card advises in commands if there are any."""
    check, card = check_shift(finder, sample), table.card
    stored = warned = check.lines
    if check.differs:
        advice = AdaptationAdvice(finder, inputs, output, sample.pixel_scale, card)
        stored += tuple(advice.commands() or advice.calls())
        warned += tuple(advice.calls())
    table.card = card.model_copy(update={"shift": stored, "not_compared": check.not_compared})
    rows = sum(card.counts.values())
    lost = f"{rows - card.counts[OK]:,} of the {rows:,} rows have no score: see their status."
    warnings = (lost * (card.counts[OK] < rows), card.bias_warning, "\n".join(warned))
    table.warnings = tuple(filter(None, warnings))
    return table
