"""All that the gallery shows of each candidate: its pictures and its figures."""

from collections.abc import Sequence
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
from lenstune.stamps.manifest import Encoding

__all__ = ["PICTURES", "Candidate", "colour_bands", "view_titles", "write_gallery"]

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
    narrowed: bool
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

    @property
    def placed(self) -> bool:
        return bool(np.isfinite(self.ra))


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
            pictures=_write_pictures(stamp, cutter, folder, place + 1),
            status=stamp.status(objects.card.grid.bands),
            known=matches.of_row.get(row),
            ring=deflectors.ring(row),
        )
        for place, row, stamp in zip(places, objects.rows[places], cutter(places), strict=True)
    ]


def _write_pictures(wide: WideStamp, cutter: WideCutter, folder: Path, number: int) -> Pictures:
    """Files are named by numbers alone, as an ID or a band may hold any character."""
    views: list[View] = []
    bands, encoding = cutter.bands, cutter.images.encoding

    def add(planes: np.ndarray, shown: Sequence[str], encoding: Encoding) -> None:
        file = f"{PICTURES}/{number:04d}-{len(views)}.png"
        colours = picture(planes, shown, encoding)
        Image.fromarray(colours if len(shown) > 1 else colours[..., 0]).save(
            folder / file, compress_level=1
        )
        views.append(View(file, None))

    if shown := colour_bands(list(wide.planes)):
        stamp = np.stack([wide.planes[band] for band in shown])
        add(stamp, shown, encoding)
        add(subtract_galaxy(stamp, wide.pixel_scale), shown, "linear")
    else:
        views += [View(None, next(iter(wide.faults.values())))] * 2
    for band in bands if len(bands) > 1 else ():
        if band in wide.planes:
            add(wide.planes[band][None], [band], encoding)
        else:
            views.append(View(None, wide.faults[band]))
    bar = min(BAR_LENGTHS, key=lambda length: abs(length - wide.width / 4))
    lost = [band for band in colour_bands(bands) if band in wide.faults and shown]
    narrowed = bool(shown) and wide.width < cutter.width
    return Pictures(views, wide.width, narrowed, bar, wide.filled, lost)
