"""Handing over graded candidates: for a paper, a telescope proposal and a lens model."""

from collections.abc import Sequence
from pathlib import Path

from lenstune.catalogues.per_table import PerTable
from lenstune.review.export.candidates import Candidates, GradesLike
from lenstune.review.export.folder import Export, check_output, write_export
from lenstune.review.export.options import ByBand, ExportOptions
from lenstune.review.export.patches import CandidatePatches
from lenstune.review.export.table import paper_table
from lenstune.review.grading.ballots import Rule, check_rule
from lenstune.review.lens_lists import KnownLists, list_sources, read_lens_lists
from lenstune.scoring.score_table import ScoresLike
from lenstune.stamps.grid import in_arcsec, split_bands
from lenstune.storage.places import locate
from lenstune.storage.workspace import Workspace, WorkspaceLike

__all__ = ["export"]


def export(
    grades: GradesLike,
    output: str | Path,
    *,
    rule: Rule | None = None,
    prefix: str | None = None,
    column: str | Sequence[str] | None = None,
    tables_only: bool = False,
    known: KnownLists = None,
    match_radius: float = 3,
    id_column: PerTable = None,
    ra_column: PerTable = None,
    dec_column: PerTable = None,
    field: float = 20,
    chart_field: float = 120,
    seeing: ByBand | None = None,
    gain: ByBand | None = None,
    scores: ScoresLike | None = None,
    store: str | Path | None = None,
    images: str | Path | None = None,
    bands: str | Sequence[str] | None = None,
    zero_point: float | None = None,
    workspace: WorkspaceLike = None,
) -> Export:
    """Write the candidates' tables, and for each a finding chart, images, noise maps and PSFs.

    Returns their `table`, their `folders`, and the `card` that says what each file rests on.

    grades: what `grades` returned or wrote, or a score table that has been graded.
    rule, prefix: as for `grades`, and by default those that it was given.
    column: more columns of the catalogue to publish, such as a redshift.
    known, match_radius, id_column, ra_column, dec_column: the known lenses, as for `report`.
    field, chart_field: the widths in arcsec of the images to model, and of the finding charts.
    seeing: the PSF's FWHM in arcsec. It is one number, or as in {"g": 0.9, "r": 0.7}.
    gain: likewise, the electrons that a value of 1 in the survey's images stands for.
    scores, store, images: the score table, its grades and its images, if they have moved.
    bands, zero_point: of images that do not say.
    """
    if rule is not None:
        check_rule(rule)
    angles = {"match_radius": match_radius, "field": field, "chart_field": chart_field}
    given = {name: in_arcsec(angle) for name, angle in (angles | {"seeing": seeing}).items()}
    options = ExportOptions.parse(given | {"gain": gain}, "`platform export`")
    check_output(output := locate(output))
    candidates = Candidates.find(grades, scores, store, rule, prefix, Workspace.at(workspace))
    patches = None
    if not tables_only:
        patches = CandidatePatches(candidates, images, split_bands(bands), zero_point)
    columns = {"id": id_column, "ra": ra_column, "dec": dec_column}
    lists = read_lens_lists(list_sources(known), columns)
    more = [column] if isinstance(column, str) else column or ()
    table = paper_table(candidates, lists, options.match_radius, more)
    return write_export(output, candidates, table, lists, patches, options)
