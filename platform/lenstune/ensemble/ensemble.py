"""A folder of models that predict as one."""

import hashlib
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeInt, StringConstraints, model_validator

from lenstune.ensemble.calibration import Calibration
from lenstune.ensemble.locations import BUILT_IN, CARD, ensemble_folder
from lenstune.ensemble.predictor import Predictor, predict_together
from lenstune.ensemble.reference import Reference
from lenstune.errors import UserError, suggestion
from lenstune.imaging.resampling import conform
from lenstune.networks import model_card
from lenstune.stamps.classes import LENS, class_places
from lenstune.stamps.eight_bit import picture_white
from lenstune.stamps.galaxies import Galaxies, GalaxiesCard
from lenstune.stamps.grid import Grid
from lenstune.stamps.manifest import Encoding
from lenstune.stamps.sphere import Positions
from lenstune.stamps.stamp_set import StampSet, StampSetLike
from lenstune.storage.outputs import staged_folder
from lenstune.storage.places import locate
from lenstune.tasks.registry import task_class

if TYPE_CHECKING:
    from lenstune.networks.model import Model

__all__ = ["CARD", "CONTENTS", "KEPT_BY", "Ensemble", "EnsembleCard", "save_ensemble"]

_OWN = (CARD, *(f"members/*/{name}" for name in model_card.CONTENTS))
CONTENTS = (*_OWN, *(f"folds/*/{name}" for name in _OWN))

# In an ensemble's origin: a search that started from it, and found nothing better.
KEPT_BY = "kept_by"

_STAMPS_IN_MEMORY = 1024


class EnsembleCard(GalaxiesCard):
    """`invented_positions` are of training galaxies with no true WCS: they mark no row of a survey.

    A finder that can score a survey has `references` that describe what its members trained on.
    """

    KIND: ClassVar[str] = "an ensemble"

    task: str
    classes: tuple[str, ...]
    encoding: Encoding
    members: tuple[Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")], ...] = Field(
        min_length=1
    )
    origin: dict[str, Any] = Field(default_factory=dict)
    calibration: Calibration | None = None
    invented_positions: Positions = ()
    folds: NonNegativeInt = 0
    references: tuple[Reference, ...] = ()

    @property
    def trained_on(self) -> Positions:
        return self.training_positions + self.invented_positions

    @property
    def learnt(self) -> Galaxies:
        """The galaxies on which it cannot be judged."""
        return Galaxies(self.trained_on, self.training_checksums)

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        if self.calibration and len(self.calibration.members) != len(self.members):
            raise ValueError("the calibration is for another number of members")
        if any(max(each.members) >= len(self.members) for each in self.references):
            raise ValueError("a reference is for a member that the ensemble lacks")
        return self


