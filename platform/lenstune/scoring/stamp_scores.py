"""Scoring ready-cut stamps, which are read once and a batch at a time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from lenstune.ensemble.ensemble import Ensemble
from lenstune.errors import UserError
from lenstune.imaging.resampling import conform
from lenstune.mocks.finder.host_pool import own_seeing
from lenstune.progress import track
from lenstune.scoring.batches import fill_scores
from lenstune.scoring.flags import Flag, pixel_flags
from lenstune.scoring.given_stamps import GivenStamps
from lenstune.scoring.poor_seeing import seeing_limits
from lenstune.scoring.resuming import RowScores
from lenstune.scoring.sampling import STAMPS
from lenstune.scoring.score_table import USUAL_FIELD, ScoredStamps
from lenstune.scoring.shift import ScoredSample
from lenstune.scoring.threads import scoring_threads
from lenstune.stamps.checksums import pixels_checksum
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.stamp_set import Stamps, StampSet
from lenstune.survey.importing.sources import StampBatch
from lenstune.survey.statuses import OK

__all__ = ["StampScores", "score_stamps"]

_LEAST_SIDE = 8
# The stamps that a thread takes at a time.
_PIECE = 192


@dataclass(frozen=True)
class StampScores:
    """`folds` says which of the finder's scored each stamp, and `trained` if it learnt from it."""

    found: RowScores
    checksums: np.ndarray
    folds: np.ndarray
    trained: np.ndarray
    described: ScoredStamps
    sample: ScoredSample


def score_stamps(finder: Ensemble, stamps: GivenStamps) -> StampScores:
    _check_fit(finder, stamps)
    source, grid = stamps.source, stamps.source.grid
    found = RowScores.empty(np.full(len(source), OK, object), len(finder.predictors), 0)
    sampled = np.random.default_rng(0).permutation(len(source))[:STAMPS]
    folds, trained = np.empty(len(source), int), np.empty(len(source), bool)
    checksums, samples, seeing, manifest = [], [], [], None
    for rows in track(batches := source.batches(), "Scoring", len(batches)):
        checksums.append(source.checksums(rows))
        batch = source.read(rows, finder.grid.bands)
        both = None
        if finder.card.training_checksums:
            both = np.column_stack([checksums[-1], list(map(pixels_checksum, batch.pixels))])
        known = stamps.objects.ra[rows], stamps.objects.dec[rows], both
        trained[rows], folds[rows] = finder.trained_and_fold(*known)
        found.status[rows], found.filled[rows] = batch.status, batch.filled
        manifest = manifest or _manifest(stamps, batch)
        if not len(kept := rows[batch.status == OK]):
            continue
        pixels = batch.pixels[batch.status == OK]
        described = manifest.model_copy(update={"shards": (len(kept),)})
        part = StampSet(None, described, in_memory=Stamps(pixels, stamps.objects.table[kept]))
        found.fill(kept, _scores(finder, part, folds[kept], found.filled[kept]))
        samples.append(pixels[np.isin(kept, sampled)])
        seeing.append(np.array([own_seeing(part, band) for band in grid.bands]))
    assert manifest is not None
    return StampScores(
        found,
        np.concatenate(checksums),
        folds,
        trained,
        ScoredStamps(
            reading=None if isinstance(stamps.given, StampSet) else source.reading,
            **{
                name: getattr(manifest, name)
                for name in ("grid", "encoding", "instrument", "zero_point")
            },
        ),
        ScoredSample(
            np.concatenate(samples or [np.empty((0, *grid.shape))]),
            grid,
            manifest.zero_point,
            np.hstack(seeing or [np.empty((len(grid.bands), 0))]),
            grid.pixel_scale or np.nan,
        ),
    )


def _check_fit(finder: Ensemble, stamps: GivenStamps) -> None:
    """Before any work, and with the option that would mend it."""
    source, grid, wanted = stamps.source, stamps.source.grid, finder.grid
    is_set = isinstance(stamps.given, StampSet)
    give = "Import them again with" if is_set else "Give"
    if (source.raw.encoding, finder.encoding) == ("display", "linear"):
        raise UserError(
            f"{source.name} holds stretched pictures, and the finder takes flux. {give} their "
            "--stretch: legacy-viewer, humvi, or lupton:Q=8,stretch=5."
        )
    if source.raw.encoding != finder.encoding:
        raise UserError(f"{source.name} holds flux, and the finder was trained on pictures.")
    if missing := [band for band in wanted.bands if band not in grid.bands]:
        raise UserError(
            f"{source.name} has no band {', '.join(missing)}, which the finder needs. It has: "
            f"{', '.join(grid.bands)}. If those are not their names: {give.lower()} --bands."
        )
    if wanted.pixel_scale and not grid.pixel_scale:
        raise UserError(
            f"{source.name} does not say how wide its pixels are. {give} --pixel-scale, in arcsec."
        )
    for member in finder.predictors:
        conform(np.empty((0, *grid.shape)), grid, member.card.grid, source.name)


def _manifest(stamps: GivenStamps, first: StampBatch) -> Manifest:
    if isinstance(stamps.given, StampSet):
        return stamps.given.manifest
    source = stamps.source
    return Manifest(
        grid=source.grid,
        encoding=source.raw.encoding,
        instrument=source.instrument("survey", first.pixels[first.status == OK], stamps.seeing),
        zero_point=source.zero_point,
        recipe={},
    )


def _scores(finder: Ensemble, stamps: StampSet, folds: np.ndarray, filled: np.ndarray) -> RowScores:
    """On every core, as this part of the work hardly holds the interpreter."""

    def score(rows: np.ndarray) -> RowScores:
        own = RowScores.empty(np.full(len(rows), OK, object), len(finder.predictors), 0)
        fill_scores(own, finder, folds[rows], lambda each, n: each.predict_members(stamps, rows[n]))
        own.filled[:], own.flags[:] = filled[rows], _flags(stamps, rows, finder)
        return own

    scored = RowScores.empty(np.full(len(stamps), OK, object), len(finder.predictors), 0)
    pieces = np.split(np.arange(len(stamps)), range(_PIECE, len(stamps), _PIECE))
    with scoring_threads(finder, len(pieces)) as threads, ThreadPoolExecutor(threads) as pool:
        for rows, part in zip(pieces, pool.map(score, pieces), strict=True):
            scored.fill(rows, part)
    for band, limit in seeing_limits(finder).items():
        scored.flags[own_seeing(stamps, band) > limit] |= Flag.POOR_SEEING.value
    return scored


def _flags(stamps: StampSet, rows: np.ndarray, finder: Ensemble) -> np.ndarray:
    """Of the bands and the field that the finder sees, in the stamps' own pixels."""
    own, seen = stamps.grid, finder.grid
    scale = own.pixel_scale or USUAL_FIELD / own.size
    field = seen.size * seen.pixel_scale / scale if seen.pixel_scale else own.size
    border = max(0, int(own.size - max(field, _LEAST_SIDE)) // 2)
    bands, inner = own.band_indices(seen.bands, str(stamps)), slice(border, own.size - border)
    return pixel_flags(stamps.pixels[rows][:, :, inner, inner][:, bands], seen.bands, scale)
