"""The finished batches of a scoring run, kept so that it can go on after an interruption."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from lenstune.errors import UserError
from lenstune.scoring.sampling import BatchSample
from lenstune.settings import Card
from lenstune.storage.outputs import staged_file, write_text
from lenstune.storage.places import file_state, remove
from lenstune.storage.workspace import Workspace
from lenstune.survey.cutting import Cutter
from lenstune.survey.images.frames import Frame
from lenstune.survey.planning import CuttingPlan
from lenstune.survey.statuses import UNREADABLE

__all__ = ["RowScores", "SavedBatches", "load_batch", "save_batch", "unfinished_output"]

CARD = "progress.json"


@dataclass(frozen=True)
class RowScores:
    """`members` is (rows, members). It and `score` are NaN where the status is not `ok`.

    `choices` is (rows, bands): the frames of its batch that each row was cut from. `flags` are
    sums of `Flag`.
    """

    score: np.ndarray
    members: np.ndarray
    status: np.ndarray
    filled: np.ndarray
    choices: np.ndarray
    flags: np.ndarray

    @classmethod
    def empty(cls, status: np.ndarray, members: int, bands: int) -> Self:
        count = len(status)
        return cls(
            np.full(count, np.nan),
            np.full((count, members), np.nan),
            status.copy(),
            np.zeros(count, np.float32),
            np.zeros((count, bands), int),
            np.zeros(count, np.uint8),
        )

    def fill(self, rows: np.ndarray, part: Self) -> None:
        for name, values in vars(part).items():
            getattr(self, name)[rows] = values


def save_batch(path: Path, scores: RowScores, sample: BatchSample) -> None:
    # An image that could not be read may be readable next time, with no change to its file.
    if not any(status.startswith(UNREADABLE) for status in scores.status):
        arrays = vars(scores) | {"status": scores.status.astype(str)} | vars(sample)
        with staged_file(path) as staging, staging.open("wb") as file:
            for values in arrays.values():
                np.save(file, values)


def load_batch(path: Path) -> tuple[RowScores, BatchSample] | None:
    try:
        with path.open("rb") as file:
            scores = RowScores(*(np.load(file) for _ in fields(RowScores)))
            return scores, BatchSample(np.load(file), np.load(file))
    except (OSError, ValueError, EOFError):
        return None


class _ProgressCard(Card):
    """A digest of each thing that the scores depend on. They serve only to say what has changed."""

    KIND: ClassVar[str] = "an unfinished scoring run"

    digests: dict[str, str]
    output: str = ""


def unfinished_output(folder: Path) -> str:
    """The table that a folder of saved scores is for, if it says."""
    try:
        return _ProgressCard.read(folder / CARD).output
    except UserError:
        return ""


class SavedBatches:
    """A batch's file is named by all that its scores depend on, so a stale one is never found.

    A run's folder is named by its output or, if it has none, by all of its inputs.
    """

    def __init__(
        self,
        workspace: Workspace,
        output: Path | None,
        plan: CuttingPlan,
        cutter: Cutter,
        ensemble: str,
        seeing_limits: dict[str, float],
    ) -> None:
        self._output = output and output.resolve()
        method = {
            "the ensemble": _digest(ensemble, seeing_limits),
            "the options": _digest(cutter),
            "lenstune's version": _digest(version("lenstune"), _ProgressCard.VERSION),
        }
        state = cache(file_state)
        pixels = [[_digest(*_sources(f, state)) for f in batch.frames] for batch in plan.batches]
        positions = [_digest(batch.ra.tobytes(), batch.dec.tobytes()) for batch in plan.batches]
        self._digests = method | {
            "the images": _digest(sorted({frame for frames in pixels for frame in frames})),
            "the positions": _digest(positions),
        }
        self._folder = workspace.scoring / _digest(self._output or self._digests)
        self.files = [
            self._folder
            / f"{_digest(method, where, what, batch.choices.tobytes(), batch.spares.tobytes())}.npy"
            for batch, where, what in zip(plan.batches, positions, pixels, strict=True)
        ]

    def begin(self) -> list[str]:
        """What has changed since an unfinished run with the same output, if there was one."""
        card = self._folder / CARD
        before = _ProgressCard.read(card).digests if card.is_file() else self._digests
        now = _ProgressCard(digests=self._digests, output=str(self._output or ""))
        write_text(card, now.as_json())
        return [name for name, digest in self._digests.items() if before.get(name) != digest]

    def discard(self) -> None:
        with suppress(OSError):
            remove(self._folder)


def _sources(frame: Frame, state: Callable[[Path], object]) -> Iterator[object]:
    yield frame.band, frame.zero_point
    for layer in (frame.science, *frame.quality):
        yield layer, state(layer.path)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
