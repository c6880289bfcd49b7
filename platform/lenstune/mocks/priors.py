"""Ranges and random streams to draw from, the clumps of a source, and tables of what was drawn."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from astropy.table import Table
from pydantic import AfterValidator, BeforeValidator, Field

from lenstune.lensing.scene import Sersic
from lenstune.settings import Settings

__all__ = [
    "BLOB_VALUES",
    "TOGETHER",
    "AxisRatios",
    "BlobPriors",
    "Counts",
    "Fractions",
    "Generators",
    "NonNegativeRange",
    "PositiveRange",
    "Quantiles",
    "Range",
    "SersicIndices",
    "Shears",
    "Stream",
    "draw_blobs",
    "for_each",
    "log_uniform",
    "quantile",
    "ragged",
    "random_stream",
    "splits",
    "tabulate",
    "uniform",
]

# The fields of `Sersic` that are drawn for a blob.
BLOB_VALUES = ("x", "y", "radius", "sersic_index", "flux")
# Mocks that go through each step together: enough to share its overheads, and few for the caches.
TOGETHER = 16


def _pair(value: Any) -> Any:
    """A single number fixes the value."""
    return tuple(value) if isinstance(value, list | tuple | np.ndarray) else (value, value)


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"the range [{ends[0]:g}, {ends[1]:g}] must have its lower end first")
    return ends


def _rising(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(values) < 2:
        raise ValueError("give a number, a range, or a list of quantiles")
    for ends in pairwise(values):
        _ordered(ends)
    return values


# Evenly spaced quantiles, from the least value to the greatest. Two are the ends of a range.
type Quantiles = Annotated[
    tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(_pair), AfterValidator(_rising)
]
type Range[T] = Annotated[tuple[T, T], BeforeValidator(_pair), AfterValidator(_ordered)]
type PositiveRange = Range[Annotated[float, Field(gt=0)]]
type NonNegativeRange = Range[Annotated[float, Field(ge=0)]]
type AxisRatios = Range[Annotated[float, Field(ge=0.05, le=1)]]
type SersicIndices = Range[Annotated[float, Field(ge=0.4, le=8)]]
type Fractions = Range[Annotated[float, Field(ge=0, lt=1)]]
# At a shear of 1 a ring reaches to infinity. At 0.5 it is twice as wide as without.
type Shears = Range[Annotated[float, Field(ge=0, le=0.5)]]
type Counts = Range[Annotated[int, Field(ge=0, le=50)]]


class Stream(IntEnum):
    """Kinds of mock that share no random numbers, even at the same seed."""

    SOURCE_DOMAIN = 0
    TARGET_DOMAIN = 1
    ARCS = 2
    HOSTS = 3
    BAKED_ARCS = 4
    BAKED_HOSTS = 5
    BAKED_STAMPS = 6
    SURVEY_ARCS = 7
    SURVEY_HOSTS = 8
    SURVEY_TILES = 9
    SURVEY_LENSES = 10
    WIDE_PRIORS = 11


def random_stream(seed: int, stream: Stream, index: int) -> np.random.Generator:
    """The generator of one mock, which depends on nothing else."""
    sequence = np.random.SeedSequence(int(seed), spawn_key=(int(stream), int(index)))
    return np.random.Generator(np.random.SFC64(sequence))


# One generator that a batch of stamps shares, or one for each stamp.
type Generators = np.random.Generator | Sequence[np.random.Generator]


def for_each(count: int, rng: Generators) -> Sequence[np.random.Generator]:
    return [rng] * count if isinstance(rng, np.random.Generator) else rng


def uniform(rng: np.random.Generator, ends: tuple[float, float]) -> float:
    return ends[0] + (ends[1] - ends[0]) * rng.random()


def quantile(values: tuple[float, ...], share: float) -> float:
    """The value below which that `share` of the draws from these `Quantiles` lie."""
    step = min(int(place := share * (len(values) - 1)), len(values) - 2)
    return values[step] + (values[step + 1] - values[step]) * (place - step)


def log_uniform(rng: np.random.Generator, ends: tuple[float, float]) -> float:
    return ends[0] * (ends[1] / ends[0]) ** rng.random()


# 14, 3 and 3 in every 20, spread so that a small set has all three.
_SPLITS = np.array(["train", "validation", "test"])[[0, 1, 2, 0, 0, 0, 0] * 2 + [0, 1, 2, 0, 0, 0]]


def splits(indices: Sequence[int], classes: int = 1) -> np.ndarray:
    """The split of each mock. Each run of `classes` indices, one of each label, stays together."""
    return _SPLITS[np.asarray(indices, dtype=np.int64) // classes % len(_SPLITS)]


def ragged(lists: Sequence[Any]) -> np.ndarray:
    """A table column that holds a list of drawn values, of any length, in each row."""
    column, empty = np.empty(len(lists), dtype=object), np.empty(0)
    for row, values in enumerate(lists):
        column[row] = np.array(values, dtype=float) if len(values) else empty
    return column


def tabulate(rows: Sequence[Mapping[str, Any]], **first: np.ndarray) -> Table:
    """A table of the columns `first`, and then of the values drawn for each mock."""
    columns = {name: np.array(values) for name, values in first.items()}
    for name in rows[0] if rows else ():
        values = [row[name] for row in rows]
        columns[name] = ragged(values) if isinstance(values[0], list) else np.array(values)
    return Table(columns, copy=False)


class BlobPriors(Settings):
    """Star-forming clumps. `radius` and `flux` are relative to those of the main source."""

    count: Counts = (1, 5)
    radius: Range[Annotated[float, Field(ge=0.005)]] = (0.01, 0.1)
    flux: NonNegativeRange = (0.0, 0.2)
    sersic_index: SersicIndices = (0.5, 5.0)


def draw_blobs(priors: BlobPriors, main: Sersic, rng: np.random.Generator) -> list[Sersic]:
    return [
        Sersic(
            x=rng.normal(main.x, main.radius),
            y=rng.normal(main.y, main.radius),
            radius=main.radius * uniform(rng, priors.radius),
            axis_ratio=1.0,
            angle=0.0,
            sersic_index=uniform(rng, priors.sersic_index),
            flux=main.flux * uniform(rng, priors.flux),
        )
        for _ in range(rng.integers(*priors.count, endpoint=True))
    ]
