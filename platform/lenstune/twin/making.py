"""From unlabelled stamps to their twin: learn to read, fit, and test."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lenstune.errors import UserError, log
from lenstune.imaging.resampling import conform
from lenstune.mocks.orders import MockCache
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import SubstructureMocks
from lenstune.settings import Preset
from lenstune.stamps.stamp_set import Split, StampSet
from lenstune.twin.card import MATCHING_AUC, FittedPrior, TwinCard
from lenstune.twin.fitting import Fitted, fit_priors, read_priors
from lenstune.twin.quantities import SHOWN, quantities, wide_order
from lenstune.twin.reader import Reader
from lenstune.twin.telling_apart import tell_apart
from lenstune.twin.twin import Twin, side_by_side

__all__ = ["EFFORTS", "Effort", "check_fittable", "make_twin"]

# In the training split. There must be more of them than moments to match.
LEAST_STAMPS = 50


class Effort(NamedTuple):
    """The reader learns from `wide` mocks for `steps`. At most `stamps` of a split are read."""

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
    if (count := len(target.rows("train"))) < LEAST_STAMPS:
        raise UserError(
            f"{target} has {count} stamps in its train split, and fitting the mocks needs at least "
            f"{LEAST_STAMPS}. Bring more: a thousand or so let the fit be tested."
        )


def make_twin(
    target: StampSet, start: SubstructureRecipe, effort: Effort, seed: int, cache: MockCache
) -> Twin:
    """The train split is fitted, and the validation split tests the fit. No label is read."""

    # The mocks have no colour, so they stand for any one band.
    bands = target.grid.bands if len(target.grid.bands) == 1 else start.grid.bands
    grid = start.grid.changed({"bands": bands})

    def pixels(split: Split) -> np.ndarray:
        rows = np.random.default_rng(0).permutation(target.rows(split))[: effort.stamps]
        return conform(target.pixels[rows], target.grid, grid, str(target))

    log.info(f"Fitting the mocks to {target.name}.")
    columns = (*(one.key for one in quantities(start)), "airy")
    reader = Reader.trained(
        cache(wide_order(start, effort.wide, seed)), columns, effort.steps, seed
    )
    readings = reader.read(pixels("train"))[0]
    fitted = fit_priors(start, reader, readings, effort.mocks, effort.rounds, seed)

    held_out = pixels("validation")
    theirs = reader.read(held_out)

    def like_held_out(fitted: Fitted) -> np.ndarray:
        return SubstructureMocks(fitted.recipe, seed).training_batch(range(len(held_out)))[0]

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
    shown = {
        one.title + f" ({one.unit})" * bool(one.unit): (
            one.at(theirs[0][:, k]),
            one.at(ours[0][:, k]),
        )
        for k, one in enumerate(quantities(start))
        if one.key in SHOWN
    }
    return Twin(card, side_by_side([held_out, mocks], shown))


def _priors(start: SubstructureRecipe, fitted: Fitted) -> Iterator[FittedPrior]:
    for one in quantities(start):
        if status := fitted.statuses.get(one.key):
            before, after = one.given(start), one.given(fitted.recipe)
            # Nothing lies beyond a value of 0, or an axis ratio of 1.
            limits = {place for place, end in enumerate(one.widest) if end not in (0, 1)}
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
