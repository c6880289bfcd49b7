"""What a finder's training stamps were like, in a few numbers that a survey is compared with."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat
from scipy import ndimage

from lenstune.imaging.resampling import conform
from lenstune.mocks.finder.sky_noise import sky_noise
from lenstune.settings import Settings
from lenstune.stamps.grid import Grid
from lenstune.stamps.stamp_set import StampSet

if TYPE_CHECKING:
    from lenstune.ensemble.predictor import Predictor
    from lenstune.networks.model import Model

__all__ = ["FeatureSpread", "Reference", "Traits"]

# Features are summed in this many groups, so that any network's fit in a small card.
GROUPS = 16
# With fewer stamps the covariance is too narrow, and every survey would seem far away.
LEAST_FOR_FEATURES = 4 * GROUPS
# The percentiles that bound what training saw.
ENDS = (2, 98)

type Span = tuple[float, float]


@dataclass(frozen=True)
class Traits:
    """What stamps say of themselves, as one member sees them.

    `depth` is (stamps, bands): the magnitude of 5σ in a 2″ aperture, or NaN with no zero point.
    `signal` is the S/N of the central square arcsecond, in the band where it is highest.
    """

    depth: np.ndarray
    signal: np.ndarray
    features: np.ndarray

    @classmethod
    def measure(
        cls,
        member: "Model | Predictor",
        pixels: np.ndarray,
        grid: Grid,
        zero_point: float | np.ndarray,
    ) -> Self:
        """`zero_point` is that of a square arcsecond whose pixels all have the value 1."""
        own = member.card.grid
        pixels, scale = conform(pixels, grid, own, "The stamps"), own.known_scale("The finder")
        # Resampling smooths the noise of single pixels, but hardly that of a box this wide.
        side = min(max(round(1 / scale), 3), own.size // 4)
        boxes = ndimage.uniform_filter(pixels.astype(float), side, axes=(-2, -1))
        noise = sky_noise(boxes[..., side // 2 : -(side // 2), side // 2 : -(side // 2)], scale)
        middle = slice((own.size - side) // 2, (own.size + side + 1) // 2)
        peak = boxes[..., middle, middle].max(axis=(-2, -1)) - np.median(boxes, axis=(-2, -1))
        noise = np.where(noise > 0, noise, np.nan)
        in_aperture = noise * side * scale * np.sqrt(np.pi)
        features = member.features(pixels).astype(float)
        return cls(
            np.reshape(zero_point, (-1, 1)) - 2.5 * np.log10(5 * in_aperture),
            np.maximum((peak / noise).max(axis=1) / (side * scale), 1),
            np.column_stack([features[:, n::GROUPS].sum(axis=1) for n in range(GROUPS)]),
        )


class FeatureSpread(Settings):
    """A Gaussian whose mean follows log(signal), since a brighter sample is no other domain.

    `whitening` is the lower triangle of the matrix that gives the training stamps unit covariance.
    `centres` are the mean offsets of each set that training mixed, any of which is no shift.
    """

    mean: tuple[float, ...]
    slope: tuple[float, ...]
    whitening: tuple[tuple[float, ...], ...]
    centres: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def fit(cls, signal: np.ndarray, features: np.ndarray, sets: np.ndarray) -> Self:
        design = np.column_stack([np.ones(len(signal)), np.log(signal)])
        line = np.linalg.lstsq(design, features)[0]
        covariance = np.cov((features - design @ line).T)
        # Without this floor, a direction in which training never varied would decide everything.
        covariance += (0.01 * np.trace(covariance) / GROUPS + 1e-12) * np.eye(GROUPS)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        fitted = cls(
            mean=_rounded(line[0]),
            slope=_rounded(line[1]),
            whitening=tuple(_rounded(row[: n + 1]) for n, row in enumerate(whitening)),
        )
        offsets = fitted.offsets(signal, features)
        centres = tuple(_rounded(offsets[sets == name].mean(axis=0)) for name in np.unique(sets))
        return fitted.model_copy(update={"centres": centres})

    def offsets(self, signal: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Of each stamp from training stamps as bright, in their standard deviations."""
        whitening = np.array([np.pad(row, (0, GROUPS - len(row))) for row in self.whitening])
        residuals = features - self.mean - np.outer(np.log(signal), self.slope)
        return residuals @ whitening.T

    def distance(self, offset: np.ndarray) -> float:
        """From the nearest of the sets, or from all of them together."""
        return float(np.linalg.norm(offset - [[0] * GROUPS, *self.centres], axis=1).min())


class Reference(Settings):
    """Of the stamps that some `members` were trained on, or adapted to, as the first sees them.

    `members` are places in the ensemble. `pixel_scale` is that of the coarsest images, and
    `instrument` the name that the mocks used. `depth` is of the share `with_depth` of the stamps
    whose zero point was known. There are no `features` of too few stamps.
    """

    members: tuple[NonNegativeInt, ...] = Field(min_length=1)
    instrument: str | None
    pixel_scale: PositiveFloat
    seeing: dict[str, Span]
    depth: dict[str, Span]
    with_depth: float
    signal: Span
    features: FeatureSpread | None

    @classmethod
    def measure(cls, models: Sequence["Model"], members: Sequence[int], sample: StampSet) -> Self:
        """`models` are all the ensemble's, and `sample` is a task's `training_sample`."""
        member, table, instrument = models[members[0]], sample.table, sample.manifest.instrument
        zero_points, bands = _numbers(table["surface_zero_point"]), member.card.grid.bands
        traits = Traits.measure(member, sample.pixels[:], sample.grid, zero_points)
        known, features = np.isfinite(traits.signal), None
        if known.sum() >= LEAST_FOR_FEATURES:
            sets = np.asarray(table["host_set"], str)[known]
            features = FeatureSpread.fit(traits.signal[known], traits.features[known], sets)
        return cls(
            members=tuple(members),
            instrument=instrument.name if instrument else None,
            pixel_scale=_numbers(table["image_pixel_scale"]).max(),
            seeing=_spans({band: _numbers(table[f"seeing_{band}"]) for band in bands}),
            depth=_spans(dict(zip(bands, traits.depth.T, strict=True))),
            with_depth=round(np.isfinite(zero_points).mean(), 2),
            signal=_span(traits.signal[known]) if known.any() else (1, 1),
            features=features,
        )

    def moved(self, places: Mapping[int, int]) -> Iterator[Self]:
        """For an ensemble that has some of these members, at other `places`."""
        if members := tuple(places[member] for member in self.members if member in places):
            features = self.features if self.members[0] in places else None
            yield self.model_copy(update={"members": members, "features": features})


def _numbers(column: np.ndarray) -> np.ndarray:
    return np.array(np.ma.filled(column, np.nan), float)


def _spans(values: Mapping[str, np.ndarray]) -> dict[str, Span]:
    return {band: _span(each) for band, each in values.items() if np.isfinite(each).any()}


def _span(values: np.ndarray) -> Span:
    low, high = _rounded(np.nanpercentile(values, ENDS))
    return low, high


def _rounded(values: Sequence[float] | np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{value:.5g}") for value in values)
