"""The report's folder: its page, pictures, tables and card."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from astropy.table import Table
from jinja2 import Environment, PackageLoader, StrictUndefined
from pandas import DataFrame
from pydantic import Field

from lenstune.catalogues.catalogue import CatalogueLike
from lenstune.catalogues.formats.writing import write_table
from lenstune.errors import UserError, log
from lenstune.imaging.paper import plot_files
from lenstune.review.known_lenses import KnownMatches, match_lenses
from lenstune.review.lens_lists import read_lens_lists
from lenstune.review.objects import ScoredObjects
from lenstune.review.plausibility import Deflectors, RingOptions
from lenstune.review.report.candidate_files import (
    CANDIDATE_FILES,
    candidate_table,
    write_candidate_files,
)
from lenstune.review.report.gallery import (
    PICTURES,
    Candidate,
    colour_bands,
    view_titles,
    write_gallery,
)
from lenstune.review.report.plots import detections_plot, sky_plot
from lenstune.review.report.thresholds import (
    ThresholdYield,
    cells,
    outcomes,
    ranking,
    usual_thresholds,
)
from lenstune.review.report.wide_stamps import WideCutter
from lenstune.review.score_text import score_text
from lenstune.review.scored_images import check_recut, find_pixels
from lenstune.settings import Card, Settings
from lenstune.storage.outputs import check_replaceable, staged_folder
from lenstune.survey.statuses import OK, count_statuses

__all__ = ["CONTENTS", "Report", "ReportOptions", "check_output", "write_report"]

CARD, KNOWN = "report.json", "known_lenses.csv"
PAGE, ASSETS = "index.html", ("report.css", "cuts.js", "report.js")
DETECTIONS, SKY = "detections", "sky"
# The card marks the folder as a report, as anyone's folder may have an index.html.
CONTENTS = (
    *(CARD, PAGE, *ASSETS, *CANDIDATE_FILES, KNOWN, f"{PICTURES}/[0-9]*-[0-9]*.png"),
    *plot_files(DETECTIONS, SKY),
)
_PACKAGE = "lenstune.review.report"


class ReportOptions(Settings):
    """`field` and `match_radius` are in arcsec. `known_columns` is for the user's own lists."""

    top: int = Field(default=240, ge=1, le=2000)
    field: float | None = Field(default=None, ge=2, le=120)
    bands: tuple[str, ...] | None = None
    # Petrillo et al. 2019, section 4.4.
    seconds: float = Field(default=5.0, ge=0.1, le=3600)
    known: tuple[str, ...] = ()
    known_columns: dict[str, str | tuple[str, ...] | dict[str, str] | None] = Field(
        default_factory=dict
    )
    match_radius: float = Field(default=3.0, ge=0.1, le=30)
    rings: RingOptions = RingOptions()


class ReportCard(Card):
    """`objects` counts the scored ones, and `known` the known lenses in the catalogue.

    `caveats` say how the table had been changed since it was scored.
    """

    KIND: ClassVar[str] = "a report"

    scores: str
    run: str
    images: str
    options: ReportOptions
    statuses: dict[str, int]
    objects: int
    lens_lists: dict[str, int]
    known: int
    confident: int
    thresholds: tuple[ThresholdYield, ...]
    lenstune_version: str
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True)
class Report:
    """A written report. Open its `page` in a browser.

    `candidates` are the gallery's, each marked `known` or not.
    `known_lenses` has each one in the catalogue with its score and rank, and is None if none is.
    """

    page: Path
    card: ReportCard
    known_lenses: Table | None
    candidates: Table

    @property
    def thresholds(self) -> DataFrame:
        """The objects above each threshold, the seconds to inspect them, and the known lenses."""
        return DataFrame([each.model_dump() for each in self.card.thresholds])

    def __repr__(self) -> str:
        card = self.card
        known = f"Known lenses in the catalogue: {card.known:,}, from {', '.join(card.lens_lists)}."
        return f"{known}\n" * bool(card.lens_lists) + f"Report: {self.page}"


def check_output(output: Path) -> None:
    check_replaceable(output, CONTENTS)
    if (output / CARD).exists():
        ReportCard.read(output / CARD)


