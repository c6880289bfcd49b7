"""Writing the report on a score table."""

from collections.abc import Sequence
from pathlib import Path

from lenstune.catalogues.per_table import PerTable
from lenstune.review.lens_lists import KnownLists, list_names, list_sources
from lenstune.review.objects import ScoredObjects
from lenstune.review.report.folder import Report, ReportOptions, check_output, write_report
from lenstune.scoring.score_table import ScoresLike
from lenstune.stamps.grid import split_bands
from lenstune.storage.places import locate

__all__ = ["report"]


def report(
    scores: ScoresLike,
    output: str | Path,
    *,
    images: str | Path | None = None,
    bands: str | Sequence[str] | None = None,
    top: int = 240,
    field: float | None = None,
    seconds: float = 5,
    known: KnownLists = None,
    match_radius: float = 3,
    id_column: PerTable = None,
    ra_column: PerTable = None,
    dec_column: PerTable = None,
    redshift_column: str | None = None,
    dispersion_column: str | None = None,
    mass_column: str | None = None,
    source_redshift: float = 2,
) -> Report:
    """Write a folder on the `top` candidates, which opens with no server and no network.

    Returns the path of its `page`, its `candidates`, the yield of its `thresholds`, and the
    `known_lenses`.

    scores: the table from `score`, or its file. Of a slice, every figure is of its rows alone.
    images, bands: if the scored images have moved, or to show more bands.
    field: the pictures' width in arcsec, usually 20.
    seconds: the time to inspect one object.
    known: tables of known lenses, their files, or "lenscat", which is the default if installed.
        They match within `match_radius` arcsec.
    id_column, ra_column, dec_column: one name or several, each for the lists that have such a
        column. A dict, as in {"ours.csv": NAME, "your table 2": NAME}, gives each list its own.
    redshift_column, dispersion_column, mass_column: of the scores, if their names are unusual.
        They give the Einstein radius to expect of a source at `source_redshift`.
    """
    lists = list_sources(known)
    given = {
        "top": top,
        "field": field,
        "bands": split_bands(bands),
        "seconds": seconds,
        "known": list_names(lists),
        "known_columns": {"id": id_column, "ra": ra_column, "dec": dec_column},
        "match_radius": match_radius,
        "rings": {
            "source_redshift": source_redshift,
            "redshift_column": redshift_column,
            "dispersion_column": dispersion_column,
            "mass_column": mass_column,
        },
    }
    options = ReportOptions.parse(given, "`platform report`")
    check_output(output := locate(output))
    objects = ScoredObjects(scores)
    return write_report(objects, output, str(images) if images else None, lists, options)
