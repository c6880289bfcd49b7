"""The gallery: one HTML page that holds its own pictures and styles."""

import io
from base64 import b64encode
from collections.abc import Sequence

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from lenstune.imaging.composite import by_wavelength, picture
from lenstune.review.candidates import Candidate
from lenstune.survey.columns import as_text
from lenstune.survey.score_table import Scores
from lenstune.survey.statuses import count_statuses

__all__ = ["render_gallery"]

THRESHOLDS = (0.5, 0.8, 0.95, 0.99)
BAR_LENGTHS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)  # arcsec


def render_gallery(scores: Scores, candidates: Sequence[Candidate]) -> str:
    grid = scores.card.grid
    field = grid.size * grid.known_scale(str(scores.path))
    bar = min(BAR_LENGTHS, key=lambda length: abs(length - field / 4))
    score = scores.numbers("score")
    pages = Environment(
        loader=PackageLoader("lenstune.review"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["png"] = lambda stamp: _data_url(picture(stamp, grid.bands))
    pages.filters["count"] = "{:,}".format
    return pages.get_template("gallery.html").render(
        name=scores.path.name,
        card=scores.card,
        candidates=candidates,
        bands=by_wavelength(grid.bands),
        field=field,
        bar=bar,
        rows=len(score),
        statuses=count_statuses(as_text(scores.rows.table["status"])),
        above={threshold: int((score > threshold).sum()) for threshold in THRESHOLDS},
    )


def _data_url(colours: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(colours).save(file, "PNG")
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"