def write_report(
    objects: ScoredObjects,
    output: Path,
    images: str | None,
    lens_lists: Sequence[CatalogueLike],
    options: ReportOptions,
) -> Report:
    if not objects.scored:
        raise UserError(f"{objects} has no row with a score. Score the catalogue again.")
    best, score = np.arange(min(options.top, objects.scored)), objects.score[: objects.scored]
    survey = find_pixels(objects, images, options.bands, places=best)
    if not (placed := np.isfinite(objects.ra).any()) and lens_lists:
        raise UserError(
            f"{objects} has no positions, by which known lenses are matched. Score the stamps "
            "with a table of their positions, or leave out --known."
        )
    lists = read_lens_lists(lens_lists, options.known_columns) if placed else []
    matches = match_lenses(objects, lists, options.match_radius)
    deflectors = Deflectors.read(objects.catalogue.table, str(objects), options.rings)
    cutter = WideCutter(objects, survey, options.field)

    card = ReportCard(
        scores=objects.origin,
        run=objects.card.run,
        images=survey.source,
        options=options,
        statuses=count_statuses(objects.status),
        objects=objects.scored,
        lens_lists={each.title: len(each.entries) for each in lists},
        known=len(matches.lenses),
        confident=sum(lens.confident for lens in matches.lenses),
        thresholds=tuple(outcomes(usual_thresholds(score), score, matches.lenses, options.seconds)),
        lenstune_version=version("lenstune"),
        caveats=objects.caveats(),
    )
    with staged_folder(output, CONTENTS) as folder:
        entries = write_gallery(objects, best, cutter, matches, deflectors, folder)
        check_recut(objects, best, np.array([entry.status for entry in entries]), survey)
        candidates = candidate_table(entries, compared=bool(lists))
        narrowed = _narrowed(entries, cutter.width)
        _write_plots(objects, best, matches, folder)
        _write_page(
            folder,
            name=objects.path.name if objects.path else objects.card.title,
            report=card,
            card=objects.card,
            entries=entries,
            views=view_titles(cutter.bands),
            colours=colour_bands(cutter.bands),
            cutter=cutter,
            lenses=matches.lenses,
            ring_columns=deflectors.columns,
            thresholds=[cells(each, card.known, card.confident) for each in card.thresholds],
            ranking=ranking(objects, matches.lenses, options.seconds),
            files=write_candidate_files(entries, candidates, folder),
            list_columns={each.title: each.columns for each in lists if each.columns},
            narrowed=narrowed,
            placed=placed,
        )
        if known := matches.table() if matches.lenses else None:
            write_table(known, Path(KNOWN), folder / KNOWN)
        (folder / CARD).write_text(card.as_json(), encoding="utf-8")
    for caveat in card.caveats:
        log.warning("warning: %s", caveat)
    if narrowed and options.field:
        cure = "" if objects.card.stamps else " Give wider images with --images."
        log.warning("warning: --field %g: %s%s", options.field, narrowed, cure)
    return Report(output / PAGE, card, known, candidates)


def _narrowed(entries: Sequence[Candidate], width: float) -> str:
    """A sentence on the pictures that are narrower than `width`, if any is."""
    if not (widths := [each.pictures.width for each in entries if each.pictures.narrowed]):
        return ""
    span = " to ".join(dict.fromkeys(f"{each:.3g}″" for each in (min(widths), max(widths))))
    return (
        f"The images do not hold {width:.3g}″ around {len(widths):,} of the {len(entries):,} "
        f"candidates, whose pictures are {span} wide."
    )


def _write_plots(
    objects: ScoredObjects, best: np.ndarray, matches: KnownMatches, folder: Path
) -> None:
    rows, scored = objects.catalogue, objects.status == OK
    sky = np.column_stack([rows.ra, rows.dec])
    known = np.reshape([(lens.ra, lens.dec, lens.score) for lens in matches.lenses], (-1, 3))
    detections = detections_plot(objects.score[: objects.scored], known[:, 2])
    detections.save(folder, DETECTIONS)
    if np.isfinite(rows.ra).any():
        positions = sky_plot(sky[scored], sky[~scored], sky[objects.rows[best]], known[:, :2])
        positions.save(folder, SKY)


def _write_page(folder: Path, **values: Any) -> None:
    pages = Environment(
        loader=PackageLoader(_PACKAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["count"] = "{:,}".format
    pages.filters["score"] = score_text
    pages.filters["fixed"] = lambda value, digits: f"{value:.{digits}f}"
    (folder / PAGE).write_text(pages.get_template(PAGE).render(values), encoding="utf-8")
    for name in ASSETS:
        (folder / name).write_bytes((files(_PACKAGE) / "templates" / name).read_bytes())
