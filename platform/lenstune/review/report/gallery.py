"""All that the gallery shows of each candidate: its pictures, its figures and its DS9 region."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from lenstune.imaging.composite import picture
from lenstune.review.known_lenses import KnownLens, KnownMatches
from lenstune.review.objects import ScoredObjects
from lenstune.review.plausibility import Deflectors, Ring
from lenstune.review.report.subtraction import subtract_galaxy
from lenstune.review.report.wide_stamps import WideCutter, WideStamp

__all__ = ["PICTURES", "colour_bands", "quoted", "region_file", "view_titles", "write_gallery"]

RADIUS = 6  # of a region in arcsec, which leaves the arcs clear
PICTURES = "stamps"
BAR_LENGTHS = (0.2, 0.5, 1, 2, 5, 10, 20, 50)  # arcsec


@dataclass(frozen=True)
class View:
    """A picture's path within the report, or else why there is none."""

    file: str | None
    fault: str | None


@dataclass(frozen=True)
class Pictures:
    """`views` follows `view_titles`. `width` and the scale `bar` are in arcsec."""

    views: list[View]
    width: float
    bar: float
    filled: float
    lost_bands: list[str]


@dataclass(frozen=True)
class Candidate:
    """`id` is empty if the row has none. `status` says whether the scored bands can be cut."""

    id: str
    ra: float
    dec: float
    rank: int
    score: float
    spread: float
    training_host: bool
    flags: str
    pictures: Pictures
    status: str
    known: KnownLens | None
    ring: Ring | None


def colour_bands(bands: Sequence[str]) -> list[str]:
    """Of many bands, the bluest three after u, which is shallow. Arcs stand out by being blue."""
    return [band for band in bands if band != "u" or len(bands) <= 3][:3]


def view_titles(bands: Sequence[str]) -> list[str]:
    if len(bands) == 1:
        return [f"Band {bands[0]}", "Galaxy subtracted"]
    return ["Colour", "Galaxy subtracted", *(f"Band {band}" for band in bands)]


def write_gallery(
    objects: ScoredObjects,
    places: np.ndarray,
    cutter: WideCutter,
    matches: KnownMatches,
    deflectors: Deflectors,
    folder: Path,
) -> list[Candidate]:
    """Write the pictures of the best objects into `folder`."""
    (folder / PICTURES).mkdir()
    spread = objects.numbers("score_spread")
    return [
        Candidate(
            id=str(objects.ids[place]),
            ra=float(objects.ra[place]),
            dec=float(objects.dec[place]),
            rank=int(objects.rank[place]),
            score=float(objects.score[place]),
            spread=float(spread[row]),
            training_host=bool(objects.training_host[place]),
            flags=str(objects.flags[place]),
            pictures=_write_pictures(stamp, cutter.bands, folder, place + 1),
            status=stamp.status(objects.card.grid.bands),
            known=matches.of_row.get(row),
            ring=deflectors.ring(row),
        )
        for place, row, stamp in zip(places, objects.rows[places], cutter(places), strict=True)
    ]


def region_file(entries: Iterable[Candidate]) -> str:
    lines = ["# Region file format: DS9 version 4.1", "icrs"]
    for each in entries:
        label = " ".join(filter(None, [f"{each.rank}:", each.id, f"({each.score:.3f})"]))
        colour, tag = ("cyan", "known") if each.known else ("yellow", "candidate")
        circle = f"circle({each.ra:.7f},{each.dec:.7f},"
        lines.append(f'{circle}{RADIUS}") # color={colour} tag={{{tag}}} text={quoted(label)}')
        if each.ring:
            lines.append(f'{circle}{each.ring.radius:.3f}") # color=green dash=1 tag={{einstein}}')
    return "\n".join([*lines, ""])


def quoted(text: str) -> str:
    """The format has no escapes, only three kinds of quotes, so take a kind that `text` lacks.

    Text that has all three gets round brackets for its braces.
    """
    text = "".join(character if character.isprintable() else " " for character in text)
    for quotes in ("{}", '""', "''"):
        if not set(quotes) & set(text):
            return quotes[0] + text + quotes[1]
    return quoted(text.replace("{", "(").replace("}", ")"))


def _write_pictures(wide: WideStamp, bands: Sequence[str], folder: Path, number: int) -> Pictures:
    """Files are named by numbers alone, as an ID or a band may hold any character."""
    views: list[View] = []

    def add(planes: np.ndarray, shown: Sequence[str]) -> None:
        file = f"{PICTURES}/{number:04d}-{len(views)}.png"
        colours = picture(planes, shown)
        Image.fromarray(colours if len(shown) > 1 else colours[..., 0]).save(
            folder / file, compress_level=1
        )
        views.append(View(file, None))

    if shown := colour_bands(list(wide.planes)):
        stamp = np.stack([wide.planes[band] for band in shown])
        add(stamp, shown)
        add(subtract_galaxy(stamp, wide.pixel_scale), shown)
    else:
        views += [View(None, next(iter(wide.faults.values())))] * 2
    for band in bands if len(bands) > 1 else ():
        if band in wide.planes:
            add(wide.planes[band][None], [band])
        else:
            views.append(View(None, wide.faults[band]))
    bar = min(BAR_LENGTHS, key=lambda length: abs(length - wide.width / 4))
    lost = [band for band in colour_bands(bands) if band in wide.faults and shown]
    return Pictures(views, wide.width, bar, wide.filled, lost)