@dataclass(frozen=True, repr=False)
class Ensemble:
    """The mean of its members' probabilities, each averaged over the eight orientations.

    A finder's members are calibrated, and their log odds are pooled and calibrated in turn.
    Each of its `folds` is the same finder, trained without some of the galaxies, which it scores.
    """

    card: EnsembleCard
    predictors: tuple[Predictor, ...]
    folds: tuple["Ensemble", ...] = ()
    # The folder or the built-in name that it was loaded from, unless it has been changed since.
    source: Path | str | None = None

    @classmethod
    def of(cls, members: Mapping[str, "Model"], **card: Any) -> Self:
        kinds = {(m.card.task, m.card.classes, m.card.encoding) for m in members.values()}
        if len(kinds) != 1:
            raise UserError("An ensemble needs members with one task, encoding and set of classes.")
        card |= dict(zip(("task", "classes", "encoding"), kinds.pop(), strict=True))
        predictors = tuple(map(Predictor.of, members.values()))
        return cls(EnsembleCard(members=tuple(members), **card), predictors)

    def with_card(self, **changes: Any) -> Self:
        return replace(self, card=EnsembleCard(**dict(self.card) | changes), source=None)

    def with_folds(self, folds: Sequence["Ensemble"]) -> Self:
        return replace(self.with_card(folds=len(folds)), folds=tuple(folds))

    def save(self, path: str | Path) -> None:
        """Write it as a folder, which `load` and every command's `--ensemble` take."""
        with staged_folder(locate(path), CONTENTS) as folder:
            for name, member in zip(self.member_names, self.predictors, strict=True):
                member.save(folder / "members" / name)
            for number, fold in enumerate(self.folds):
                fold.save(folder / "folds" / str(number))
            (folder / CARD).write_text(self.card.as_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: "str | Path | Ensemble") -> "Ensemble":
        """`path` is a folder, or the name of a built-in ensemble, such as `kids-r`."""
        if isinstance(path, Ensemble):
            return path
        folder = ensemble_folder(path)
        card = EnsembleCard.read(folder / CARD)
        members = tuple(Predictor.load(folder / "members" / name) for name in card.members)
        folds = tuple(cls.load(folder / "folds" / str(number)) for number in range(card.folds))
        source = folder.name if folder.parent == BUILT_IN else folder.resolve()
        return cls(card, members, folds, source)

    def frozen(self) -> Self:
        """With its polar members compiled as they are now, even if they were on a GPU."""
        predictors = tuple(member.frozen() for member in self.predictors)
        return replace(self, predictors=predictors, folds=tuple(f.frozen() for f in self.folds))

    @property
    def members(self) -> tuple["Model", ...]:
        """As torch's networks, which the polar ones are not until they are asked for."""
        return tuple(member.model for member in self.predictors)

    @property
    def is_compiled(self) -> bool:
        """Whether it predicts without torch, and so has no use for a GPU."""
        return all(m.is_compiled for each in (self, *self.folds) for m in each.predictors)

    @property
    def task(self) -> str:
        return self.card.task

    @property
    def built_in_version(self) -> int | None:
        """None for a user's own ensemble."""
        return self.card.origin.get("version", 1) if isinstance(self.source, str) else None

    @property
    def finds_lenses(self) -> bool:
        # Only finders are calibrated, and asking the task would import its simulator.
        return self.card.calibration is not None or task_class(self.task).finds_lenses

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the columns that `predict` gives. A finder's second is `lens`."""
        return self.card.classes

    @property
    def encoding(self) -> Encoding:
        return self.card.encoding

    @property
    def member_names(self) -> tuple[str, ...]:
        """As its folder `members/` and a score table's columns call them."""
        return self.card.members

    @property
    def member_origins(self) -> dict[str, dict[str, Any]]:
        members = zip(self.member_names, self.predictors, strict=True)
        return {name: member.card.origin for name, member in members}

    @cached_property
    def grid(self) -> Grid:
        """Stamps that serve every member: all their bands, the finest scale, the widest field."""
        grids = [member.card.grid for member in self.predictors]
        if len(set(grids)) == 1:
            return grids[0]
        scales = [grid.known_scale("A member of the ensemble") for grid in grids]
        field = max(grid.size * scale for grid, scale in zip(grids, scales, strict=True))
        bands = tuple(dict.fromkeys(band for grid in grids for band in grid.bands))
        return Grid(bands=bands, size=ceil(field / min(scales) - 1e-6), pixel_scale=min(scales))

    def __repr__(self) -> str:
        grid, count = self.grid, len(self.predictors)
        networks = ", ".join(dict.fromkeys(member.card.network for member in self.predictors))
        scale = f" of {grid.pixel_scale:.3g}″" if grid.pixel_scale else ""
        return (
            f"<Ensemble of {count} {networks} network{'s' * (count > 1)}"
            f"{', cross-fitted' * bool(self.folds)}: {shorten(', '.join(self.classes), 80)}, from "
            f"{grid.size} px{scale} in {','.join(grid.bands)}>"
        )

    def fingerprint(self) -> str:
        """Changes whenever the scores could."""
        # Score tables hold fingerprints, so a setting that an ensemble does not use is left out.
        calibration = self.card.calibration
        unused = {"fitted"} | ({"pooling"} if calibration and not calibration.pooling else set())
        scales = self.card.model_dump_json(include={"calibration"}, exclude={"calibration": unused})
        digest = hashlib.sha256(scales.encode())
        digest.update("".join(fold.fingerprint() for fold in self.folds).encode())
        for name, member in zip(self.member_names, self.predictors, strict=True):
            used = member.card.preprocessing.model_dump(exclude_defaults=True)
            newer = {"field", "colour", "level"}
            left_out: Any = {"origin": True, "preprocessing": newer - set(used)}
            digest.update((name + member.card.model_dump_json(exclude=left_out)).encode())
            digest.update(member.weights())
        return digest.hexdigest()[:16]

    def predict(self, stamps: StampSetLike | np.ndarray) -> np.ndarray:
        """Probabilities as (stamps, classes).

        A stamp set, or its path, is resampled for each member. An array must be on `self.grid`.
        A stamp set's training galaxies are scored by the `folds`.
        """
        probabilities = self.combine(self.predict_members(stamps))
        if isinstance(stamps, StampSet | str | Path):
            self._warn_of_class_order(stamps := StampSet.open(stamps))
            ra, dec = stamps.positions.T
            listed = self.folds and self.card.training_checksums
            checksums = stamps.both_checksums() if listed else None
            for fold, rows in self.by_fold(self.fold_for(ra, dec, checksums))[1:]:
                probabilities[rows] = fold.combine(fold.predict_members(stamps, rows))
        return probabilities

    def embed(self, stamps: StampSetLike | np.ndarray) -> np.ndarray:
        """The members' last features, side by side, as (stamps, features).

        They are the same in all eight orientations. Stamps that look alike lie near each other.
        """
        return np.vstack(
            [
                np.hstack([m.features(self._for(m, *part), orientations=8) for m in self.members])
                for part in self._parts(stamps)
            ]
        )

    def saliency(self, stamps: StampSetLike | np.ndarray, of: str | None = None) -> np.ndarray:
        """What each pixel adds to the log odds of a class, as (stamps, y, x).

        The class is the one named in `of`, or a finder's lenses, or each stamp's likeliest. The
        maps are on the stamps' own pixels. They share out the difference from a smooth, round
        stamp of the same profile: a guide to what was seen, and no proof.
        """
        from lenstune.ensemble.saliency import saliency

        if of is not None and of not in self.classes:
            raise UserError(f"The ensemble has no class {of}. {suggestion(of, self.classes)}")
        maps = []
        for pixels, grid, owner in self._parts(stamps):
            if of is None and not self.finds_lenses:
                wanted = self.combine(self._predict(pixels, grid, owner)).argmax(axis=1)
            else:
                wanted = np.full(len(pixels), self.classes.index(of) if of else LENS)
            own = [
                saliency(m, self._for(m, pixels, grid, owner), wanted, grid, self.finds_lenses)
                for m in self.members
            ]
            maps.append(np.mean(own, axis=0))
        return np.concatenate(maps)

    def fold_for(
        self, ra: np.ndarray, dec: np.ndarray, checksums: np.ndarray | None = None
    ) -> np.ndarray:
        """For each training galaxy, a fold that never saw it. It is −1 for all other objects."""
        return self.trained_and_fold(ra, dec, checksums)[1]

    def trained_and_fold(
        self, ra: np.ndarray, dec: np.ndarray, checksums: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Whether each object is a training galaxy, and what `fold_for` gives."""
        found, trained = np.full(len(ra), -1), self.card.training.include(ra, dec, checksums)
        hosts = np.flatnonzero(trained)
        own = ra[hosts], dec[hosts], None if checksums is None else checksums[hosts]
        for number, fold in enumerate(self.folds):
            found[hosts[~fold.card.training.include(*own)]] = number
        return trained, found

    def by_fold(self, folds: np.ndarray) -> list[tuple["Ensemble", np.ndarray]]:
        """Itself and then each fold, with the rows that `fold_for` gave to it."""
        scorers = enumerate([self, *self.folds], start=-1)
        return [(scorer, np.flatnonzero(folds == number)) for number, scorer in scorers]

    def predict_members(
        self, stamps: StampSetLike | np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """Probabilities as (members, stamps, classes), for all of a set's stamps or some `rows`."""
        return np.concatenate([self._predict(*part) for part in self._parts(stamps, rows)], axis=1)

    def check_encoding(self, stamps: StampSet) -> None:
        if stamps.manifest.encoding != self.encoding:
            raise UserError(
                f"{stamps} holds {stamps.manifest.encoding} pixels, and the ensemble was "
                f"trained on {self.encoding} ones."
            )

    def combine(self, member_probabilities: np.ndarray) -> np.ndarray:
        if calibration := self.card.calibration:
            return calibration.combine(member_probabilities)
        return member_probabilities.mean(axis=0)

    def _warn_of_class_order(self, stamps: StampSet) -> None:
        places = class_places(stamps.classes, self.classes)
        if places is not None and (np.diff(places) < 0).any():
            warnings.warn(
                f"{stamps} orders its classes {', '.join(stamps.classes)}, and the "
                f"predictions are of {', '.join(self.classes)}. To compare the two, take the "
                "labels from stamps.labels(ensemble.classes).",
                stacklevel=3,
            )

    def _parts(
        self, stamps: StampSetLike | np.ndarray, rows: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, Grid, str]]:
        """Checked pixels, a part at a time, with their grid and a name for messages."""
        if isinstance(stamps, StampSet | str | Path):
            self.check_encoding(stamps := StampSet.open(stamps))
            rows = np.arange(len(stamps)) if rows is None else rows
            some = np.array_split(rows, len(rows) // _STAMPS_IN_MEMORY + 1)
            parts: Iterable[np.ndarray] = (stamps.pixels[each] for each in some)
            grid, owner = stamps.grid, str(stamps)
        else:
            parts, grid, owner = [self._checked(stamps)], self.grid, "The array"
        for pixels in parts:
            if not np.isfinite(pixels).all():
                raise UserError(f"{owner} has pixels that are NaN or infinite. Fill them first.")
            yield pixels, grid, owner

    def _checked(self, array: np.ndarray) -> np.ndarray:
        if np.ma.is_masked(array):
            raise UserError("The array has masked pixels. Fill them, or use StampSet.from_array.")
        pixels = np.asarray(array)
        if self.encoding == "linear" and picture_white(pixels):
            raise UserError(
                "The array has the 256 levels of a picture, and the ensemble was trained on "
                "linear flux. Give it the flux, or train a finder on pictures with --source."
            )
        if pixels.shape[1:] != self.grid.shape:
            shape = ", ".join(map(str, self.grid.shape))
            raise UserError(
                f"The ensemble takes arrays of (stamps, {shape}), not {pixels.shape}. "
                "Pass a StampSet to have it resampled."
            )
        return pixels

    @staticmethod
    def _for(member: "Model", pixels: np.ndarray, grid: Grid, owner: str) -> np.ndarray:
        return conform(pixels, grid, member.card.grid, owner)

    def _predict(self, pixels: np.ndarray, grid: Grid, owner: str) -> np.ndarray:
        alike = defaultdict(list)
        for number, member in enumerate(self.predictors):
            alike[member.card.grid, member.is_compiled].append(number)
        on_grid = {own: conform(pixels, grid, own, owner) for own in {key[0] for key in alike}}
        probabilities = np.empty((len(self.predictors), len(pixels), len(self.classes)))
        for (own, _), numbers in alike.items():
            group = [self.predictors[number] for number in numbers]
            probabilities[numbers] = predict_together(group, on_grid[own])
        calibration = self.card.calibration
        return calibration.of_members(probabilities) if calibration else probabilities


def save_ensemble(path: Path, members: Mapping[str, "Model"], **card: Any) -> Ensemble:
    (ensemble := Ensemble.of(members, **card)).save(path)
    return ensemble
