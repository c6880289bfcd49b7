"""Whether a survey's stamps are unlike those that a finder was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import bdtrc

from lenstune.ensemble.ensemble import Ensemble
from lenstune.ensemble.predictor import Predictor
from lenstune.ensemble.reference import Reference, Traits
from lenstune.scoring.sampling import BatchSample
from lenstune.stamps.grid import Grid
from lenstune.survey.planning import CuttingPlan

__all__ = ["Observed", "ScoredSample", "Shift", "ShiftCheck", "check_shift", "find_shift"]

# How far past the training range a survey may lie. Better data do less harm, so get more room.
SHARPER, BLURRIER = 1.5, 1.2
DEEPER, SHALLOWER = 1.0, 0.5
COARSER = 1.1
FAINTER = 1.5
# Galaxies like the hosts lie up to 1σ from the training stamps, half of which have arcs.
FEATURE_DISTANCE = 1.5
# A difference in depth or S/N counts if it holds for most of the survey, beyond this chance.
MOST, CHANCE = 0.5, 0.01
LEAST_STAMPS = int(np.ceil(np.log(CHANCE) / np.log(MOST)))


@dataclass(frozen=True)
class Observed:
    """A sample of a survey. `seeing` is from some images' stars, for each band of `traits`."""

    traits: Traits
    seeing: Mapping[str, np.ndarray]
    pixel_scale: float


@dataclass(frozen=True)
class Shift:
    """A phrase for each way in which the survey differs, and for each that could not be tried."""

    differences: list[str]
    not_compared: list[str]


@dataclass(frozen=True)
class ScoredSample:
    """Some of the scored stamps. `seeing` is (bands, images), and `pixel_scale` is the images'."""

    pixels: np.ndarray
    grid: Grid
    zero_point: float | None
    seeing: np.ndarray
    pixel_scale: float

    @classmethod
    def of_survey(cls, grid: Grid, plan: CuttingPlan, samples: Sequence[BatchSample]) -> Self:
        pixels = np.concatenate([sample.pixels for sample in samples])
        seeing = np.transpose([sample.seeing for sample in samples])
        scales = [max(frame.sky.pixel_scale for frame in batch.frames) for batch in plan.batches]
        return cls(pixels, grid, plan.zero_point, seeing, float(np.median(scales)))

    def seen_by(self, member: Predictor) -> Observed:
        grid, zero_point = self.grid, np.nan if self.zero_point is None else self.zero_point
        zero_point += 5 * np.log10(grid.known_scale("The stamps"))
        return Observed(
            traits=Traits.measure(member, self.pixels, grid, zero_point),
            seeing={band: self.seeing[grid.bands.index(band)] for band in member.card.grid.bands},
            pixel_scale=self.pixel_scale,
        )


@dataclass(frozen=True)
class ShiftCheck:
    """`lines` say how the stamps differ from the training data, or why that is not known."""

    lines: tuple[str, ...]
    not_compared: tuple[str, ...] = ()
    differs: bool = False


def check_shift(finder: Ensemble, sample: ScoredSample) -> ShiftCheck:
    """Never raises."""
    if not finder.card.references:
        return _unchecked("the ensemble does not record its training data")
    if not len(sample.pixels):
        return _unchecked("no sampled row had a usable stamp")
    lines, not_compared = [], []
    try:
        for reference in finder.card.references:
            shift = find_shift(reference, sample.seen_by(finder.predictors[reference.members[0]]))
            not_compared += shift.not_compared
            if shift.differences:
                names = ", ".join(finder.member_names[place] for place in reference.members)
                whose = f" of {names}" * (len(finder.card.references) > 1)
                lines.append(
                    f"Scores may mislead. These stamps are unlike the training data{whose}:"
                )
                lines += [f"  {difference}" for difference in shift.differences]
    except Exception as error:  # The scores may have taken hours, and are worth more than this.
        return _unchecked(f"it failed with {error!r}")
    return ShiftCheck(tuple(lines), tuple(dict.fromkeys(not_compared)), differs=bool(lines))


def _unchecked(reason: str) -> ShiftCheck:
    return ShiftCheck((f"Cannot check for domain shift: {reason}.",))


def find_shift(reference: Reference, survey: Observed) -> Shift:
    shift = Shift([], [])
    if survey.pixel_scale > COARSER * reference.pixel_scale:
        shift.differences.append(
            f"pixel scale: {survey.pixel_scale:.3f}″, against {reference.pixel_scale:.3f}″"
        )
    _compare_seeing(reference, survey, shift)
    if len(survey.traits.signal) < LEAST_STAMPS:
        shift.not_compared.append(f"depth and features (fewer than {LEAST_STAMPS} stamps)")
    else:
        _compare_depth(reference, survey, shift)
        _compare_features(reference, survey.traits, shift)
    return shift


def _compare_seeing(reference: Reference, survey: Observed, shift: Shift) -> None:
    for band, measured in survey.seeing.items():
        if band not in reference.seeing:
            shift.not_compared.append(f"seeing in {band} (that of the training stamps is unknown)")
        elif np.isnan(measured).all():
            shift.not_compared.append(f"seeing in {band} (too few stars)")
        else:
            (low, high), seeing = reference.seeing[band], np.nanmedian(measured)
            if not low / SHARPER <= seeing <= high * BLURRIER:
                trained = f"{low:.2f}" + f"–{high:.2f}" * (high - low >= 0.01)
                shift.differences.append(f"seeing in {band}: {seeing:.2f}″, against {trained}″")


def _compare_depth(reference: Reference, survey: Observed, shift: Shift) -> None:
    for band, depths in zip(survey.seeing, survey.traits.depth.T, strict=True):
        if band not in reference.depth:
            shift.not_compared.append(f"depth in {band} (the training stamps had no zero point)")
        elif np.isnan(depths).all():
            shift.not_compared.append(f"depth in {band} (no zero point: give --zero-point)")
        else:
            low, high = reference.depth[band]
            if _most(depths < low - SHALLOWER) or _most(depths > high + DEEPER):
                shift.differences.append(
                    f"depth in {band}: {np.nanmedian(depths):.1f} mag, against {low:.1f}–{high:.1f}"
                    + f" in the {reference.with_depth:.0%} of training stamps with a zero point"
                    * (reference.with_depth < 1)
                )


def _compare_features(reference: Reference, traits: Traits, shift: Shift) -> None:
    low, high = reference.signal
    if _most(traits.signal < low / FAINTER):
        shift.differences.append(
            f"central S/N: {np.nanmedian(traits.signal):.0f}, against {low:.0f}–{high:.0f}"
        )
    # Outside this range any stamp would be far out, if only by its brightness.
    alike = (low <= traits.signal) & (traits.signal <= high)
    if reference.features is None:
        shift.not_compared.append("features (the ensemble has none on record)")
        return
    if alike.sum() < LEAST_STAMPS:
        shift.not_compared.append("features (too few galaxies as bright as those of training)")
        return
    offsets = reference.features.offsets(traits.signal[alike], traits.features[alike])
    distance = reference.features.distance(offsets.mean(axis=0))
    by_chance = np.sqrt(offsets.var(axis=0, ddof=1).sum() / len(offsets))
    if distance - by_chance > FEATURE_DISTANCE:
        shift.differences.append(f"the network's features: their mean is {distance:.1f}σ away")


def _most(holds: np.ndarray) -> bool:
    return bool(bdtrc(holds.sum() - 1, len(holds), MOST) < CHANCE)
