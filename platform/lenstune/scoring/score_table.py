"""The score table, and the card beside it that says how it was made."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from astropy.table import MaskedColumn, Table
from pydantic import Field, model_validator

from lenstune.catalogues.catalogue import Catalogue, Columns
from lenstune.catalogues.columns import make_room
from lenstune.catalogues.table_cards import CardedTable, TableCard, card_path
from lenstune.errors import UserError
from lenstune.settings import Settings
from lenstune.stamps.checksums import CHECKSUM
from lenstune.stamps.grid import Grid
from lenstune.stamps.instrument import Instrument
from lenstune.stamps.manifest import Encoding
from lenstune.stamps.sphere import SAME_OBJECT, friends_of_friends, near_any
from lenstune.storage.places import locate
from lenstune.storage.replacing import finish_replacing
from lenstune.survey.importing.reading import Reading

__all__ = [
    "UNSAVED",
    "USUAL_FIELD",
    "ScoreCard",
    "ScoreTable",
    "ScoredStamps",
    "ScoresLike",
    "card_path",
    "ranked_table",
    "read_card",
    "same_objects",
]

type ScoresLike = ScoreTable | str | Path

UNSAVED = "an unsaved ensemble"
USUAL_FIELD = 20.0  # arcsec, for stamps with no pixel scale


class ScoredStamps(Settings):
    """What ready-cut stamps were, as they were read. A stamp set needs no `reading`."""

    reading: Reading | None
    grid: Grid
    encoding: Encoding
    zero_point: float | None
    instrument: Instrument | None


class ScoreCard(TableCard):
    """`bands`, `zero_point` and `mask_bits` are the options with which the images were read.

    `images_from_table` is their path from the table's folder, which still holds if both are moved.
    `columns` gives names as they are in the score table. `shift` holds the lines of the check for
    domain shift. It is empty if the stamps are like the training data, in all but `not_compared`.
    The origins are copies from the cards of the ensemble and its members. Of the `training_hosts`
    among the scored rows, so many were `scored_by_folds` that never saw them. `flags` counts the
    rows with each flag. If it is None the table has no flags, and a column of that name is the
    catalogue's own. Ready-cut `stamps` are both the `catalogue` and, unless they were only in
    memory, the `images`. Only a built-in finder has an `ensemble_version`.
    """

    KIND: ClassVar[str] = "a score table"
    NEEDED: ClassVar[tuple[str, ...]] = ("score", "score_spread", "rank", "status")

    catalogue: str
    columns: Columns
    images: str
    images_from_table: str
    bands: tuple[str, ...] | None
    zero_point: float | None
    mask_bits: int | None
    grid: Grid
    ensemble: str
    ensemble_fingerprint: str
    members: tuple[str, ...]
    counts: dict[str, int]
    run: str
    created: str
    lenstune_version: str
    shift: tuple[str, ...] = ()
    not_compared: tuple[str, ...] = ()
    packages: dict[str, str] = Field(default_factory=dict)
    ensemble_origin: dict[str, Any] = Field(default_factory=dict)
    member_origins: dict[str, dict[str, Any]] = Field(default_factory=dict)
    training_hosts: int | None = None
    scored_by_folds: int | None = None
    flags: dict[str, int] | None = None
    stamps: ScoredStamps | None = None
    ensemble_version: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _number_the_first_finder(cls, values: Any) -> Any:
        """The kids-r from before there were versions is version 1."""
        is_first = isinstance(values, Mapping) and values.get("ensemble") == "kids-r"
        return {"ensemble_version": 1, **values} if is_first else values

    @property
    def finder(self) -> str:
        """Its folder, or as in `kids-r version 1`."""
        return self.ensemble + f" version {self.ensemble_version}" * bool(self.ensemble_version)

    @property
    def cross_fitted(self) -> bool | None:
        """Whether no galaxy was scored by networks that trained on it. Older cards do not say."""
        return None if self.training_hosts is None else self.scored_by_folds == self.training_hosts

    @property
    def bias_warning(self) -> str:
        """Empty unless some galaxies were scored by networks that trained on them."""
        if not (biased := (self.training_hosts or 0) - (self.scored_by_folds or 0)):
            return ""
        return (
            f"The ensemble was trained on {biased:,} of these galaxies, and not cross-fitted, so a "
            "lens among them scores too low, or too high if taught as one: see training_host."
        )

    def parameters(self, output: Path | None) -> dict[str, Any]:
        """What MLflow shows of the run."""
        results = {"counts", "run", "shift", "not_compared", "training_hosts", "scored_by_folds"}
        bulky = {"ensemble_origin", "member_origins", "checksums", "images_from_table", "stamps"}
        shown = self.model_dump(mode="json", exclude={"flags"} | results | bulky, exclude_none=True)
        return shown | ({"output": str(output.absolute())} if output else {})

    @property
    def title(self) -> str:
        """As in `lrgs.fits by kids-r`."""
        finder = Path(self.ensemble).name
        # Every search calls its own folder so.
        if finder in ("ensemble", UNSAVED):
            finder = ", ".join(self.ensemble_origin.get("searches", ())) or finder
        return f"{Path(self.catalogue).name} by {finder}"

    def beside(self, table: Table, path: Path) -> Self:
        images, folder = locate(self.images), path.absolute().parent
        # There is no way from a disk to the store, or back.
        linked = self.images and type(images) is type(folder)
        way = os.path.relpath(str(images), str(folder)) if linked else self.images
        return self.model_copy(update={"images_from_table": way})

    def describes(self, table: Table) -> bool:
        # A column that the user has added comes after those of the members.
        last = table.colnames[-len(self.members) :]
        return (
            len(table) == sum(self.counts.values())
            and {*self.NEEDED} <= {*table.colnames}
            and all(name.startswith("score_") for name in last)
        )


def read_card(table: Table | Path) -> ScoreCard:
    if isinstance(table, ScoreTable) and table.card is not None:
        return table.card
    if not isinstance(table, Path):
        raise UserError(
            "These scores have no card. Give the table that `platform ensemble-score` returned, a "
            "slice of it, or its file. A stacked or joined table loses the card."
        )
    has_card = finish_replacing(card_path(table))
    if not table.is_file():
        raise UserError(f"{table}: there is no such file.")
    if not has_card:
        raise UserError(
            f"{table} has no {card_path(table).name} beside it. `platform ensemble-score` writes "
            "the two together, so move or rename them together."
        )
    return ScoreCard.read(card_path(table))


class ScoreTable(CardedTable):
    """The ranked rows, as an astropy Table. It or a slice of it serves wherever its file would.

    `card` says how it was made, `path` is where it was saved, if anywhere, and `warnings` lists
    what may make the scores mislead. `stamps` are those that were scored, if they have no file.
    """

    CARRIED = ("card", "path", "warnings", "stamps")

    path: Path | None = None
    warnings: tuple[str, ...] = ()
    stamps: Any = None

    def save(self, path: str | Path) -> Path:
        """Write a .fits, .ecsv, .csv or .parquet file, and the card beside it."""
        written = super().save(path)
        self.path, self.card = written.absolute(), read_card(written)
        return written


def same_objects(ra: np.ndarray, dec: np.ndarray, checksums: np.ndarray | None) -> np.ndarray:
    """A number for each row, from 0, that rows within 2″ share. So do copies with no position."""
    groups = friends_of_friends(ra, dec, SAME_OBJECT)
    if checksums is not None:
        nowhere = np.isnan(ra) & (checksums != "")
        groups[nowhere] = len(ra) + np.unique(checksums[nowhere], return_inverse=True)[1]
    return np.unique(groups, return_inverse=True)[1]


def ranked_table(
    objects: Catalogue,
    score: np.ndarray,
    members: Mapping[str, np.ndarray],
    status: np.ndarray,
    filled: np.ndarray,
    images: np.ndarray,
    training_positions: np.ndarray,
    flags: np.ndarray | None = None,
    checksums: np.ndarray | None = None,
) -> tuple[Table, Columns]:
    """Every input row and column, best first, and the names of its ID and position columns.

    `score` is NaN for a row that has none. Such rows come last, and ties keep the input's order.
    """
    order = np.argsort(-score, kind="stable")
    unscored = np.isnan(score[order])
    rank = np.arange(1, len(order) + 1)
    ra, dec = objects.ra[order], objects.dec[order]
    groups = same_objects(ra, dec, None if checksums is None else checksums[order])
    best_of_group = rank[np.unique(groups, return_index=True)[1]][groups]

    def scored(values: np.ndarray) -> MaskedColumn:
        return MaskedColumn(values[order], mask=unscored.copy(), copy=False)

    added = {
        "score": scored(score),
        "score_spread": scored(np.std(list(members.values()), axis=0)),
        "rank": MaskedColumn(rank, mask=unscored),
        "status": status[order].astype(str),
        **({} if flags is None else {"flags": flags[order].astype(str)}),
        "filled_fraction": scored(filled),
        "image": np.where(unscored, "", images[order]).astype(str),
        **({} if checksums is None else {CHECKSUM: checksums[order]}),
        "training_host": near_any(ra, dec, training_positions, SAME_OBJECT),
        "same_as_rank": MaskedColumn(best_of_group, mask=unscored | (best_of_group == rank)),
    }
    for member, values in members.items():
        added[f"score_{member}" + "_member" * (member.lower() == "spread")] = scored(values)
    table = objects.table[order]
    renamed = make_room(table, added)
    table.add_columns(list(added.values()), names=list(added), copy=False)
    found = objects.columns.model_dump(include={"id", "ra", "dec"})
    moved = {key: renamed[name] for key, name in found.items() if name in renamed}
    return table, objects.columns.model_copy(update=moved)
