"""Scoring a catalogue's objects, or ready-cut stamps, with a finder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from numpy.typing import ArrayLike

from lenstune.catalogues.catalogue import CatalogueLike, Columns
from lenstune.cluster.batches import map_batches
from lenstune.ensemble.ensemble import Ensemble
from lenstune.errors import log
from lenstune.scoring.given_stamps import GivenStamps
from lenstune.scoring.inputs import (
    ObjectsOnImages,
    check_output,
    open_stamps,
    open_survey,
    refuse_options,
)
from lenstune.scoring.runs import scoring_run
from lenstune.scoring.score_table import ScoreCard, ScoreTable
from lenstune.stamps.grid import in_arcsec, split_bands
from lenstune.stamps.manifest import Encoding
from lenstune.stamps.stamp_set import StampSet
from lenstune.storage.places import locate
from lenstune.storage.workspace import Workspace, WorkspaceLike
from lenstune.survey.importing.reading import Reading
from lenstune.tracking.scoring import check_recording, log_scoring

__all__ = ["score"]


def score(
    ensemble: Ensemble | str | Path | None,
    catalogue: CatalogueLike | StampSet | ArrayLike,
    images: str | Path | None = None,
    output: str | Path | None = None,
    *,
    experiment: str | None = None,
    bands: str | Sequence[str] | None = None,
    zero_point: float | None = None,
    mask_bits: int | None = None,
    pixel_scale: float | None = None,
    stretch: str | None = None,
    encoding: Encoding | None = None,
    seeing: float | None = None,
    table: CatalogueLike | None = None,
    id_column: str | None = None,
    ra_column: str | None = None,
    dec_column: str | None = None,
    workspace: WorkspaceLike = None,
) -> ScoreTable:
    """Rank a catalogue's galaxies, or ready-cut stamps, by how much they look like lenses.

    Returns an astropy Table of every row, best first, with its `score`, `rank` and `status`.
    `report`, `inspect` and `grades` take it or a slice of it, and its `save` writes it, as `output`
    does. It warns if the stamps are unlike the finder's training data. An interrupted run on a
    survey goes on from its finished tiles.

    ensemble: a finder, its folder, or "kids-r" or "legacy-grz". None is the finder of the search
        `experiment`, or else of the workspace's latest finder search.
    catalogue: a table of positions or its file. With no `images` it is the stamps: a StampSet, or
        whatever `import_stamps` takes.
    images: a FITS file, a folder or a glob.
    bands, zero_point: those of images that do not state their own.
    mask_bits: the sum of the mask bits that spoil a pixel.
    pixel_scale, stretch, encoding, seeing, table: of stamps, as for `import_stamps`.
    id_column, ra_column, dec_column: for columns with unusual names.
    """
    workspace = Workspace.at(workspace)
    output = None if output is None else locate(output)
    columns = Columns(id=id_column, ra=ra_column, dec=dec_column)
    described = {"pixel_scale": in_arcsec(pixel_scale), "stretch": stretch, "encoding": encoding}
    reading = Reading.of(bands=split_bands(bands), zero_point=zero_point, **described)
    inputs: ObjectsOnImages | GivenStamps
    if images is None:
        refuse_options({"mask_bits": mask_bits}, "a catalogue with --images")
        inputs = open_stamps(catalogue, reading, in_arcsec(seeing), table, columns)
    else:
        refuse_options(
            described | {"seeing": seeing, "table": table}, "ready-cut stamps, with no --images"
        )
        inputs = open_survey(catalogue, images, reading, mask_bits, columns)
    if output is not None:
        check_output(output, inputs)
    if ensemble is None or experiment is not None:
        # Searches import all of training, which a given ensemble does not need.
        from lenstune.searches.choosing import choose_finder

        ensemble = choose_finder(str(ensemble) if ensemble else None, experiment, workspace)
    finder, mapper = Ensemble.load(ensemble), partial(map_batches, workspace=workspace)
    check_recording(workspace)
    with scoring_run(finder, inputs, output, workspace, mapper) as scores:
        if output is not None:
            # Again, as hours may have passed.
            ScoreCard.check_replaceable(output)
        card = scores.card
        if not (run := log_scoring(workspace, card.title, card.parameters(output), card.counts)):
            log.warning("warning: MLflow did not answer, so this run is not recorded there.")
        scores.card = card.model_copy(update={"run": run})
        if output is not None:
            scores.save(output)
    for warning in scores.warnings:
        log.warning(warning, extra={"in_summary": True})
    return scores
