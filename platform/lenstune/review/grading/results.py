"""Merged grades, and the files that they are written to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import batched, permutations, product
from pathlib import Path
from typing import Any, ClassVar, Self

from astropy.table import Table
from matplotlib.backends.backend_pdf import PdfPages

from lenstune.catalogues.formats.writing import write_table
from lenstune.catalogues.table_cards import TableCard, card_path
from lenstune.errors import UserError, log, spelled
from lenstune.imaging.paper import paper_style
from lenstune.review.grading.ballots import Ballots, Rule
from lenstune.review.grading.figures import SHEET_SIZE, candidate_sheet, purity_figure
from lenstune.review.grading.graded_stamps import GradedStamps
from lenstune.review.grading.merged import plain_names
from lenstune.review.grading.qt_csv import qt_table
from lenstune.review.grading.summary import GradeSummary
from lenstune.review.objects import ScoredObjects
from lenstune.stamps import manifest
from lenstune.stamps.stamp_set import StampSet
from lenstune.storage.files import refuse_overwriting
from lenstune.storage.outputs import check_replaceable, staged_files, staged_folder

__all__ = ["Grades", "GradesCard", "check_outputs", "staged_results"]

CARD = "summary.json"
_CANDIDATES = tuple(f"candidates.{suffix}" for suffix in ("fits", "ecsv", "csv", "parquet"))
CONTENTS = (
    *(CARD, "thresholds.csv", "purity.pdf", "purity.png", "qt/*.csv"),
    *(*_CANDIDATES, "candidates.pdf", "candidates.png"),
)
MAX_PICTURED = 10 * SHEET_SIZE


@dataclass
class Grades:
    """`negatives` and `labelled` are the stamp sets, if they were asked for."""

    table: Table
    summary: GradeSummary
    output: Path | None
    negatives: StampSet | None = None
    labelled: StampSet | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def candidates(self) -> Table:
        """The rows that are lenses by the rule, the surest first."""
        return self.table[self.table[f"lens_{self.summary.rule}"]]

    def __repr__(self) -> str:
        summary = self.summary
        return (
            f"<Grades of {summary.graded:,} objects. Lenses by the {summary.rule} rule: "
            f"{len(self.candidates):,}. Rejected: {summary.rejected:,}. Print this for the purity>"
        )

    def __str__(self) -> str:
        places = list(map(spelled, self.notes))
        if self.output:
            figures = f"Candidates, figures and Qt files: {_summary_folder(self.output)}"
            places = [f"All graded objects: {self.output}", figures, *places]
        return "\n".join([*self.summary.lines(), "", *places]).rstrip()


class GradesCard(TableCard):
    """It vouches for the table, and for that of the candidates.

    `scores` and `rule` are in the summary too, but a table in another format may replace that.
    """

    KIND: ClassVar[str] = "a table of grades with its card"

    scores: str | None = None
    rule: Rule | None = None

    @classmethod
    def of(cls, summary: GradeSummary) -> Self:
        return cls(scores=summary.scores, rule=summary.rule)

    @classmethod
    def find(cls, table: Path) -> Self:
        """That of merged grades, or of their candidates. It is blank if nothing is left to say."""
        if (own := card_path(table)).is_file() and b'"rule"' in own.read_bytes():
            return cls.read(own)
        folders = [_summary_folder(table)]
        folders += [table.parent] * table.absolute().parent.name.endswith("-summary")
        summaries = [folder / CARD for folder in folders if (folder / CARD).is_file()]
        return cls.of(GradeSummary.read(summaries[0])) if summaries else cls()

    @classmethod
    def parse(cls, values: Any, origin: str) -> Self:
        if set(values) - {"scores", "rule"} != {"checksums"}:
            raise UserError(f"{origin} is another kind of table's card. Choose another --output.")
        return super().parse(values, origin)

    @classmethod
    def check_other_formats(cls, output: Path) -> None:
        """Tables that differ only in their suffix share a summary, which each replaces whole."""
        for file in (_summary_folder(output) / name for name in _CANDIDATES):
            if file != _candidates_path(output) and file.is_file():
                table = output.with_suffix(file.suffix)
                name = card_path(table).name
                cards = [f for f in output.parent.iterdir() if f.name.lower() == name.lower()]
                if not any(cls.read(card)._wrote(file, table) for card in cards):
                    raise UserError(
                        f"{file} would be replaced, and has been edited or has lost its card "
                        f"{name}. Move it, or choose another --output."
                    )


def check_outputs(
    output: Path | None, sets: Sequence[Path | None], inputs: Sequence[Path | None]
) -> None:
    folders, files = list(filter(None, sets)), list(filter(None, inputs))
    for folder in folders:
        check_replaceable(folder, manifest.CONTENTS)
    if output:
        refuse_overwriting(output, files)
        GradesCard.check_replaceable(output, _candidates_path(output))
        GradesCard.check_other_formats(output)
        check_replaceable(_summary_folder(output), CONTENTS)
        folders, files = [_summary_folder(output), *folders], [output, *files]
    for folder, other in (*permutations(folders, 2), *product(folders, files)):
        if other.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"Writing {folder} would replace {other}. Keep the two apart.")


@contextmanager
def staged_results(
    output: Path,
    grades: Grades,
    ballots: Ballots,
    objects: ScoredObjects,
    stamps: GradedStamps | None,
) -> Iterator[None]:
    """Write the table and the folder beside it, which appear if the block succeeds.

    With `stamps` there is a gallery.
    """
    with (
        staged_files(output, card_path(output)) as (file, card),
        staged_folder(_summary_folder(output), CONTENTS) as folder,
    ):
        write_table(grades.table, output, file)
        _write_summary(folder, grades.summary, ballots, objects)
        tables = [file]
        if len(lenses := grades.candidates):
            tables.append(folder / _candidates_path(output).name)
            _write_table(lenses, tables[-1])
            if stamps:
                _write_gallery(folder, lenses, stamps)
        own = GradesCard.of(grades.summary).vouching_for(*tables)
        card.write_text(own.as_json(), encoding="utf-8")
        yield


def _summary_folder(output: Path) -> Path:
    return output.with_name(f"{output.stem}-summary")


def _candidates_path(output: Path) -> Path:
    return _summary_folder(output) / f"candidates{output.suffix.lower()}"


def _write_table(table: Table, path: Path) -> None:
    write_table(table, path, path)


def _write_summary(
    folder: Path, summary: GradeSummary, ballots: Ballots, objects: ScoredObjects
) -> None:
    (folder / CARD).write_text(summary.as_json(), encoding="utf-8")
    (folder / "qt").mkdir()
    for grader, name in enumerate(plain_names(ballots.graders)):
        if summary.graders[ballots.graders[grader]]:
            _write_table(qt_table(ballots, grader, objects), folder / "qt" / f"{name}.csv")
    if summary.thresholds[summary.rule]:
        _write_table(summary.threshold_table(), folder / "thresholds.csv")
        purity_figure(summary.thresholds).save(folder, "purity")


def _write_gallery(folder: Path, lenses: Table, images: GradedStamps) -> None:
    if len(lenses) > MAX_PICTURED:
        log.warning("warning: candidates.pdf shows only the first %d lenses.", MAX_PICTURED)
    stamps, _ = images.cut(images.objects.of_rows(lenses)[:MAX_PICTURED])
    with paper_style(), PdfPages(folder / "candidates.pdf") as pages:
        for rows in map(list, batched(range(len(stamps)), SHEET_SIZE)):
            sheet = candidate_sheet(lenses[rows], list(stamps[rows]), images.grid, images.images)
            pages.savefig(sheet)
            if rows[0] == 0:
                sheet.savefig(folder / "candidates.png")
