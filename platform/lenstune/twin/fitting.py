"""Moving the priors until mocks read as the target does: the method of simulated moments.

The moments are the mean and the spread of each reading. A prior leaves its starting value only if
they ask for that clearly, so that a target with no lens light gets none, and not a little.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import SubstructureMocks
from lenstune.progress import track
from lenstune.twin.card import Status
from lenstune.twin.halo_reader import HaloReader
from lenstune.twin.quantities import PLAIN_TO_SEE, SEEING, Priors, Quantity, quantities, recipe_with
from lenstune.twin.reader import Reader
from lenstune.twin.step import CLEAR_GAIN, Step, whitening

__all__ = ["Fitted", "first_guess", "fit_priors", "read_priors"]

# How far a range's ends are moved to find the moments' slopes. It is just over one clump.
_PROBE = 0.13
# Far beyond the indices of any stored set.
_FIRST_MOCK = 2**37

type AnyReader = Reader | HaloReader


class Fitted(NamedTuple):
    """`statuses` say what was learnt of each quantity that means something in the `recipe`."""

    recipe: SubstructureRecipe
    statuses: dict[str, Status]


def first_guess(
    start: SubstructureRecipe, reader: Reader, target: np.ndarray
) -> SubstructureRecipe:
    fit = _Fit(start, reader, target, _airy_share(reader, target) > 0.5, seed=0)
    return fit.recipe(fit.first_guess())


def fit_priors(
    start: SubstructureRecipe,
    reader: AnyReader,
    target: np.ndarray,
    mocks: int,
    rounds: int,
    seed: int,
) -> Fitted:
    """`target` holds the readings of its stamps. Each round simulates about four times `mocks`."""
    fit = _Fit(start, reader, target, _airy_share(reader, target) > 0.5, seed)
    priors, statuses = fit.first_guess(), dict[str, Status]()
    for left in track(reversed(range(rounds)), "Fitting the priors", rounds):
        if not left:
            priors = fit.without_needless(priors, mocks)
        priors, statuses = fit.improved(priors, mocks)
    return fit.result(priors, statuses)


def read_priors(start: SubstructureRecipe, reader: AnyReader, target: np.ndarray) -> Fitted:
    """Only what is plain to see, straight from the readings.

    Where the simulator cannot make the target, a fit bends priors to mimic what it lacks, such as
    clumps for a saturated arc. Mocks from these priors are then the better ones to train on.
    """
    least = 0.65 if start.source.seeing else 0.35
    fit = _Fit(start, reader, target, _airy_share(reader, target) > least, seed=0)
    priors = {key: places for key, places in fit.first_guess().items() if key in PLAIN_TO_SEE}
    return fit.result(
        priors, {key: "as read" if key in priors else "not fitted" for key in fit.all}
    )


def _airy_share(reader: AnyReader, readings: np.ndarray) -> float:
    return float(readings[:, reader.columns.index("airy")].mean())


@dataclass
class _Fit:
    """Its `Priors` hold only the quantities that have moved."""

    start: SubstructureRecipe
    reader: AnyReader
    target: np.ndarray
    airy: bool
    seed: int

    def __post_init__(self) -> None:
        self.all = {one.key: one for one in quantities(self.start)}
        self.at_start = {key: one.places(self.start) for key, one in self.all.items()}
        # There is no seeing to go back to, where the start has an Airy pattern.
        self.must_move = {SEEING} if not (self.airy or self.start.source.seeing) else set()
        self.centre, self.spread = self.target.mean(axis=0), self.target.std(axis=0) + 1e-4

    def recipe(self, priors: Priors) -> SubstructureRecipe:
        return recipe_with(self.start, list(self.all.values()), priors, self.airy)

    def result(self, priors: Priors, statuses: dict[str, Status]) -> Fitted:
        used = [one.key for one in self.meaningful({**self.at_start, **priors})]
        recipe = self.recipe({key: priors[key] for key in used if key in priors})
        return Fitted(recipe, {key: statuses.get(key, "not fitted") for key in used})

    def first_guess(self) -> Priors:
        """The ring, the S/N and the seeing as they are read, and each effect that is clearly on."""
        guess = {}
        for one in self.meaningful(self.at_start):
            readings = self._column(self.target, one)
            if one.quantiles > 2:
                guess[one.key] = np.quantile(readings, _levels(one)).clip(0, 1)
            elif one.off is not None and abs(readings.mean() - one.off) > 0.25:
                guess[one.key] = np.quantile(readings, [0.1, 0.9]).clip(0, 1)
        return guess

    def improved(self, moved: Priors, mocks: int) -> tuple[Priors, dict[str, Status]]:
        """One step of Gauss and Newton, and what it tells of each quantity."""
        priors = {**self.at_start, **moved}
        free, readings = self.meaningful(priors), self._readings(moved, mocks)
        few = 6 * max(mocks // 48, 2)
        halves = {one.key: self._slopes(moved, one, readings[:few]) for one in free}
        step = Step(
            *self._offset(readings),
            slopes={key: (first + second) / 2 for key, (first, second) in halves.items()},
            slope_noise={key: (first - second) / 2 for key, (first, second) in halves.items()},
            now={one.key: _ends(priors[one.key]) for one in free},
            start={one.key: _ends(self.at_start[one.key]) for one in free},
        )
        ends, statuses = step.forgiving().sparsest(self.must_move)
        shaped = {
            key: self._shaped(self.all[key], priors[key], ends[key], readings) for key in ends
        }
        return shaped, statuses

    def without_needless(self, moved: Priors, mocks: int) -> Priors:
        """Each subtle prior is tried at its start, as its slopes are too noisy to lead it back."""
        offset, noise = self._offset(self._readings(moved, mocks))
        whiten = whitening(noise)
        misfit = np.sum((whiten @ offset) ** 2)
        for key in [key for key in moved if key not in PLAIN_TO_SEE]:
            fewer = {other: places for other, places in moved.items() if other != key}
            tried = np.sum((whiten @ self._offset(self._readings(fewer, mocks))[0]) ** 2)
            if tried < misfit + CLEAR_GAIN:
                moved, misfit = fewer, tried
        return moved

    def meaningful(self, priors: Priors) -> list[Quantity]:
        off = {key for key, one in self.all.items() if (priors[key] == one.off).all()}
        off |= {SEEING} if self.airy else set()
        kept = (one for one in self.all.values() if one.needs not in off)
        return [one for one in kept if not (self.airy and one.key == SEEING)]

    def _readings(self, moved: Priors, count: int) -> np.ndarray:
        """The same mocks each time but for their priors, so that differences are not noise."""
        mocks = SubstructureMocks(self.recipe(moved), self.seed)
        return self.reader.read(mocks.training_batch(range(_FIRST_MOCK, _FIRST_MOCK + count))[0])[0]

    def _offset(self, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target's moments less those of these mocks, and the covariance of that."""
        theirs, ours = self._terms(self.target), self._terms(readings)
        noise = np.cov(theirs.T) / len(theirs) + np.cov(ours.T) / len(ours)
        return theirs.mean(axis=0) - ours.mean(axis=0), noise

    def _terms(self, readings: np.ndarray) -> np.ndarray:
        """What each stamp adds to the moments. Bounded, so that a few odd stamps move nothing."""
        scaled = 4 * np.arctan((readings - self.centre) / self.spread / 4)
        return np.hstack([scaled, np.sqrt(1 + (scaled - scaled.mean(axis=0)) ** 2)])

    def _slopes(self, moved: Priors, one: Quantity, readings: np.ndarray) -> np.ndarray:
        """Of the moments by the range's ends, from each half of these mocks: (2, moments, ends)."""

        def moments(readings: np.ndarray) -> np.ndarray:
            return np.array([self._terms(half).mean(axis=0) for half in np.split(readings, 2)])

        places = moved.get(one.key, self.at_start[one.key])
        probes = _probes(ends := _ends(places), _PROBE / 2 if one.quantiles > 2 else _PROBE)
        probed = ({**moved, one.key: _stretched(places, to)} for to in probes)
        changes = [moments(self._readings(each, len(readings))) for each in probed]
        steps = np.array([one.nearest(to) - one.nearest(ends) for to in probes])
        return np.stack(changes - moments(readings), axis=-1) @ np.linalg.pinv(steps).T

    def _shaped(
        self, one: Quantity, places: np.ndarray, ends: np.ndarray, readings: np.ndarray
    ) -> np.ndarray:
        """On its new `ends`, and bent by what a straight line leaves of the readings' offset."""
        stretched = _stretched(places, ends)
        if one.quantiles <= 2:
            return one.nearest(stretched)
        theirs, ours = (
            np.quantile(self._column(r, one), _levels(one)) for r in (self.target, readings)
        )
        line = np.polyfit(ours, theirs - ours, 1)
        return np.sort(stretched + 0.7 * (theirs - ours - np.polyval(line, ours))).clip(0, 1)

    def _column(self, readings: np.ndarray, one: Quantity) -> np.ndarray:
        return readings[:, self.reader.columns.index(one.key)]


def _levels(one: Quantity) -> np.ndarray:
    return np.linspace(0, 1, one.quantiles).clip(0.02, 0.98)


def _ends(places: np.ndarray) -> np.ndarray:
    return places[[0, -1]] if len(places) > 1 else places


def _stretched(places: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The same shape between other ends."""
    width = np.ptp(places)
    shape = (places - places[0]) / width if width > 1e-6 else np.linspace(0, 1, len(places))
    return ends[0] + shape * (ends[-1] - ends[0])


def _probes(ends: np.ndarray, step: float) -> list[np.ndarray]:
    """A range moved towards the middle, and one that is widened or, with no room, narrowed."""
    shift = step if ends.mean() < 0.5 else -step
    moved = (ends + shift).clip(0, 1)
    if len(ends) == 1:
        return [moved]
    far = np.array([0, 1] if shift > 0 else [1, 0])
    roomy = 0 <= ends @ far + shift <= 1
    return [moved, ends + far * shift] if roomy else [ends + (1 - far) * shift, ends - far * shift]
