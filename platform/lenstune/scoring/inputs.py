"""What is to be scored, read and checked before any work."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lenstune.catalogues.catalogue import (
    Catalogue,
    CatalogueLike,
    Columns,
    catalogue_origin,
    read_catalogue,
)
from lenstune.catalogues.formats.reading import TABLE_SUFFIXES, read_table
from lenstune.catalogues.formats.writing import check_writable
from lenstune.errors import UserError
from lenstune.scoring.given_stamps import GivenStamps
from lenstune.scoring.score_table import ScoreCard
from lenstune.stamps.manifest import MANIFEST
from lenstune.stamps.stamp_set import StampSet
from lenstune.storage.files import FITS_SUFFIXES, content_suffix, refuse_overwriting
from lenstune.storage.places import locate
from lenstune.survey.images.index import ImageIndex
from lenstune.survey.images.pixels import check_mask_bits
from lenstune.survey.importing.reading import Reading

__all__ = [
    "ObjectsOnImages",
    "check_output",
    "open_stamps",
    "open_survey",
    "refuse_options",
]


@dataclass(frozen=True)
class ObjectsOnImages:
    """A catalogue and its survey images. The other fields are as the user gave them."""

    objects: Catalogue
    index: ImageIndex
    origin: str
    images: str
    bands: tuple[str, ...] | None
    zero_point: float | None
    mask_bits: int | None
    columns: Columns

    @property
    def files(self) -> list[Path]:
        """Those that no output may replace."""
        return [*self.objects.files, *self.index.files]


def open_survey(
    catalogue: CatalogueLike | StampSet,
    images: str | Path,
    reading: Reading,
    mask_bits: int | None,
    columns: Columns,
) -> ObjectsOnImages:
    check_mask_bits(mask_bits)
    catalogue = catalogue.table if isinstance(catalogue, StampSet) else catalogue
    objects = read_catalogue(catalogue, columns)
    index = ImageIndex.find(str(images), reading.bands, reading.zero_point)
    where = catalogue_origin(catalogue), str(locate(images).absolute())
    return ObjectsOnImages(
        objects, index, *where, reading.bands, reading.zero_point, mask_bits, columns
    )


def open_stamps(
    stamps: CatalogueLike | StampSet | ArrayLike,
    reading: Reading,
    seeing: float | None,
    table: CatalogueLike | None,
    columns: Columns,
) -> GivenStamps:
    """A stamp set, or whatever `platform import-stamps` takes."""
    path = locate(stamps) if isinstance(stamps, str | Path) else None
    if isinstance(stamps, StampSet) or (path and (path / MANIFEST).is_file()):
        stamp_set = StampSet.open(path or stamps)  # type: ignore[arg-type]
        if table is not None or (reading, seeing, columns) != (Reading(), None, Columns()):
            raise UserError(
                f"{stamp_set} is a stamp set, and is scored as it is. Leave out --bands and the "
                "other options that describe stamps."
            )
        return GivenStamps.of_set(stamp_set)
    # Only a table has columns, be it astropy's or a DataFrame.
    if hasattr(stamps, "columns") or (path and _is_table(path)):
        raise UserError(
            f"{path or 'This'} is not a folder or an array of stamps. A catalogue needs its "
            "--images."
        )
    return GivenStamps.open(path or np.asanyarray(stamps), reading, seeing, table, columns)


def refuse_options(options: Mapping[str, object], purpose: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise UserError(f"--{name.replace('_', '-')} is for {purpose}.")


def check_output(output: Path, inputs: ObjectsOnImages | GivenStamps) -> None:
    refuse_overwriting(output, inputs.files)
    ScoreCard.check_replaceable(output)
    check_writable(inputs.objects.table, output)


def _is_table(path: Path) -> bool:
    if not path.is_file() or content_suffix(path) not in TABLE_SUFFIXES:
        return False
    try:
        return content_suffix(path) not in FITS_SUFFIXES or len(read_table(path)) > 0
    except UserError:
        return False
