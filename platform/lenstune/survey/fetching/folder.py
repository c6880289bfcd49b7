"""The folder of fetched cutouts.

Each position that has been asked for has one file, named after it: the cutout, or a line of text
that says why there is none. A file appears whole, so the folder is its own record of progress.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from astropy.io import fits

from lenstune.errors import UserError
from lenstune.stamps.sphere import ARCSEC, neighbour_tree, unit_vectors
from lenstune.storage.litter import is_litter
from lenstune.storage.locks import locked
from lenstune.storage.outputs import staged_file, write_text
from lenstune.storage.places import locate, size_of, visible_files
from lenstune.storage.scratch import sweep
from lenstune.survey.fetching.order import Order, Position
from lenstune.survey.images.extensions import DAMAGE
from lenstune.survey.images.planes import astropy_alone
from lenstune.survey.statuses import OK

__all__ = ["FAILED", "OFF_SURVEY", "TABLE", "FetchedFolder", "distinct"]

CARD, TABLE, LOCK = "fetched.json", "fetched.csv", ".fetching.lock"
OFF_SURVEY, FAILED, NOT_FETCHED = "outside the survey", "the service failed", "not fetched"
# Positions this many arcsec apart, or less, share a cutout: the same list with fewer digits, say.
SHARED_RADIUS = 1.0

_NAME = re.compile(r"(\d{3}\.\d{6})([+-]\d\d\.\d{6})\.(fits|txt)")


@dataclass(frozen=True)
class FetchedFolder:
    path: Path
    order: Order

    @classmethod
    def at(cls, source: str | Path) -> Self | None:
        """None for any other folder, a file or a glob."""
        path = locate(source)
        if path.is_dir() and (path / CARD).is_file():
            return cls(path, Order.read(path / CARD))
        return None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Make the folder, or go on with it, and keep other runs out for the block."""
        if self.path.is_file():
            raise UserError(f"{self.path} is a file. Name a folder.")
        if self.path.is_dir() and not (self.path / CARD).is_file():
            for file in visible_files(self.path):
                if not is_litter(file, self.path):
                    raise UserError(
                        f"{self.path} holds {file.relative_to(self.path)}, which this command did "
                        "not write. Choose a new or empty folder."
                    )
        with locked(self.path / LOCK, wait=False) as alone:
            if not alone:
                raise UserError(f"Another run is fetching into {self.path}. Let it finish.")
            earlier = self.at(self.path)
            if earlier and earlier.order != self.order and self._stored():
                raise UserError(
                    f"{self.path} has cutouts of {earlier.order}, and not {self.order}. Leave out "
                    "--survey, --bands and --size to go on with it, or choose another --output."
                )
            write_text(self.path / CARD, self.order.as_json())
            for folder in (self.path, *self.path.glob("[0-9]*/")):
                sweep(folder)
            yield

    def keep(self, position: Position, cutout: bytes) -> None:
        with staged_file(self._file(position, ".fits")) as staging, staging.open("wb") as file:
            file.write(cutout)
            file.flush()
            os.fsync(file.fileno())
        self._file(position, ".txt").unlink(missing_ok=True)

    def note(self, position: Position, reason: str) -> None:
        write_text(self._file(position, ".txt"), reason + "\n")

    def wanted(self, ra: np.ndarray, dec: np.ndarray) -> list[Position]:
        """What is left to ask for these rows. Those for which the service has failed come last."""
        status, files = self.statuses(ra, dec)
        rows = np.flatnonzero((files == "") & (status != OFF_SURVEY))
        rows = rows[np.argsort(status[rows] != NOT_FETCHED, kind="stable")]
        return list(distinct(ra[rows], dec[rows]))

    def statuses(self, ra: np.ndarray, dec: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, its status, and its cutout's path in the folder if it has one."""
        stored = self._stored()
        status, files = np.full(len(ra), NOT_FETCHED, object), np.full(len(ra), "", object)
        for row, file in _nearest(ra, dec, stored, ".txt"):
            status[row] = file.read_bytes().decode(errors="replace").strip() or NOT_FETCHED
        for row, file in _nearest(ra, dec, stored, ".fits"):
            if bands := _bands_if_whole(file):
                lacking = ", ".join(band for band in self.order.bands if band not in bands)
                status[row] = f"no data in band {lacking}" if lacking else OK
                files[row] = file.relative_to(self.path).as_posix()
        return status, files

    def _stored(self) -> dict[Path, Position]:
        named = ((file, _NAME.fullmatch(file.name)) for file in sorted(visible_files(self.path)))
        return {file: (float(name[1]), float(name[2])) for file, name in named if name}

    def _file(self, position: Position, suffix: str) -> Path:
        name = f"{position[0]:010.6f}{position[1]:+010.6f}"
        return self.path / name[:3] / (name + suffix)


def distinct(ra: np.ndarray, dec: np.ndarray) -> Iterator[Position]:
    """The rows' positions in their order, less each that can share an earlier one's cutout."""
    ra, dec = np.round(ra, 6) % 360, np.round(dec, 6) + 0.0
    points = unit_vectors(ra, dec)
    tree, served = neighbour_tree(points), np.zeros(len(ra), bool)
    for row in range(len(ra)):
        if not served[row]:
            yield float(ra[row]), float(dec[row])
            # A little short, so that the rounding leaves no row beyond its cutout's reach.
            served[tree.query_ball_point(points[row], 0.99 * SHARED_RADIUS * ARCSEC)] = True


def _nearest(
    ra: np.ndarray, dec: np.ndarray, stored: dict[Path, Position], suffix: str
) -> Sequence[tuple[int, Path]]:
    """Each row that a file of this kind serves, with that file."""
    files = [file for file in stored if file.suffix == suffix]
    tree = neighbour_tree(unit_vectors(*np.reshape([stored[file] for file in files], (-1, 2)).T))
    _, nearest = tree.query(unit_vectors(ra, dec), distance_upper_bound=SHARED_RADIUS * ARCSEC)
    return [(row, files[n]) for row, n in enumerate(nearest.tolist()) if n < len(files)]


def _bands_if_whole(file: Path) -> str:
    """Empty for a cutout that a bad copy has cut short, which is then fetched again."""
    try:
        with astropy_alone(), file.open("rb") as stream:
            size, headers = size_of(file), []
            while stream.tell() < size:
                headers.append(fits.Header.fromfile(stream))
                stream.seek(headers[-1].data_size_padded, os.SEEK_CUR)
            return headers[0]["BANDS"] if headers and stream.tell() == size else ""
    except DAMAGE:
        return ""
