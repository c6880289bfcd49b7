"""Scoring a catalogue's objects with an ensemble."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table

from lenstune.cluster.batches import map_batches
from lenstune.errors import UserError
from lenstune.outputs import staged_file
from lenstune.survey.catalogue import Catalogue, Columns, read_catalogue
from lenstune.survey.cutting import Cutter
from lenstune.survey.files import refuse_overwriting
from lenstune.survey.images import Images
from lenstune.survey.planning import Batch, Plan, plan_cuts
from lenstune.survey.score_table import ScoreCard, card_path, ranked_table
from lenstune.survey.statuses import OK, count_statuses, describe_statuses, refuse_if_none_usable
from lenstune.survey.table_writing import check_writable, write_table
from lenstune.workspace import Workspace

if TYPE_CHECKING:
    from lenstune.ensemble.ensemble import Ensemble

__all__ = ["check_replaceable_scores", "score_catalogue"]

LENS = 1
# For a compact network in eight orientations on one core. It only decides whether to start actors.
SECONDS_PER_PIXEL = 2e-6


def score_catalogue(
    catalogue: Path,
    images: str,
    output: Path,
    ensemble: Path | str | None = None,
    *,
    experiment: str | None = None,
    bands: Sequence[str] | None = None,
    zero_point: float | None = None,
    mask_bits: int | None = None,
    columns: Columns | None = None,
) -> Table:
    """Write the ranked table and its card. With no `ensemble`, one is chosen from a search."""
    objects = read_catalogue(catalogue, columns)
    survey = Images.find(str(images), bands, zero_point)
    _check_output(output, objects, survey)

    # Importing torch and MLflow takes seconds, so a mistake in the inputs is reported first.
    from lenstune.tracking.scoring import log_scoring
    from lenstune.tracking.store import check_store
    from lenstune.workflows.ensemble import choose_ensemble

    folder = choose_ensemble(None if ensemble is None else str(ensemble), experiment)
    finder = _load_finder(folder)
    plan = plan_cuts(objects.ra, objects.dec, survey, finder.grid)
    refuse_if_none_usable(plan.status, str(catalogue))
    check_store(Workspace.current())
    found = _score(plan, Cutter(finder.grid, plan.zero_point, mask_bits), finder, folder)
    refuse_if_none_usable(found.status, str(catalogue))

    members = dict(zip(finder.member_names, found.members, strict=True))
    hosts = np.reshape(finder.card.training_positions, (-1, 2))
    table, named = ranked_table(objects, found.score, members, found.status, found.filled, hosts)
    where = Path(images).expanduser().absolute()
    card = ScoreCard(
        catalogue=str(Path(catalogue).absolute()),
        columns=named,
        images=str(where),
        images_from_table=os.path.relpath(where, output.absolute().parent),
        bands=tuple(bands) if bands else None,
        zero_point=zero_point,
        mask_bits=mask_bits,
        grid=finder.grid,
        ensemble=str(folder),
        ensemble_fingerprint=finder.fingerprint(),
        members=finder.member_names,
        counts=count_statuses(found.status),
        run="",
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        lenstune_version=version("lenstune"),
    )
    with staged_file(output) as table_file, staged_file(card_path(output)) as card_file:
        write_table(table, output, table_file)
        parameters = card.model_dump(mode="json", exclude={"counts", "run"}, exclude_none=True)
        run = log_scoring({**parameters, "output": str(output.absolute())}, card.counts)
        card_file.write_text(card.model_copy(update={"run": run}).as_json(), encoding="utf-8")
    _print_summary(table, output, found)
    return table


@dataclass(frozen=True)
class _Scored:
    """`members` is (members, rows). It and `score` are NaN where the status is not `ok`."""

    score: np.ndarray
    members: np.ndarray
    status: np.ndarray
    filled: np.ndarray


class _Scorer:
    """Cuts and scores in one process, so that only scores travel between processes."""

    def __init__(self, folder: Path, fingerprint: str, cutter: Cutter) -> None:
        self._finder, self._cutter = _load_finder(folder), cutter
        if self._finder.fingerprint() != fingerprint:
            raise UserError(f"{folder} changed while it was in use. Run the command again.")

    def __call__(self, batch: Batch) -> _Scored:
        cut = self._cutter(batch)
        score = np.full(len(batch.rows), np.nan)
        members = np.full((len(self._finder.member_names), len(score)), np.nan)
        if (usable := cut.status == OK).any():
            probabilities = self._finder.predict_members(cut.pixels[usable])
            score[usable] = self._finder.combine(probabilities)[:, LENS]
            members[:, usable] = probabilities[..., LENS]
        cut.status[usable & np.isnan(score)] = "the ensemble's output is not a number"
        return _Scored(score, members, cut.status, cut.filled)


def _score(plan: Plan, cutter: Cutter, finder: "Ensemble", folder: Path) -> _Scored:
    count, networks = len(plan.status), len(finder.member_names)
    found = _Scored(
        np.full(count, np.nan),
        np.full((networks, count), np.nan),
        plan.status.copy(),
        np.zeros(count, np.float32),
    )
    predicting = SECONDS_PER_PIXEL * cutter.grid.size**2 * networks * plan.count
    results = map_batches(
        partial(_Scorer, folder, finder.fingerprint(), cutter),
        plan.batches,
        seconds=plan.cutting_seconds(cutter.grid) + predicting,
        description="Scoring",
        gpu=True,
    )
    for result, batch in zip(results, plan.batches, strict=True):
        found.score[batch.rows], found.members[:, batch.rows] = result.score, result.members
        found.status[batch.rows], found.filled[batch.rows] = result.status, result.filled
    return found


def _load_finder(folder: Path) -> "Ensemble":
    from lenstune.ensemble.ensemble import Ensemble

    finder = Ensemble.load(folder)
    if finder.encoding != "linear" or finder.grid.pixel_scale is None:
        raise UserError(
            f"{folder} was trained on pictures, or on stamps with no pixel scale, so it cannot "
            "score survey images. Train one on stamps from `platform cutouts`."
        )
    return finder


def _check_output(output: Path, objects: Catalogue, survey: Images) -> None:
    if output.is_dir():
        raise UserError(f"{output} is a folder. Name a file, such as {output / 'scores.fits'}.")
    refuse_overwriting(output, [*objects.files, *survey.files])
    check_replaceable_scores(output)
    check_writable(objects.table, output)


def check_replaceable_scores(output: Path) -> None:
    if output.is_file() and output.stat().st_size and not card_path(output).is_file():
        raise UserError(f"{output} exists, and is not a score table. Choose another --output.")
    if card_path(output).exists():
        ScoreCard.read(card_path(output))


def _print_summary(table: Table, output: Path, found: _Scored) -> None:
    scored = found.status == OK
    print(f"Scored {scored.sum():,} of {len(table):,} rows: {output}")
    if hosts := np.count_nonzero(table["training_host"]):
        print(f"The ensemble was trained on {hosts:,} of these galaxies: see training_host.")
    print(describe_statuses(found.status, found.filled[scored], "no score"))
