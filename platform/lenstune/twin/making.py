"""From unlabelled stamps to their twin: learn to read, fit, and test."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lenstune.errors import UserError, log
from lenstune.imaging.resampling import conform
from lenstune.mocks.orders import MockCache
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import SubstructureMocks
from lenstune.settings import Preset
from lenstune.stamps.splits import LEAST_PER_SPLIT
from lenstune.stamps.stamp_set import Split, StampSet
from lenstune.twin.card import MATCHING_AUC, FittedPrior, TwinCard
from lenstune.twin.fitting import Fitted, first_guess, fit_priors, read_priors
from lenstune.twin.halo_reader import HaloReader
from lenstune.twin.quantities import SHOWN, quantities, wide_order
from lenstune.twin.reader import Reader
from lenstune.twin.telling_apart import tell_apart
from lenstune.twin.twin import Twin, side_by_side

__all__ = ["EFFORTS", "Effort", "check_fittable", "make_twin", "own_grid"]

# There must be more stamps to fit than there are moments to match.
LEAST_STAMPS: dict[Split, int] = {"train": 50, "validation": LEAST_PER_SPLIT}
# Far beyond the indices of any stored set, as the target may be mocks with this very seed.
_FIRST_MOCK = 2**39


class Effort(NamedTuple):
    """The reader learns from `wide` mocks for `steps`, and the halo's for half as many.

    At most `stamps` of a split are read."""

    wide: int
    steps: int
    stamps: int
    mocks: int
    rounds: int


EFFORTS: dict[Preset, Effort] = {
    "smoke": Effort(wide=120, steps=20, stamps=200, mocks=96, rounds=1),
    "quick": Effort(wide=16_000, steps=2000, stamps=5000, mocks=2400, rounds=4),
    "paper": Effort(wide=40_000, steps=10_000, stamps=20_000, mocks=8000, rounds=5),
}


def check_fittable(target: StampSet) -> None:
    if target.manifest.encoding != "linear":
        raise UserError(f"{target} holds pictures, and mocks need linear flux.")
    for split, least in LEAST_STAMPS.items():
        if (count := len(target.rows(split))) < least:
            raise UserError(
                f"{target} has {count} stamps in its {split} split, and fitting the mocks needs at "
                f"least {least}. Bring more: it takes 1,500 or so in all to show a match."
            )


def own_grid(target: StampSet) -> dict[str, Any]:
    """Settings for mocks on the stamps' own pixels, as resampling would change their noise."""
    grid, scale = target.grid, target.grid.known_scale(str(target))
    band = grid.bands[0] if len(grid.bands) == 1 else "r"
    return {"size": grid.size, "pixel_scale": scale, "band": band}


def make_twin(
    target: StampSet, start: SubstructureRecipe, effort: Effort, seed: int, cache: MockCache
) -> Twin:
    """The train split is fitted, and the validation split tests the fit. No label is read."""

    def pixels(split: Split) -> np.ndarray:
        rows = np.random.default_rng(0).permutation(target.rows(split))[: effort.stamps]
        return conform(target.pixels[rows], target.grid, start.grid, str(target))

    log.info(f"Fitting the mocks to {target.name}.")
    columns = (*(one.key for one in quantities(start)), "airy")
    first = Reader.trained(cache(wide_order(start, effort.wide, seed)), columns, effort.steps, seed)
    fitted_to = pixels("train")
    guess = first_guess(start, first, first.read(fitted_to[: effort.mocks])[0])
    reader = HaloReader.trained(first, guess, effort.steps // 2, seed)
    readings = reader.read(fitted_to)[0]
    fitted = fit_priors(start, reader, readings, effort.mocks, effort.rounds, seed)

    held_out = pixels("validation")
    theirs = reader.read(held_out)

    def like_held_out(fitted: Fitted) -> np.ndarray:
        indices = range(_FIRST_MOCK, _FIRST_MOCK + len(held_out))
        return SubstructureMocks(fitted.recipe, seed).training_batch(indices)[0]

    ours = reader.read(mocks := like_held_out(fitted))
    auc = tell_apart(np.hstack(theirs), np.hstack(ours))
    if auc.low >= MATCHING_AUC:
        fitted = read_priors(start, reader, readings)
        ours = reader.read(mocks := like_held_out(fitted))
    card = TwinCard(
        recipe=fitted.recipe,
        priors=tuple(_priors(start, fitted)),
        stamps=len(readings),
        held_out=len(held_out),
        auc=(auc.value, auc.low, auc.high),
        seed=seed,
    )
    shown = {}
    for one, *both in zip(quantities(start), theirs[0].T, ours[0].T, strict=False):
        if one.key in SHOWN:
            shown[one.title + f" ({one.unit})" * bool(one.unit)] = one.at(both[0]), one.at(both[1])
    return Twin(card, side_by_side([held_out, mocks], shown))


def _priors(start: SubstructureRecipe, fitted: Fitted) -> Iterator[FittedPrior]:
    for one in quantities(start):
        if status := fitted.statuses.get(one.key):
            before, after = one.given(start), one.given(fitted.recipe)
            # Nothing lies beyond a value of 0, or an axis ratio of 1.
            natural = (0, 1) if one.key.endswith("axis_ratio") else (0,)
            limits = {place for place, end in enumerate(one.widest) if end not in natural}
            reached = limits & {*one.places(fitted.recipe).round(2)}
            yield FittedPrior(
                key=one.key,
                title=one.title,
                unit=one.unit,
                start=(before[0], before[-1]),
                twin=(after[0], after[-1]),
                status=status,
                at_limit=before != after and bool(reached),
            )
