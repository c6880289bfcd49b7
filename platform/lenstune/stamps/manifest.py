"""The description of a stamp set, and the names of its files."""

from typing import Any, ClassVar, Literal

from pydantic import PositiveInt

from lenstune.settings import Card
from lenstune.stamps.grid import Grid
from lenstune.stamps.instrument import Instrument

__all__ = ["CONTENTS", "MANIFEST", "SHEET", "TABLE", "Encoding", "Manifest", "shard_name"]

MANIFEST = "manifest.json"
TABLE = "table.parquet"
SHEET = "contact-sheet.png"
CONTENTS = (MANIFEST, TABLE, SHEET, "pixels-*.npy")

Encoding = Literal["linear", "display"]


class Manifest(Card):
    """`recipe` says how the set was made, and `shards` how many stamps each pixel file holds."""

    KIND: ClassVar[str] = "a stamp set"

    grid: Grid
    encoding: Encoding = "linear"
    instrument: Instrument | None = None
    zero_point: float | None = None
    classes: tuple[str, ...] = ()
    recipe: dict[str, Any]
    shards: tuple[PositiveInt, ...] = ()


def shard_name(index: int) -> str:
    return f"pixels-{index:06d}.npy"
