"""How to adapt a finder to stamps that are unlike its training data: as commands, or in Python."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

from lenstune.catalogues.catalogue import catalogue_origin
from lenstune.ensemble.ensemble import KEPT_BY, Ensemble
from lenstune.errors import UserError
from lenstune.scoring.given_stamps import GivenStamps
from lenstune.scoring.inputs import ObjectsOnImages
from lenstune.scoring.score_table import ScoreCard
from lenstune.stamps.instrument import load_instrument
from lenstune.stamps.stamp_set import StampSet
from lenstune.survey.statuses import OK

__all__ = ["AdaptationAdvice"]

TARGET_STAMPS = 2000
# A search needs 10 stamps in each split, and the smaller two have 15% each.
LEAST_TARGET_STAMPS = 70
# In pixels of the target, so that resampling its stamps for the finder never reads past their edge.
_MARGIN = 8


class _Variable(str):
    """In a Python call, the name of something that has no path."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class AdaptationAdvice:
    """For `inputs` whose scores have this `card`, on images of this `pixel_scale`."""

    finder: Ensemble
    inputs: ObjectsOnImages | GivenStamps
    output: Path | None
    pixel_scale: float
    card: ScoreCard

    def commands(self) -> list[str] | None:
        """None unless the inputs, the finder and the scores all have files."""
        output, (scored, reading) = self.output and self.output.absolute(), self._scored()
        in_memory = any(isinstance(each, _Variable) for each in (scored, *reading.values()))
        if in_memory or not (self.finder.source and output):
            return None
        target, first = scored, []
        if making := self._target():
            target = str(output.with_name(f"{output.stem}-target"))
            options = reading | making[1] | {"output": target}
            first = [_command([making[0].replace("_", "-"), scored], options)]
        space, tuning = self._search(target)
        scoring = {"experiment": self._experiment, "output": output.with_stem(self._experiment)}
        return self._framed(
            *first,
            _command(["tune", space], tuning),
            _command(["ensemble-score", scored], reading | scoring),
        )

    def calls(self) -> list[str]:
        scored, reading = self._scored()
        target, first = scored, []
        if making := self._target():
            target = _Variable("target")
            first = [_call(target, making[0], [scored], reading | making[1])]
        space, tuning = self._search(target)
        return self._framed(
            *first,
            _call("search", "tune", [space], tuning),
            _call("scores", "score", [_Variable("search.ensemble()"), scored], reading),
        )

    def _framed(self, *steps: str) -> list[str]:
        aim = "train a finder on" if self._starts_afresh else "adapt the finder to"
        lines = [f"To {aim} them, and score again:", *(f"  {step}" for step in steps)]
        # A search cannot be judged on galaxies that its start was trained on.
        seen = 0 if self._starts_afresh else self.card.training_hosts or 0
        if self.card.counts[OK] - seen < LEAST_TARGET_STAMPS:
            needed = f"{LEAST_TARGET_STAMPS} galaxies" + " that it was not trained on" * bool(seen)
            lines.append(f"That needs {needed}, so cut a larger catalogue.")
        return lines

    def _scored(self) -> tuple[str, dict[str, Any]]:
        """What was scored, and the options that read it."""
        inputs = self.inputs
        columns = {f"{key}_column": getattr(inputs.columns, key) for key in ("id", "ra", "dec")}
        if isinstance(inputs, GivenStamps):
            source, table = inputs.source, inputs.table
            if table is not None:
                table = catalogue_origin(table) if inputs.objects.files else _Variable("table")
            bands = inputs.reading.bands and ",".join(inputs.reading.bands)
            reading = dict(inputs.reading) | {
                "bands": bands,
                "seeing": inputs.seeing,
                "table": table,
            }
            return source.origin if source.path else _Variable("stamps"), reading | columns
        reading = {
            "images": inputs.images,
            "bands": ",".join(inputs.bands or self.finder.grid.bands),
            "zero_point": inputs.zero_point,
            "mask_bits": inputs.mask_bits,
        }
        return inputs.origin if inputs.objects.files else _Variable("catalogue"), reading | columns

    def _target(self) -> tuple[str, dict[str, Any]] | None:
        """The function that makes a stamp set of the inputs, and its own options."""
        if isinstance(self.inputs, GivenStamps):
            return None if isinstance(self.inputs.given, StampSet) else ("import_stamps", {})
        grid = self.finder.grid
        size = ceil(grid.size * grid.known_scale("The finder") / self.pixel_scale + _MARGIN) | 1
        return "cutouts", {"size": size, "sample": TARGET_STAMPS}

    def _search(self, target: object) -> tuple[str, dict[str, Any]]:
        """The search space and its options."""
        rest = {"instrument": _instrument(self.finder), "experiment": self._experiment}
        if self._starts_afresh:
            return "finder", {"hosts": target, "bands": ",".join(self.finder.grid.bands)} | rest
        start = str(self.finder.source) if self.finder.source else _Variable("finder")
        return "adda", {"start": start, "target": target} | rest

    @property
    def _starts_afresh(self) -> bool:
        # A search has one grid, so cannot start from members with several.
        grids = {member.card.grid for member in self.finder.predictors}
        return KEPT_BY in self.finder.card.origin or len(grids) > 1

    @property
    def _experiment(self) -> str:
        return f"{self.output.stem.lstrip('.-')[:40] if self.output else 'scores'}-adapted"


def _instrument(finder: Ensemble) -> str | None:
    """That of the mocks with the most bands. Of a user's own file, only the name is known."""
    widest = max(finder.card.references, key=lambda reference: len(reference.seeing))
    if (name := widest.instrument) is None:
        return None
    with suppress(UserError):
        return load_instrument(name).name
    # The default serves if it has the bands, since arcs on the target get the target's own seeing.
    return None if set(finder.grid.bands) <= set(load_instrument("kids").bands) else f"{name}.yaml"


def _command(words: list[str], options: Mapping[str, object]) -> str:
    for key, value in options.items():
        words += [] if value is None else [f"--{key.replace('_', '-')}", str(value)]
    return shlex.join(["platform", *words])


def _call(result: str, function: str, arguments: list[str], options: Mapping[str, object]) -> str:
    given = [f"{key}={value!r}" for key, value in options.items() if value is not None]
    return f"{result} = lenstune.{function}({', '.join([*map(repr, arguments), *given])})"
