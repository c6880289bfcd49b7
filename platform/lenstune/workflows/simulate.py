"""Simulating stamps, or a whole survey."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, overload

from lenstune.cluster.mocks import make_mocks, make_survey
from lenstune.errors import UserError, suggestion
from lenstune.mocks.engines import Engine
from lenstune.mocks.finder.orders import (
    finder_recipe,
    grid_within,
    lens_order,
    picture_order,
    sampling_for,
)
from lenstune.mocks.finder.survey_tiles import SyntheticSurvey
from lenstune.mocks.orders import read_priors_file, with_changes
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import substructure_order
from lenstune.settings import Preset, flatten
from lenstune.stamps.grid import split_bands
from lenstune.stamps.stamp_set import StampSet, StampSetLike, open_sets
from lenstune.storage.places import locate
from lenstune.storage.workspace import Workspace, WorkspaceLike

__all__ = ["simulate"]

LENS_FRACTION = 0.1
_OWN_OPTIONS = {
    "substructure": {"domain"},
    "finder": {"hosts", "negatives", "pictures", "instrument", "bands"},
    "survey": {"lens-fraction", "instrument", "bands"},
}


@overload
def simulate(kind: Literal["survey"], *more: Any, **options: Any) -> SyntheticSurvey: ...
@overload
def simulate(kind: Literal["substructure", "finder"], *more: Any, **options: Any) -> StampSet: ...
def simulate(
    kind: Literal["substructure", "finder", "survey"],
    count: int,
    output: str | Path | None = None,
    *,
    domain: Literal["source", "target"] | None = None,
    hosts: StampSetLike | Sequence[StampSetLike] | None = None,
    negatives: StampSetLike | Sequence[StampSetLike] | None = None,
    pictures: float | None = None,
    lens_fraction: float = LENS_FRACTION,
    instrument: str | Path | None = None,
    bands: str | Sequence[str] | None = None,
    engine: Engine | None = None,
    preset: Preset = "quick",
    seed: int = 0,
    priors: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    workspace: WorkspaceLike = None,
) -> StampSet | SyntheticSurvey:
    """Simulate `count` mocks as a StampSet, which stays in memory unless `output` names a folder.

    - "substructure": rings with none, subhalos or a vortex, in equal numbers. The `domain` "target"
      varies the redshifts and the S/N.
    - "finder": galaxies with and without arcs, in equal numbers. `hosts` are real galaxies to put
      arcs on, and `negatives` real contaminants. `pictures` makes HumVI composites with that
      stretch, such as 0.09.
    - "survey": FITS tiles of `count` galaxies, of which `lens_fraction` are lenses. It needs an
      `output`, and returns a SyntheticSurvey with the paths of its `catalogue` and `images`.

    `instrument` is a survey's name or a YAML file, and by default KiDS. `preset` sets the stamps'
    size. The YAML file `priors` changes any setting, and then `settings` does, as in
    {"lens.einstein_radius": [1, 2]}.
    """
    for name, value, known in (("kind", kind, _OWN_OPTIONS), ("preset", preset, get_args(Preset))):
        if value not in known:
            raise UserError(f"There is no {name} {value}. {suggestion(str(value), known)}")
    galaxies, contaminants, bands = open_sets(hosts), open_sets(negatives), split_bands(bands)
    options: dict[str, Any] = {
        "domain": domain,
        "hosts": galaxies,
        "negatives": contaminants,
        "pictures": pictures is not None,
        "lens-fraction": lens_fraction != LENS_FRACTION,
        "instrument": instrument,
        "bands": bands,
    }
    if unused := [name for name in options if options[name] and name not in _OWN_OPTIONS[kind]]:
        raise UserError(f"--{unused[0]} is not for mocks of the kind {kind}. Leave it out.")
    folder = None if output is None else locate(output)
    if folder and folder.resolve() in [stamps.path for stamps in (*galaxies, *contaminants)]:
        raise UserError(f"{output} is one of the inputs. Choose another output folder.")
    workspace = Workspace.at(workspace)

    if kind == "substructure":
        chosen = {"domain": domain, "engine": engine}
        rings = with_changes(SubstructureRecipe.preset(preset), priors, chosen, settings)
        return make_mocks(folder, substructure_order(rings, count, seed), workspace)
    recipe = finder_recipe(preset, str(instrument or ""), bands)
    given = read_priors_file(priors) | flatten(settings or {})
    grid: dict[str, Any] = sampling_for(recipe, [*galaxies, *contaminants])
    if given.get("like_the_sky", kind == "finder" and preset == "quick") is True:
        if kind == "survey":
            raise UserError("like_the_sky is for mocks of the kind finder. Leave it out.")
        recipe = recipe.with_sky(given)
        grid = grid_within(recipe, [*galaxies, *contaminants])
    grid = {key: value for key, value in grid.items() if key not in given}
    recipe = with_changes(recipe, priors, grid | {"engine": engine}, settings)
    if kind == "survey":
        if folder is None:
            raise UserError("A survey is a folder of FITS files. Name one as --output.")
        return make_survey(folder, recipe, count, seed, lens_fraction, workspace)
    if pictures is None:
        order = lens_order(recipe, count, seed, galaxies, contaminants)
    elif galaxies or contaminants:
        raise UserError("--pictures takes no --hosts or --negatives, whose units are their own.")
    else:
        order = picture_order(recipe, count, seed, pictures)
    return make_mocks(folder, order, workspace)
