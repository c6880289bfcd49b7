"""Writing the report on a score table."""

from pathlib import Path

from lenstune.outputs import check_replaceable, staged_folder
from lenstune.review.candidates import best_candidates
from lenstune.review.gallery import render_gallery
from lenstune.survey.images import Images
from lenstune.survey.score_table import Scores

__all__ = ["CONTENTS", "write_report"]

# The card marks the folder as a report, as anyone's folder may have an index.html.
CARD, PAGE = CONTENTS = ("report.json", "index.html")


def write_report(scores: Path, output: Path, images: str | None = None, *, top: int = 60) -> Path:
    """Write a gallery of the `top` candidates, and return its page."""
    check_replaceable(output, CONTENTS)
    table = Scores.open(scores)
    survey = Images.find(images or table.images(), table.card.bands, table.card.zero_point)
    page = render_gallery(table, best_candidates(table, survey, top))
    with staged_folder(output, CONTENTS) as folder:
        (folder / PAGE).write_text(page, encoding="utf-8")
        (folder / CARD).write_text(table.card.as_json(), encoding="utf-8")
    print(f"Report: {output / PAGE}")
    return output / PAGE
