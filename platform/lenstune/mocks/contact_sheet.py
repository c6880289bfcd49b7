"""A picture of some of a set's stamps, to look at before training on them."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from PIL import Image, ImageDraw

from lenstune.stamps.manifest import TABLE
from lenstune.stamps.stamp_set import StampSet

__all__ = ["write_contact_sheet"]

_COLUMNS, _ROWS, _SIDE, _GAP = 8, 6, 112, 2


def write_contact_sheet(stamps: StampSet, path: Path) -> None:
    """The first stamps of each class, in rows of their own, with an asinh stretch."""
    with pq.ParquetFile(stamps.path / TABLE) as file:
        table = next(file.iter_batches(_COLUMNS * _ROWS, row_groups=[0])).to_pydict()
    rows = np.arange(len(table["id"]))
    if stamps.classes:
        rows = np.argsort(table["label"], kind="stable")
    step = _SIDE + _GAP
    sheet = Image.new(
        "RGB", (_COLUMNS * step - _GAP, -(-len(rows) // _COLUMNS) * step - _GAP), "white"
    )
    pen = ImageDraw.Draw(sheet)
    for place, (row, pixels) in enumerate(zip(rows, stamps.pixels[rows], strict=True)):
        left, top = place % _COLUMNS * step, place // _COLUMNS * step
        sheet.paste(_picture(pixels).resize((_SIDE, _SIDE), Image.Resampling.HAMMING), (left, top))
        words = [stamps.classes[table["label"][row]]] if stamps.classes else []
        words += [str(table["kind"][row])] if "kind" in table else []
        pen.text((left + 3, top + 1), ", ".join(words), fill="yellow")
    sheet.save(path, format="png")


def _picture(pixels: np.ndarray) -> Image.Image:
    """Row 0 at the bottom. With several bands, the last is red and the first is blue."""
    planes = pixels[[-1, len(pixels) // 2, 0]].astype(float)
    if len(pixels) > 1:
        planes *= np.array([0.4, 0.6, 1.7])[:, None, None]
    intensity = np.maximum(planes.mean(axis=0), 1e-300)
    peak, softening = intensity.max(), 0.05
    gain = np.arcsinh(intensity / (softening * peak)) / np.arcsinh(1 / softening) / intensity
    colours = np.clip(planes * gain, 0, 1).transpose(1, 2, 0)[::-1]
    return Image.fromarray(np.round(255 * colours).astype(np.uint8))
