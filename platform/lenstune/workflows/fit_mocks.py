"""Fitting the simulator to unlabelled stamps."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from lenstune.cluster.mocks import cached_mocks
from lenstune.errors import UserError, suggestion
from lenstune.mocks.orders import read_priors_file, with_changes
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.settings import Preset, flatten
from lenstune.stamps.splits import whole_number
from lenstune.stamps.stamp_set import StampSet, StampSetLike
from lenstune.storage.outputs import check_replaceable
from lenstune.storage.places import locate
from lenstune.storage.workspace import Workspace, WorkspaceLike
from lenstune.twin.card import CONTENTS
from lenstune.twin.making import EFFORTS, check_fittable, make_twin, own_grid
from lenstune.twin.twin import Twin

__all__ = ["fit_mocks"]


def fit_mocks(
    stamps: StampSetLike,
    output: str | Path | None = None,
    *,
    preset: Preset = "quick",
    seed: int = 0,
    priors: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    workspace: WorkspaceLike = None,
) -> Twin:
    """Fit the priors of the substructure mocks to `stamps` of rings, whose labels are not read.

    The result shows each prior and whether the mocks match, and its `figure` sets them beside the
    stamps. `output` gets `mocks.yaml`, which `simulate` takes as `priors` and `tune` as `mocks`.

    The mocks have the stamps' own grid. The YAML file `priors`, and then `settings`, change that
    and the priors that the fit starts from. `preset` sets how long it works.
    """
    if preset not in EFFORTS:
        raise UserError(f"There is no preset {preset}. {suggestion(str(preset), EFFORTS)}")
    target, seed = StampSet.open(stamps), whole_number(seed, "--seed", 0)
    check_fittable(target)
    given = read_priors_file(priors) | flatten(settings or {})
    if "domain" in given:
        raise UserError("domain: the fit starts from the priors under `source`. Leave it out.")
    own = {key: value for key, value in own_grid(target).items() if key not in given}
    start = with_changes(SubstructureRecipe(), priors, own, settings)
    if output is not None:
        check_replaceable(locate(output), CONTENTS)
    cache = partial(cached_mocks, workspace=Workspace.at(workspace))
    twin = make_twin(target, start, EFFORTS[preset], seed, cache)
    return twin if output is None else twin.save(output)
