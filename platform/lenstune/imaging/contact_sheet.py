"""Some of a set's stamps on one page, each with a caption, to look at before training on them."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from textwrap import wrap

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from lenstune.errors import UserError
from lenstune.imaging.composite import picture
from lenstune.stamps.stamp_set import StampSet
from lenstune.storage.outputs import staged_file
from lenstune.storage.places import locate

__all__ = ["SHEET_PICTURES", "ContactSheet", "chosen_rows", "contact_sheet", "varied_rows"]

SHEET_PICTURES = 48
_COLUMNS, _SIDE, _GAP = 8, 112, 2
# Noise hardly compresses, however long it is given.
_EFFORT = 1


@dataclass(frozen=True, eq=False, repr=False)
class ContactSheet:
    """A Pillow `image` of these `rows` of a set. Jupyter draws it."""

    image: Image.Image
    rows: np.ndarray

    def save(self, path: str | Path) -> None:
        """As a .png, .jpg or .pdf file."""
        path = locate(path)
        if (kind := Image.registered_extensions().get(path.suffix.lower())) not in Image.SAVE:
            raise UserError(f"{path}: end the name with .png, .jpg or .pdf.")
        with staged_file(path) as staging:
            self.image.save(staging, format=kind, compress_level=_EFFORT)

    def __repr__(self) -> str:
        return f"<ContactSheet of {len(self.rows):,} stamps>"

    def _repr_png_(self) -> bytes:
        self.image.save(file := BytesIO(), format="png", compress_level=_EFFORT)
        return file.getvalue()


def varied_rows(stamps: StampSet, count: int = SHEET_PICTURES) -> np.ndarray:
    """Rows from all over the set, by class. Classes take turns, so that a rare one is shown."""
    order = np.arange(len(stamps))
    # Mocks are in no order already, and the first ones lie in one file.
    if "mocks" not in stamps.manifest.recipe:
        order = np.random.default_rng(0).permutation(order)
    labels = np.zeros(len(stamps), int)
    if stamps.classes:
        labels = np.asarray(stamps.columns("label")["label"])
    turn = np.zeros(len(stamps), int)
    for label in np.unique(labels):
        members = order[labels[order] == label]
        turn[members] = np.arange(len(members))
    rows = np.sort(np.argsort(turn, kind="stable")[:count])
    return rows[np.argsort(labels[rows], kind="stable")]


def chosen_rows(stamps: StampSet, rows: ArrayLike) -> np.ndarray:
    """A user's row numbers, or mask, as row numbers."""
    given = np.atleast_1d(rows)
    try:
        chosen = np.arange(len(stamps))[given] if given.size else given
    except IndexError as error:
        raise UserError(f"`rows` does not fit {stamps}: {error}.") from None
    if chosen.ndim != 1 or not len(chosen):
        raise UserError(f"`rows` must be a list of one stamp or more, not of shape {chosen.shape}.")
    return chosen


def contact_sheet(stamps: StampSet, rows: np.ndarray) -> ContactSheet:
    """North is up and east left. A mock's caption has its kind, and a real stamp's its ID."""
    known_by = "kind" if "mocks" in stamps.manifest.recipe else "id"
    table, step = stamps.columns("id", "label", known_by), _SIDE + _GAP
    size = (min(len(rows), _COLUMNS) * step - _GAP, -(-len(rows) // _COLUMNS) * step - _GAP)
    sheet = Image.new("RGB", size, "white")
    for place, row in enumerate(rows.tolist()):
        lines = wrap(str(table[known_by][row]), 18)[:2] if known_by in table.colnames else []
        lines += [stamps.classes[table["label"][row]]] if stamps.classes else []
        pixels = picture(stamps.pixels[row], stamps.grid.bands, stamps.manifest.encoding)
        cell = Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.HAMMING)
        ImageDraw.Draw(cell).text(
            (3, 1), "\n".join(lines), "yellow", spacing=0, stroke_width=1, stroke_fill="black"
        )
        sheet.paste(cell, (place % _COLUMNS * step, place // _COLUMNS * step))
    return ContactSheet(sheet, rows)
