"""A finder's run over a survey or a stamp set, which ends in the score table and its card."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from lenstune.catalogues.catalogue import Catalogue, Columns
from lenstune.ensemble.ensemble import Ensemble
from lenstune.errors import UserError
from lenstune.progress import track
from lenstune.scoring.adapting import AdaptationAdvice
from lenstune.scoring.batches import MapBatches, fill_scores, score_batches
from lenstune.scoring.flags import Flag, count_flags, flag_words, pixel_flags
from lenstune.scoring.inputs import ObjectsOnImages
from lenstune.scoring.poor_seeing import blurred_in_set, seeing_limits
from lenstune.scoring.resuming import RowScores, SavedBatches
from lenstune.scoring.score_table import UNSAVED, ScoreCard, ScoreTable, ranked_table
from lenstune.scoring.shift import ScoredSample, check_shift
from lenstune.stamps.stamp_set import StampSet
from lenstune.storage.workspace import Workspace
from lenstune.survey.cutting import Cutter
from lenstune.survey.planning import image_names, plan_cuts
from lenstune.survey.statuses import OK, count_statuses, refuse_if_none_usable
from lenstune.versions import package_versions

__all__ = ["scoring_run"]

# A batch is what an interruption can lose, so only tiles with fewer objects than this share one.
LEAST_BATCH = 8
_STAMPS_IN_MEMORY = 1024
_USUAL_FIELD = 20.0  # arcsec, for stamps with no pixel scale
_LEAST_SIDE = 8


@contextmanager
def scoring_run(
    finder: Ensemble,
    inputs: ObjectsOnImages | StampSet,
    output: Path | None,
    workspace: Workspace,
    map_batches: MapBatches,
) -> Iterator[ScoreTable]:
    """The table, not yet saved. A survey's finished batches are kept until the block succeeds."""
    name = finder.source or "The ensemble"
    if not finder.finds_lenses:
        raise UserError(f"{name} classifies {finder.task}, and is not a lens finder.")
    if isinstance(inputs, StampSet):
        yield _score_stamps(finder, inputs, output)
        return
    if finder.encoding != "linear" or finder.grid.pixel_scale is None:
        raise UserError(
            f"{name} was trained on pictures, or on stamps with no pixel scale, so it cannot "
            "score survey images. Train one on stamps from `platform cutouts`."
        )
    objects = inputs.objects
    plan = plan_cuts(objects.ra, objects.dec, inputs.index, finder.grid, LEAST_BATCH)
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


def _score_stamps(finder: Ensemble, stamps: StampSet, output: Path | None) -> ScoreTable:
    (ra, dec), rows = stamps.positions.T, stamps.table.copy(copy_data=False)
    found = RowScores.empty(np.full(len(stamps), OK, object), len(finder.members), 0)
    if "filled_fraction" in rows.colnames:
        found.filled[:] = rows["filled_fraction"]
        rows.remove_column("filled_fraction")
    folds = finder.fold_for(ra, dec)
    fill_scores(found, finder, folds, partial(_predict, stamps))
    found.flags[:] = _flags(stamps, finder)
    columns = Columns(**{name: name for name in ("id", "ra", "dec") if name in rows.colnames})
    objects = Catalogue(rows, columns, ra, dec, (), str(stamps))
    reading = {"images": "", "bands": None, "zero_point": None, "mask_bits": None}
    origin = str(stamps.path or f"{len(stamps):,} stamps in memory")
    sources = np.full(len(stamps), "")
    table = _table(finder, objects, found, folds, sources, catalogue=origin, **reading)
    return _checked(table, finder, stamps, output, ScoredSample.of_set(stamps))


def _predict(stamps: StampSet, finder: Ensemble, rows: np.ndarray) -> np.ndarray:
    parts = np.array_split(rows, len(rows) // _STAMPS_IN_MEMORY + 1)
    found = [finder.predict_members(stamps, part) for part in track(parts, "Scoring", len(parts))]
    return np.concatenate(found, axis=1)


def _flags(stamps: StampSet, finder: Ensemble) -> np.ndarray:
    """Of the bands and the field that the finder sees, in the set's own pixels."""
    own, seen = stamps.grid, finder.grid
    scale = own.pixel_scale or seen.pixel_scale or _USUAL_FIELD / own.size
    field = seen.size * seen.pixel_scale / scale if seen.pixel_scale else own.size
    border = max(0, int(own.size - max(field, _LEAST_SIDE)) // 2)
    bands, inner = own.band_indices(seen.bands, str(stamps)), slice(border, own.size - border)
    starts = range(0, len(stamps), _STAMPS_IN_MEMORY)
    parts = (stamps.pixels[n : n + _STAMPS_IN_MEMORY][..., inner, inner][:, bands] for n in starts)
    flags = np.concatenate([pixel_flags(part, seen.bands, scale) for part in parts])
    flags[blurred_in_set(stamps, seeing_limits(finder))] |= Flag.POOR_SEEING.value
    return flags


def _table(
    finder: Ensemble,
    objects: Catalogue,
    found: RowScores,
    folds: np.ndarray,
    sources: np.ndarray,
    **reading: Any,
) -> ScoreTable:
    refuse_if_none_usable(found.status, objects.name)
    members = dict(zip(finder.member_names, found.members.T, strict=True))
    hosts = np.reshape(finder.card.training_positions, (-1, 2))
    flags = found.flags * (found.status == OK)
    table, columns = ranked_table(
        objects, found.score, members, found.status, found.filled, sources, hosts, flag_words(flags)
    )
    card = ScoreCard(
        **reading,
        columns=columns,
        images_from_table="",
        grid=finder.grid,
        ensemble=str(finder.source or UNSAVED),
        ensemble_fingerprint=finder.fingerprint(),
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
    inputs: ObjectsOnImages | StampSet,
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
